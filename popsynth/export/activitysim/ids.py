"""Ids that ActivitySim can hold at any size, and that stay the same from scenario to scenario.

ActivitySim numbers a tour as its person's id times the number of kinds of tour, 41 in its example,
and later holds that as a float. So a person's id has to stay far below 2 ** 53.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Ints
from popsynth.core.ids import MEMBERS_PER_HOUSEHOLD, NO_HOUSEHOLD, SLOTS_PER_ZONE, member_keys
from popsynth.core.population import Population
from popsynth.errors import Problem

# The ids of this many zones end at about 10 ** 14, which leaves room for 89 kinds of tour.
_ZONES = 10_000
_LARGEST = (_ZONES + 1) * SLOTS_PER_ZONE * MEMBERS_PER_HOUSEHOLD
# Later zones start again at the first, in the slots after each further million.
_SLOTS = 10**6


class Numbered(NamedTuple):
    households: Ints
    persons: Ints


class ModelIds:
    """Keeps the run's ids where ActivitySim can hold them, and else makes shorter ones."""

    def __init__(self, population: Population, *, consecutive: bool) -> None:
        zones, given = len(population.geography), population.given
        self._is_lone, self._done = not population.pool.has_households, (0, 0)
        self._keeps_given = given is not None and _are_safe(population)
        self._shift = given.shift if given else 0
        slots = np.diff(population.starts)
        kept = given.counts[_ZONES:].sum() if given and self._keeps_given else 0
        folds = bool(slots[_ZONES:].sum() > kept)
        cannot_fold = folds and (slots.max() >= _SLOTS or zones > _ZONES * SLOTS_PER_ZONE // _SLOTS)
        self._counts = consecutive or cannot_fold
        self.differ = not consecutive and (folds or bool(given and not self._keeps_given))
        """Whether any id had to be changed, although consecutive ids were not asked for."""
        self.notes: list[Problem] = []
        if self.differ:
            how = "Some are shortened, alike in every scenario"
            how = "All are numbered 1, 2, 3, anew in each scenario" if cannot_fold else how
            cause = f"ActivitySim cannot hold all of the run's ids. {how}. "
            cause += "run_household_id and run_person_id have the run's."
            self.notes.append(Problem(cause, severity="warning" if cannot_fold else "note"))
        if not self._counts:
            cause = "The ids may be too long for ActivitySim on Windows with NumPy 1."
            remedy = "There, number them 1, 2, 3 with consecutive_ids in the mapping."
            self.notes.append(Problem(cause, remedy, severity="note"))

    def of(
        self, keys: Ints, sizes: Ints, households: "pd.Series[Any]", persons: "pd.Series[Any]"
    ) -> Numbered:
        """Return the next batch's ids, given its slots' keys and sizes and the run's own ids."""
        if self._counts:
            before = self._done
            self._done = before[0] + len(households), before[1] + len(persons)
            return Numbered(*(np.arange(a, b) + 1 for a, b in zip(before, self._done, strict=True)))
        if self._keeps_given:
            own, members = households.to_numpy(), persons.to_numpy()
            folded = _folded(own)
            members = members + np.repeat(folded - own, sizes) * MEMBERS_PER_HOUSEHOLD
            unused = _folded(keys + self._shift * SLOTS_PER_ZONE)
            folded = np.where(own == NO_HOUSEHOLD, unused, folded)
        else:
            folded = _folded(keys)
            members = member_keys(folded, sizes)
        return Numbered(folded, folded if self._is_lone else members)


def _folded(ids: Ints) -> Ints:
    laps = (ids // SLOTS_PER_ZONE - 1).clip(min=0) // _ZONES
    return np.asarray(ids - laps * (_ZONES * SLOTS_PER_ZONE - _SLOTS))


def _are_safe(population: Population) -> bool:
    """Whether an import's ids are short whole numbers that no shortened id can collide with."""
    given = population.given
    assert given is not None
    if object in (given.households.dtype, given.persons.dtype):
        return False
    is_short = given.persons.max(initial=0) < _LARGEST
    is_short &= given.households.max(initial=0) < _LARGEST // MEMBERS_PER_HOUSEHOLD
    is_apart = given.shift == 0 or given.shift + len(population.geography) <= _ZONES
    return bool(is_short and is_apart)
