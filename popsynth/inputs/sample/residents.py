"""What residents of group quarters bring from their own record in the household file."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.core.arrays import coded
from popsynth.core.pool import PERSONAL, Pool, codes
from popsynth.core.schema import MISSING


def with_residents_attributes(pool: Pool, own: Collection[str], fixed: Collection[str]) -> Pool:
    """They are written as persons alone, so persons get what tells residents apart.

    The type of quarters becomes a person attribute, unless a condition has `fixed` it. Any other
    household attribute of `own` in which residents differ is copied as `person_NAME`.
    """
    if not pool.has_households or pool.is_household.all():
        return pool
    households, persons = pool.households.copy(deep=False), pool.persons.copy(deep=False)
    meanings, apart = dict(pool.meanings), ~pool.is_household
    for name in pool.households.columns:
        column, meaning = pool.households[name], pool.schema[name]
        if meaning.role == "group_quarters" and name not in fixed:
            persons[name] = households.pop(name).array.take(pool.owners)
        elif name in own and PERSONAL + name not in persons:
            used, positions = np.unique(codes(column)[apart], return_inverse=True)
            if (labels := column.cat.categories[used]).drop(MISSING, errors="ignore").size > 1:
                labels = labels.append(pd.Index([MISSING]).difference(labels))
                values = np.full(len(pool), labels.get_loc(MISSING))
                values[apart] = positions
                persons[PERSONAL + name] = coded(values[pool.owners], labels)
                meanings[PERSONAL + name] = replace(meaning, role=None)
    return replace(pool, households=households, persons=persons, meanings=meanings)
