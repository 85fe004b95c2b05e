"""A run's fit, added up by table and by zone, and why each miss was missed."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, sum_by
from popsynth.core.conflicts import THIN_BELOW, Conflict, find_conflicts, size_gaps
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


def by_table(run: Run) -> pd.DataFrame:
    """A row a control table: its targets, how many are `met`, and their `total` and `error`."""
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
    fit = run.fit.assign(
        error=(run.fit["achieved"] - run.fit["target"]).abs(),
        reason=explain(run.controls, run.pool, run.geography, run.fit, run.study.allocation),
    )
    return fit[fit["error"] > MET_WITHIN].sort_values("error", ascending=False, kind="stable")


def _where_known(table: ControlTable, achieved: Floats) -> Floats:
    return np.where(np.isnan(table.targets), 0.0, achieved)


def _with_share(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(error_share=frame["error"] / frame["total"].where(frame["total"] > 0))


def explain(
    tables: Sequence[ControlTable],
    pool: Pool,
    geography: Geography,
    fit: pd.DataFrame,
    settings: AllocationSettings | None = None,
) -> "pd.Series[str]":
    """A sentence for each row of `fit` that missed its target, and "" for the others."""
    reasons = np.full(len(fit), "", object)
    gaps = (fit["achieved"] - fit["target"]).abs().to_numpy(float)
    missed = np.flatnonzero(gaps > MET_WITHIN)
    conflicts = find_conflicts(tables, pool, geography) if len(missed) else []
    zones, labels = (pd.Index(fit[name].iloc[missed], dtype=object) for name in ("zone", "control"))
    settings = settings or AllocationSettings()
    gapped = size_gaps(tables, pool, settings) if len(missed) else []
    bent = {each.table: each.people.name for each in gapped}
    for table in tables:
        cells = pd.Index([cell.label for cell in table.cells]).get_indexer(labels)
        if not (own := cells >= 0).any():
            continue
        rows, cells, lines = pd.Index(table.zones).get_indexer(zones[own]), cells[own], missed[own]
        gap = np.zeros(table.targets.shape)
        gap[rows, cells] = gaps[lines]
        for reason, marked in _causes(table, gap, conflicts, bent, tables, pool, settings):
            applies = np.broadcast_to(marked, gap.shape)[rows, cells] & (reasons[lines] == "")
            reasons[lines[applies]] = reason
    return pd.Series(reasons, fit.index, dtype=object)


def _causes(
    table: ControlTable,
    gap: Floats,
    conflicts: list[Conflict],
    bent: dict[ControlTable, str],
    tables: Sequence[ControlTable],
    pool: Pool,
    settings: AllocationSettings,
) -> Iterator[tuple[str, Bools | bool]]:
    """Reasons with the cells that they apply to, the surest first. The last applies to all."""
    own = {conflict.kind: conflict for conflict in conflicts if conflict.table is table}
    if "empty" in own:
        yield "No sample record that this zone draws on falls in the cell.", own["empty"].marked
    yield from _totals(table, conflicts)
    if people := bent.get(table):
        yield f"The size classes were shifted to hold the people of {people}.", True
    if not settings.weights_only:
        yield "The target is not a whole number.", (gap < 1) & (table.targets % 1 != 0)
    yield from _disagreements(table, conflicts)
    if table.group_quarters:
        yield "Group quarters are only held near the sample's number; controls come first.", True
    if "thin" in own:
        yield f"Fewer than {THIN_BELOW} sample records fall in the cell.", own["thin"].marked
    for conflict in conflicts:
        if conflict.kind == "empty" and conflict.table.counts == table.counts:
            reason = f"It makes up for a cell of {conflict.table.name} with no sample behind it."
            yield reason, _sharing_zones(table, conflict)
    if table.sum_of:
        yield "Whole sample records seldom add up to an exact sum.", True
    yield _no_mix(table, tables, pool, settings), True


def _totals(table: ControlTable, conflicts: list[Conflict]) -> Iterator[tuple[str, Bools]]:
    for clash in conflicts:
        if clash.kind == "totals" and clash.table is table and clash.other:
            yield f"The table's total here differs from that of {clash.other.name}.", clash.marked


def _disagreements(table: ControlTable, conflicts: list[Conflict]) -> Iterator[tuple[str, Bools]]:
    for conflict in conflicts:
        if conflict.other and conflict.attribute and table in (conflict.table, conflict.other):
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
