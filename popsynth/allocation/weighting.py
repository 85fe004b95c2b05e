"""Fractional weights that meet the controls: the tilt with no rounding."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.allocation.batch import Batch
from popsynth.allocation.bounds import share_within
from popsynth.allocation.plan import Plan
from popsynth.allocation.rounding import place_weights
from popsynth.allocation.spread import share_out
from popsynth.allocation.tilt import Tilt, tilt
from popsynth.arrays import Floats, Ints, split_by, sum_by
from popsynth.controls.table import ControlTable
from popsynth.geography import Geography
from popsynth.pool import Pool
from popsynth.progress import Progress
from popsynth.study.allocation import AllocationSettings


class Weighting:
    """The weights nearest the pool's own that meet the controls, within the settings' bounds."""

    def __init__(
        self,
        pool: Pool,
        geography: Geography,
        controls: Sequence[ControlTable],
        *,
        settings: AllocationSettings | None = None,
        progress: Progress | None = None,
    ) -> None:
        progress = progress or Progress()
        settings = (settings or AllocationSettings()).model_copy(update={"weights_only": True})
        self._geography, self._plan = geography, Plan(pool, geography, controls, settings)
        plan = self._plan
        self._tilts: list[Tilt] = []
        used = np.zeros(len(plan.kinds.weights))
        for places, batch in zip(plan.groups, plan.batches(0), strict=True):
            progress.update(len(self._tilts) / len(plan.groups))
            self._tilts.append(_held_to_bounds(batch, tilt(batch, progress.check, tolerance=1e-3)))
            used[plan.kinds_of(places)] += self._tilts[-1].used

        self.weights: Floats = np.zeros(len(pool))
        """By candidate, summed over zones; 0 for one whose area has no zone."""
        for area in np.unique(plan.places.area):
            first, _, end = plan.kinds.edges[area]
            members, _, shares = share_out(plan, pool, area, used[first:end])
            self.weights[members] = shares
        self._used = used

        self.achieved = [np.zeros(table.targets.shape) for table in controls]
        """For each control table, zones x cells."""
        examples = pool.take(plan.kinds.members[plan.kinds.starts[:-1]])
        incidences = [table.incidence(examples) for table in controls]
        for place, kinds, weights in self._by_place():
            for table, incidence, sums in zip(controls, incidences, self.achieved, strict=True):
                if (row := table.row_of_zone[plan.places.first_zone[place]]) >= 0:
                    sums[row] += weights @ incidence[kinds]

    def by_zone(self) -> Iterator[tuple[int, Ints, Floats]]:
        """Each zone, the candidates of its area and their weights there, in no set order."""
        kinds, places = self._plan.kinds, self._plan.places
        zones_of_place = split_by(places.of_zone)
        for place, own, weights in self._by_place():
            starts = kinds.starts[own.start : own.stop + 1]
            members = kinds.members[starts[0] : starts[-1]]
            part = np.repeat(weights / (self._used[own] + 1e-300), np.diff(starts))
            for zone in zones_of_place[place]:
                share = max(self._geography.shares[zone], 1e-12) / places.shares[place]
                yield zone, members, self.weights[members] * part * share

    def _by_place(self) -> Iterator[tuple[int, slice, Floats]]:
        plan = self._plan
        for places, batch, tilted in zip(plan.groups, plan.batches(0), self._tilts, strict=True):
            for index, place in enumerate(places):
                first, _, end = plan.kinds.edges[plan.places.area[place]]
                yield place, slice(first, end), place_weights(batch, tilted, index)


def _held_to_bounds(batch: Batch, tilted: Tilt) -> Tilt:
    """The tilt meets bounds only to its tolerance; this makes them hold, at the same totals."""
    runs = np.searchsorted(np.unique(batch.edges), np.arange(len(batch.prior)), "right")
    totals = sum_by(runs, tilted.used)
    used = share_within(totals, tilted.used + 1e-30, runs, batch.least, batch.most)
    return tilted._replace(prior=tilted.prior * used / (tilted.used + 1e-300), used=used)


def rake(pool: Pool, tables: Sequence[ControlTable]) -> Floats:
    """Weights that meet each table's totals over all its zones, with the pool as one area."""
    whole = [
        replace(
            table,
            zones=("all",),
            targets=table.targets.sum(axis=0, keepdims=True),
            row_of_zone=np.zeros(1, np.int64),
        )
        for table in tables
    ]
    return Weighting(
        pool, Geography(pd.DataFrame(index=pd.RangeIndex(1)), np.ones(1)), whole
    ).weights
