"""The local search's compiled core: swapping households within one zone at a time."""

from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit

from popsynth.core.arrays import Bools, Floats, Ints

EMPTY = -1
# Sums never come out exact, so a miss of a twentieth of a household counts as none.
NEGLIGIBLE = 0.05
_BARRED = np.float32(-1e30)
Kernel = TypeVar("Kernel")


def _inner(kernel: Kernel) -> Kernel:
    """Compile a step that allocates nothing: counting references would take half its time."""
    options: dict[str, Any] = {"_nrt": False, "fastmath": {"reassoc", "contract", "nnan", "nsz"}}
    return cast(Kernel, njit(cache=True, nogil=True, error_model="numpy", **options)(kernel))


class Choices(NamedTuple):
    """What the search may put in a slot."""

    columns: Floats
    """Columns x groups, in single precision so that a sweep over all groups is quick."""
    incidence: Floats
    signed: Bools
    """Whether a column has negative amounts."""
    log_prior: Floats
    least: Floats
    most: Floats


class Homes(NamedTuple):
    """Each zone has two runs of slots: its households, then its group-quarters residents."""

    slots: Ints
    starts: Ints
    """Zones x 3, as `edges` is for groups."""
    edges: Ints
    log_spare: Floats
    """Zones x 2: the log weight of leaving a slot `EMPTY`, or -inf where the count is given."""
    multipliers: Floats
    constraints: Ints

    def groups_by_zone(self) -> list[Ints]:
        zones = np.split(self.slots.astype(np.int32), self.starts[1:, 0])
        return [slots[slots != EMPTY] for slots in zones]


class Tally(NamedTuple):
    misses: Floats
    """By constraint: the target less what the slots add up to."""
    used: Floats
    """By group."""


@_inner
def _draw(scores: Floats, log_spare: float, rng: np.random.Generator) -> int:
    """An index with probability `exp(score)`, or `EMPTY`; negligible ones are passed over."""
    bits = scores.view(np.int32)
    top = np.int32(-(2**31))
    for group in range(len(bits)):
        # Floats are ordered like these integers, whose maximum the compiler can vectorize.
        top = max(top, np.int32(bits[group] ^ ((bits[group] >> 31) & 0x7FFFFFFF)))
    best = max(np.int32(top ^ ((top >> 31) & 0x7FFFFFFF)).view(np.float32), np.float32(log_spare))
    floor, chosen = best - np.float32(6), EMPTY
    total = np.exp(log_spare - best)
    threshold = total / (1 - rng.random())
    for group in range(len(scores)):
        if scores[group] > floor:
            total += np.exp(scores[group] - best)
            if total > threshold:
                chosen, threshold = group, total / (1 - rng.random())
    return chosen


@_inner
def _score(
    choices: Choices, first: int, base: Floats, misses: Floats, heat: Floats, out: Floats
) -> None:
    """Each group's log weight less the error that adding it would leave.

    `base` has the error for no misses, so only the few columns with room need a sweep.
    """
    for group in range(len(base)):
        out[group] = base[group]
    for column in range(len(misses)):
        miss, cost = np.float32(misses[column]), np.float32(heat[column])
        if cost and (miss > 0 or (miss < 0 and choices.signed[column])):
            amounts = choices.columns[column, first : first + len(base)]
            for group in range(len(base)):
                amount = amounts[group]
                out[group] += cost * (abs(amount) + abs(miss) - abs(miss - amount))


@_inner
def _move(choices: Choices, group: int, copies: float, misses: Floats, used: Floats) -> None:
    if group != EMPTY:
        used[group] += copies
        for column in range(len(misses)):
            misses[column] -= copies * choices.incidence[group, column]


@_inner
def _error(misses: Floats, costs: Floats) -> float:
    error = 0.0
    for column in range(len(misses)):
        error += costs[column] * abs(misses[column])
    return error


@_inner
def _pick_slot(
    choices: Choices, slots: Ints, misses: Floats, costs: Floats, rng: np.random.Generator
) -> int:
    """A slot at random, by preference one that adds to a cell that has too many."""
    for _ in range(12):
        slot = int(rng.random() * len(slots))
        if slots[slot] == EMPTY:
            break
        surplus = 0.0
        for column in range(len(misses)):
            surplus += costs[column] * max(
                -misses[column] * choices.incidence[slots[slot], column], 0
            )
        if surplus > 0:
            break
    return slot


@_inner
def _bar(
    choices: Choices, used: Floats, group: int, first: int, open_base: Floats, base: Floats
) -> None:
    if group != EMPTY:
        base[group - first] = (
            _BARRED if used[group] >= choices.most[group] else open_base[group - first]
        )


@njit(cache=True, nogil=True, error_model="numpy")
def _search(
    choices: Choices,
    homes: Homes,
    used: Floats,
    zone: int,
    misses: Floats,
    costs: Floats,
    inverse_temperature: float,
    patience: int,
    rng: np.random.Generator,
) -> None:
    """Redraw slots until `patience` in a row bring no gain, then go back to the best state.

    A slot is redrawn with probability `weight * exp(-inverse_temperature * error)`. The weight
    keeps the uncontrolled attributes as balancing left them.
    """
    first, middle, end = homes.edges[zone]
    slots = homes.slots[homes.starts[zone, 0] : homes.starts[zone, 2]]
    households = homes.starts[zone, 1] - homes.starts[zone, 0]
    heat = costs * inverse_temperature
    open_base = np.empty(end - first, np.float32)
    for group in range(end - first):
        open_base[group] = choices.log_prior[first + group]
    for column in range(len(costs)):
        amounts = choices.columns[column, first:end]
        pull, cost = (
            np.float32(homes.multipliers[zone, column]),
            np.float32(heat[column]),
        )
        for group in range(end - first):
            open_base[group] += pull * amounts[group] - cost * abs(amounts[group])
    base, scores = open_base.copy(), open_base.copy()
    for group in range(first, end):
        _bar(choices, used, group, first, open_base, base)

    undo = np.empty((patience + 1, 2), np.int64)
    best, changes, waited, steps = _error(misses, costs), 0, 0, 0
    while best > NEGLIGIBLE and waited < patience and steps < 50 * patience:
        waited, steps = waited + 1, steps + 1
        slot = _pick_slot(choices, slots, misses, costs, rng)
        old = slots[slot]
        if old != EMPTY and used[old] <= choices.least[old]:
            continue
        run = 0 if slot < households else 1
        low, high = (middle, end) if run else (first, middle)
        _move(choices, old, -1.0, misses, used)
        _bar(choices, used, old, first, open_base, base)
        _score(choices, low, base[low - first : high - first], misses, heat, scores)
        new = _draw(scores[: high - low], homes.log_spare[zone, run], rng)
        slots[slot] = new = new if new == EMPTY else low + new
        _move(choices, new, 1.0, misses, used)
        _bar(choices, used, new, first, open_base, base)
        if new != old:
            undo[changes, 0], undo[changes, 1] = slot, old
            changes += 1
            error = _error(misses, costs)
            if error < best - NEGLIGIBLE / 2:
                waited = 0
            if error < best + 1e-9:
                best, changes = error, 0
    for change in range(changes - 1, -1, -1):
        slot, old = undo[change, 0], undo[change, 1]
        _move(choices, slots[slot], -1.0, misses, used)
        _move(choices, old, 1.0, misses, used)
        slots[slot] = old


@njit(cache=True, nogil=True)
def search_zones(
    choices: Choices,
    homes: Homes,
    tally: Tally,
    zones: Ints,
    costs: Floats,
    sizes: Floats,
    reach: float,
    inverse_temperature: float,
    patience: int,
    rng: np.random.Generator,
) -> None:
    """Run the local search in each of `zones` that misses a control.

    Where a control is on a wider zone, each zone takes on `reach` times its share of the miss, by
    size, so that the first is not bent to fix a whole region. `sizes` is by constraint.
    """
    misses, own_costs = np.zeros(len(costs)), np.zeros(len(costs))
    for zone in zones:
        size = homes.starts[zone, 2] - homes.starts[zone, 0]
        stake = 0.0
        for column, constraint in enumerate(homes.constraints[zone]):
            misses[column] = own_costs[column] = 0.0
            if constraint >= 0 and size:
                miss, share = tally.misses[constraint], size / sizes[constraint]
                part = np.floor(miss * share * reach + rng.random()) if share * reach < 1 else miss
                misses[column] = np.sign(miss) * min(abs(part), abs(miss))
                own_costs[column] = costs[column]
                stake += np.sqrt(share) * min(abs(misses[column]), 1.0) / 2
        if stake < NEGLIGIBLE / 10:
            continue
        before = misses.copy()
        effort = int(patience * min(stake, 1.0)) + 8
        _search(
            choices,
            homes,
            tally.used,
            zone,
            misses,
            own_costs,
            inverse_temperature,
            effort,
            rng,
        )
        for column, constraint in enumerate(homes.constraints[zone]):
            if constraint >= 0:
                tally.misses[constraint] += misses[column] - before[column]
