"""Which table's totals are kept when tables disagree, and rounding targets to whole numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from popsynth.core.arrays import Floats
from popsynth.core.controls import Cell, ControlTable
from popsynth.core.pool import Pool
from popsynth.core.schema import Unit


@dataclass(frozen=True, eq=False)
class Reconciled:
    tables: tuple[ControlTable, ...]
    """The same tables with the targets to aim at."""
    totals: dict[Unit, ControlTable]
    """The kept totals as one-cell tables, for each unit that some table counts in full."""


def reconcile(tables: Sequence[ControlTable], pool: Pool, *, whole: bool = True) -> Reconciled:
    """Scale every table that counts everyone to the total of the most trusted one.

    That is the one with the finest zones, then the greatest importance, then a plain total, then
    the one that most others agree with, then the first. `whole` rounds the targets.
    """
    complete = [table for table in tables if table.is_complete(pool)]
    aims: dict[ControlTable, Floats] = {}
    totals: dict[Unit, ControlTable] = {}
    for unit in dict.fromkeys(table.counts for table in complete):
        ranked = _by_trust([table for table in complete if table.counts == unit])
        given_totals = _kept_totals(ranked)
        totals[unit] = given_totals
        if whole:
            totals[unit] = replace(given_totals, targets=_round_columns(given_totals.targets))
        for table in ranked:
            aims[table] = _scaled(table.targets, _totals_by_row(given_totals, table))
            if whole:
                aims[table] = _round_rows(aims[table], _totals_by_row(totals[unit], table))
    for table in tables:
        rounded = whole and not table.sum_of
        aims.setdefault(table, _round_columns(table.targets) if rounded else table.targets)
    aimed = tuple(replace(table, targets=aims[table]) for table in tables)
    return Reconciled(aimed, totals)


def _by_trust(tables: list[ControlTable]) -> list[ControlTable]:
    grand = np.array([np.nansum(table.targets) for table in tables])

    def trust(table: ControlTable) -> tuple[float, ...]:
        rows = table.row_of_zone[table.row_of_zone >= 0]
        zones_a_row = len(rows) / max(len(np.unique(rows)), 1)
        agreeing = np.sum(np.abs(grand - np.nansum(table.targets)) < 0.5)
        return zones_a_row, -table.importance, len(table.cells) > 1, -float(agreeing)

    return sorted(tables, key=trust)


def _kept_totals(ranked: list[ControlTable]) -> ControlTable:
    """Take each zone's total from the first table that gives one for it."""
    row_of_zone = np.full(len(ranked[0].row_of_zone), -1)
    totals: list[float] = []
    labels: list[str] = []
    for table in ranked:
        sums, rows = table.targets.sum(axis=1), table.row_of_zone
        usable = ~np.isnan(sums) & np.isin(np.arange(len(sums)), rows)
        usable[rows[(rows >= 0) & (row_of_zone >= 0)]] = False
        new = (rows >= 0) & usable[rows]
        row_of_zone[new] = len(totals) + np.cumsum(usable)[rows[new]] - 1
        totals += sums[usable].tolist()
        labels += [table.zones[row] for row in np.flatnonzero(usable)]
    return replace(
        ranked[0],
        cells=(Cell(ranked[0].counts, importance=np.inf),),
        zones=tuple(labels),
        targets=np.array(totals, float).reshape(-1, 1),
        row_of_zone=row_of_zone,
    )


def _totals_by_row(kept: ControlTable, table: ControlTable) -> Floats:
    """Return each row's kept total, or NaN where the kept zones do not nest in the row."""
    inside = table.row_of_zone >= 0
    pairs = (kept.row_of_zone[inside] + 1) * len(table.zones) + table.row_of_zone[inside]
    pairs, shared = np.unique(pairs, return_counts=True)
    own, rows = np.divmod(pairs, len(table.zones))
    nested = shared == np.bincount(kept.row_of_zone + 1)[own]
    totals = np.concatenate([[np.nan], kept.targets[:, 0]])[own]
    sums = np.bincount(rows, np.where(nested, totals, np.nan), len(table.zones))
    return np.where(np.bincount(rows, minlength=len(table.zones)) > 0, sums, np.nan)


def _scaled(targets: Floats, totals: Floats) -> Floats:
    """Scale each row to its total. A row of zeros cannot be scaled up, so it becomes unknown."""
    given = targets.sum(axis=1)
    differs = np.abs(given - totals) > 0
    factor = np.where(differs, totals / np.where(given > 0, given, np.nan), 1.0)
    scaled: Floats = targets * factor[:, None]
    return scaled


def _round_columns(targets: Floats) -> Floats:
    """Round by largest remainder, keeping each column's sum."""
    floor = np.floor(targets)
    remainder = np.nan_to_num(targets - floor)
    rank = np.argsort(np.argsort(-remainder, axis=0, kind="stable"), axis=0)
    rounded: Floats = floor + (rank < np.rint(remainder.sum(axis=0)))
    return rounded


def _round_rows(targets: Floats, totals: Floats) -> Floats:
    """Round each cell up or down to reach each row's whole total, or else its own sum.

    Rounding errors carry over to the next zone, or a cell of 0.3 in every zone would vanish.
    """
    near = np.abs(targets.sum(axis=1) - totals) < 1
    targets = _scaled(targets, np.where(near, np.nan, totals))
    totals = np.where(np.isnan(targets.sum(axis=1) + totals), np.nansum(targets, axis=1), totals)
    rounded: Floats = np.floor(targets + 1e-9)
    remainders = np.nan_to_num(targets - rounded)
    owed = np.zeros(targets.shape[1])
    for row in np.flatnonzero(remainders.max(axis=1) > 1e-9):
        owed += remainders[row]
        claims = np.where(remainders[row] > 1e-9, owed, -np.inf)
        up = np.argsort(-claims, kind="stable")[: round(totals[row] - np.nansum(rounded[row]))]
        rounded[row, up] += 1
        owed[up] -= 1
    return rounded
