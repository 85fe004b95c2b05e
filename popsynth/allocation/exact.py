"""The exact allocator: kinds, tilt, round, repair, spread."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from popsynth.allocation.batch import Batch
from popsynth.allocation.blocks import with_blocks_joined
from popsynth.allocation.plan import Plan
from popsynth.allocation.repair import repair
from popsynth.allocation.rounding import round_tilt
from popsynth.allocation.spread import spread
from popsynth.allocation.tilt import tilt
from popsynth.allocation.workers import Solver, solve_all
from popsynth.arrays import Ints, starts_of
from popsynth.controls.table import ControlTable
from popsynth.geography import Geography
from popsynth.pool import Pool
from popsynth.population import Population
from popsynth.progress import Progress
from popsynth.study.allocation import AllocationSettings

_STEPS_A_PLACE_BY_HALFWAY = 2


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

    `solver` puts another search in the place of tilt, round and repair.
    """
    progress = progress or Progress()
    joined, controls = with_blocks_joined(pool, geography, controls)
    plan = Plan(pool, joined, controls, settings or AllocationSettings())
    bar = _Bar(progress, [len(places) for places in plan.groups])
    solved = solve_all(
        solver(plan) if solver else _solve,
        plan.batches(seed),
        bar.step,
        workers=workers,
        scheduler=scheduler,
    )
    homes: dict[int, Ints] = {}
    for places, results in zip(plan.groups, solved, strict=True):
        kinds = plan.kinds_of(places).astype(np.int32)
        homes.update(zip(places, (kinds[result] for result in results), strict=True))
        bar.finish_batch()
    ordered = [homes[place] for place in range(len(homes))]
    return replace(spread(plan, pool, joined, ordered, seed, progress.check), geography=geography)


class _Bar:
    """Progress by finished batches, and by steps within one: a regional control makes just one."""

    def __init__(self, progress: Progress, places: list[int]) -> None:
        self._progress, self._starts = progress, starts_of(np.array([*places, 1]))
        self._batch = self._steps = 0

    def step(self) -> None:
        self._steps += 1
        first, end = self._starts[self._batch : self._batch + 2]
        part = 1 - 0.5 ** (self._steps / (_STEPS_A_PLACE_BY_HALFWAY * (end - first)))
        self._progress.update(0.95 * (first + part * (end - first)) / self._starts[-1])

    def finish_batch(self) -> None:
        self._batch, self._steps = self._batch + 1, 0


def _solve(batch: Batch, check: Callable[[], None]) -> list[Ints]:
    """The kind of each household of each place."""
    rng = np.random.default_rng(batch.seed)
    tilted = tilt(batch, check, pooled=True)
    homes = round_tilt(batch, tilted, rng, check)
    repair(batch, tilted, homes, rng, check)
    return homes.kinds_by_place()
