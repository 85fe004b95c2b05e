"""The repair: rounds of swaps that take away what rounding left."""

from collections.abc import Callable

import numpy as np

from popsynth.allocation.batch import Batch
from popsynth.allocation.guides import with_guides
from popsynth.allocation.swaps import EMPTY, NEGLIGIBLE, Choices, Homes, Tally, repair_places
from popsynth.allocation.tilt import Tilt
from popsynth.arrays import Floats

# Rounds cycle through these, since what frees one stuck zone does nothing for the next.
_COLDNESS = (2.0, 1.5, 3.0, 1.2)
_FAITH = (1.0, 1.0, 1.0, 1.0, 0.5)
_MOST_ROUNDS = 60
_MOST_PATIENCE = 300
_PLACES_A_CALL = 16


def repair(
    batch: Batch, tilted: Tilt, homes: Homes, rng: np.random.Generator, check: Callable[[], None]
) -> None:
    """Change `homes.slots` in place: first with the guides, then for the true error alone."""
    if (guided := with_guides(batch, tilted.achieved)) is not None:
        multipliers = np.pad(homes.multipliers, ((0, 0), (0, len(guided.costs) - len(batch.costs))))
        guided_homes = homes._replace(multipliers=multipliers, constraints=guided.constraints)
        rounds(guided, tilted.prior, guided_homes, rng, check, idle_rounds=3, ease_in=True)
        rounds(batch, tilted.prior, homes, rng, check, idle_rounds=5)
    else:
        rounds(batch, tilted.prior, homes, rng, check, idle_rounds=12, ease_in=True)


def rounds(
    batch: Batch,
    prior: Floats,
    homes: Homes,
    rng: np.random.Generator,
    check: Callable[[], None],
    *,
    idle_rounds: int,
    most_rounds: int = _MOST_ROUNDS,
    ease_in: bool = False,
) -> None:
    """Go over the places until no miss is left, or `idle_rounds` in a row gain next to nothing.

    With `ease_in`, a control that many places share starts cheap and doubles in cost each round.
    What their swaps do to it mostly cancels, and at full cost it would block nearly all of them.
    """
    choices = Choices(
        columns=np.ascontiguousarray(batch.incidence.T, np.float32),
        incidence=np.ascontiguousarray(batch.incidence),
        signed=batch.incidence.min(axis=0, initial=0) < 0,
        log_prior=np.log(prior),
        least=batch.least,
        most=batch.most,
    )
    tally, sizes = tally_of(batch, homes)
    costs = batch.costs[batch.column_of_constraint()]
    sharing = batch.sharing() if ease_in else np.ones(1)
    best, idle = np.inf, 0
    for number in range(most_rounds):
        error = float(costs @ np.abs(tally.misses))
        best, idle = (error, 0) if error < 0.999 * best - NEGLIGIBLE else (best, idle + 1)
        if error < NEGLIGIBLE or idle == idle_rounds:
            return
        ease = np.minimum(2.0**number / sharing, 1)
        if ease.min() < 1:
            best = np.inf
        order = rng.permutation(len(batch.total))
        for start in range(0, len(order), _PLACES_A_CALL):
            check()
            repair_places(
                choices,
                homes,
                tally,
                order[start : start + _PLACES_A_CALL],
                batch.costs * ease,
                sizes,
                1.5**number,
                _COLDNESS[number % len(_COLDNESS)],
                _FAITH[number % len(_FAITH)],
                min(30 * (number + 1), _MOST_PATIENCE),
                rng,
            )


def tally_of(batch: Batch, homes: Homes) -> tuple[Tally, Floats]:
    """The misses and each kind's use, and the number of slots under each constraint."""
    achieved, sizes = np.zeros((2, len(batch.targets) + 1))
    used = np.zeros(len(batch.prior))
    for place, constraints in enumerate(batch.constraints):
        first, _, end = batch.edges[place]
        slots = homes.slots[homes.starts[place, 0] : homes.starts[place, 2]]
        copies = np.bincount(slots[slots != EMPTY] - first, minlength=end - first)
        used[first:end] += copies
        achieved[constraints] += copies @ batch.incidence[first:end]
        sizes[constraints] += len(slots)
    return Tally(batch.targets - achieved[:-1], used), sizes[:-1]
