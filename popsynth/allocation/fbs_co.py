"""Fitness-based synthesis (FBS-CO): draw by weight, then swap while a zone's RSSZ falls."""

from collections.abc import Callable
from functools import partial

import numpy as np

from popsynth.allocation.balancing import Balanced
from popsynth.allocation.batch import Batch
from popsynth.allocation.entropy import Solved, Solver
from popsynth.allocation.integerization import integerize
from popsynth.allocation.local_search import tally_of
from popsynth.allocation.plan import Plan
from popsynth.allocation.swaps import EMPTY, Homes, SlotTally
from popsynth.core.arrays import Floats, Ints, starts_of
from popsynth.core.kernels import kernel
from popsynth.core.metrics.rssz import cell_factors

_PATIENCE = 5000
_MAX_ROUNDS = 5
_NO_GAIN = 1e-12


def swap_search(plan: Plan) -> Solver:
    """Return the solver to give to `allocate`."""
    return partial(_solve, starts_of(np.array([len(table.cells) for table in plan.tables])))


def _solve(table_starts: Ints, batch: Batch, check: Callable[[], None]) -> Solved:
    rng = np.random.default_rng(batch.seed)
    unbalanced = Balanced(
        batch.prior, np.zeros(batch.constraints.shape), batch.prior, batch.targets
    )
    homes = integerize(batch, unbalanced, rng, check)
    tally = tally_of(batch, homes)
    targets = np.append(batch.targets, np.nan)[batch.constraints]
    factors = np.hstack([cell_factors(t) for t in np.split(targets, table_starts[1:-1], axis=1)])
    cumulative = np.r_[0, np.cumsum(batch.prior)]
    for _ in range(_MAX_ROUNDS):
        swaps = 0
        for zone in rng.permutation(len(factors)):
            # Proposals by weight keep uncontrolled attributes right; even ones reach rare groups.
            for odds in (cumulative, np.arange(len(cumulative), dtype=float)):
                check()
                swaps += _swap_in_zone(batch, homes, tally, zone, factors[zone], odds, rng)
        if not swaps:
            break
    return homes, batch.prior


@kernel()
def _swap_in_zone(
    batch: Batch,
    homes: Homes,
    tally: SlotTally,
    zone: int,
    factors: Floats,
    odds: Floats,
    rng: np.random.Generator,
) -> int:
    """Make random swaps that lower the zone's RSSZ until none is found, and return how many."""
    constraints, starts, edges = batch.constraints[zone], homes.starts[zone], batch.edges[zone]
    misses = np.zeros(len(constraints))
    for column, constraint in enumerate(constraints):
        misses[column] = tally.misses[constraint] if constraint >= 0 else 0.0
    score = _score_after(batch.incidence, misses, factors, EMPTY, EMPTY)
    swaps = waited = 0
    while score > _NO_GAIN and waited < _PATIENCE and starts[2] > starts[0]:
        waited += 1
        slot = starts[0] + int(rng.random() * (starts[2] - starts[0]))
        run = 0 if slot < starts[1] else 1
        low, high = edges[run], edges[run + 1]
        point = odds[low] + rng.random() * (odds[high] - odds[low])
        old, new = homes.slots[slot], low + np.searchsorted(odds[low + 1 : high], point)
        if np.isfinite(homes.log_spare[zone, run]) and rng.random() < 0.25:
            new = EMPTY
        if (old != EMPTY and tally.used[old] <= batch.least[old]) or (
            new != EMPTY and tally.used[new] >= batch.most[new]
        ):
            continue
        after = _score_after(batch.incidence, misses, factors, old, new)
        if after < score - _NO_GAIN:
            for group, copies in ((old, -1.0), (new, 1.0)):
                if group != EMPTY:
                    tally.used[group] += copies
                    misses -= copies * batch.incidence[group]
            homes.slots[slot], score, swaps, waited = new, after, swaps + 1, 0
    for column, constraint in enumerate(constraints):
        if constraint >= 0:
            tally.misses[constraint] = misses[column]
    return swaps


@kernel(fastmath=True)
def _score_after(incidence: Floats, misses: Floats, factors: Floats, old: int, new: int) -> float:
    """Return the RSSZ if a slot held the group `new` in place of `old`."""
    score, leaves, comes = 0.0, old != EMPTY, new != EMPTY
    for column in range(len(misses)):
        miss = misses[column] + leaves * incidence[old, column] - comes * incidence[new, column]
        score += factors[column] * miss * miss
    return score
