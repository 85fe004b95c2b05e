"""Tables of household size that imply another number of people than the person controls give.

Offices estimate the two separately, so they often differ by a few percent. Met as given, the whole
difference lands in the open-ended class: on Utah, "7 or more" would average 9.6 people, not 7.6.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from popsynth.arrays import Floats, Ints, sum_by
from popsynth.controls.conflicts import Overlay
from popsynth.controls.table import ControlTable
from popsynth.controls.totals import reconcile
from popsynth.pool import Pool
from popsynth.study.allocation import AllocationSettings

# A table is about size if its cells leave less than this part of the variance in size.
_UNEXPLAINED = 0.25
# In standard deviations: how far a class's mean size differs between places, and by chance.
_BY_PLACE, _BY_CHANCE = 0.75, 4.0
# A few odd zones may be true. Past this share of the households, the tables are at fault.
_ODD_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class SizeGap:
    table: ControlTable
    people: ControlTable
    """The person table that it disagrees with."""
    mean_sizes: Floats
    """For each cell of `table`, in the sample."""
    rows: Ints
    """The rows that are implausible by themselves. There may be none, where only their sum is."""
    held: float
    """The people in the table's households, at `mean_sizes`."""
    wanted: float
    """The people in households, by the person table."""


def size_gaps(
    tables: Sequence[ControlTable], pool: Pool, settings: AllocationSettings
) -> list[SizeGap]:
    """The size tables that should give way to the person controls.

    None does if it is the more important, or if bounds already say how far the sample may bend.
    """
    complete = [table for table in tables if table.is_complete(pool)]
    if len({table.counts for table in complete}) < 2 or settings.max_factor or settings.max_copies:
        return []
    reconciled = reconcile(complete, pool, whole=False)
    most = max(table.importance for table in complete if table.counts == "persons")
    unhoused = _unhoused(tables, pool)
    found = (
        _gap(table, scaled.targets, reconciled.totals["persons"], unhoused, pool)
        for table, scaled in zip(complete, reconciled.tables, strict=True)
        if table.counts == "households" and table.importance <= most
    )
    return [gap for gap in found if gap]


def _unhoused(tables: Sequence[ControlTable], pool: Pool) -> float:
    """How many people live in group quarters, or NaN if no table is of them alone."""
    if pool.is_household.all():
        return 0.0
    return next((float(np.nansum(t.targets)) for t in tables if t.group_quarters), np.nan)


def _gap(
    table: ControlTable, targets: Floats, people: ControlTable, unhoused: float, pool: Pool
) -> SizeGap | None:
    groups, amounts = table.amounts(pool)
    cells, weights = amounts.argmax(axis=1)[groups], pool.weights * pool.is_household
    shares = np.maximum(sum_by(cells, weights, len(table.cells)), 1e-12)
    overall = np.average(pool.sizes, weights=weights)
    means = np.where(shares > 1e-12, sum_by(cells, weights * pool.sizes, len(shares)), 0) / shares
    variances = sum_by(cells, weights * (pool.sizes - means[cells]) ** 2, len(shares)) / shares
    if shares @ variances >= _UNEXPLAINED * (weights @ (pool.sizes - overall) ** 2):
        return None

    overlay = Overlay.of(table, people)
    # A cell with no sample behind it has no size to go by.
    targets = np.where((means == 0) & (targets > 0), np.nan, targets)
    per_household = np.ones(len(means)), means, np.sqrt(variances), variances
    by_area = np.array(
        [
            overlay.sums(1, people.targets[:, 0]),
            *(overlay.sums(0, targets @ each) for each in per_household),
        ]
    )
    known = ~np.isnan(by_area).any(axis=0)
    given, households, held, deviation, variance = np.where(known, by_area, 0)
    # Group quarters may be anywhere, so a surplus in one area proves nothing if there are any.
    excess = held - given if unhoused != 0 else np.abs(held - given)
    odd = excess > _allowed(deviation, variance)
    wanted = given.sum() * (1 - unhoused / max(float(np.nansum(people.targets)), 1))
    if households[odd].sum() <= _ODD_SHARE * households.sum() and not (
        abs(wanted - held.sum()) > _allowed(deviation.sum(), variance.sum())
    ):
        return None
    rows = np.flatnonzero(odd[overlay.areas[0]])
    return SizeGap(
        table, people, means, rows, held.sum(), given.sum() if np.isnan(wanted) else wanted
    )


def _allowed(deviation: Floats, variance: Floats) -> Floats:
    return _BY_PLACE * deviation + _BY_CHANCE * np.sqrt(variance) + 1
