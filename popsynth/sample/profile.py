"""What each attribute of a sample holds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from popsynth.pool import MISSING, Pool, Unit, codes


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
    profiles = []
    person_weights = pool.weights[pool.owners]
    for name in pool.attributes:
        unit = pool.unit_of([name])
        column = pool.frame([name], unit)[name]
        labels, found = column.cat.categories, codes(column).astype(np.intp)
        weights = person_weights if unit == "persons" else pool.weights * pool.is_household
        table = {
            "rows": np.bincount(found, minlength=len(labels)),
            "share": np.bincount(found, weights, len(labels)) / weights.sum(),
        }
        profiles.append(AttributeProfile(name, unit, pd.DataFrame(table, index=labels)))
    return profiles
