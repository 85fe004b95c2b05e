"""How well a run meets its controls, as tables for people to read."""

import numpy as np
import pandas as pd

from popsynth.metrics.rssz import is_scored, zone_scores
from popsynth.run import Run
from popsynth.run.summary import by_table, misses

_MOST_REASONS = 30


def control_error(run: Run) -> float:
    """The absolute error of all counts, as a share of their targets."""
    tables = by_table(run)[[is_scored(table) for table in run.controls]]
    return float(tables["error"].sum() / (tables["total"].sum() or 1))


def table_fit(run: Run) -> pd.DataFrame:
    """One row a control table."""
    tables = by_table(run)
    columns = {
        "Control": tables["table"],
        "Level": tables["level"],
        "Counts": tables["counts"],
        "Targets": tables["targets"],
        "Met exactly": tables["met"],
        "Sum of targets": tables["total"].round().astype(int),
        "Absolute error": tables["error"].round().astype(int),
        "Error (%)": 100 * tables["error_share"],
    }
    return pd.DataFrame(columns)


def zone_fit(run: Run) -> pd.DataFrame:
    """One row a smallest zone, in the geography's order."""
    scores = zone_scores(run.population, run.controls, run.achieved)
    rows, names = run.geography.rows_by(telling_levels(run))
    columns = {
        "Zone": np.array(names, object)[rows],
        "Status": scores["status"],
        "RSSZ": scores["rssz"],
        "Absolute error": scores["error"].round().astype(int),
    }
    return pd.DataFrame(columns)


def telling_levels(run: Run) -> list[str]:
    """The finest level, and any that cut across it, such as the target year."""
    zones, levels = run.geography.zones, run.geography.levels[:1]
    for level in run.geography.levels[1:]:
        if zones.duplicated([*levels, level]).sum() < zones.duplicated(levels).sum():
            levels.append(level)
    return levels


def reasons_for_misses(run: Run) -> pd.DataFrame:
    """One row a control table and reason, the largest error first."""
    totals = misses(run).groupby(["table", "reason"], as_index=False)["error"].agg(["size", "sum"])
    totals.columns = pd.Index(["Control", "Reason", "Targets missed", "Absolute error"])
    return totals.round().astype({"Absolute error": int}).nlargest(_MOST_REASONS, "Absolute error")
