"""What each attribute of a sample holds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from popsynth.pool import MISSING, Pool, Unit, codes
from popsynth.tables.sheet import each_column


@dataclass(frozen=True, eq=False)
class AttributeProfile:
    name: str
    unit: Unit
    shares: "pd.Series[float]"
    """Of the weight, by category in display order."""

    @property
    def missing_share(self) -> float:
        return float(self.shares.iloc[-1]) if self.shares.index[-1] == MISSING else 0.0


def profile(pool: Pool) -> list[AttributeProfile]:
    """Person attributes first. Household attributes are counted over households."""
    weights = {"persons": pool.weights[pool.owners], "households": pool.weights * pool.is_household}

    def of(name: str) -> AttributeProfile:
        unit, column = pool.unit_of([name]), pool.column(name)
        labels = column.cat.categories
        weight = np.bincount(codes(column), weights[unit], len(labels))
        return AttributeProfile(name, unit, pd.Series(weight / weight.sum(), labels))

    return each_column(of, pool.attributes, len(pool.persons))
