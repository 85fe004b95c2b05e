"""Fractional weights that meet the controls: balancing with no rounding."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from popsynth.allocation.balancing import Balanced, balance
from popsynth.allocation.batch import Batch
from popsynth.allocation.bounds import share_within
from popsynth.allocation.integerization import zone_weights
from popsynth.allocation.plan import Plan
from popsynth.allocation.spread import share_out
from popsynth.allocation.workers import Check, Workers
from popsynth.core.arrays import Floats, Ints, split_by, sum_by
from popsynth.core.controls import ControlTable
from popsynth.core.geography import WHOLE, Geography
from popsynth.core.pool import Pool
from popsynth.progress import Progress
from popsynth.study.sections import AllocationSettings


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
        tolerance: float = 1e-3,
        workers: int | None = 1,
    ) -> None:
        progress = progress or Progress()
        settings = (settings or AllocationSettings()).model_copy(update={"weights_only": True})
        self._geography, self._plan = geography, Plan(pool, geography, controls, settings)
        plan = self._plan
        self._balanced: list[Balanced] = []
        used = np.zeros(len(plan.groups.weights))
        jobs = (partial(_weigh, batch, tolerance) for batch in plan.batches(0))
        progress.update(0.0)
        with Workers(workers) as running:
            results = running.results(jobs, lambda _: progress.check())
            for zones, balanced in zip(plan.batch_zones, results, strict=True):
                self._balanced.append(balanced)
                used[plan.groups_of(zones)] += balanced.used
                progress.update(len(self._balanced) / len(plan.batch_zones))

        self.weights: Floats = np.zeros(len(pool))
        """By candidate, summed over zones; 0 for one whose area has no zone."""
        for area in np.unique(plan.zone_groups.area):
            first, _, end = plan.groups.edges[area]
            members, _, shares = share_out(plan, pool, area, used[first:end])
            self.weights[members] = shares
        self._used = used

        self.achieved = [np.zeros(table.targets.shape) for table in controls]
        """For each control table, zones x cells."""
        examples = pool.take(plan.groups.members[plan.groups.starts[:-1]])
        incidences = [table.incidence(examples) for table in controls]
        for zone, groups, weights in self._by_zone_group():
            for table, incidence, sums in zip(controls, incidences, self.achieved, strict=True):
                if (row := table.row_of_zone[plan.zone_groups.first_zone[zone]]) >= 0:
                    sums[row] += weights @ incidence[groups]

    def by_zone(self) -> Iterator[tuple[int, Ints, Floats]]:
        """Yield each zone, its area's candidates and their weights there, in no set order."""
        groups, zone_groups = self._plan.groups, self._plan.zone_groups
        zones_of_group = split_by(zone_groups.of_zone)
        for zone_group, own, weights in self._by_zone_group():
            starts = groups.starts[own.start : own.stop + 1]
            members = groups.members[starts[0] : starts[-1]]
            part = np.repeat(weights / (self._used[own] + 1e-300), np.diff(starts))
            for zone in zones_of_group[zone_group]:
                share = max(self._geography.shares[zone], 1e-12) / zone_groups.shares[zone_group]
                yield zone, members, self.weights[members] * part * share

    def _by_zone_group(self) -> Iterator[tuple[int, slice, Floats]]:
        plan = self._plan
        for zones, batch, balanced in zip(
            plan.batch_zones, plan.batches(0), self._balanced, strict=True
        ):
            for index, zone in enumerate(zones):
                first, _, end = plan.groups.edges[plan.zone_groups.area[zone]]
                yield zone, slice(first, end), zone_weights(batch, balanced, index)


def _weigh(batch: Batch, tolerance: float, check: Check) -> Balanced:
    """Balance a batch, and then enforce the bounds, which balancing meets only to a tolerance."""
    balanced, runs = balance(batch, check, tolerance=tolerance), batch.runs()
    totals = sum_by(runs, balanced.used)
    used = share_within(totals, balanced.used + 1e-30, runs, batch.least, batch.most)
    return balanced._replace(prior=balanced.prior * used / (balanced.used + 1e-300), used=used)


def rake(pool: Pool, tables: Sequence[ControlTable]) -> Floats:
    """Return the raked (IPF) weights that meet each table's totals over all its zones."""
    whole = [
        replace(
            table,
            zones=(WHOLE,),
            targets=table.targets.sum(axis=0, keepdims=True),
            row_of_zone=np.zeros(1, np.int64),
        )
        for table in tables
    ]
    return Weighting(pool, Geography.whole(), whole).weights
