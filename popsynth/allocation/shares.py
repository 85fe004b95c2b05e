"""Sharing out the controls that span several batches, so that each batch can be solved alone.

A *piece* is the part of a table's row that lies in one batch. Its first target is what balancing
expects of it. What the pieces together then miss is passed on to a few of them, until none is left.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from popsynth.allocation.balancing import balance
from popsynth.allocation.integerization import zone_weights
from popsynth.allocation.plan import Plan
from popsynth.allocation.swaps import NEGLIGIBLE
from popsynth.core.arrays import Floats, Ints, group_rows, split_by, sum_by

# A piece is asked to make up for about this many misses.
_MISSES_A_PIECE = 8


class Shares:
    """Puts a row for each piece in the place of the plan's rows that span batches."""

    def __init__(self, plan: Plan, seed: int, check: Callable[[], None]) -> None:
        self._plan, self._rng = plan, np.random.default_rng([seed, 3])
        self._cut = [_Cut(plan, table) for table in plan.spanning]
        self.is_share = np.zeros(len(plan.units), bool)
        """By column."""
        if not self._cut:
            return
        keys = [plan.batch_of, plan.zone_groups.area, *(cut.piece_of + 1 for cut in self._cut)]
        joined, first = group_rows(keys, len(plan.batch_of))
        batch = plan.coarse_batch(joined, first)
        balanced = balance(batch, check)
        expected = np.zeros(batch.constraints.shape)
        for zone, (low, _, high) in enumerate(batch.edges):
            weights = zone_weights(batch, balanced, zone)
            expected[zone] = np.einsum("g,gc->c", weights, batch.incidence[low:high])
        # One offset for all of a batch's tables rounds their totals alike.
        offsets = self._rng.random(len(plan.batch_zones))
        for cut in self._cut:
            self.is_share[cut.columns] = True
            cut.expect(first, expected[:, cut.columns], offsets)

    def record(self, batch: int, homes: list[Ints]) -> None:
        """Take note of a batch's result: the plan's groups in each of its zones."""
        for cut in self._cut:
            cut.record(self._plan.batch_zones[batch], homes)

    @property
    def error(self) -> float:
        """What the whole rows are missed by."""
        return sum(float(np.abs(cut.remainders()).sum()) for cut in self._cut)

    def pass_on(self) -> list[int]:
        """Aim each piece at what it has, and some at the remainder too. Returns their batches.

        All tables ask the same batches, in the same proportions, since their totals are tied.
        """
        odds = np.sum([cut.stakes() for cut in self._cut], axis=0) + 1e-9
        turns = np.argsort(np.argsort(self._rng.exponential(size=len(odds)) / odds))
        count = self.error / _MISSES_A_PIECE
        return sorted({batch for cut in self._cut for batch in cut.pass_on(odds, turns, count)})


class _Cut:
    """The pieces of one table. Their arrays are pieces x cells, in the plan's units."""

    def __init__(self, plan: Plan, table: int) -> None:
        self._plan, self._index, self._table = plan, table, plan.tables[table]
        self.columns = plan.columns_of(table)
        rows, batch_of = plan.zone_groups.rows[table], plan.batch_of
        inside = np.flatnonzero(rows >= 0)
        self.piece_of = np.full(len(rows), -1)
        self.piece_of[inside], first = group_rows([rows[inside], batch_of[inside]], len(inside))
        self._row, self._batch = rows[inside[first]], batch_of[inside[first]]
        self._targets = self._table.targets / plan.units[self.columns]
        self._incidence = plan.groups.incidence[:, self.columns] / plan.units[self.columns]
        self._expected, self._achieved = np.zeros((2, len(first), len(self._table.cells)))

    def expect(self, zones: Ints, amounts: Floats, offsets: Floats) -> None:
        """Set the first targets, given the amounts of the coarse zones that begin with `zones`."""
        pieces = self.piece_of[zones]
        np.add.at(self._expected, pieces[pieces >= 0], amounts[pieces >= 0])
        is_whole_row = np.bincount(self._row)[self._row, None] == 1
        shares = self._rounded(self._expected, offsets[self._batch])
        self._plan.zone_groups.rows[self._index] = self.piece_of
        self._aim_at(np.where(is_whole_row, self._targets[self._row], shares))

    def record(self, zones: Ints, homes: list[Ints]) -> None:
        for inside in split_by(self.piece_of[zones]):
            if (piece := self.piece_of[zones[inside[0]]]) >= 0:
                copies = np.bincount(np.concatenate([homes[zone] for zone in inside]))
                used = np.flatnonzero(copies)
                self._achieved[piece] = np.einsum("g,gc->c", copies[used], self._incidence[used])

    def remainders(self) -> Floats:
        """By row, for those that are in several pieces."""
        left = self._targets.copy()
        np.subtract.at(left, self._row, self._achieved)
        left[np.isnan(left) | (np.bincount(self._row, minlength=len(left)) < 2)[:, None]] = 0
        return left * (np.abs(left) > NEGLIGIBLE) if self._table.sum_of else left.round()

    def stakes(self) -> Floats:
        """By batch, how much of the remainder lies in cells that it is expected to fill."""
        held, whole = np.abs(self._expected) + 1e-9, np.zeros(self._targets.shape)
        np.add.at(whole, self._row, held)
        stakes = (held / whole[self._row] * np.abs(self.remainders())[self._row]).sum(axis=1)
        return sum_by(self._batch, stakes, len(self._plan.batch_zones))

    def pass_on(self, odds: Floats, turns: Ints, count: float) -> list[int]:
        """A row's remainder goes to its pieces in the first `count` batches, or to its first."""
        aims, remainders = self._achieved.copy(), self.remainders()
        batches: list[int] = []
        for pieces in split_by(self._row):
            left, own = remainders[self._row[pieces[0]]], turns[self._batch[pieces]]
            if not left.any():
                continue
            drawn = pieces[(own < count) | (own == own.min())]
            parts = odds[self._batch[drawn]]
            running = np.outer(np.cumsum(parts) / parts.sum(), left)
            running = self._rounded(running, np.full(len(drawn), 0.5))
            aims[drawn] += np.diff(running, axis=0, prepend=0)
            batches += self._batch[drawn].tolist()
        self._aim_at(aims)
        return batches

    def _rounded(self, amounts: Floats, offsets: Floats) -> Floats:
        """Counts are rounded along each row, which keeps a total that other tables fix."""
        if self._table.sum_of:
            return amounts
        running = np.floor(np.cumsum(amounts, axis=1) + 0.25 + offsets[:, None] / 2)
        whole: Floats = np.diff(running, axis=1, prepend=0)
        return whole

    def _aim_at(self, aims: Floats) -> None:
        targets = np.where(np.isnan(self._targets[self._row]), np.nan, aims)
        self._plan.tables[self._index] = replace(
            self._table,
            zones=("",) * len(aims),
            targets=targets * self._plan.units[self.columns],
            row_of_zone=self.piece_of[self._plan.zone_groups.of_zone],
        )
