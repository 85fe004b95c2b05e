"""Blocks: zones, such as census blocks, of which the controls give only the total.

Nothing says who lives in which, so those that no other table tells apart are fitted as one place,
and its households are dealt out by their totals. That is exact, and far quicker than a search.
"""

from collections.abc import Sequence
from dataclasses import replace

from popsynth.allocation.places import sample_areas
from popsynth.arrays import group_rows, sum_by
from popsynth.controls.table import ControlTable
from popsynth.controls.totals import reconcile
from popsynth.geography import Geography
from popsynth.pool import Pool


def with_blocks_joined(
    pool: Pool, geography: Geography, controls: Sequence[ControlTable]
) -> tuple[Geography, Sequence[ControlTable]]:
    """The zones with their totals as shares, and the controls with those totals added up."""

    def is_a_total(table: ControlTable) -> bool:
        return len(table.cells) == 1 and table.counts == pool.unit and table.is_complete(pool)

    if not any(map(is_a_total, controls)):
        return geography, controls
    reconciled = reconcile(controls, pool)
    total = reconciled.totals.get(pool.unit)
    if total is None or len(total.zones) < len(geography):
        return geography, controls
    others = [t for t in reconciled.tables if not (is_a_total(t) and t.level == total.level)]
    areas = sample_areas(pool, geography)[1]
    rows, first = group_rows([areas, *(table.row_of_zone + 1 for table in others)], len(geography))
    if len(first) == len(geography):
        return geography, controls
    shares = total.targets[total.row_of_zone, 0]
    joined = replace(
        total,
        zones=tuple(total.zones[row] for row in total.row_of_zone[first]),
        targets=sum_by(rows, shares)[:, None],
        row_of_zone=rows,
    )
    return replace(geography, shares=shares), [joined, *others]
