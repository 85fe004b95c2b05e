"""Sharing out the controls that span several batches, so that each batch can be solved alone.

A *piece* is the part of a table's row that lies in one batch. Its first target comes from
balancing. What the pieces together then miss is passed on to a few of them, until none is left.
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
_MISSES_PER_PIECE = 8


class Shares:
    """Replaces each of the plan's rows that spans batches by one row for each piece."""

    def __init__(self, plan: Plan, seed: int, check: Callable[[], None]) -> None:
        self._plan, self._rng = plan, np.random.default_rng([seed, 3])
        self._tables = [_SplitTable(plan, table) for table in plan.spanning]
        self.is_share = np.zeros(len(plan.units), bool)
        """By column."""
        if not self._tables:
            return
        keys = [
            plan.batch_of,
            plan.zone_groups.area,
            *(split.piece_of + 1 for split in self._tables),
        ]
        joined, first = group_rows(keys, len(plan.batch_of))
        batch = plan.coarse_batch(joined, first)
        balanced = balance(batch, check)
        expected = np.zeros(batch.constraints.shape)
        for zone, (low, _, high) in enumerate(batch.edges):
            weights = zone_weights(batch, balanced, zone)
            expected[zone] = np.einsum("g,gc->c", weights, batch.incidence[low:high])
        # One offset for all of a batch's tables rounds their totals alike.
        offsets = self._rng.random(len(plan.batch_zones))
        for split in self._tables:
            self.is_share[split.columns] = True
            split.expect(first, expected[:, split.columns], offsets)

    def record(self, batch: int, homes: list[Ints]) -> None:
        """Record a batch's result, given as the plan's groups in each of its zones."""
        for split in self._tables:
            split.record(self._plan.batch_zones[batch], homes)

    @property
    def error(self) -> float:
        """The total miss of the rows that span batches."""
        return sum(float(np.abs(split.remainders()).sum()) for split in self._tables)

    def pass_on(self) -> list[int]:
        """Add the remainders to the targets of a few pieces, and return those pieces' batches.

        All tables choose the same batches, in the same proportions, since their totals are tied.
        """
        odds = np.sum([split.expected_parts() for split in self._tables], axis=0) + 1e-9
        turns = np.argsort(np.argsort(self._rng.exponential(size=len(odds)) / odds))
        count = self.error / _MISSES_PER_PIECE
        return sorted(
            {batch for split in self._tables for batch in split.pass_on(odds, turns, count)}
        )


class _SplitTable:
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
        self._set_targets(np.where(is_whole_row, self._targets[self._row], shares))

    def record(self, zones: Ints, homes: list[Ints]) -> None:
        for inside in split_by(self.piece_of[zones]):
            if (piece := self.piece_of[zones[inside[0]]]) >= 0:
                copies = np.bincount(np.concatenate([homes[zone] for zone in inside]))
                used = np.flatnonzero(copies)
                self._achieved[piece] = np.einsum("g,gc->c", copies[used], self._incidence[used])

    def remainders(self) -> Floats:
        """Return what each row still misses, or 0 for a row of one piece."""
        left = self._targets.copy()
        np.subtract.at(left, self._row, self._achieved)
        left[np.isnan(left) | (np.bincount(self._row, minlength=len(left)) < 2)[:, None]] = 0
        return left * (np.abs(left) > NEGLIGIBLE) if self._table.sum_of else left.round()

    def expected_parts(self) -> Floats:
        """Return each batch's expected part of the remainder."""
        held, whole = np.abs(self._expected) + 1e-9, np.zeros(self._targets.shape)
        np.add.at(whole, self._row, held)
        parts = (held / whole[self._row] * np.abs(self.remainders())[self._row]).sum(axis=1)
        return sum_by(self._batch, parts, len(self._plan.batch_zones))

    def pass_on(self, odds: Floats, turns: Ints, count: float) -> list[int]:
        """Give a row's remainder to its pieces in the first `count` batches, or its first."""
        wanted, remainders = self._achieved.copy(), self.remainders()
        batches: list[int] = []
        for pieces in split_by(self._row):
            left, own = remainders[self._row[pieces[0]]], turns[self._batch[pieces]]
            if not left.any():
                continue
            drawn = pieces[(own < count) | (own == own.min())]
            parts = odds[self._batch[drawn]]
            running = np.outer(np.cumsum(parts) / parts.sum(), left)
            running = self._rounded(running, np.full(len(drawn), 0.5))
            wanted[drawn] += np.diff(running, axis=0, prepend=0)
            batches += self._batch[drawn].tolist()
        self._set_targets(wanted)
        return batches

    def _rounded(self, amounts: Floats, offsets: Floats) -> Floats:
        """Round counts along each row, which keeps a total that other tables fix."""
        if self._table.sum_of:
            return amounts
        running = np.floor(np.cumsum(amounts, axis=1) + 0.25 + offsets[:, None] / 2)
        whole: Floats = np.diff(running, axis=1, prepend=0)
        return whole

    def _set_targets(self, wanted: Floats) -> None:
        targets = np.where(np.isnan(self._targets[self._row]), np.nan, wanted)
        self._plan.tables[self._index] = replace(
            self._table,
            zones=("",) * len(wanted),
            targets=targets * self._plan.units[self.columns],
            row_of_zone=self.piece_of[self._plan.zone_groups.of_zone],
        )
