"""The local search: rounds of swaps that take away what rounding left."""

from collections.abc import Callable

import numpy as np

from popsynth.allocation.balancing import Balanced
from popsynth.allocation.batch import Batch
from popsynth.allocation.implied_controls import with_implied_controls
from popsynth.allocation.swaps import (
    EMPTY,
    NEGLIGIBLE,
    Choices,
    Homes,
    Tally,
    search_zones,
)
from popsynth.core.arrays import Floats

# Rounds cycle through these, since what frees one stuck zone does nothing for the next.
_INVERSE_TEMPERATURES = (2.0, 1.5, 3.0, 1.2)
_MAX_ROUNDS = 60
_MAX_PATIENCE = 300
_ZONES_A_CALL = 16


def local_search(
    batch: Batch,
    balanced: Balanced,
    homes: Homes,
    rng: np.random.Generator,
    check: Callable[[], None],
) -> None:
    """Change `homes.slots` in place: first with the implied controls, then without."""
    if (implied := with_implied_controls(batch, balanced.achieved)) is not None:
        multipliers = np.pad(
            homes.multipliers, ((0, 0), (0, len(implied.costs) - len(batch.costs)))
        )
        implied_homes = homes._replace(multipliers=multipliers, constraints=implied.constraints)
        search_rounds(
            implied, balanced.prior, implied_homes, rng, check, idle_rounds=3, ease_in=True
        )
        search_rounds(batch, balanced.prior, homes, rng, check, idle_rounds=5)
    else:
        search_rounds(batch, balanced.prior, homes, rng, check, idle_rounds=12, ease_in=True)


def search_rounds(
    batch: Batch,
    prior: Floats,
    homes: Homes,
    rng: np.random.Generator,
    check: Callable[[], None],
    *,
    idle_rounds: int,
    most_rounds: int = _MAX_ROUNDS,
    ease_in: bool = False,
) -> None:
    """Go over the zones until no miss is left, or `idle_rounds` in a row gain next to nothing.

    With `ease_in`, a control that many zones share starts cheap and doubles in cost each round.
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
        for start in range(0, len(order), _ZONES_A_CALL):
            check()
            search_zones(
                choices,
                homes,
                tally,
                order[start : start + _ZONES_A_CALL],
                batch.costs * ease,
                sizes,
                1.5**number,
                _INVERSE_TEMPERATURES[number % len(_INVERSE_TEMPERATURES)],
                min(30 * (number + 1), _MAX_PATIENCE),
                rng,
            )


def tally_of(batch: Batch, homes: Homes) -> tuple[Tally, Floats]:
    """The misses and each group's use, and the number of slots under each constraint."""
    achieved, sizes = np.zeros((2, len(batch.targets) + 1))
    used = np.zeros(len(batch.prior))
    for zone, constraints in enumerate(batch.constraints):
        first, _, end = batch.edges[zone]
        slots = homes.slots[homes.starts[zone, 0] : homes.starts[zone, 2]]
        copies = np.bincount(slots[slots != EMPTY] - first, minlength=end - first)
        used[first:end] += copies
        achieved[constraints] += copies @ batch.incidence[first:end]
        sizes[constraints] += len(slots)
    return Tally(batch.targets - achieved[:-1], used), sizes[:-1]
