"""Why each missed target was missed. A reason is given only where there is evidence for it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from popsynth.core.arrays import Bools, Floats, Ints, sum_by
from popsynth.core.conflicts import Conflict, SizeGap, areas_of, find_conflicts, sparse_cells
from popsynth.core.controls import ControlTable
from popsynth.core.fit import MET_WITHIN
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.errors import listing
from popsynth.study.sections import AllocationSettings

UNSAMPLED = "Not in the sample"
LOST = "Lost by the model"
ROUNDING = "Rounding"
CONFLICT = "Controls conflict"
GAVE_UP = "The search gave up"

_BOUNDS = ("min_factor", "max_factor", "min_copies", "max_copies")
_HOUSING = {
    "no households": "they put people here but no households.",
    "too few people": "they give too few people here to fill their households.",
    "too many people": "they give more people here than their households can hold.",
}
# A solver is asked about the worst few zones, and about none in a run with very many targets.
_MAX_PROOFS, _MAX_TARGETS = 12, 50_000
# The most candidates x cells in the pool, and in all zones' integer programs together.
_MAX_VALUES, _MAX_PROBLEM = 4_000_000, 25_000
_SOLVER_LIMITS = {"node_limit": 20, "time_limit": 0.25}
_SOLVED, _INFEASIBLE = 0, 2

Reason = tuple[str, Bools | bool]
"""A sentence, and the zones x cells of a table that it applies to."""


def explain(
    tables: Sequence[ControlTable],
    achieved: Sequence[Floats],
    pool: Pool,
    geography: Geography,
    settings: AllocationSettings,
    *,
    sample: Pool | None = None,
) -> NDArray[np.object_]:
    """Return a sentence for each row of the fit: why it missed its target, or "" if it did not.

    `sample` is what the model was trained on, if a model made the `pool`.
    """
    evidence = _Evidence(
        dict(zip(tables, achieved, strict=True)), pool, sample, geography, settings
    )
    found = {table: np.full(table.targets.shape, "", object) for table in tables}
    unexplained = {table: gap > MET_WITHIN for table, gap in evidence.gaps.items()}

    def give(table: ControlTable, reasons: Iterator[Reason]) -> None:
        is_open = unexplained[table]
        while is_open.any() and (reason := next(reasons, None)):
            found[table][is_open & reason[1]] = reason[0]
            is_open &= ~np.asarray(reason[1])

    for table in tables:
        give(table, evidence.known(table))
    for table, proof in evidence.proofs(unexplained):
        give(table, iter([proof]))
    for table in tables:
        give(table, evidence.unproven(table))
    return np.concatenate([found[table][~np.isnan(table.targets)] for table in tables])


class _Evidence:
    def __init__(
        self,
        achieved: dict[ControlTable, Floats],
        pool: Pool,
        sample: Pool | None,
        geography: Geography,
        settings: AllocationSettings,
    ) -> None:
        self._achieved, self._tables = achieved, list(achieved)
        self._pool, self._sample = pool, pool if sample is None else sample
        self._geography, self._settings = geography, settings
        self._whole = not settings.weights_only
        source = "sample" if self._sample is pool else "model"
        self._mix = f"mix of the {source}'s {pool.unit}"
        self.gaps = {table: np.abs(own - table.targets) for table, own in achieved.items()}

    def known(self, table: ControlTable) -> Iterator[Reason]:
        """Yield the reasons that need no solver, the surest first."""
        conflicts, size_gaps = self._conflicts
        for kind, words, hole in self._holes:
            if hole.table.name == table.name:
                yield f"{kind}: {words}", hole.marked
        for clash in conflicts:
            if clash.kind == "totals" and clash.table.name == table.name and clash.other:
                words = f"the table's total here differs from that of {clash.other.name}."
                yield f"{CONFLICT}: {words}", clash.marked
        for shifted in (each for each in size_gaps if each.table.name == table.name):
            words = f"the size classes were shifted to hold the people of {shifted.people.name}."
            yield f"{CONFLICT}: {words}", ~np.isnan(shifted.table.targets)
        if self._whole:
            is_rounded = (self.gaps[table] < 1) & (table.targets % 1 != 0)
            yield f"{ROUNDING}: the target is not a whole number.", is_rounded
        yield from _disagreements(table, conflicts)
        if table.group_quarters:
            words = "group quarters are only held near the sample's number, after the controls."
            yield f"{CONFLICT}: {words}", True
        for kind, _, hole in self._holes:
            if hole.table.counts == table.counts:
                words = f"it makes up for a cell of {hole.table.name} that nobody could fill."
                yield f"{kind}: {words}", _sharing_zones(table, hole)

    def proofs(
        self, unexplained: dict[ControlTable, Bools]
    ) -> Iterator[tuple[ControlTable, Reason]]:
        """Yield a reason for each of the worst zones where a solver proves a miss unavoidable."""
        if sum(table.targets.size for table in self._tables) > _MAX_TARGETS:
            return
        counts = [table for table in self._tables if not table.sum_of]
        errors = {t: np.where(unexplained[t], self.gaps[t], 0).sum(axis=1) for t in counts}
        rows = [(table, row) for table in counts for row in np.flatnonzero(errors[table])]
        pool, sample = (
            _Feasibility(self._tables, each, self._geography, whole=self._whole)
            for each in (self._pool, self._sample)
        )
        asked: dict[bytes, str] = {}
        for table, row in sorted(rows, key=lambda each: -errors[each[0]][each[1]]):
            zones = table.row_of_zone == row
            if (key := zones.tobytes()) not in asked and len(asked) < _MAX_PROOFS:
                asked[key] = self._proof(zones, pool, sample)
            if asked.get(key):
                yield table, (asked[key], np.arange(len(table.zones))[:, None] == row)

    def _proof(self, zones: Bools, pool: "_Feasibility", sample: "_Feasibility") -> str:
        if pool.can_meet(zones) is not False:
            return ""
        if self._sample is not self._pool and sample.can_meet(zones):
            unit = self._pool.unit
            return f"{LOST}: the sample's {unit} can meet the zone's controls; the model's cannot."
        return f"{CONFLICT}: no {self._mix} meets all of this zone's together."

    def unproven(self, table: ControlTable) -> Iterator[Reason]:
        """Yield the fallback reasons. The last one applies to every cell."""
        if self._whole and table.sum_of:
            yield f"{ROUNDING}: whole {self._pool.unit} seldom add up to an exact sum.", True
        others = "the zone's other controls"
        if any(other.importance > table.importance for other in self._tables):
            others = "the controls of higher importance"
        bounds = [name for name in _BOUNDS if getattr(self._settings, name)]
        within = f", within the study's {listing(bounds)}" if bounds else ""
        words = f"it found no {self._mix} to meet this along with {others}{within}."
        yield f"{GAVE_UP}: {words} There may be none.", True

    @cached_property
    def _conflicts(self) -> tuple[list[Conflict], list[SizeGap]]:
        """The conflicts that the checks before the run found, on the sample."""
        bounded = self._settings.limits_use
        return find_conflicts(self._tables, self._sample, self._geography, bounded=bounded)

    @cached_property
    def _holes(self) -> list[tuple[str, str, Conflict]]:
        """The cells that no candidate could fill, each with its reason."""
        found = []
        for table, achieved in self._achieved.items():
            # A target under a half would be rounded to nobody anyway.
            left = (achieved == 0) & (self.gaps[table] >= (0.5 if self._whole else MET_WITHIN))
            if not left.any():
                continue
            own = (c for c in self._conflicts[0] if c.table.name == table.name)
            unsampled = _empty(table, own)
            if self._pool is self._sample:
                left &= unsampled
            else:
                left &= _empty(table, sparse_cells(table, self._pool, self._geography))
            if not left.any():
                continue
            anywhere = table.amounts(self._sample)[1].any(axis=0)
            marks = {
                (UNSAMPLED, "no record falls in the cell."): ~anywhere,
                (UNSAMPLED, "only other sample areas have records in the cell."): unsampled,
                (LOST, "the sample has records in the cell, and it made none like them."): left,
            }
            for (kind, words), marked in marks.items():
                if (marked := left & marked).any():
                    found.append((kind, words, Conflict("empty", table, marked, 0)))
                    left = left & ~marked
        return found


def _empty(table: ControlTable, conflicts: Iterator[Conflict]) -> Bools:
    marked = np.zeros(table.targets.shape, bool)
    for conflict in conflicts:
        if conflict.kind == "empty":
            marked |= conflict.marked
    return marked


def _disagreements(table: ControlTable, conflicts: list[Conflict]) -> Iterator[Reason]:
    for conflict in conflicts:
        if (
            conflict.other
            and conflict.attribute
            and table.name in (conflict.table.name, conflict.other.name)
        ):
            words = f"{conflict.table.name} and {conflict.other.name} disagree here on "
            yield f"{CONFLICT}: {words}{conflict.attribute}.", _sharing_zones(table, conflict)
        elif conflict.kind in _HOUSING:
            yield f"{CONFLICT}: {_HOUSING[conflict.kind]}", _sharing_zones(table, conflict)


def _sharing_zones(table: ControlTable, conflict: Conflict) -> Bools:
    """Mark the table's rows that lie mostly in the conflict's zones.

    A conflict in one tract does not explain its county's misses.
    """
    marked = np.isin(conflict.table.row_of_zone, conflict.rows)
    balance = sum_by(table.row_of_zone + 1, np.where(marked, 1, -1), len(table.zones) + 1)
    return balance[1:, None] >= 0


class _Feasibility:
    """Asks a solver whether any mix of candidates meets the controls within some zones.

    Wider controls and bounds on use are left out, so a "no" is a proof and a "yes" is not.
    """

    def __init__(
        self, tables: Sequence[ControlTable], pool: Pool, geography: Geography, *, whole: bool
    ) -> None:
        self._tables = [table for table in tables if not (table.sum_of or table.group_quarters)]
        self._pool, self._geography, self._whole = pool, geography, whole
        self._left = _MAX_PROBLEM

    def can_meet(self, zones: Bools) -> bool | None:
        """Return None if unknown. With whole copies, a fractional target may round either way."""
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
    """Sum each cell's target over these zones. It is NaN unless whole rows cover just them."""
    rows = table.rows_in(zones)
    if not np.array_equal(np.isin(table.row_of_zone, rows), zones):
        return np.full(len(table.cells), np.nan)
    summed: Floats = table.targets[rows].sum(axis=0)
    return summed
