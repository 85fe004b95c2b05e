"""What a map can show for each zone that has a shape."""

import numpy as np
import pandas as pd

from popsynth.arrays import Floats, starts_of, sum_by
from popsynth.geography.shapes import ZoneShapes
from popsynth.metrics.fidelity import shares
from popsynth.metrics.rssz import zone_scores
from popsynth.run import Run
from popsynth.validation import scores
from popsynth.validation.comparison import Comparison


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
