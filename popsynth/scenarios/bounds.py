"""The study's bounds on how often a sample household is used, as they stand in a scenario."""

from typing import NamedTuple

import numpy as np

from popsynth.allocation.bounds import candidate_bounds
from popsynth.allocation.kinds import find_kinds
from popsynth.arrays import Floats
from popsynth.errors import Problem
from popsynth.population import Population
from popsynth.scenarios.preview import Preview
from popsynth.study.allocation import AllocationSettings


class Bounds(NamedTuple):
    """The least and the most copies of each candidate in the whole population."""

    least: Floats
    most: Floats

    def room(self, population: Population) -> Floats:
        """How many more copies of each candidate it can take."""
        room: Floats = np.maximum(self.most - population.copies, 0)
        return room


def bounds_of(view: Preview) -> Bounds:
    """Factors follow each sample area's new size. Refuses a size that the bounds rule out."""
    baseline, pool = view.baseline, view.baseline.pool
    settings, found = baseline.study.allocation, None
    if settings != AllocationSettings():
        of_candidate, of_zone = baseline.areas
        count = max(of_candidate.max(), of_zone.max()) + 1
        kinds = find_kinds(pool, [baseline.counting({}, baseline.unit)], of_candidate, count)
        zones = np.isin(of_zone, of_zone[view.touched])
        sizes = (view.weights @ baseline.each(baseline.unit))[zones]
        found = candidate_bounds(pool, kinds, settings, of_zone[zones], sizes, sizes)
    least, most = found or (np.zeros(len(pool)), np.full(len(pool), np.inf))
    # Nobody is moved for the sake of a bound alone, so the base's own use is always allowed.
    copies = baseline.population.copies
    return Bounds(np.minimum(least, copies), np.maximum(most, copies))


def broken_bounds(view: Preview, population: Population) -> list[Problem]:
    least, most = bounds_of(view)
    if not (count := ((population.copies < least) | (population.copies > most)).sum()):
        return []
    cause = f"The levers take the use of {count:,} sample rows outside the study's bounds."
    remedy = "Make a smaller change, or widen the bounds under [allocation]."
    return [Problem(cause, remedy, severity="warning")]
