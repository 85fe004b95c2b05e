"""The local search's compiled core: redrawing the households of a few zones, one at a time."""

from typing import NamedTuple

import numpy as np

from popsynth.allocation.batch import Sparse
from popsynth.allocation.kernels import inner
from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.kernels import kernel

EMPTY = -1
# Sums never come out exact, so a miss of a twentieth of a household counts as none.
NEGLIGIBLE = 0.05
LEAST_PATIENCE = 8
# A breakout comes after so many redraws in a row without a gain, and keeps a share of earlier ones.
_BREAKOUT_EVERY, _BREAKOUT_KEPT = 8, 0.95
_STEEPEST_LEAN = 1.5
_TRIES_FOR_A_SURPLUS = 12
# Fewer slots than this have less to try.
_USUAL_SLOTS = 16
# A redraw takes about as long again for each so many groups that it sweeps.
_GROUPS_A_STEP = 512
_BARRED = np.float32(-1e30)
_SEATED = -1


class Groups(NamedTuple):
    """What the search may put in a slot."""

    rows: Sparse
    signed: Bools
    """Whether a column has negative amounts."""
    order: Ints
    """The groups, with those of one class side by side."""
    log_prior: Floats
    least: Floats
    most: Floats
    is_capped: bool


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
        groups = self.slots[self.slots != EMPTY].astype(np.int32)
        empty = np.flatnonzero(self.slots == EMPTY)
        bounds = self.starts[:, ::2] - np.searchsorted(empty, self.starts[:, ::2])
        return [groups[first:end] for first, end in bounds.tolist()]


class Tally(NamedTuple):
    misses: Floats
    """By constraint: the target less what the slots add up to."""
    used: Floats
    """By group."""
    sizes: Floats
    """By constraint: the number of slots under it."""


class Move(NamedTuple):
    """A way to search. One visit redraws the slots of some zones as if they were one zone."""

    zones: Ints
    starts: Ints
    """Where each visit's zones begin."""
    classes: Ints
    """By group. A slot is redrawn within its class, but for a share `across` of the time."""
    across: float
    is_free: Bools
    """By group: whether a slot that holds it has anything to be redrawn as."""


class Round(NamedTuple):
    """The settings of one pass of visits. The arrays are by constraint."""

    costs: Floats
    """What a miss of one adds to the error."""
    heats: Floats
    """What a miss of one takes from a group's log weight. At 0 a constraint is ignored."""
    floors: Floats
    """A miss that no whole households could lessen."""
    room: Floats
    """A group that alone adds more than this is not offered."""
    leans: Floats
    """How far a miss of one tilts the log weights, if the visit has all the slots under it."""
    reach: float
    rise: float
    """The share of its first heat that a breakout adds to each missed cell."""
    patience: int


class Aim(NamedTuple):
    """A round's settings by column, for the visit in hand."""

    misses: Floats
    costs: Floats
    heats: Floats
    room: Floats
    tilts: Floats
    rises: Floats
    """What breakouts have added to the heats."""
    at_first: Floats
    """The misses as the visit found them."""


class Menu(NamedTuple):
    """The groups on offer in one visit, in single precision so that a sweep over them is quick."""

    groups: Ints
    marks: Ints
    """By group: `_SEATED` if one of the visit's slots holds it."""
    class_starts: Ints
    amounts: Floats
    """Columns x the groups on offer."""
    base: Floats
    """Each log weight, less the heat of adding the group where no cell has room for it."""
    rises: Floats
    """What breakouts have added to that heat."""
    scores: Floats


@inner
def _offer(
    groups: Groups, classes: Ints, aim: Aim, pulls: Floats, first: int, end: int, menu: Menu
) -> int:
    """Fill the menu with the groups that fit or are seated. Returns how many they are."""
    rows, count = groups.rows, 0
    menu.class_starts[classes[groups.order[first]]] = 0
    for index in range(first, end):
        group = groups.order[index]
        fits, base = True, groups.log_prior[group]
        for entry in range(rows.starts[group], rows.starts[group + 1]):
            column, amount = rows.columns[entry], rows.values[entry]
            fits &= amount <= aim.room[column]
            base += (pulls[column] + aim.tilts[column]) * amount - aim.heats[column] * abs(amount)
        if fits or menu.marks[group] == _SEATED:
            menu.groups[count], menu.base[count], menu.rises[count] = group, base, 0.0
            count += 1
        menu.marks[group], menu.class_starts[classes[group] + 1] = 0, count
    for column in range(len(pulls)):
        amounts = menu.amounts[column]
        for position in range(count if aim.heats[column] else 0):
            amounts[position] = 0.0
    for position in range(count):
        group = menu.groups[position]
        for entry in range(rows.starts[group], rows.starts[group + 1]):
            if aim.heats[rows.columns[entry]]:
                menu.amounts[rows.columns[entry], position] = rows.values[entry]
    return count


@inner
def _score(groups: Groups, used: Floats, menu: Menu, aim: Aim, low: int, high: int) -> None:
    """Each group's log weight less the heat of the misses that adding it would leave.

    Only the few columns with room need a sweep.
    """
    scores, base, rises = menu.scores, menu.base[low:high], menu.rises[low:high]
    for position in range(len(base)):
        scores[position] = base[position] - rises[position]
    for column in range(len(aim.misses)):
        miss = np.float32(aim.misses[column])
        if ((miss > 0) | ((miss < 0) & groups.signed[column])) & (aim.heats[column] > 0):
            heat = np.float32(aim.heats[column] + aim.rises[column])
            amounts = menu.amounts[column, low:high]
            for position in range(len(amounts)):
                amount = amounts[position]
                scores[position] += heat * (abs(amount) + abs(miss) - abs(miss - amount))
    for position in range(len(base) if groups.is_capped else 0):
        group = menu.groups[low + position]
        if used[group] >= groups.most[group]:
            scores[position] = _BARRED


@inner
def _draw(scores: Floats, log_spare: float, rng: np.random.Generator) -> int:
    """An index with probability `exp(score)`, or `EMPTY`; negligible ones are passed over."""
    bits = scores.view(np.int32)
    top = np.int32(-(2**31))
    for position in range(len(bits)):
        # Floats are ordered like these integers, whose maximum the compiler can vectorize.
        top = max(top, np.int32(bits[position] ^ ((bits[position] >> 31) & 0x7FFFFFFF)))
    best = max(np.int32(top ^ ((top >> 31) & 0x7FFFFFFF)).view(np.float32), np.float32(log_spare))
    floor, chosen = best - np.float32(6), EMPTY
    total = np.exp(log_spare - best) if log_spare > floor else 0.0
    threshold = total / (1 - rng.random()) if total else 0.0
    for position in range(len(scores)):
        if scores[position] > floor:
            total += np.exp(scores[position] - best)
            if total > threshold:
                chosen, threshold = position, total / (1 - rng.random())
    return chosen


@inner
def _add(rows: Sparse, used: Floats, aim: Aim, group: int, copies: float) -> float:
    """Add copies of a group, and return what that adds to the error."""
    change = 0.0
    if group != EMPTY:
        used[group] += copies
        for entry in range(rows.starts[group], rows.starts[group + 1]):
            column = rows.columns[entry]
            miss = aim.misses[column]
            aim.misses[column] = miss - copies * rows.values[entry]
            change += aim.costs[column] * (abs(aim.misses[column]) - abs(miss))
    return change


@inner
def _pick(rows: Sparse, slots: Ints, free: Ints, aim: Aim, rng: np.random.Generator) -> int:
    """One of the free slots at random, by preference one that adds to a cell that has too many."""
    slot = 0
    for _ in range(_TRIES_FOR_A_SURPLUS):
        slot = free[int(rng.random() * len(free))]
        group, surplus = slots[slot], 0.0
        if group == EMPTY:
            break
        for entry in range(rows.starts[group], rows.starts[group + 1]):
            column = rows.columns[entry]
            surplus += max(-aim.heats[column] * aim.misses[column] * rows.values[entry], 0.0)
        if surplus > 0:
            break
    return slot


@inner
def _break_out(menu: Menu, aim: Aim, count: int, share: float) -> None:
    """Make the cells that are still missed dearer, so that the search moves their misses on."""
    rises = menu.rises
    for position in range(count):
        rises[position] *= np.float32(_BREAKOUT_KEPT)
    for column in range(len(aim.misses)):
        aim.rises[column] *= _BREAKOUT_KEPT
        if aim.heats[column] and abs(aim.misses[column]) > 0.5:
            rise, amounts = np.float32(share * aim.heats[column]), menu.amounts[column]
            aim.rises[column] += rise
            for position in range(count):
                rises[position] += rise * abs(amounts[position])


@inner
def _search(
    groups: Groups,
    homes: Homes,
    used: Floats,
    move: Move,
    zone: int,
    free: Ints,
    aim: Aim,
    menu: Menu,
    error: float,
    patience: int,
    rise: float,
    undo: Ints,
    rng: np.random.Generator,
) -> float:
    """Redraw slots until `error` is gone or `patience` in a row gain nothing; keep the best state.

    A slot is redrawn with probability `weight * exp(-heat * misses)`. The weight keeps the
    uncontrolled attributes as balancing left them. Returns the work done.
    """
    first, middle, end = homes.edges[zone, 0], homes.edges[zone, 1], homes.edges[zone, 2]
    slots, classes, rows = homes.slots, move.classes, groups.rows
    count = _offer(groups, classes, aim, homes.multipliers[zone], first, end, menu)
    households = menu.class_starts[classes[groups.order[middle - 1]] + 1] if middle > first else 0
    best, changes, waited, work = error, 0, 0, (end - first) / 16
    while best > NEGLIGIBLE and waited < patience and work < 50 * patience + (end - first):
        waited, work = waited + 1, work + 1
        if waited % _BREAKOUT_EVERY == 0:
            _break_out(menu, aim, count, rise)
        slot = _pick(rows, slots, free, aim, rng)
        old, log_spare = slots[slot], -np.inf
        if old != EMPTY and used[old] <= groups.least[old]:
            continue
        run = int(slot >= homes.starts[zone, 1])
        if homes.log_spare[zone, run] > -np.inf or rng.random() < move.across:
            low, high = (households, count) if run else (0, households)
            log_spare = homes.log_spare[zone, run]
        else:
            low, high = menu.class_starts[classes[old]], menu.class_starts[classes[old] + 1]
        work += (high - low) / _GROUPS_A_STEP
        error += _add(rows, used, aim, old, -1.0)
        _score(groups, used, menu, aim, low, high)
        new = _draw(menu.scores[: high - low], log_spare, rng) if high > low else EMPTY
        if new != EMPTY:
            new = menu.groups[low + new]
            new = new if used[new] < groups.most[new] else old
        elif log_spare == -np.inf:
            new = old
        slots[slot] = new
        error += _add(rows, used, aim, new, 1.0)
        if new != old:
            undo[changes, 0], undo[changes, 1] = slot, old
            changes += 1
            if error < best - NEGLIGIBLE / 2:
                waited = 0
            if error < best + 1e-9:
                best, changes = error, 0
    for change in range(changes - 1, -1, -1):
        slot, old = undo[change, 0], undo[change, 1]
        _add(rows, used, aim, slots[slot], -1.0)
        _add(rows, used, aim, old, 1.0)
        slots[slot] = old
    return float(work)


@inner
def _take_aim(
    constraints: Ints, size: int, tally: Tally, this: Round, aim: Aim, rng: np.random.Generator
) -> tuple[float, float]:
    """Fill `aim`. Returns the error that could go, and how much of it is these slots' to mend.

    Of a wider zone's miss they take on `reach` times their share, by size, so that the first to
    be visited are not bent to fix a whole region.
    """
    error = stake = 0.0
    for column in range(len(constraints)):
        index, part, cost, heat, room = constraints[column], 0.0, 0.0, 0.0, np.inf
        share = size / tally.sizes[index] if index >= 0 else 1.0
        tilt = this.leans[index] * tally.misses[index] / share if index >= 0 else 0.0
        if index >= 0 and this.heats[index]:
            part = tally.misses[index]
            if share * this.reach < 1:
                portion = np.floor(abs(part) * share * this.reach + rng.random())
                part = min(max(part, -portion), portion)
            cost, heat, room = this.costs[index], this.heats[index], this.room[index]
            excess = max(abs(part) - this.floors[index], 0.0)
            error += cost * excess
            stake += np.sqrt(share) * min(excess, 1.0) / 2 * (cost > 0)
        aim.misses[column] = aim.at_first[column] = part
        aim.costs[column], aim.heats[column], aim.room[column] = cost, heat, room
        aim.tilts[column], aim.rises[column] = min(max(tilt, -_STEEPEST_LEAN), _STEEPEST_LEAN), 0.0
    return error, stake


@kernel(error_model="numpy")
def make_visits(
    groups: Groups,
    homes: Homes,
    tally: Tally,
    move: Move,
    this: Round,
    visits: Ints,
    most_work: float,
    aim: Aim,
    menu: Menu,
    free: Ints,
    undo: Ints,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Search those of `visits` that have a miss to mend, until `most_work` redraws are made.

    Returns how many of them are done, and the work that they took.
    """
    done, work = 0, 0.0
    while done < len(visits) and work < most_work:
        zones = move.zones[move.starts[visits[done]] : move.starts[visits[done] + 1]]
        constraints, size, count = homes.constraints[zones[0]], 0, 0
        done += 1
        for zone in zones:
            size += homes.starts[zone, 2] - homes.starts[zone, 0]
        if not size:
            continue
        error, stake = _take_aim(constraints, size, tally, this, aim, rng)
        if error <= NEGLIGIBLE:
            continue
        for zone in zones:
            for slot in range(homes.starts[zone, 0], homes.starts[zone, 2]):
                group = homes.slots[slot]
                if group != EMPTY:
                    menu.marks[group] = _SEATED
                may_fill = homes.log_spare[zone, int(slot >= homes.starts[zone, 1])] > -np.inf
                if may_fill if group == EMPTY else move.is_free[group]:
                    free[count] = slot
                    count += 1
        portion = min(stake, 1.0) * min(count / _USUAL_SLOTS, 1.0)
        patience = int(this.patience * portion) + LEAST_PATIENCE if count else 0
        zone, used, own, rise = zones[0], tally.used, free[:count], this.rise
        work += _search(
            groups, homes, used, move, zone, own, aim, menu, error, patience, rise, undo, rng
        )
        for column in range(len(constraints)):
            if constraints[column] >= 0:
                tally.misses[constraints[column]] += aim.misses[column] - aim.at_first[column]
    return done, work


@kernel()
def add_up(rows: Sparse, homes: Homes, tally: Tally) -> None:
    """Enter every slot in a tally that holds the targets and zeros."""
    for zone in range(len(homes.starts)):
        constraints = homes.constraints[zone]
        for slot in range(homes.starts[zone, 0], homes.starts[zone, 2]):
            group = homes.slots[slot]
            if group != EMPTY:
                tally.used[group] += 1
                for entry in range(rows.starts[group], rows.starts[group + 1]):
                    if constraints[rows.columns[entry]] >= 0:
                        tally.misses[constraints[rows.columns[entry]]] -= rows.values[entry]
        for constraint in constraints:
            if constraint >= 0:
                tally.sizes[constraint] += homes.starts[zone, 2] - homes.starts[zone, 0]
