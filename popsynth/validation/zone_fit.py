"""How well a run meets its controls, by table and by zone, for tables and maps."""

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, starts_of, sum_by
from popsynth.core.metrics.fidelity import shares
from popsynth.core.metrics.rssz import is_scored, zone_scores
from popsynth.inputs.zone_shapes import ZoneShapes
from popsynth.run import Run
from popsynth.run.summary import by_table, misses
from popsynth.validation import scores
from popsynth.validation.comparison import Comparison

_MAX_REASONS = 30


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
    return totals.round().astype({"Absolute error": int}).nlargest(_MAX_REASONS, "Absolute error")


def control_errors(run: Run, shapes: ZoneShapes) -> Floats:
    """The absolute error of the controls on the smallest zones."""
    errors = zone_scores(run.population, run.controls, run.achieved)["error"]
    return sum_by(shapes.row_of_zone, errors.to_numpy(), len(shapes.zones))


def category_shares(
    comparison: Comparison, shapes: ZoneShapes, attribute: str, code: int
) -> Floats:
    """A category's share of the population, in percent."""
    population, pool = comparison.run.population, comparison.run.pool
    counted = comparison.row_weights(pool, np.ones(len(pool)))
    inside = comparison.synthetic.codes[:, comparison.attributes.index(attribute)] == code

    def total(rows: Floats) -> Floats:
        # One pass over the slots is several times as fast as making the population's counts.
        # The last entry is for retired slots.
        adds = sum_by(comparison.owners(pool), rows, len(pool) + 1).astype(np.int32)
        by_zone = np.diff(starts_of(adds[population.slots])[population.starts])
        return sum_by(shapes.row_of_zone, by_zone, len(shapes.zones))

    return 100 * shares(np.column_stack([total(counted * inside), total(counted * ~inside)]))[:, 0]


def reference_errors(comparison: Comparison, shapes: ZoneShapes, attribute: str) -> Floats:
    """The percentage in the wrong category, 100 x (1 - TVC), in the reference's zone there."""
    zoning = comparison.reference.zoning
    assert zoning is not None
    tvc = scores.zone_scores(comparison.by_zone(attribute))["TVC"]
    errors = pd.Series(100 * (1 - np.append(tvc, np.nan))[zoning.row_of_zone])
    return errors.groupby(shapes.row_of_zone).mean().to_numpy()
