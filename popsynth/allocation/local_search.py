"""The local search: rounds of redraws that take away what rounding left.

Each round makes two moves. Zones are searched one by one for their own controls. Then the zones
under the same wider controls are searched together for those, by exchanging households that their
own controls cannot tell apart, which is quick and undoes nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from popsynth.allocation.batch import Batch, Sparse, sparse
from popsynth.allocation.implied_controls import with_implied_controls
from popsynth.allocation.swaps import (
    LEAST_PATIENCE,
    NEGLIGIBLE,
    Aim,
    Groups,
    Homes,
    Menu,
    Move,
    Round,
    Tally,
    add_up,
    make_visits,
)
from popsynth.core.arrays import Bools, Floats, Ints, group_rows, starts_of

# Work and patience are counted in redraws.
_WORK_A_ZONE, _LEAST_WORK, _WORK_A_CALL = 2000, 400_000, 20_000
_ZONE_PATIENCE, _MORE_EACH_ROUND, _EXCHANGE_PATIENCE = 400, 100, 1000
# The search ends after so many rounds with no gain, or this share of its work with no clear one.
_IDLE_ROUNDS, _IDLE_WORK, _CLEAR_GAIN = 12, 0.4, 0.1
_WORK_BEFORE_IDLE, _MOST_ROUNDS = 40_000, 100
_THRIFTIEST, _THRIFTY_ZONES = 0.3, 64
_ZONE_HEAT, _EXCHANGE_HEAT, _EXCHANGE_RISE = 2.0, 3.0, 0.6
_ACROSS = 0.5
# Implied controls always steer, but only these first rounds hold a state to them.
_IMPLIED_ROUNDS = 3
_LEAN, _HEED_A_ROUND, _WIDER_STILL = 0.5, 0.25, 0.3


class _Tactic(NamedTuple):
    """How a round searches each zone."""

    rise: float
    """Gentle breakouts suit small zones, and steep ones reach rare groups."""
    only_fitting: bool = True
    """Offer only the groups that exceed no target alone, which in a small zone are few."""
    resize: bool = True
    """Fill and empty spare slots. That favours small households, so it is not tried first."""
    alone: bool = False
    """Pay no heed to wider controls, but for those that have long been unmet."""


# Rounds cycle through these, since what frees one stuck zone does nothing for the next.
_TACTICS = (
    _Tactic(0.25, resize=False),
    _Tactic(0.25),
    _Tactic(0.25, only_fitting=False),
    _Tactic(1.0, resize=False, alone=True),
    _Tactic(0.5),
    _Tactic(3.0, only_fitting=False, alone=True),
)


def local_search(
    batch: Batch,
    prior: Floats,
    homes: Homes,
    rng: np.random.Generator,
    check: Callable[[], None],
    *,
    balanced: Floats | None = None,
    effort: float = 1.0,
) -> None:
    """Change `homes.slots` in place, to the best state found.

    It ends when no miss is left, when some rounds in a row gain nothing, or when the work that
    the batch's size and `effort` allow is spent. So controls that cannot be met take a bounded
    time. `balanced` is what balancing achieved, which shows what the controls imply.
    """
    real = len(batch.targets)
    if balanced is not None:
        effort *= _thrift(batch, balanced)
    if balanced is not None and (implied := with_implied_controls(batch, balanced)):
        added = len(implied.costs) - len(batch.costs)
        multipliers = np.pad(homes.multipliers, ((0, 0), (0, added)))
        batch = implied
        homes = homes._replace(multipliers=multipliers, constraints=batch.constraints)
    search = _Search(batch, prior, homes, rng, check)
    is_real, is_shared = np.arange(len(batch.targets)) < real, search.is_shared
    allowed = effort * (max(_WORK_A_ZONE * len(batch.total), _LEAST_WORK) + len(homes.slots))

    # At first a wider control only tilts the weights that zones draw by: its cost would block
    # nearly every redraw. Zones heed more of that cost for as long as exchanges leave it unmet.
    heeded = np.where(is_shared, 0.0, 1.0)
    best, kept, idle = search.error(is_real), homes.slots.copy(), 0
    mark, marked_at = np.array([best, np.inf]), 0.0
    for number in range(_MOST_ROUNDS):
        is_spent = search.work > min(allowed, marked_at + _IDLE_WORK * allowed)
        is_idle = idle >= _IDLE_ROUNDS and search.work > effort * _WORK_BEFORE_IDLE
        if best <= NEGLIGIBLE or is_idle or is_spent:
            break
        judged = is_real | (number < _IMPLIED_ROUNDS)
        if number or balanced is not None or not is_shared.any():
            patience = _ZONE_PATIENCE + _MORE_EACH_ROUND * number
            search.zones(heeded, judged, number, int(effort * patience))
        search.exchanges(heeded, judged, number, int(effort * _EXCHANGE_PATIENCE))
        is_unmet, error = search.excess() > NEGLIGIBLE, search.error(is_real)
        if number or balanced is None:
            more = heeded / 2 + _HEED_A_ROUND * search.levels
            heeded = np.minimum(heeded + more * is_unmet, 1)
        # The number of misses shows a gain that one large conflict would hide in the error.
        now = np.array([error, (is_unmet & is_real).sum()])
        if (now < (1 - _CLEAR_GAIN) * mark).any():
            mark, marked_at = np.minimum(mark, now), search.work
        idle = 0 if error < 0.999 * best - NEGLIGIBLE else idle + 1
        if error < best:
            best, kept = error, homes.slots.copy()
    homes.slots[:] = kept


def _thrift(batch: Batch, balanced: Floats) -> float:
    """Less effort for a large batch, the more of its zones balancing shows to be in conflict.

    A long search is for the last miss or two, and these zones will keep many more.
    """
    misses = np.append(np.abs(batch.targets - balanced), 0)
    in_conflict = misses[batch.constraints[:, batch.sharing() == 1]].sum(axis=1) > 1
    least = min(_THRIFTY_ZONES / len(batch.total), 1)
    return float(max(1 - (1 - _THRIFTIEST) * in_conflict.mean(), least))


class _Search:
    """The arrays that the kernels work in, and the settings of each move by round."""

    def __init__(
        self,
        batch: Batch,
        prior: Floats,
        homes: Homes,
        rng: np.random.Generator,
        check: Callable[[], None],
    ) -> None:
        self._homes, self._rng, self._check, self.work = homes, rng, check, 0.0
        sharing, column = batch.sharing(), batch.column_of_constraint()
        is_shared, rows = sharing > 1, sparse(batch.incidence)
        is_count = (batch.incidence == batch.incidence.round()).all(axis=0)
        signed = batch.incidence.min(axis=0, initial=0) < 0
        self.is_shared, self._costs = is_shared[column], batch.costs[column]
        finest = sharing[is_shared].min(initial=len(batch.total))
        self.levels = np.where(sharing > 2 * finest, _WIDER_STILL, 1.0)[column]
        """Controls that are wider still start cheaper, as more zones can mend them."""
        self._floors = np.abs(batch.targets - batch.targets.round()) * is_count[column]
        self._leans = _LEAN * self.is_shared * self.levels / (np.abs(batch.targets) + 1)
        self._no_limit = np.full(len(column), np.inf)
        self._room = np.where((is_count & ~signed)[column], np.ceil(batch.targets.clip(0)), np.inf)

        self._by_zone, self._by_exchange = _moves(batch, is_shared, is_count)
        order = np.argsort(self._by_exchange.classes, kind="stable")
        is_capped = bool(np.isfinite(batch.most).any())
        self._groups = Groups(
            rows, signed, order, np.log(prior), batch.least, batch.most, is_capped
        )
        self._tally = tally_of(batch, homes, rows)
        self._aim, self._menu = Aim(*np.zeros((7, len(sharing)))), _empty_menu(batch)
        self._free = np.zeros_like(homes.slots)

    def excess(self) -> Floats:
        """By constraint, the miss beyond what whole households must leave."""
        excess: Floats = np.abs(self._tally.misses) - self._floors
        return excess

    def error(self, which: Bools) -> float:
        return float((self._costs * self.excess())[which].sum())

    def zones(self, heeded: Floats, judged: Bools, number: int, patience: int) -> None:
        tactic = _TACTICS[number % len(_TACTICS)]
        costs = self._costs * (heeded == 1 if tactic.alone else heeded)
        this = Round(
            costs=costs * judged,
            heats=costs * _ZONE_HEAT,
            floors=self._floors,
            room=self._room if tactic.only_fitting else self._no_limit,
            leans=self._leans * (not tactic.alone),
            reach=16.0 * 2 ** min(number, 30),
            rise=tactic.rise,
            patience=patience,
        )
        self._visit(self._by_zone, this, resize=tactic.resize)

    def exchanges(self, heeded: Floats, judged: Bools, number: int, patience: int) -> None:
        costs = self._costs * self.is_shared * np.maximum(self.levels, heeded)
        this = Round(
            costs=costs * judged,
            heats=costs * _EXCHANGE_HEAT,
            floors=self._floors,
            room=self._no_limit,
            leans=np.zeros_like(costs),
            reach=1.5 ** min(number, 30),
            rise=_EXCHANGE_RISE,
            patience=patience,
        )
        self._visit(self._by_exchange, this, resize=False)

    def _visit(self, move: Move, this: Round, *, resize: bool) -> None:
        homes = self._homes
        if not resize:
            homes = homes._replace(log_spare=np.full_like(homes.log_spare, -np.inf))
        visits = self._rng.permutation(len(move.starts) - 1)
        undo = np.zeros((this.patience + LEAST_PATIENCE + 1, 2), np.int64)
        fixed = self._groups, homes, self._tally, move, this
        while len(visits):
            self._check()
            done, work = make_visits(
                *fixed, visits, _WORK_A_CALL, self._aim, self._menu, self._free, undo, self._rng
            )
            visits, self.work = visits[done:], self.work + work


def _moves(batch: Batch, is_shared: Bools, is_count: Bools) -> tuple[Move, Move]:
    """Searching one zone, and exchanging. The classes of the second divide those of the first.

    In the first, a class is the groups that add as much to the zone's own counts in all, such as
    households of one size: a redraw within it leaves the tables' totals alone.
    """
    count, zones = len(batch.prior), len(batch.total)
    bulk = np.abs(batch.incidence[:, is_count & ~is_shared]).sum(axis=1)
    bulks, _ = group_rows([batch.runs(), np.unique(bulk, return_inverse=True)[1]], count)
    kinds, _ = group_rows([bulks, batch.alike(~is_shared)[0]], count)
    blocks = batch.blocks(is_shared)
    return (
        Move(np.arange(zones), np.arange(zones + 1), bulks, _ACROSS, np.ones(count, bool)),
        Move(
            np.argsort(blocks, kind="stable"),
            starts_of(np.bincount(blocks)),
            kinds,
            0.0,
            np.bincount(kinds)[kinds] > 1,
        ),
    )


def _empty_menu(batch: Batch) -> Menu:
    most, count = int((batch.edges[:, 2] - batch.edges[:, 0]).max()), len(batch.prior)
    indices: list[Ints] = [np.zeros(size, np.int64) for size in (most, count, count + 1)]
    base, rises, scores = np.zeros((3, most), np.float32)
    groups, marks, class_starts = indices
    amounts = np.zeros((len(batch.costs), most), np.float32)
    return Menu(groups, marks, class_starts, amounts, base, rises, scores)


def tally_of(batch: Batch, homes: Homes, rows: Sparse | None = None) -> Tally:
    """`rows` is the batch's incidence, if it is at hand."""
    tally = Tally(batch.targets.copy(), np.zeros(len(batch.prior)), np.zeros(len(batch.targets)))
    add_up(rows or sparse(batch.incidence), homes, tally)
    return tally
