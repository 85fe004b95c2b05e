"""The measures that rank runs against one reference, each with how far chance moves it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, Ints, sum_by
from popsynth.core.metrics.fidelity import Records, attribute_sets
from popsynth.validation.cells import most_sets
from popsynth.validation.comparison import Comparison

_STANDARD_ERRORS = 2


class Score(NamedTuple):
    value: float
    seed_variance: float = 0
    """The variance between seeds, for a population of this size."""
    influence: Floats = np.zeros(0)
    """How far each record of a reference survey moves the value."""

    def noise(self, other: "Score") -> float:
        """The largest difference that chance explains. Sampling error that both share cancels."""
        ours, theirs = self.influence, other.influence
        moves = ours - theirs if len(ours) == len(theirs) else np.append(ours, theirs)
        variance = moves @ moves + self.seed_variance + other.seed_variance
        return _STANDARD_ERRORS * float(np.sqrt(variance))


def shared_attributes(comparisons: Sequence[Comparison]) -> list[str]:
    names = comparisons[0].attributes
    return [name for name in names if all(name in each.attributes for each in comparisons)]


def table_errors(comparisons: Sequence[Comparison]) -> list[Score]:
    """Each run's three-way SRMSE, over the same sets of attributes and the same cells."""
    names = shared_attributes(comparisons)
    sets = attribute_sets(len(names), min(3, len(names)), min(map(most_sets, comparisons)))
    sides = [_sides(each, names) for each in comparisons]
    present = np.max(
        [
            [np.count_nonzero(a + b) for a, b in zip(real.margins, made.margins, strict=True)]
            for real, made in sides
        ],
        axis=0,
    )
    found = []
    for comparison, (real, made) in zip(comparisons, sides, strict=True):
        value, real_slopes, made_slopes = (
            0.0,
            np.zeros(len(real.codes)),
            np.zeros(len(made.codes)),
        )
        for columns in sets:
            gaps = real.joint(columns) / real.total - made.joint(columns) / made.total
            cells = present[list(columns)].prod()
            error = float(np.sqrt(cells * (gaps**2).sum()))
            slopes = cells * gaps / (error or 1) / len(sets)
            value += error / len(sets)
            real_slopes += slopes[tuple(real.codes[:, column] for column in columns)]
            made_slopes += slopes[tuple(made.codes[:, column] for column in columns)]
        seed_variance = float(np.cov(made_slopes, aweights=made.weights, ddof=0)) / made.total
        found.append(Score(value, seed_variance, _influence(comparison, real_slopes)))
    return found


def recalls(comparisons: Sequence[Comparison]) -> list[Score]:
    """The share of the reference's rows whose whole combination each run made."""
    names, found = shared_attributes(comparisons), []
    for comparison in comparisons:
        real, made = _sides(comparison, names)
        keys, shares = real.keys(), real.weights / real.total
        by_key = pd.Series(made.weights).groupby(made.keys()).sum()
        copies = by_key.reindex(keys, fill_value=0).to_numpy()
        # A combination that was made once is one that another seed might have missed.
        at_risk = pd.Series(shares * (copies == 1)).groupby(keys).sum()
        is_made = np.where(copies > 0, 1.0, 0.0)
        influence = _influence(comparison, is_made)
        found.append(Score(float(shares @ is_made), float((at_risk**2).sum()), influence))
    return found


def zone_errors(comparisons: Sequence[Comparison]) -> list[Score]:
    """The share of people in the wrong zone or category, as a mean over the attributes."""
    names, found = shared_attributes(comparisons), []
    for comparison in comparisons:
        tables = [comparison.by_zone(name) for name in names]
        errors = [np.abs(t.actual - t.synthetic).sum() / t.actual.sum() / 2 for t in tables]
        # Each count varies as a Poisson one does, at most.
        found.append(Score(float(np.mean(errors)), 1 / (4 * comparison.synthetic.total)))
    return found


def _sides(comparison: Comparison, names: list[str]) -> tuple[Records, Records]:
    """The reference and the population in these attributes, less the candidates never used."""
    columns = [comparison.attributes.index(name) for name in names]

    def part(side: Records, rows: Ints) -> Records:
        coded = np.stack([side.codes[rows, column] for column in columns]).T
        return Records(coded, side.weights[rows], [int(side.sizes[at]) for at in columns])

    real, made = comparison.actual, comparison.synthetic
    return part(real, np.arange(len(real.codes))), part(made, np.flatnonzero(made.weights))


def _influence(comparison: Comparison, slopes: Floats) -> Floats:
    """Each survey household's effect on a score (the delta method). A table has none."""
    if comparison.reference.kind == "table":
        return np.zeros(0)
    pool, shares = comparison.reference.pool, comparison.actual.weights / comparison.actual.total
    return sum_by(comparison.owners(pool), shares * (slopes - shares @ slopes), len(pool))
