"""Keeping the residents of group quarters near their number in the sample."""

from collections.abc import Sequence

import numpy as np

from popsynth.core.arrays import Floats, Ints, sum_by
from popsynth.core.conflicts import areas_of
from popsynth.core.controls import Cell, ControlTable
from popsynth.core.geography import WHOLE, Geography
from popsynth.core.pool import Pool
from popsynth.core.schema import Unit
from popsynth.core.totals import reconcile
from popsynth.errors import Problem, listing

NAME = "group quarters"
# A tenth of the least important control, so that the planner's own figures come first.
_RELATIVE_IMPORTANCE = 0.1
_SAME_POPULATION = (0.8, 1.25)


def hold_group_quarters(
    tables: Sequence[ControlTable], pool: Pool, geography: Geography, notes: list[Problem]
) -> list[ControlTable]:
    """Add a control on group quarters for each sample area and year, unless the study has one.

    Without it the fit would overuse residents, who meet person controls at no cost in households.
    """
    if not (tables and pool.has_households) or pool.is_household.all() or _controlled(tables, pool):
        return []
    own, zone_areas, count = areas_of(pool, geography)
    rows, labels = geography.rows_by([geography.sample_area])
    area = np.zeros(len(labels), np.int64)
    area[rows] = zone_areas
    people = pool.weights * pool.sizes
    targets = sum_by(own, people * ~pool.is_household, count)[area]
    if kept := reconcile(tables, pool, whole=False).totals:
        unit: Unit = "households" if "households" in kept else "persons"
        sampled = pool.weights * pool.is_household if unit == "households" else people
        targets *= _growth(kept[unit], geography, rows, sum_by(own, sampled, count)[area])
    least = min(cell.importance for table in tables for cell in table.cells)
    numbers = listing(
        f"{targets.round()[np.unique(rows[inside])].sum():,.0f} people{year and f' in {year}'}"
        for year, inside in geography.by_year().items()
    )
    cause = f"No control is on group quarters, so they are held near {numbers}, from the sample."
    notes.append(Problem(cause, severity="note"))
    held = ControlTable(
        name=NAME,
        level=geography.sample_area or WHOLE,
        counts="persons",
        cells=(Cell(NAME, importance=least * _RELATIVE_IMPORTANCE),),
        zones=labels,
        targets=targets.round()[:, None],
        row_of_zone=rows,
        group_quarters=True,
    )
    return [held]


def _controlled(tables: Sequence[ControlTable], pool: Pool) -> bool:
    """Tell whether the study has cells that count only people with no household."""
    housed = pool.is_household[pool.owners]
    for table in tables:
        if table.counts == "persons" and not table.sum_of:
            groups, amounts = table.amounts(pool)
            inside, outside = (amounts[np.unique(groups[rows])] for rows in (housed, ~housed))
            # A cell that happens to have no one else in a small sample is not about them.
            only_them = outside.any(axis=0) & ~inside.any(axis=0)
            if (amounts[:, only_them].sum(axis=1)[groups[~housed]] > 0).mean() > 0.5:
                return True
    return False


def _growth(total: ControlTable, geography: Geography, rows: Ints, sampled: Floats) -> Floats:
    """Divide each area's controls by its weighted sample. A ratio near 1 is taken as 1."""
    own = total.row_of_zone
    part = geography.shares / sum_by(own + 1, geography.shares)[own + 1]
    sizes = np.append(total.targets[:, 0], np.nan)[own] * part
    # A zone of unknown size is taken to be like the others.
    usual = np.nanmean(sizes) if np.isfinite(sizes).any() else np.nan
    controlled = sum_by(rows, np.where(np.isnan(sizes), usual, sizes))
    ratio = np.nan_to_num(controlled / np.where(sampled > 0, sampled, np.nan), nan=1.0)
    return np.where((ratio > _SAME_POPULATION[0]) & (ratio < _SAME_POPULATION[1]), 1.0, ratio)
