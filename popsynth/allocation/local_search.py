"""The local search, which redraws households to remove the error that integerization left.

Each round makes two moves. First, each zone is searched for its own controls. Then the zones under
the same wider controls are searched together for those, by exchanging households that are equal in
the zones' own controls. That is quick, and leaves the first move's result as it is.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from popsynth.allocation import swaps
from popsynth.allocation.batch import Batch, Sparse, sparse
from popsynth.allocation.implied_controls import with_implied_controls
from popsynth.allocation.swaps import NEGLIGIBLE, Homes, Menu, Move, Round, SlotTally
from popsynth.core.arrays import Bools, Floats, group_rows, starts_of

# Work and patience are counted in redraws.
_WORK_PER_ZONE, _MIN_WORK, _CALL_WORK = 2000, 400_000, 20_000
_ZONE_PATIENCE, _PATIENCE_PER_ROUND, _EXCHANGE_PATIENCE = 400, 100, 1000
# The search ends after this many rounds with no gain, or this share of its work with little.
_IDLE_ROUNDS, _IDLE_WORK, _CLEAR_GAIN = 12, 0.4, 0.1
_WORK_BEFORE_IDLE, _MAX_ROUNDS = 40_000, 100
_MIN_EFFORT, _FULL_EFFORT_ZONES = 0.3, 64
_ZONE_INVERSE_TEMPERATURE, _EXCHANGE_INVERSE_TEMPERATURE = 2.0, 3.0
_EXCHANGE_BREAKOUT, _ACROSS = 0.6, 0.5
# Implied controls always affect the draws, but count in the error only in the first rounds.
_IMPLIED_ROUNDS = 3
_FEEDBACK, _PHASE_IN_PER_ROUND, _WIDER_LEVEL_COST = 0.5, 0.25, 0.3


class _Tactic(NamedTuple):
    """How a round searches each zone."""

    breakout: float
    """The size of a breakout. Small ones suit small zones, and large ones reach rare groups."""
    only_fitting: bool = True
    """Offer only the groups that exceed no target alone, which in a small zone are few."""
    resize: bool = True
    """Fill and empty spare slots. That favours small households, so it is not tried first."""
    alone: bool = False
    """Ignore the wider controls, except those that have long been unmet."""


# Rounds cycle through these, since different stuck zones need different tactics.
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

    The search ends when no miss is left, when several rounds in a row gain nothing, or when it has
    done the work that the batch's size and `effort` allow. So controls that cannot be met take a
    bounded time. `balanced` has the totals that balancing achieved, for the implied controls.
    """
    real = len(batch.targets)
    if balanced is not None:
        effort *= _effort_factor(batch, balanced)
    if balanced is not None and (implied := with_implied_controls(batch, balanced)):
        added = len(implied.costs) - len(batch.costs)
        multipliers = np.pad(homes.multipliers, ((0, 0), (0, added)))
        batch = implied
        homes = homes._replace(multipliers=multipliers, constraints=batch.constraints)
    search = _Search(batch, prior, homes, rng, check)
    is_real, is_shared = np.arange(len(batch.targets)) < real, search.is_shared
    allowed = effort * (max(_WORK_PER_ZONE * len(batch.total), _MIN_WORK) + len(homes.slots))

    # At first a wider control only shifts the weights that zones draw by, as its cost would block
    # nearly every redraw. The cost is phased in for as long as exchanges leave the control unmet.
    phased_in = np.where(is_shared, 0.0, 1.0)
    best, kept, idle = search.error(is_real), homes.slots.copy(), 0
    mark, marked_at = np.array([best, np.inf]), 0.0
    for number in range(_MAX_ROUNDS):
        is_spent = search.work > min(allowed, marked_at + _IDLE_WORK * allowed)
        is_idle = idle >= _IDLE_ROUNDS and search.work > effort * _WORK_BEFORE_IDLE
        if best <= NEGLIGIBLE or is_idle or is_spent:
            break
        counted = is_real | (number < _IMPLIED_ROUNDS)
        if number or balanced is not None or not is_shared.any():
            patience = _ZONE_PATIENCE + _PATIENCE_PER_ROUND * number
            search.zones(phased_in, counted, number, int(effort * patience))
        search.exchanges(phased_in, counted, number, int(effort * _EXCHANGE_PATIENCE))
        is_unmet, error = search.excess() > NEGLIGIBLE, search.error(is_real)
        if number or balanced is None:
            more = phased_in / 2 + _PHASE_IN_PER_ROUND * search.levels
            phased_in = np.minimum(phased_in + more * is_unmet, 1)
        # The number of misses shows a gain that one large conflict would hide in the error.
        now = np.array([error, (is_unmet & is_real).sum()])
        if (now < (1 - _CLEAR_GAIN) * mark).any():
            mark, marked_at = np.minimum(mark, now), search.work
        idle = 0 if error < 0.999 * best - NEGLIGIBLE else idle + 1
        if error < best:
            best, kept = error, homes.slots.copy()
    homes.slots[:] = kept


def _effort_factor(batch: Batch, balanced: Floats) -> float:
    """Return a factor on a large batch's effort, which is lower the more of its zones conflict.

    A long search only removes the last miss or two, and these zones will keep many more.
    """
    misses = np.append(np.abs(batch.targets - balanced), 0)
    in_conflict = misses[batch.constraints[:, batch.sharing() == 1]].sum(axis=1) > 1
    least = min(_FULL_EFFORT_ZONES / len(batch.total), 1)
    return float(max(1 - (1 - _MIN_EFFORT) * in_conflict.mean(), least))


class _Search:
    """The arrays that the kernels work in, and each move's settings by round."""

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
        self.levels = np.where(sharing > 2 * finest, _WIDER_LEVEL_COST, 1.0)[column]
        """Controls of still wider levels start at a lower cost, as more zones can meet them."""
        self._floors = np.abs(batch.targets - batch.targets.round()) * is_count[column]
        self._feedback = _FEEDBACK * self.is_shared * self.levels / (np.abs(batch.targets) + 1)
        self._no_limit = np.full(len(column), np.inf)
        self._caps = np.where((is_count & ~signed)[column], np.ceil(batch.targets.clip(0)), np.inf)

        self._by_zone, self._by_exchange = _moves(batch, is_shared, is_count)
        order = np.argsort(self._by_exchange.classes, kind="stable")
        is_capped = bool(np.isfinite(batch.most).any())
        self._groups = swaps.SearchGroups(
            rows, signed, order, np.log(prior), batch.least, batch.most, is_capped
        )
        self._tally = tally_of(batch, homes, rows)
        self._state, self._menu = swaps.Visit(*np.zeros((7, len(sharing)))), _empty_menu(batch)
        self._free = np.zeros_like(homes.slots)

    def excess(self) -> Floats:
        """Return each constraint's miss, less the part that whole households cannot avoid."""
        excess: Floats = np.abs(self._tally.misses) - self._floors
        return excess

    def error(self, which: Bools) -> float:
        return float((self._costs * self.excess())[which].sum())

    def zones(self, phased_in: Floats, counted: Bools, number: int, patience: int) -> None:
        tactic = _TACTICS[number % len(_TACTICS)]
        costs = self._costs * (phased_in == 1 if tactic.alone else phased_in)
        this = Round(
            costs=costs * counted,
            penalties=costs * _ZONE_INVERSE_TEMPERATURE,
            floors=self._floors,
            caps=self._caps if tactic.only_fitting else self._no_limit,
            feedback=self._feedback * (not tactic.alone),
            reach=16.0 * 2 ** min(number, 30),
            breakout=tactic.breakout,
            patience=patience,
        )
        self._visit(self._by_zone, this, resize=tactic.resize)

    def exchanges(self, phased_in: Floats, counted: Bools, number: int, patience: int) -> None:
        costs = self._costs * self.is_shared * np.maximum(self.levels, phased_in)
        this = Round(
            costs=costs * counted,
            penalties=costs * _EXCHANGE_INVERSE_TEMPERATURE,
            floors=self._floors,
            caps=self._no_limit,
            feedback=np.zeros_like(costs),
            reach=1.5 ** min(number, 30),
            breakout=_EXCHANGE_BREAKOUT,
            patience=patience,
        )
        self._visit(self._by_exchange, this, resize=False)

    def _visit(self, move: Move, this: Round, *, resize: bool) -> None:
        homes = self._homes
        if not resize:
            homes = homes._replace(log_spare=np.full_like(homes.log_spare, -np.inf))
        visits = self._rng.permutation(len(move.starts) - 1)
        undo = np.zeros((this.patience + swaps.MIN_PATIENCE + 1, 2), np.int64)
        fixed = self._groups, homes, self._tally, move, this
        while len(visits):
            self._check()
            done, work = swaps.make_visits(
                *fixed, visits, _CALL_WORK, self._state, self._menu, self._free, undo, self._rng
            )
            visits, self.work = visits[done:], self.work + work


def _moves(batch: Batch, is_shared: Bools, is_count: Bools) -> tuple[Move, Move]:
    """Return the two moves: searching one zone, and exchanging among zones.

    In the first, a class is the groups that add the same total to the zone's own counts, such as
    households of one size, so a redraw within it leaves the tables' totals alone. The second move
    divides those classes further, into groups that are equal in all the zone's own controls.
    """
    count, zones = len(batch.prior), len(batch.total)
    sizes = np.abs(batch.incidence[:, is_count & ~is_shared]).sum(axis=1)
    classes, _ = group_rows([batch.runs(), np.unique(sizes, return_inverse=True)[1]], count)
    equals, _ = group_rows([classes, batch.alike(~is_shared)[0]], count)
    blocks = batch.blocks(is_shared)
    return (
        Move(np.arange(zones), np.arange(zones + 1), classes, _ACROSS, np.ones(count, bool)),
        Move(
            np.argsort(blocks, kind="stable"),
            starts_of(np.bincount(blocks)),
            equals,
            0.0,
            np.bincount(equals)[equals] > 1,
        ),
    )


def _empty_menu(batch: Batch) -> Menu:
    most, count = int((batch.edges[:, 2] - batch.edges[:, 0]).max()), len(batch.prior)
    groups, marks, class_starts = (np.zeros(size, np.int64) for size in (most, count, count + 1))
    base, breakouts, scores = np.zeros((3, most), np.float32)
    amounts = np.zeros((len(batch.costs), most), np.float32)
    return Menu(groups, marks, class_starts, amounts, base, breakouts, scores)


def tally_of(batch: Batch, homes: Homes, rows: Sparse | None = None) -> SlotTally:
    """Count the slots' misses and use. `rows` is the batch's sparse incidence, if it is at hand."""
    tally = SlotTally(
        batch.targets.copy(), np.zeros(len(batch.prior)), np.zeros(len(batch.targets))
    )
    swaps.add_up(rows or sparse(batch.incidence), homes, tally)
    return tally
