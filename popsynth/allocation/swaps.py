"""The local search's compiled core, which redraws the households of a few zones one by one."""

from typing import NamedTuple

import numpy as np

from popsynth.allocation.batch import Sparse
from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.kernels import inner, kernel

EMPTY = -1
# Sums never come out exact, so a miss of a twentieth of a household counts as none.
NEGLIGIBLE = 0.05
MIN_PATIENCE = 8
# A breakout follows this many redraws in a row without a gain, and earlier ones then decay.
_BREAKOUT_EVERY, _BREAKOUT_KEPT = 8, 0.95
_MAX_SHIFT = 1.5
_TRIES_FOR_A_SURPLUS = 12
# A visit with fewer slots than this gets less patience.
_USUAL_SLOTS = 16
# Scoring this many groups counts as the work of one more redraw.
_GROUPS_PER_STEP = 512
_BARRED = np.float32(-1e30)
_IN_USE = -1


class SearchGroups(NamedTuple):
    """The incidence groups that the search may put in a slot."""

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


class SlotTally(NamedTuple):
    """The running counts of a search."""

    misses: Floats
    """By constraint: the target less what the slots add up to."""
    used: Floats
    """By group."""
    sizes: Floats
    """By constraint: the number of slots under it."""


class Move(NamedTuple):
    """A way to search. Each *visit* redraws the slots of some zones as if they were one zone."""

    zones: Ints
    starts: Ints
    """Where each visit's zones begin."""
    classes: Ints
    """By group. A slot is redrawn within its class, except for a share `across` of the draws."""
    across: float
    is_free: Bools
    """By group: whether a slot that holds it has any alternative."""


class Round(NamedTuple):
    """The settings of one pass of visits. The arrays are by constraint."""

    costs: Floats
    """What a miss of one adds to the error."""
    penalties: Floats
    """The cost times the inverse temperature, which lowers log weights. At 0 it is ignored."""
    floors: Floats
    """The miss that whole households cannot avoid."""
    caps: Floats
    """A group that alone adds more than this is not offered."""
    feedback: Floats
    """How far a miss of one shifts the multiplier, if the visit has all the slots under it."""
    reach: float
    breakout: float
    """The share of its penalty that a breakout adds to each missed cell."""
    patience: int


class Visit(NamedTuple):
    """The state of the current visit, by column."""

    misses: Floats
    costs: Floats
    penalties: Floats
    caps: Floats
    shifts: Floats
    breakouts: Floats
    """What breakouts have added to the penalties."""
    first_misses: Floats
    """The misses at the start of the visit."""


class Menu(NamedTuple):
    """The groups on offer in one visit, in single precision so that scoring them is quick."""

    groups: Ints
    marks: Ints
    """By group: `_IN_USE` if one of the visit's slots holds it."""
    class_starts: Ints
    amounts: Floats
    """Columns x the groups on offer."""
    base: Floats
    """Each log weight, less the penalty for adding the group if no cell is short."""
    breakouts: Floats
    """What breakouts have added to that penalty."""
    scores: Floats


@inner
def _offer(
    groups: SearchGroups,
    classes: Ints,
    visit: Visit,
    multipliers: Floats,
    first: int,
    end: int,
    menu: Menu,
) -> int:
    """Offer the groups that are within the caps or already in use, and return their number."""
    rows, count = groups.rows, 0
    menu.class_starts[classes[groups.order[first]]] = 0
    for index in range(first, end):
        group = groups.order[index]
        fits, base = True, groups.log_prior[group]
        for entry in range(rows.starts[group], rows.starts[group + 1]):
            column, amount = rows.columns[entry], rows.values[entry]
            fits &= amount <= visit.caps[column]
            multiplier = multipliers[column] + visit.shifts[column]
            base += multiplier * amount - visit.penalties[column] * abs(amount)
        if fits or menu.marks[group] == _IN_USE:
            menu.groups[count], menu.base[count], menu.breakouts[count] = group, base, 0.0
            count += 1
        menu.marks[group], menu.class_starts[classes[group] + 1] = 0, count
    for column in range(len(multipliers)):
        amounts = menu.amounts[column]
        for position in range(count if visit.penalties[column] else 0):
            amounts[position] = 0.0
    for position in range(count):
        group = menu.groups[position]
        for entry in range(rows.starts[group], rows.starts[group + 1]):
            if visit.penalties[rows.columns[entry]]:
                menu.amounts[rows.columns[entry], position] = rows.values[entry]
    return count


@inner
def _score(
    groups: SearchGroups, used: Floats, menu: Menu, visit: Visit, low: int, high: int
) -> None:
    """Score each group by its log weight, less the penalty on the misses that it would leave.

    Only the few columns that are short of their targets have to be visited.
    """
    scores, base, breakouts = menu.scores, menu.base[low:high], menu.breakouts[low:high]
    for position in range(len(base)):
        scores[position] = base[position] - breakouts[position]
    for column in range(len(visit.misses)):
        miss = np.float32(visit.misses[column])
        if ((miss > 0) | ((miss < 0) & groups.signed[column])) & (visit.penalties[column] > 0):
            penalty = np.float32(visit.penalties[column] + visit.breakouts[column])
            amounts = menu.amounts[column, low:high]
            for position in range(len(amounts)):
                amount = amounts[position]
                scores[position] += penalty * (abs(amount) + abs(miss) - abs(miss - amount))
    for position in range(len(base) if groups.is_capped else 0):
        group = menu.groups[low + position]
        if used[group] >= groups.most[group]:
            scores[position] = _BARRED


@inner
def _draw(scores: Floats, log_spare: float, rng: np.random.Generator) -> int:
    """Draw an index or `EMPTY` in proportion to `exp(score)`, skipping negligible scores."""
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
def _add(rows: Sparse, used: Floats, visit: Visit, group: int, copies: float) -> float:
    """Add copies of a group, and return what that adds to the error."""
    change = 0.0
    if group != EMPTY:
        used[group] += copies
        for entry in range(rows.starts[group], rows.starts[group + 1]):
            column = rows.columns[entry]
            miss = visit.misses[column]
            visit.misses[column] = miss - copies * rows.values[entry]
            change += visit.costs[column] * (abs(visit.misses[column]) - abs(miss))
    return change


@inner
def _pick(rows: Sparse, slots: Ints, free: Ints, visit: Visit, rng: np.random.Generator) -> int:
    """Pick a free slot at random, preferring one that adds to a cell that is over its target."""
    slot = 0
    for _ in range(_TRIES_FOR_A_SURPLUS):
        slot = free[int(rng.random() * len(free))]
        group, surplus = slots[slot], 0.0
        if group == EMPTY:
            break
        for entry in range(rows.starts[group], rows.starts[group + 1]):
            column, amount = rows.columns[entry], rows.values[entry]
            surplus += max(-visit.penalties[column] * visit.misses[column] * amount, 0.0)
        if surplus > 0:
            break
    return slot


@inner
def _break_out(menu: Menu, visit: Visit, count: int, share: float) -> None:
    """Raise the penalties of the cells that are still missed, to leave a local minimum."""
    breakouts = menu.breakouts
    for position in range(count):
        breakouts[position] *= np.float32(_BREAKOUT_KEPT)
    for column in range(len(visit.misses)):
        visit.breakouts[column] *= _BREAKOUT_KEPT
        if visit.penalties[column] and abs(visit.misses[column]) > 0.5:
            breakout, amounts = np.float32(share * visit.penalties[column]), menu.amounts[column]
            visit.breakouts[column] += breakout
            for position in range(count):
                breakouts[position] += breakout * abs(amounts[position])


@inner
def _search(
    groups: SearchGroups,
    homes: Homes,
    used: Floats,
    move: Move,
    zone: int,
    free: Ints,
    visit: Visit,
    menu: Menu,
    error: float,
    patience: int,
    breakout: float,
    undo: Ints,
    rng: np.random.Generator,
) -> float:
    """Redraw slots until `error` is gone or `patience` in a row gain nothing; keep the best state.

    A slot is redrawn with probability `weight * exp(-penalty * misses)`. The weight keeps the
    uncontrolled attributes as balancing left them. Return the work done.
    """
    first, middle, end = homes.edges[zone, 0], homes.edges[zone, 1], homes.edges[zone, 2]
    slots, classes, rows = homes.slots, move.classes, groups.rows
    count = _offer(groups, classes, visit, homes.multipliers[zone], first, end, menu)
    households = menu.class_starts[classes[groups.order[middle - 1]] + 1] if middle > first else 0
    best, changes, waited, work = error, 0, 0, (end - first) / 16
    while best > NEGLIGIBLE and waited < patience and work < 50 * patience + (end - first):
        waited, work = waited + 1, work + 1
        if waited % _BREAKOUT_EVERY == 0:
            _break_out(menu, visit, count, breakout)
        slot = _pick(rows, slots, free, visit, rng)
        old, log_spare = slots[slot], -np.inf
        if old != EMPTY and used[old] <= groups.least[old]:
            continue
        run = int(slot >= homes.starts[zone, 1])
        if homes.log_spare[zone, run] > -np.inf or rng.random() < move.across:
            low, high = (households, count) if run else (0, households)
            log_spare = homes.log_spare[zone, run]
        else:
            low, high = menu.class_starts[classes[old]], menu.class_starts[classes[old] + 1]
        work += (high - low) / _GROUPS_PER_STEP
        error += _add(rows, used, visit, old, -1.0)
        _score(groups, used, menu, visit, low, high)
        new = _draw(menu.scores[: high - low], log_spare, rng) if high > low else EMPTY
        if new != EMPTY:
            new = menu.groups[low + new]
            new = new if used[new] < groups.most[new] else old
        elif log_spare == -np.inf:
            new = old
        slots[slot] = new
        error += _add(rows, used, visit, new, 1.0)
        if new != old:
            undo[changes, 0], undo[changes, 1] = slot, old
            changes += 1
            if error < best - NEGLIGIBLE / 2:
                waited = 0
            if error < best + 1e-9:
                best, changes = error, 0
    for change in range(changes - 1, -1, -1):
        slot, old = undo[change, 0], undo[change, 1]
        _add(rows, used, visit, slots[slot], -1.0)
        _add(rows, used, visit, old, 1.0)
        slots[slot] = old
    return float(work)


@inner
def _start_visit(
    constraints: Ints,
    size: int,
    tally: SlotTally,
    this: Round,
    visit: Visit,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Fill `visit`, and return the avoidable error and these slots' responsibility for it.

    Of a wider zone's miss, they take on `reach` times their share by size, so that the first zones
    to be visited are not distorted to fix a whole region.
    """
    error = responsibility = 0.0
    for column in range(len(constraints)):
        index, part, cost, penalty, cap = constraints[column], 0.0, 0.0, 0.0, np.inf
        share = size / tally.sizes[index] if index >= 0 else 1.0
        shift = this.feedback[index] * tally.misses[index] / share if index >= 0 else 0.0
        if index >= 0 and this.penalties[index]:
            part = tally.misses[index]
            if share * this.reach < 1:
                portion = np.floor(abs(part) * share * this.reach + rng.random())
                part = min(max(part, -portion), portion)
            cost, penalty, cap = this.costs[index], this.penalties[index], this.caps[index]
            excess = max(abs(part) - this.floors[index], 0.0)
            error += cost * excess
            responsibility += np.sqrt(share) * min(excess, 1.0) / 2 * (cost > 0)
        visit.misses[column] = visit.first_misses[column] = part
        visit.costs[column], visit.penalties[column], visit.caps[column] = cost, penalty, cap
        visit.shifts[column] = min(max(shift, -_MAX_SHIFT), _MAX_SHIFT)
        visit.breakouts[column] = 0.0
    return error, responsibility


@kernel(error_model="numpy")
def make_visits(
    groups: SearchGroups,
    homes: Homes,
    tally: SlotTally,
    move: Move,
    this: Round,
    visits: Ints,
    max_work: float,
    visit: Visit,
    menu: Menu,
    free: Ints,
    undo: Ints,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Search those of `visits` that miss a control, until `max_work` redraws are made.

    Return how many visits are done, and the work that they took.
    """
    done, work = 0, 0.0
    while done < len(visits) and work < max_work:
        zones = move.zones[move.starts[visits[done]] : move.starts[visits[done] + 1]]
        constraints, size, count = homes.constraints[zones[0]], 0, 0
        done += 1
        for zone in zones:
            size += homes.starts[zone, 2] - homes.starts[zone, 0]
        if not size:
            continue
        error, responsibility = _start_visit(constraints, size, tally, this, visit, rng)
        if error <= NEGLIGIBLE:
            continue
        for zone in zones:
            for slot in range(homes.starts[zone, 0], homes.starts[zone, 2]):
                group = homes.slots[slot]
                if group != EMPTY:
                    menu.marks[group] = _IN_USE
                may_fill = homes.log_spare[zone, int(slot >= homes.starts[zone, 1])] > -np.inf
                if may_fill if group == EMPTY else move.is_free[group]:
                    free[count] = slot
                    count += 1
        portion = min(responsibility, 1.0) * min(count / _USUAL_SLOTS, 1.0)
        patience = int(this.patience * portion) + MIN_PATIENCE if count else 0
        zone, used, own, rise = zones[0], tally.used, free[:count], this.breakout
        work += _search(
            groups, homes, used, move, zone, own, visit, menu, error, patience, rise, undo, rng
        )
        for column, index in enumerate(constraints):
            if index >= 0:
                tally.misses[index] += visit.misses[column] - visit.first_misses[column]
    return done, work


@kernel()
def add_up(rows: Sparse, homes: Homes, tally: SlotTally) -> None:
    """Add every slot to a tally that starts with the targets and zeros."""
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
