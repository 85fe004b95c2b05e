"""A run's fit, added up by table and by zone, and why each miss was missed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.core.controls import ControlTable
from popsynth.core.fit import MET_WITHIN, as_text, coded_fit
from popsynth.generators.methods import method_named
from popsynth.run.reasons import explain
from popsynth.run.run import Run


def alike_in_controls(runs: Mapping[str, Run]) -> list[list[str]]:
    """Group the names of runs that had the same targets, whatever their tables are called."""
    groups: dict[frozenset[object], list[str]] = {}
    for name, run in runs.items():
        targets = frozenset(
            (t.counts, t.zones, tuple(cell.title for cell in t.cells), t.targets.tobytes())
            for t in run.controls
        )
        groups.setdefault(targets, []).append(name)
    return list(groups.values())


def by_table(run: Run) -> pd.DataFrame:
    """Return a row for each control table: its `targets`, those `met`, `total` and `error`.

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
    """Return a row for each zone of the table, the worst first. Unknown targets are left out."""
    sums = _summed(table.targets, achieved, 1, zone=table.zones)
    return sums.sort_values("error", ascending=False, kind="stable")


def by_control(table: ControlTable, achieved: Floats, zone: str | None = None) -> pd.DataFrame:
    """Return a row for each cell of the table, in all zones or in one. Errors are absolute."""
    rows = slice(None) if zone is None else [table.zones.index(zone)]
    titles = [cell.title for cell in table.cells]
    return _summed(table.targets[rows], achieved[rows], 0, control=titles)


def misses(run: Run) -> pd.DataFrame:
    """The rows of the fit that missed their target, the worst first, each with its `reason`."""
    fit = coded_fit(run.controls, run.achieved, run.geography)
    errors = (fit["achieved"] - fit["target"]).abs()
    missed = (errors > MET_WITHIN).to_numpy()
    reasons: Any = "Only the survey could say why, and it was not shared."
    if run.has_sample:
        sample = run.sample if method_named(run.study.method).generator else None
        parts = run.controls, run.achieved, run.pool, run.geography, run.study.allocation
        reasons = explain(*parts, sample=sample)[missed]
    fit = as_text(fit[missed]).assign(error=errors[missed], reason=reasons)
    return fit.sort_values("error", ascending=False, kind="stable")


def _summed(targets: Floats, achieved: Floats, axis: int, **names: Sequence[str]) -> pd.DataFrame:
    known = np.where(np.isnan(targets), 0.0, achieved)
    parts = {"total": targets, "achieved": known, "error": np.abs(achieved - targets)}
    sums = {name: np.nansum(own, axis) for name, own in parts.items()}
    return _with_share(pd.DataFrame(names).assign(**sums))


def _with_share(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(error_share=frame["error"] / frame["total"].where(frame["total"] > 0))
