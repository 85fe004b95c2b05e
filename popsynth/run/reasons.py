"""Why each missed target was missed. A reason is given only where there is evidence for it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from popsynth.core.arrays import Bools, Floats, sum_by
from popsynth.core.conflicts import Conflict, SizeGap, find_conflicts, sparse_cells
from popsynth.core.controls import ControlTable
from popsynth.core.fit import MET_WITHIN
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.errors import listing
from popsynth.run.feasibility import Feasibility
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
    """For each row of the fit, a sentence if it missed its target, and "" if it did not.

    `sample` is what a model learnt from, if one made the `pool`.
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
        """What the tables and the pool show at a glance, the surest first."""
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
        """A reason for each of the worst zones where a solver shows that a miss had to be."""
        if sum(table.targets.size for table in self._tables) > _MAX_TARGETS:
            return
        counts = [table for table in self._tables if not table.sum_of]
        errors = {t: np.where(unexplained[t], self.gaps[t], 0).sum(axis=1) for t in counts}
        rows = [(table, row) for table in counts for row in np.flatnonzero(errors[table])]
        pool, sample = (
            Feasibility(self._tables, each, self._geography, whole=self._whole)
            for each in (self._pool, self._sample)
        )
        asked: dict[bytes, str] = {}
        for table, row in sorted(rows, key=lambda each: -errors[each[0]][each[1]]):
            zones = table.row_of_zone == row
            if (key := zones.tobytes()) not in asked and len(asked) < _MAX_PROOFS:
                asked[key] = self._proof(zones, pool, sample)
            if asked.get(key):
                yield table, (asked[key], np.arange(len(table.zones))[:, None] == row)

    def _proof(self, zones: Bools, pool: Feasibility, sample: Feasibility) -> str:
        if pool.can_meet(zones) is not False:
            return ""
        if self._sample is not self._pool and sample.can_meet(zones):
            unit = self._pool.unit
            return f"{LOST}: the sample's {unit} can meet the zone's controls; the model's cannot."
        return f"{CONFLICT}: no {self._mix} meets all of this zone's together."

    def unproven(self, table: ControlTable) -> Iterator[Reason]:
        """The last applies to all."""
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
        """As they were found before the run, so on the sample."""
        bounded = self._settings.limits_use
        return find_conflicts(self._tables, self._sample, self._geography, bounded=bounded)

    @cached_property
    def _holes(self) -> list[tuple[str, str, Conflict]]:
        """The cells that were left empty for want of any candidate, with whose fault that is."""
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
    """The table's rows, as a column, that lie mostly in the conflict's zones.

    One tract's trouble does not explain its county's misses.
    """
    marked = np.isin(conflict.table.row_of_zone, conflict.rows)
    balance = sum_by(table.row_of_zone + 1, np.where(marked, 1, -1), len(table.zones) + 1)
    return balance[1:, None] >= 0
