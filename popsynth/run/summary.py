"""A run's fit, added up by table and by zone, and why each miss was missed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from popsynth.core.arrays import Bools, Floats, sum_by
from popsynth.core.conflicts import THIN_BELOW, Conflict, SizeGap, find_conflicts
from popsynth.core.controls import ControlTable
from popsynth.core.fit import MET_WITHIN
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.errors import listing
from popsynth.run.run import Run
from popsynth.study.sections import AllocationSettings

_BOUNDS = ("min_factor", "max_factor", "min_copies", "max_copies")
_HOUSING = {
    "no households": "The controls put people here but no households.",
    "too few people": "The controls give too few people here to fill their households.",
    "too many people": "The controls give more people here than their households can hold.",
}


def alike_in_controls(runs: Mapping[str, Run]) -> list[list[str]]:
    """The runs' names, in groups that had the same targets, whatever their tables are called."""
    groups: dict[frozenset[object], list[str]] = {}
    for name, run in runs.items():
        targets = frozenset(
            (t.counts, t.zones, tuple(cell.title for cell in t.cells), t.targets.tobytes())
            for t in run.controls
        )
        groups.setdefault(targets, []).append(name)
    return list(groups.values())


def by_table(run: Run) -> pd.DataFrame:
    """A row a control table: its targets, how many are `met`, and their `total` and `error`.

    With several target years, each has rows of its own and there is a column `year`.
    """
    if run.record.years:
        tables = {year: by_table(run.in_year(year)) for year in run.record.years}
        return pd.concat(tables, names=["year", None]).reset_index("year").reset_index(drop=True)
    rows = []
    for table, achieved in zip(run.controls, run.achieved, strict=True):
        gaps = np.abs(achieved - table.targets)
        rows.append(
            {
                "table": table.name,
                "level": table.level,
                "counts": f"sum of {table.sum_of}" if table.sum_of else table.counts,
                "targets": (~np.isnan(gaps)).sum(),
                "met": (gaps <= MET_WITHIN).sum(),
                "total": np.nansum(table.targets),
                "error": np.nansum(gaps),
            }
        )
    return _with_share(pd.DataFrame(rows))


def by_zone(table: ControlTable, achieved: Floats) -> pd.DataFrame:
    """A row a zone of the table, the worst first. Cells with no known target do not count."""
    columns = {
        "zone": table.zones,
        "total": np.nansum(table.targets, axis=1),
        "achieved": _where_known(table, achieved).sum(axis=1),
        "error": np.nansum(np.abs(achieved - table.targets), axis=1),
    }
    return _with_share(pd.DataFrame(columns)).sort_values("error", ascending=False, kind="stable")


def by_control(table: ControlTable, achieved: Floats, zone: str | None = None) -> pd.DataFrame:
    """A row a cell of the table, over all its zones or in one. Errors never cancel out."""
    rows = slice(None) if zone is None else [table.zones.index(zone)]
    columns = {
        "control": [cell.title for cell in table.cells],
        "total": np.nansum(table.targets[rows], axis=0),
        "achieved": _where_known(table, achieved)[rows].sum(axis=0),
        "error": np.nansum(np.abs(achieved - table.targets)[rows], axis=0),
    }
    return _with_share(pd.DataFrame(columns))


def misses(run: Run) -> pd.DataFrame:
    """The rows of the fit that missed their target, the worst first, each with its `reason`."""
    reasons = explain(run.controls, run.achieved, run.pool, run.geography, run.study.allocation)
    fit = run.fit.assign(error=(run.fit["achieved"] - run.fit["target"]).abs(), reason=reasons)
    return fit[fit["error"] > MET_WITHIN].sort_values("error", ascending=False, kind="stable")


def _where_known(table: ControlTable, achieved: Floats) -> Floats:
    return np.where(np.isnan(table.targets), 0.0, achieved)


def _with_share(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(error_share=frame["error"] / frame["total"].where(frame["total"] > 0))


def explain(
    tables: Sequence[ControlTable],
    achieved: Sequence[Floats],
    pool: Pool,
    geography: Geography,
    settings: AllocationSettings,
) -> NDArray[np.object_]:
    """For each row of the fit, a sentence if it missed its target, and "" if it did not."""
    gaps = [np.abs(own - table.targets) for table, own in zip(tables, achieved, strict=True)]
    conflicts: list[Conflict] = []
    size_gaps: list[SizeGap] = []
    if any((gap > MET_WITHIN).any() for gap in gaps):
        conflicts, size_gaps = find_conflicts(tables, pool, geography, bounded=settings.limits_use)
    found = []
    for table, gap in zip(tables, gaps, strict=True):
        reasons, is_open = np.full(gap.shape, "", object), gap > MET_WITHIN
        causes = _causes(table, gap, conflicts, size_gaps, tables, pool, settings)
        for reason, marked in causes if is_open.any() else ():
            reasons[is_open & marked] = reason
            is_open &= ~np.asarray(marked)
        found.append(reasons[~np.isnan(table.targets)])
    return np.concatenate(found)


def _causes(
    table: ControlTable,
    gap: Floats,
    conflicts: list[Conflict],
    size_gaps: list[SizeGap],
    tables: Sequence[ControlTable],
    pool: Pool,
    settings: AllocationSettings,
) -> Iterator[tuple[str, Bools | bool]]:
    """Reasons with the cells that they apply to, the surest first. The last applies to all."""
    own = [conflict for conflict in conflicts if conflict.table.name == table.name]
    for conflict in (conflict for conflict in own if conflict.kind == "empty"):
        yield "No sample record that this zone draws on falls in the cell.", conflict.marked
    yield from _totals(table, conflicts)
    for shifted in (each for each in size_gaps if each.table.name == table.name):
        reason = f"The size classes were shifted to hold the people of {shifted.people.name}."
        yield reason, ~np.isnan(shifted.table.targets)
    if not settings.weights_only:
        yield "The target is not a whole number.", (gap < 1) & (table.targets % 1 != 0)
    yield from _disagreements(table, conflicts)
    if table.group_quarters:
        yield "Group quarters are only held near the sample's number; controls come first.", True
    for conflict in (conflict for conflict in own if conflict.kind == "thin"):
        yield f"Fewer than {THIN_BELOW} sample records fall in the cell.", conflict.marked
    for conflict in conflicts:
        if conflict.kind == "empty" and conflict.table.counts == table.counts:
            reason = f"It makes up for a cell of {conflict.table.name} with no sample behind it."
            yield reason, _sharing_zones(table, conflict)
    if table.sum_of:
        yield "Whole sample records seldom add up to an exact sum.", True
    yield _no_mix(table, tables, pool, settings), True


def _totals(table: ControlTable, conflicts: list[Conflict]) -> Iterator[tuple[str, Bools]]:
    for clash in conflicts:
        if clash.kind == "totals" and clash.table.name == table.name and clash.other:
            yield f"The table's total here differs from that of {clash.other.name}.", clash.marked


def _disagreements(table: ControlTable, conflicts: list[Conflict]) -> Iterator[tuple[str, Bools]]:
    for conflict in conflicts:
        if (
            conflict.other
            and conflict.attribute
            and table.name in (conflict.table.name, conflict.other.name)
        ):
            reason = f"{conflict.table.name} and {conflict.other.name} disagree here on "
            yield f"{reason}{conflict.attribute}.", _sharing_zones(table, conflict)
        elif conflict.kind in _HOUSING:
            yield _HOUSING[conflict.kind], _sharing_zones(table, conflict)


def _no_mix(
    table: ControlTable, tables: Sequence[ControlTable], pool: Pool, settings: AllocationSettings
) -> str:
    none = f"No mix of the sample's {pool.unit} was found"
    others = "the zone's other controls"
    if any(other.importance > table.importance for other in tables):
        others = "the controls of higher importance"
    bounds = [name for name in _BOUNDS if getattr(settings, name)]
    within = f", within the study's {listing(bounds)}" if bounds else ""
    return f"{none} to meet it along with {others}{within}."


def _sharing_zones(table: ControlTable, conflict: Conflict) -> Bools:
    """The table's rows, as a column, that lie mostly in the conflict's zones.

    One tract's trouble does not explain its county's misses.
    """
    marked = np.isin(conflict.table.row_of_zone, conflict.rows)
    balance = sum_by(table.row_of_zone + 1, np.where(marked, 1, -1), len(table.zones) + 1)
    return balance[1:, None] >= 0
