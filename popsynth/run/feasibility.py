"""Whether any mix of a pool's candidates could meet the controls of one zone."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.conflicts import areas_of
from popsynth.core.controls import ControlTable
from popsynth.core.fit import MET_WITHIN
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool

# Candidates x cells, and those of all zones' problems. Past these, a proof is not worth the wait.
_MAX_VALUES, _MAX_PROBLEM = 4_000_000, 25_000
_SOLVER_LIMITS = {"node_limit": 20, "time_limit": 0.25}
_SOLVED, _INFEASIBLE = 0, 2


class Feasibility:
    """Asks a solver about the counts that lie wholly within some zones, added up over them.

    Wider controls and bounds on use are left out, so a "no" is a proof and a "yes" is not.
    """

    def __init__(
        self, tables: Sequence[ControlTable], pool: Pool, geography: Geography, *, whole: bool
    ) -> None:
        self._tables = [table for table in tables if not (table.sum_of or table.group_quarters)]
        self._pool, self._geography, self._whole = pool, geography, whole
        self._left = _MAX_PROBLEM

    def can_meet(self, zones: Bools) -> bool | None:
        """None if that is not known. With whole copies, a fraction may be rounded either way."""
        if not 0 < len(self._pool) * sum(len(t.cells) for t in self._tables) <= _MAX_VALUES:
            return None
        targets = np.concatenate([_within(table, zones) for table in self._tables])
        if not (known := ~np.isnan(targets)).any():
            return None
        targets = targets[known].round(6)
        low, high = targets - MET_WITHIN, targets + MET_WITHIN
        own_areas, zone_areas = self._areas
        adds = self._incidence[np.ix_(np.isin(own_areas, zone_areas[zones]), known)]
        if self._whole:
            low, high = np.floor(targets), np.ceil(targets)
            adds = adds[(adds <= high).all(axis=1)]
        if not len(adds):
            return bool((low <= 0).all())
        # One number a row finds the distinct ones far quicker than comparing the rows.
        keys = (adds * np.random.default_rng(0).random(len(targets))).sum(axis=1)
        adds = adds[np.unique(keys, return_index=True)[1]]
        if adds.size > self._left:
            return None
        self._left -= adds.size
        return self._solve(adds, low, high)

    def _solve(self, adds: Floats, low: Floats, high: Floats) -> bool | None:
        from scipy.optimize import LinearConstraint, milp

        found = milp(
            np.zeros(len(adds)),
            constraints=LinearConstraint(adds.T, low, high),
            integrality=int(self._whole),
            options=dict(_SOLVER_LIMITS),
        )
        return {_SOLVED: True, _INFEASIBLE: False}.get(found.status)

    @cached_property
    def _incidence(self) -> Floats:
        return np.hstack([table.incidence(self._pool) for table in self._tables])

    @cached_property
    def _areas(self) -> tuple[Ints, Ints]:
        return areas_of(self._pool, self._geography)[:2]


def _within(table: ControlTable, zones: Bools) -> Floats:
    """Each cell's target over these zones; NaN unless the table's rows make up exactly them."""
    rows = table.rows_in(zones)
    if not np.array_equal(np.isin(table.row_of_zone, rows), zones):
        return np.full(len(table.cells), np.nan)
    summed: Floats = table.targets[rows].sum(axis=0)
    return summed
