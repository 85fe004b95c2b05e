"""The repair: rounds of swaps that take away what rounding left."""

import os
from collections.abc import Callable

import numpy as np

from popsynth.allocation.batch import Batch
from popsynth.allocation.swaps import EMPTY, NEGLIGIBLE, Choices, Homes, Tally, repair_places
from popsynth.allocation.tilt import Tilt
from popsynth.arrays import Floats

P = eval(os.environ.get("P", "{}"))


def repair(
    batch: Batch, tilted: Tilt, homes: Homes, rng: np.random.Generator, check: Callable[[], None]
) -> None:
    """Change `homes.slots` in place."""
    choices = Choices(
        columns=np.ascontiguousarray(batch.incidence.T, np.float32),
        incidence=batch.incidence,
        signed=(batch.incidence < 0).any(axis=0),
        log_prior=np.log(tilted.prior),
        least=batch.least,
        most=batch.most,
    )
    tally, sizes = _tally(batch, homes)
    known = batch.constraints >= 0
    costs = np.zeros(len(batch.targets))
    costs[batch.constraints[known]] = batch.costs[np.nonzero(known)[1]]
    best, stale = np.inf, 0
    for number in range(P.get("rounds", 200)):
        error = costs @ np.abs(tally.misses)
        stale, best = (0, error) if error < best - NEGLIGIBLE else (stale + 1, best)
        if error < NEGLIGIBLE or stale > P.get("stale", 12):
            break
        order = rng.permutation(len(batch.total))
        cs = P.get("cold", (3, 2, 4))
        fs = P.get("faith", (1,))
        coldness, faith = (
            cs[number % len(cs)],
            (1 if number < P.get("pure", 3) else fs[number % len(fs)]),
        )
        patience = min(P.get("p0", 30) * (number + 1), P.get("p1", 400))
        steps = 0
        for start in range(0, len(order), 64):
            check()
            steps += repair_places(
                choices,
                homes,
                tally,
                order[start : start + 64],
                batch.costs,
                sizes,
                1.5**number,
                float(coldness),
                float(faith),
                patience,
                rng,
            )
        if P.get("v"):
            print(number, np.abs(tally.misses).sum(), steps)


def _tally(batch: Batch, homes: Homes) -> tuple[Tally, Floats]:
    """The misses and each kind's use, and the number of slots under each constraint."""
    achieved, sizes = np.zeros((2, len(batch.targets) + 1))
    used = np.zeros(len(batch.prior))
    for constraints, (first, _, end), (start, _, stop) in zip(
        batch.constraints, batch.edges, homes.starts, strict=True
    ):
        slots = homes.slots[start:stop]
        copies = np.bincount(slots[slots != EMPTY] - first, minlength=end - first)
        used[first:end] += copies
        achieved[constraints] += copies @ batch.incidence[first:end]
        sizes[constraints] += stop - start
    return Tally(batch.targets - achieved[:-1], used), sizes[:-1]
