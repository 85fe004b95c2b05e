"""Shifting a table of household sizes that contradicts the person controls."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from popsynth.allocation.weighting import Weighting
from popsynth.core.arrays import Floats
from popsynth.core.controls import Cell, ControlTable
from popsynth.core.inputs import Inputs
from popsynth.core.totals import reconcile
from popsynth.progress import Progress

_MAX_SLOPE = 3.0
_TOLERANCE = 0.3


def with_sizes_shifted(
    inputs: Inputs, progress: Progress, workers: int | None = 1
) -> Sequence[ControlTable]:
    """Return the controls, with each such table shifted to the mean size that the others imply."""
    pool, controls = inputs.sample, inputs.controls
    sizes = {gap.table.name: gap.mean_sizes for gap in inputs.size_gaps}
    if not sizes:
        return controls
    # A fit that keeps only these tables' totals also settles who lives in group quarters.
    gapped = [table for table in controls if table.name in sizes]
    unknown = [replace(table, targets=np.full(table.targets.shape, np.nan)) for table in gapped]
    scaled = reconcile(controls, pool, whole=False).tables
    # Wider tables say little about one zone's mean size, and would tie all zones together.
    people = {gap.people.name for gap in inputs.size_gaps}
    widest = min(len(table.zones) for table in gapped)
    others = [
        _total_of(own) if table in gapped else table
        for table, own in zip(controls, scaled, strict=True)
        if len(table.zones) >= widest or table.name in people or table.group_quarters
    ]
    relaxed = [*unknown, *others]
    free = Weighting(
        pool, inputs.geography, relaxed, progress=progress, tolerance=_TOLERANCE, workers=workers
    ).achieved
    shifted = {}
    for table, achieved in zip(gapped, free, strict=False):
        own = (gap.table.targets for gap in inputs.size_gaps if gap.table.name == table.name)
        in_gap = np.any([~np.isnan(targets) for targets in own], axis=0)
        targets = _shifted(table.targets, sizes[table.name], achieved * in_gap)
        shifted[table] = replace(table, targets=targets)
    return [shifted.get(table, table) for table in controls]


def _total_of(table: ControlTable) -> ControlTable:
    total = Cell(table.name, importance=table.importance)
    return replace(table, cells=(total,), targets=table.targets.sum(axis=1, keepdims=True))


def _shifted(targets: Floats, sizes: Floats, like: Floats) -> Floats:
    """Multiply each row by `exp(slope * size)` to reach the mean size in `like`, at equal total."""
    usable = (targets.sum(axis=1) > 0) & (like.sum(axis=1) > 0)
    rows, wanted = targets[usable], like[usable] @ sizes / like[usable].sum(axis=1)
    slopes = np.zeros(len(rows))
    for step in _MAX_SLOPE / 2.0 ** np.arange(1, 40):
        shares = rows * np.exp(np.outer(slopes, sizes))
        shares /= shares.sum(axis=1, keepdims=True)
        slopes += step * np.sign(wanted - shares @ sizes)
    shifted = targets.copy()
    shifted[usable] = shares * rows.sum(axis=1, keepdims=True)
    return shifted
