"""The study's references that have zones, as evidence of how far each attribute differs by zone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array

from popsynth.core.arrays import sum_by
from popsynth.core.metrics.fidelity import shares
from popsynth.errors import InputError, raise_errors
from popsynth.estimates.tallies import Tally
from popsynth.estimates.zone_spread import ReferenceTable
from popsynth.run import Run
from popsynth.study.references import ReferenceSettings
from popsynth.validation.comparison import Comparison
from popsynth.validation.reference_files import read_reference


def reference_tables(run: Run, references: Sequence[ReferenceSettings]) -> list[ReferenceTable]:
    """A reference that cannot be read teaches nothing here. Validation says what is wrong."""
    tables: list[ReferenceTable] = []
    for settings in references:
        if not settings.zone and len(run.geography.by_year()) == 1:
            with suppress(InputError):
                tables += list(_tables(run, settings))
    return tables


def _tables(run: Run, settings: ReferenceSettings) -> Iterator[ReferenceTable]:
    reference = read_reference(settings, run)
    raise_errors(reference.problems)
    for unit in reference.units:
        comparison = Comparison(run, reference, unit)
        if not comparison.has_zones:
            return
        assert reference.zoning is not None
        assert reference.rows is not None
        count, weights = len(reference.zoning.zones), reference.pool.weights
        sizes = np.full(count, np.inf)
        if reference.kind == "survey":
            squares = sum_by(reference.rows, weights**2, count)
            sizes = sum_by(reference.rows, weights, count) ** 2 / (squares + 1e-300)
        rows = reference.rows[comparison.owners(reference.pool)]
        for column, name in enumerate(comparison.attributes):
            if unit == run.sample.unit_of([name]):
                own, actual = _tally(comparison, name), comparison.actual
                width = actual.sizes[column]
                counts = sum_by(
                    rows * width + actual.codes[:, column], actual.weights, count * width
                )
                yield ReferenceTable(
                    reference.title,
                    own,
                    reference.zoning.row_of_zone,
                    np.nan_to_num(shares(counts.reshape(count, width)[:, : own.width])),
                    sizes,
                )


def _tally(comparison: Comparison, name: str) -> Tally:
    """Those of the pool whom the reference covers, in its categories."""
    pool, groups = comparison.run.pool, comparison.groupings[name].of_sample.astype(np.int64)
    found = Tally.of_categories(pool, comparison.unit, name, groups)
    covered = comparison.row_weights(pool, np.ones(len(pool)))
    return replace(found, counted=csc_array(found.counted.multiply(covered[:, None])))
