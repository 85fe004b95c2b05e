"""The study's references that have zones, as evidence of how far each attribute differs by zone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array

from popsynth.core.arrays import sum_by
from popsynth.core.metrics.fidelity import shares
from popsynth.errors import InputError
from popsynth.estimates.tallies import Tally
from popsynth.estimates.zone_spread import ReferenceTable
from popsynth.run import Run
from popsynth.study.references import ReferenceSettings
from popsynth.validation.comparison import Comparison
from popsynth.validation.validation import Validation


def reference_tables(
    run: Run, references: Sequence[ReferenceSettings], attribute: str
) -> list[ReferenceTable]:
    """Return the references that have the attribute by zone. Validation reports unreadable ones."""
    tables, unit = [], run.sample.unit_of([attribute])
    for settings in references:
        if not settings.zone and len(run.geography.by_year()) == 1:
            with suppress(InputError):
                found = Validation.of(run).against(settings, unit)
                if found.unit == unit and found.has_zones and attribute in found.attributes:
                    tables.append(_table(found, attribute))
    return tables


def _table(comparison: Comparison, attribute: str) -> ReferenceTable:
    reference, actual, pool = comparison.reference, comparison.actual, comparison.run.pool
    assert reference.zoning is not None
    assert reference.rows is not None
    count, weights = len(reference.zoning.zones), reference.pool.weights
    sizes = np.full(count, np.inf)
    if reference.kind == "survey":
        squares = sum_by(reference.rows, weights**2, count)
        sizes = sum_by(reference.rows, weights, count) ** 2 / (squares + 1e-300)

    groups = comparison.groupings[attribute].of_sample.astype(np.int64)
    tally = Tally.of_categories(pool, comparison.unit, attribute, groups)
    if reference.where or reference.left_out:
        covered = comparison.row_weights(pool, np.ones(len(pool)))
        tally = replace(tally, counted=csc_array(tally.counted.multiply(covered[:, None])))

    column = comparison.attributes.index(attribute)
    rows, width = reference.rows[comparison.owners(reference.pool)], actual.sizes[column]
    counts = sum_by(rows * width + actual.codes[:, column], actual.weights, count * width)
    found = np.nan_to_num(shares(counts.reshape(count, width)[:, : tally.width]))
    return ReferenceTable(reference.title, tally, reference.zoning.row_of_zone, found, sizes)
