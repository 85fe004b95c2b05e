"""The ids of households and persons: popsynth's own, and those that came with an import."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from popsynth.core.arrays import Ints, ranges, starts_of

# Powers of ten keep ids readable: zone 7's third household is 700000003, and its second member
# is 70000000302.
SLOTS_PER_ZONE = 10**8
MEMBERS_PER_HOUSEHOLD = 100
NO_HOUSEHOLD = -1
"""Among given ids, the household of a resident of group quarters."""
_WHOLE = r"^(0|[1-9][0-9]{0,17})$"
# More zones than a run can have, and the last zone number whose persons' ids fit in 64 bits.
_ROOM, _LAST_ZONE = 10**7, 9 * 10**8

Ids = NDArray[Any]
"""Whole numbers, or text."""


@dataclass(frozen=True, eq=False, repr=False)
class GivenIds:
    """Another program's ids, which belong to the first slots of each zone."""

    counts: Ints
    """How many slots of each zone have them. Zones that were added later have no entry."""
    households: Ids
    """One a slot, zone after zone. In a population of persons alone, these are theirs."""
    sizes: Ints
    """Each slot's number of persons."""
    persons: Ids

    def of(self, keys: Ints, sizes: Ints) -> tuple[Ids, Ids]:
        """The ids of these slots and their members. Later arrivals have popsynth's, shifted."""
        zones, slots = np.divmod(keys - SLOTS_PER_ZONE - 1, SLOTS_PER_ZONE)
        has = slots < np.append(self.counts, 0)[zones.clip(max=len(self.counts))]
        at = starts_of(self.counts)[zones[has]] + slots[has]
        keys = keys + self.shift * SLOTS_PER_ZONE
        persons = _like(member_keys(keys, sizes), self.persons)
        households = _like(keys, self.households)
        households[has] = self.households[at]
        persons[np.repeat(has, sizes)] = self.persons[ranges(self._starts[at], self.sizes[at])]
        return households, persons

    @cached_property
    def shift(self) -> int:
        """The offset, in zone numbers, that keeps popsynth's own ids from clashing with these."""
        persons = _numbers(self.persons) // MEMBERS_PER_HOUSEHOLD
        taken = np.unique(np.hstack([0, _numbers(self.households), persons]) // SLOTS_PER_ZONE)
        taken = np.append(taken[taken < _LAST_ZONE], _LAST_ZONE)
        # Only ids spread like hashes leave no gap, and those are too sparse to clash.
        return int(taken[(np.diff(taken) > _ROOM).argmax()])

    @cached_property
    def _starts(self) -> Ints:
        return starts_of(self.sizes)


def members(sizes: Ints) -> Ints:
    """1, 2, ... within each household."""
    return ranges(np.ones(len(sizes), np.int64), sizes)


def member_keys(keys: Ints, sizes: Ints) -> Ints:
    return ranges(keys * MEMBERS_PER_HOUSEHOLD + 1, sizes)


def ids_from(column: "pd.Series[str] | pd.Categorical") -> Ids:
    """A categorical of ids as numbers, unless that would change how any is written."""
    values = pd.Categorical(column).remove_unused_categories()
    labels = pa.array(values.categories, pa.string())
    if pc.all(pc.match_substring_regex(labels, _WHOLE), min_count=0).as_py():
        labels = labels.cast(pa.int64())
    return np.asarray(labels.to_numpy(zero_copy_only=False)[values.codes])


def _like(own: Ints, given: Ids) -> Ids:
    return own.astype(str).astype(object) if given.dtype == object else own


def _numbers(ids: Ids) -> Ints:
    if ids.dtype != object:
        return ids
    texts = pa.array(ids, pa.string())
    return np.asarray(texts.filter(pc.match_substring_regex(texts, _WHOLE)).cast(pa.int64()))
