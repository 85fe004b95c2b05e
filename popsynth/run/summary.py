"""A run's fit, added up by table and by zone."""

import numpy as np
import pandas as pd

from popsynth.arrays import Floats
from popsynth.controls.fit import MET_WITHIN
from popsynth.controls.reasons import explain
from popsynth.controls.table import ControlTable
from popsynth.run.run import Run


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
