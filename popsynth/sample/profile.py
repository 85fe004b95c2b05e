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
    categories: pd.DataFrame
    """By category, in display order: `rows`, and `share` of the weight."""

    @property
    def missing_share(self) -> float:
        labels = self.categories.index
        return float(self.categories["share"].iloc[-1]) if labels[-1] == MISSING else 0.0


def profile(pool: Pool) -> list[AttributeProfile]:
    """Person attributes first. Household attributes are counted over households."""
    weights = {"persons": pool.weights[pool.owners], "households": pool.weights * pool.is_household}

    def of(name: str) -> AttributeProfile:
        unit = pool.unit_of([name])
        column = pool.frame([name], unit)[name]
        labels, found = column.cat.categories, codes(column).astype(np.intp)
        weight = np.bincount(found, weights[unit], len(labels))
        table = {"rows": np.bincount(found, minlength=len(labels)), "share": weight / weight.sum()}
        return AttributeProfile(name, unit, pd.DataFrame(table, index=labels))

    return each_column(of, pool.attributes, len(pool.persons))
