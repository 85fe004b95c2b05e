"""Spreading a gap between household sizes and person controls over all the size classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from popsynth.allocation.weighting import Weighting
from popsynth.core.arrays import Floats
from popsynth.core.conflicts import size_gaps
from popsynth.core.controls import Cell, ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.core.totals import reconcile
from popsynth.progress import Progress
from popsynth.study.sections import AllocationSettings

_STEEPEST = 3.0


def with_sizes_shifted(
    pool: Pool,
    geography: Geography,
    controls: Sequence[ControlTable],
    settings: AllocationSettings,
    progress: Progress,
) -> Sequence[ControlTable]:
    """The controls to aim at: a size table with a gap is moved to the others' mean size."""
    gaps = {gap.table: gap for gap in size_gaps(controls, pool, settings)}
    if not gaps:
        return controls
    # A fit that keeps only these tables' totals also settles who lives in group quarters.
    scaled = dict(zip(controls, reconcile(controls, pool, whole=False).tables, strict=True))
    unknown = [replace(table, targets=np.full(table.targets.shape, np.nan)) for table in gaps]
    others = [_total_of(scaled[table]) if table in gaps else table for table in controls]
    free = Weighting(pool, geography, [*unknown, *others], progress=progress).achieved
    shifted = {
        table: replace(table, targets=_shifted(table.targets, gap.mean_sizes, achieved))
        for (table, gap), achieved in zip(gaps.items(), free, strict=False)
    }
    return [shifted.get(table, table) for table in controls]


def _total_of(table: ControlTable) -> ControlTable:
    total = Cell(table.name, importance=table.importance)
    return replace(table, cells=(total,), targets=table.targets.sum(axis=1, keepdims=True))


def _shifted(targets: Floats, sizes: Floats, like: Floats) -> Floats:
    """Each row times `exp(slope * size)`, with its own total and the mean size of `like`'s row."""
    usable = (targets.sum(axis=1) > 0) & (like.sum(axis=1) > 0)
    rows, wanted = targets[usable], like[usable] @ sizes / like[usable].sum(axis=1)
    slopes = np.zeros(len(rows))
    for step in _STEEPEST / 2.0 ** np.arange(1, 40):
        shares = rows * np.exp(np.outer(slopes, sizes))
        shares /= shares.sum(axis=1, keepdims=True)
        slopes += step * np.sign(wanted - shares @ sizes)
    shifted = targets.copy()
    shifted[usable] = shares * rows.sum(axis=1, keepdims=True)
    return shifted
