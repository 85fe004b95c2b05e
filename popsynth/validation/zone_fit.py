"""How well a run meets its controls, by table and by zone, for tables and maps."""

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, sum_by
from popsynth.core.geography import Geography
from popsynth.core.metrics.fidelity import shares
from popsynth.core.metrics.rssz import is_scored, zone_scores
from popsynth.inputs.zone_shapes import ZoneShapes
from popsynth.run import Run
from popsynth.run.summary import by_table, misses
from popsynth.study.scenario import LEVER_TABLE
from popsynth.validation import scores
from popsynth.validation.comparison import Comparison

_MAX_REASONS = 30


def control_error(run: Run) -> float:
    """The absolute error of all counts, as a share of their targets.

    The tables that a scenario's levers add count the same people again, so the total omits them.
    """
    scored = list(filter(is_scored, run.controls))
    added = [
        table for table in scored if run.study.scenarios and table.name.startswith(LEVER_TABLE)
    ]
    total = run.record.control_total - sum(float(np.nansum(table.targets)) for table in added)
    return bool(scored) * run.record.control_error / max(total, 1)


def table_fit(run: Run) -> pd.DataFrame:
    """One row a control table and target year."""
    tables = by_table(run)
    columns = {
        **({"Year": tables["year"]} if "year" in tables else {}),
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
    scored = zone_scores(run.population, run.controls, run.achieved)
    geography = run.geography
    rows, names = geography.rows_by(_identifying_levels(geography))
    columns = {
        "Zone": np.array(names, object)[rows],
        **({"Year": np.asarray(geography.years)} if run.record.years else {}),
        "Status": scored["status"],
        "RSSZ": scored["rssz"],
        "Absolute error": scored["error"].round().astype(int),
    }
    return pd.DataFrame(columns)


def _identifying_levels(geography: Geography) -> list[str]:
    """The levels that name a zone: the finest, and any that cut across it."""
    zones, levels = geography.zones, geography.levels[:1]
    for level in geography.levels[1:]:
        if zones.duplicated([*levels, level]).sum() < zones.duplicated(levels).sum():
            levels.append(level)
    return levels


def reasons_for_misses(run: Run) -> pd.DataFrame:
    """One row a target year, control table and reason, the largest error first."""
    keys = {"year": "Year"} if run.record.years else {}
    keys |= {"table": "Control", "reason": "Reason"}
    missed = misses(run).astype(dict.fromkeys(keys, str))
    totals = missed.groupby(list(keys), as_index=False)["error"].agg(["size", "sum"])
    totals.columns = pd.Index([*keys.values(), "Targets missed", "Absolute error"])
    return totals.round().astype({"Absolute error": int}).nlargest(_MAX_REASONS, "Absolute error")


def control_errors(run: Run, shapes: ZoneShapes, inside: Bools) -> Floats:
    """The absolute error of the controls on the smallest zones that are `inside` one year."""
    errors = zone_scores(run.population, run.controls, run.achieved)["error"]
    return sum_by(shapes.row_of_zone, errors.to_numpy() * inside, len(shapes.zones))


def category_shares(
    comparison: Comparison, shapes: ZoneShapes, attribute: str, code: int, inside: Bools
) -> Floats:
    """A category's share of the population, in percent."""
    population, pool = comparison.run.population, comparison.run.pool
    counted = comparison.row_weights(pool, np.ones(len(pool)))
    has_it = comparison.synthetic.codes[:, comparison.attributes.index(attribute)] == code

    def total(rows: Floats) -> Floats:
        adds = sum_by(comparison.owners(pool), rows, len(pool)).astype(np.int32)
        return sum_by(shapes.row_of_zone, population.sum_by_zone(adds) * inside, len(shapes.zones))

    return 100 * shares(np.column_stack([total(counted * has_it), total(counted * ~has_it)]))[:, 0]


def reference_errors(
    comparison: Comparison, shapes: ZoneShapes, attribute: str, inside: Bools
) -> Floats:
    """The percentage in the wrong category, 100 x (1 - TVC), in the reference's zone there."""
    zoning = comparison.reference.zoning
    assert zoning is not None
    tvc = scores.zone_scores(comparison.by_zone(attribute))["TVC"]
    errors = pd.Series(100 * (1 - np.append(tvc, np.nan))[zoning.row_of_zone])
    return errors.where(inside).groupby(shapes.row_of_zone).mean().to_numpy()
