"""The entropy allocator: balancing, integerization and local search.

It is a heuristic. It nearly always meets controls that can be met, and does not prove that.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from popsynth.allocation.balancing import balance
from popsynth.allocation.batch import Batch
from popsynth.allocation.groups import with_blocks_joined
from popsynth.allocation.integerization import integerize
from popsynth.allocation.local_search import local_search
from popsynth.allocation.plan import Plan
from popsynth.allocation.spread import spread
from popsynth.allocation.workers import Solver, solve_all
from popsynth.core.arrays import Ints, starts_of
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.core.population import Population
from popsynth.progress import Progress
from popsynth.study.sections import AllocationSettings

_STEPS_A_ZONE_BY_HALFWAY = 2


def allocate(
    pool: Pool,
    geography: Geography,
    controls: Sequence[ControlTable],
    *,
    seed: int = 0,
    settings: AllocationSettings | None = None,
    solver: Callable[[Plan], Solver[list[Ints]]] | None = None,
    progress: Progress | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Population:
    """The population nearest the weighted pool that meets the controls, or misses them least.

    `solver` puts another search in the place of those three steps.
    """
    progress = progress or Progress()
    joined, controls = with_blocks_joined(pool, geography, controls)
    plan = Plan(pool, joined, controls, settings or AllocationSettings())
    bar = _Bar(progress, [len(zones) for zones in plan.batch_zones])
    solved = solve_all(
        solver(plan) if solver else _solve,
        plan.batches(seed),
        bar.step,
        workers=workers,
        scheduler=scheduler,
    )
    homes: dict[int, Ints] = {}
    for zones, results in zip(plan.batch_zones, solved, strict=True):
        groups = plan.groups_of(zones).astype(np.int32)
        homes.update(zip(zones, (groups[result] for result in results), strict=True))
        bar.finish_batch()
    ordered = [homes[zone] for zone in range(len(homes))]
    return replace(spread(plan, pool, joined, ordered, seed, progress.check), geography=geography)


class _Bar:
    """Progress by finished batches, and by steps within one: a regional control makes just one."""

    def __init__(self, progress: Progress, zones: list[int]) -> None:
        self._progress, self._starts = progress, starts_of(np.array([*zones, 1]))
        self._batch = self._steps = 0

    def step(self) -> None:
        self._steps += 1
        first, end = self._starts[self._batch : self._batch + 2]
        part = 1 - 0.5 ** (self._steps / (_STEPS_A_ZONE_BY_HALFWAY * (end - first)))
        self._progress.update(0.95 * (first + part * (end - first)) / self._starts[-1])

    def finish_batch(self) -> None:
        self._batch, self._steps = self._batch + 1, 0


def _solve(batch: Batch, check: Callable[[], None]) -> list[Ints]:
    """The group of each household of each zone."""
    rng = np.random.default_rng(batch.seed)
    balanced = balance(batch, check, pooled=True)
    homes = integerize(batch, balanced, rng, check)
    local_search(batch, balanced, homes, rng, check)
    return homes.groups_by_zone()
