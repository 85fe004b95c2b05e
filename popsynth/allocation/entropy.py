"""The entropy allocator: balancing, integerization and local search.

It is a heuristic. It nearly always meets controls that can be met, and does not prove that.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from popsynth.allocation.balancing import balance
from popsynth.allocation.batch import Batch
from popsynth.allocation.groups import with_blocks_joined
from popsynth.allocation.integerization import integerize
from popsynth.allocation.local_search import local_search
from popsynth.allocation.plan import Plan
from popsynth.allocation.shares import Shares
from popsynth.allocation.spread import spread
from popsynth.allocation.swaps import Homes
from popsynth.allocation.workers import Check, Workers
from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.core.population import Population
from popsynth.progress import Progress
from popsynth.study.sections import AllocationSettings

Solved = tuple[Homes, Floats]
"""A batch's households, and the prior by which they were drawn."""
Solver = Callable[[Batch, Check], Solved]

# Other batches can make up for a missed share, so it costs less than the batch's own controls.
_SHARE_COST = 0.4
_MAX_PASSES, _IDLE_PASSES, _EFFORT_PER_PASS = 12, 4, 0.1
_CHECKS_PER_ZONE_BY_HALFWAY = 0.1


def allocate(
    pool: Pool,
    geography: Geography,
    controls: Sequence[ControlTable],
    *,
    seed: int = 0,
    settings: AllocationSettings | None = None,
    solver: Callable[[Plan], Solver] | None = None,
    progress: Progress | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Population:
    """Return the population nearest the weighted pool that meets the controls, or misses least.

    A `solver` replaces the three steps. Wide controls are then not divided among batches.
    """
    progress = progress or Progress()
    joined, controls = with_blocks_joined(pool, geography, controls)
    plan = Plan(pool, joined, controls, settings or AllocationSettings(), divide=solver is None)
    shares = Shares(plan, seed, progress.check)
    bar = _ProgressBar(progress, np.array([len(zones) for zones in plan.batch_zones]))
    solved: dict[int, Solved] = {}
    homes: dict[int, Ints] = {}

    def keep(index: int, result: Solved) -> None:
        zones = plan.batch_zones[index]
        groups = plan.groups_of(zones).astype(np.int32)
        by_zone = [groups[own] for own in result[0].groups_by_zone()]
        homes.update(zip(zones, by_zone, strict=True))
        shares.record(index, by_zone)
        if plan.spanning:
            solved[index] = result

    with Workers(workers, scheduler) as running:
        solve = solver(plan) if solver else partial(_solve, shares.is_share)
        jobs = (partial(solve, batch) for batch in plan.batches(seed))
        for index, result in enumerate(running.results(jobs, bar.step)):
            keep(index, result)
            bar.finish(index)
        best, idle, searches_left = shares.error, 0, _MAX_PASSES + len(plan.batch_zones)
        for number in range(_MAX_PASSES):
            if not best or idle == _IDLE_PASSES or searches_left <= 0:
                break
            asked = shares.pass_on()
            searches_left -= len(asked)
            again = partial(_search_again, number, idle)
            jobs = (partial(again, plan.batch(index, seed), solved[index]) for index in asked)
            results = running.results(jobs, lambda _: progress.check())
            for index, result in zip(asked, results, strict=True):
                keep(index, result)
            best, idle = (shares.error, 0) if shares.error < 0.9 * best else (best, idle + 1)
    solved.clear()
    ordered = [homes[zone] for zone in range(len(homes))]
    population = spread(plan, pool, joined, ordered, seed, progress.check, workers=workers)
    return replace(population, geography=geography)


class _ProgressBar:
    """Reports progress by finished batches, and by steps within those that are running."""

    def __init__(self, progress: Progress, zones: Ints) -> None:
        self._progress, self._left = progress, (zones / zones.sum()).tolist()
        self._shrink = (0.5 ** (1 / (_CHECKS_PER_ZONE_BY_HALFWAY * zones + 2))).tolist()

    def step(self, batch: int) -> None:
        self._left[batch] *= self._shrink[batch]
        self._progress.update(0.93 * max(1 - sum(self._left), 0))

    def finish(self, batch: int) -> None:
        self._left[batch] = 0
        self.step(batch)


def _solve(is_share: Bools, batch: Batch, check: Check) -> Solved:
    rng = np.random.default_rng(batch.seed)
    balanced = balance(batch, check, to_round=True)
    homes = integerize(batch, balanced, rng, check)
    batch = batch._replace(costs=batch.costs * np.where(is_share, _SHARE_COST, 1))
    local_search(batch, balanced.prior, homes, rng, check, balanced=balanced.achieved)
    return homes, balanced.prior


def _search_again(number: int, idle: int, batch: Batch, solved: Solved, check: Check) -> Solved:
    """Continue a batch's search for its new shares, with more effort after `idle` passes."""
    homes, prior = solved[0]._replace(slots=solved[0].slots.copy()), solved[1]
    rng = np.random.default_rng([*batch.seed, 4, number])
    local_search(batch, prior, homes, rng, check, effort=_EFFORT_PER_PASS * 2**idle)
    return homes, prior
