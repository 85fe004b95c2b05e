"""The exact allocator: kinds, tilt, round, repair, spread."""

from collections.abc import Callable, Sequence

import numpy as np

from popsynth.allocation.batch import Batch
from popsynth.allocation.plan import Plan
from popsynth.allocation.repair import repair
from popsynth.allocation.rounding import round_tilt
from popsynth.allocation.spread import spread
from popsynth.allocation.tilt import tilt
from popsynth.allocation.workers import Solver, solve_all
from popsynth.arrays import Ints
from popsynth.controls.table import ControlTable
from popsynth.geography import Geography
from popsynth.pool import Pool
from popsynth.population import Population
from popsynth.progress import Progress
from popsynth.study.allocation import AllocationSettings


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
    plan = Plan(pool, geography, controls, settings or AllocationSettings())
    solved = solve_all(
        solver(plan) if solver else _solve,
        plan.batches(seed),
        progress.check,
        workers=workers,
        scheduler=scheduler,
    )
    homes: dict[int, Ints] = {}
    for places, results in zip(plan.groups, solved, strict=True):
        kinds = plan.kinds_of(places).astype(np.int32)
        homes.update(zip(places, (kinds[result] for result in results), strict=True))
        progress.update(0.95 * len(homes) / len(plan.places.area))
    ordered = [homes[place] for place in range(len(homes))]
    return spread(plan, pool, geography, ordered, seed, progress.check)


def _solve(batch: Batch, check: Callable[[], None]) -> list[Ints]:
    """The kind of each household of each place."""
    rng = np.random.default_rng(batch.seed)
    tilted = tilt(batch, check, pooled=True)
    homes = round_tilt(batch, tilted, rng, check)
    repair(batch, tilted, homes, rng, check)
    return homes.kinds_by_place()
