"""A comparison's figures as tables, each beside what a fresh resample of the sample scores."""

from math import comb

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.core.metrics import fidelity
from popsynth.core.metrics.agreement import agreement
from popsynth.core.metrics.fidelity import Records
from popsynth.core.metrics.rssz import absolute_error, rssz
from popsynth.core.pool import Pool, codes
from popsynth.core.schema import MISSING
from popsynth.validation.cells import WAYS, CellShares, joint_cells, most_sets
from popsynth.validation.comparison import Comparison, ZoneCounts, drawn_copies
from popsynth.validation.reference import original_weights

SIDES = ["Population", "Fresh resample"]


def stated_tvc(labels: list[str], actual: Floats, synthetic: Floats) -> Floats:
    """TVC among those whose value is not missing, as SDMetrics takes it."""
    stated = np.array(labels, object) != MISSING
    return fidelity.tvc(actual[..., stated], synthetic[..., stated])


def tvcs(comparison: Comparison, side: Records) -> Floats:
    """Each attribute's TVC between the reference and one side."""
    each = zip(comparison.groupings.values(), comparison.actual.margins, side.margins, strict=True)
    return np.array([stated_tvc(grouping.labels, *counts) for grouping, *counts in each])


def attribute_scores(comparison: Comparison) -> pd.DataFrame:
    """How closely each attribute's shares follow a reference's.

    Parameters
    ----------
    comparison
        From `Validation.against`.

    Returns
    -------
    DataFrame
        A row an attribute: its TVC and adherence, beside those of a fresh resample.

    Examples
    --------
    >>> from popsynth.validation import Validation
    >>> attribute_scores(Validation(run).against("sample")).columns.tolist()[:3]
    ['Attribute', 'TVC', 'TVC, resample']
    """
    rows = []
    sides = comparison.actual, comparison.synthetic, comparison.resample
    for column, (name, each) in enumerate(comparison.groupings.items()):
        actual, synthetic, resample = (side.margins[column] for side in sides)
        missing = np.array(each.labels, object) == MISSING
        rows.append(
            {
                "Attribute": name,
                "TVC": float(stated_tvc(each.labels, actual, synthetic)),
                "TVC, resample": float(stated_tvc(each.labels, actual, resample)),
                "Adherence": fidelity.category_adherence(actual, synthetic),
                "Adherence, resample": fidelity.category_adherence(actual, resample),
                "Missing, actual (%)": 100 * fidelity.shares(actual)[missing].sum(),
                "Missing, synthetic (%)": 100 * fidelity.shares(synthetic)[missing].sum(),
            }
        )
    return pd.DataFrame(rows)


def joint_scores(comparison: Comparison) -> pd.DataFrame:
    """SRMSE and correlation, one row a measure."""
    actual, sides = comparison.actual, (comparison.synthetic, comparison.resample)
    count, most = len(comparison.attributes), most_sets(comparison)
    rows = {}
    for k in sorted({*WAYS[:count], count}):
        name = f"SRMSE, {k}-way" if k in WAYS else f"SRMSE, all {k} attributes"
        if k == 3 and comb(count, k) > most:
            name += f" ({most} of {comb(count, k):,} sets)"
        limit = most if k == 3 else None
        rows[name] = [fidelity.srmse(actual, side, k, most_sets=limit) for side in sides]
    for k in WAYS[: min(count, 2)]:
        cells = joint_cells(comparison, k)
        found = cells.agreement, cells.resample_agreement
        rows[f"Pearson's r, {k}-way cells"] = [each.pearson for each in found]
        rows[f"R squared, {k}-way cells"] = [each.r_squared for each in found]
    return measures(rows)


def combination_scores(comparison: Comparison) -> pd.DataFrame:
    """Coverage of the reference's whole combinations, and copying of the sample."""
    sides, run = (comparison.synthetic, comparison.resample), comparison.run
    found = [fidelity.coverage(comparison.actual, side, comparison.sample) for side in sides]
    rows: dict[str, list[float]] = {
        "Combinations in the reference": [each.actual_combinations for each in found],
        "Combinations made": [each.synthetic_combinations for each in found],
        "Precision": [each.precision for each in found],
        "Recall": [each.recall for each in found],
    }
    if not comparison.reference.is_own_sample:
        rows["Unseen combinations made"] = [each.unseen_combinations for each in found]
        rows["Recall of unseen rows"] = [each.unseen_recall for each in found]
    rows["Rows that copy a sample row (%)"] = [100 * copied_share(comparison), 100.0]
    if run.pool.donors is not None and run.has_population:
        fresh = drawn_copies(original_weights(run), comparison.copies.sum())
        rows["Most copies of one donor"] = [int(comparison.copies.max()), int(fresh.max())]
    return measures(rows)


def copied_share(comparison: Comparison) -> float:
    """The share of rows equal to a sample row in every attribute, by exact values and not bands."""
    run = comparison.run
    if run.pool is run.sample:
        return 1.0
    names = (
        run.sample.attributes
        if comparison.unit == "persons"
        else list(run.sample.households.columns)
    )

    def exact(pool: Pool, weights: Floats) -> Records:
        frame = pool.frame(names, comparison.unit)
        coded = np.stack([codes(frame[name]) for name in names]).T
        sizes = [len(pool.categories(name)) for name in names]
        return Records(coded, comparison.row_weights(pool, weights), sizes)

    sample = exact(run.sample, run.sample.weights)
    return fidelity.copied_share(sample, exact(run.pool, comparison.copies))


def cell_scores(cells: CellShares) -> pd.DataFrame:
    """The agreement of cells' shares, one row a measure."""
    names = [
        "Pearson's r",
        "R squared",
        "Bias (points)",
        "Lower limit (points)",
        "Upper limit (points)",
    ]
    figures = zip(names, cells.agreement, cells.resample_agreement, strict=True)
    return measures({name: sides for name, *sides in figures})


def pair_errors(comparison: Comparison) -> pd.DataFrame:
    """Attributes x attributes: each two-way table's SRMSE."""
    errors = fidelity.pair_srmse(comparison.actual, comparison.synthetic)
    return pd.DataFrame(errors, comparison.attributes, comparison.attributes)


def zone_scores(counts: ZoneCounts) -> pd.DataFrame:
    """One row a zone of the reference."""
    columns = {
        "Zone": counts.zones,
        "Actual count": counts.actual.sum(axis=1).round().astype(int),
        "TVC": stated_tvc(counts.categories, counts.actual, counts.synthetic),
        "TVC, resample": stated_tvc(counts.categories, counts.actual, counts.resample),
        "RSSZ": rssz(counts.actual, counts.synthetic),
        "Absolute error": absolute_error(counts.actual, counts.synthetic).round().astype(int),
    }
    return pd.DataFrame(columns)


def zone_summary(counts: ZoneCounts) -> pd.DataFrame:
    """Agreement over all zones and categories, one row a measure."""
    sides = counts.synthetic, counts.resample
    found = [agreement(counts.actual.ravel(), side.ravel()) for side in sides]
    rows = {
        "R squared": [each.r_squared for each in found],
        "Pearson's r": [each.pearson for each in found],
        "Mean TVC of zones": zone_scores(counts)[["TVC", "TVC, resample"]].mean().tolist(),
        "Absolute error": [round(absolute_error(counts.actual, side).sum()) for side in sides],
    }
    return measures(rows)


def measures(rows: dict[str, list[float]]) -> pd.DataFrame:
    """A table with a row a measure and a column for each of `SIDES`. Counts stay whole."""
    table = pd.DataFrame(list(rows.values()), list(rows), SIDES, dtype=object)
    return table.rename_axis("Measure").reset_index()
