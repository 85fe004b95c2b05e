"""A scenario's weights while its levers are applied.

Levers that add or remove people call `move`, which acts at once. The others append to `goals`,
which `settle` then meets together.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from popsynth.allocation.integerization import systematic
from popsynth.core.arrays import Bools, Floats, Ints, ranges, starts_of
from popsynth.core.controls import ControlTable
from popsynth.core.schema import Unit
from popsynth.errors import InputError, Problem, listing
from popsynth.scenarios.across import follow_zones
from popsynth.scenarios.baseline import Baseline, Weights, by_row, ratio, reweighted, scaled
from popsynth.scenarios.goals import Goal, balance_to, meet

MAX_GROWTH = 10
ALWAYS_ALLOWED = 5_000_000
# A zone's own households are mixed with this many households' worth of its area's pool: a zone
# of a few says little about who else would come, and a kind that it lacks must be able to appear.
_AMONG_NEWCOMERS = 5.0
_AMONG_RESIDENTS = 0.2
_RESERVE_ENTRIES = 20_000
_MIN_RESERVE = 150


class Draft:
    def __init__(self, baseline: Baseline, check: Callable[[], None]) -> None:
        self.baseline, self._check = baseline, check
        self.weights = baseline.weights
        self.touched = np.zeros(len(baseline.geography), bool)
        self.goals: list[Goal] = []
        self.described: list[ControlTable] = []
        """Tables that describe a lever's movers. Their finished numbers count as set."""
        self.problems: list[Problem] = []
        self._resized: list[tuple[str, Unit, Bools]] = []
        """Each lever that moved people, with the unit that it counted in and its zones."""

    def sizes(self, unit: Unit) -> Floats:
        found: Floats = self.weights @ self.baseline.each(unit)
        return found

    def shared_out(self, number: float, zones: Bools, unit: Unit) -> Floats:
        """Share a number among the zones by their size, or evenly if they are all empty."""
        sizes = self.sizes(unit) * zones
        parts = sizes if sizes.any() else zones.astype(float)
        dealt: Floats = number * parts / parts.sum()
        return dealt

    def warn(self, lever: str, text: str) -> None:
        self.problems.append(Problem(f"“{lever}” {text}", severity="warning"))

    def move(self, lever: str, amounts: Floats, unit: Unit, mix: Sequence[Goal] = ()) -> None:
        """Add these numbers to the zones, or take them away. `mix` describes those who move."""
        present = self.sizes(unit)
        if (amounts + present < -0.5).any():
            names = listing(self.baseline.names[amounts + present < -0.5], most=3)
            self.warn(lever, f"takes more than there are from {names}, so all of them leave.")
        self._resize(np.maximum(amounts, -present), unit, mix)
        self._resized.append((lever, unit, amounts != 0))
        self.described += [goal.table for goal in mix]

    def settle(self, across_zones: bool) -> bool:
        """Meet all goals at once, and return whether the regression across zones was used."""
        if not self.goals:
            return False
        baseline, zones = self.baseline, np.any([goal.zones for goal in self.goals], axis=0)
        goals = [*self.goals, *self._totals(zones)]
        self.touched |= zones
        reserve = self._reserve(zones & (self.sizes("persons") > 0), self.goals)
        before = scaled(self.weights, zones) + _AMONG_RESIDENTS * reserve
        after, goals_met, problems = meet(baseline, before, goals, self._check)
        self.problems += problems
        leaning = follow_zones(baseline, goals_met, before, after) if across_zones else None
        if leaning is not None:
            after, _ = balance_to(baseline, leaning, goals_met, self._check)
        self.weights = scaled(self.weights, ~zones) + after
        self._refuse_too_many(self.weights.sum())
        return leaning is not None

    def _totals(self, zones: Bools) -> list[Goal]:
        """Hold each zone at its present size, unless a table of counts implies another."""
        baseline, totals = self.baseline, []
        free = np.ones(len(zones), bool)
        for lever, unit, sized in reversed(self._resized):
            totals.append(self._total(lever, unit, sized & free & zones, self.sizes(unit)))
            free &= ~sized
        held = free & np.any([goal.zones & goal.as_shares for goal in self.goals], axis=0)
        for goal in self.goals:
            if not goal.as_shares:
                held &= ~self._size_to(goal, free)
        totals.append(self._total("", baseline.unit, held, self.sizes(baseline.unit)))
        return [goal for goal in totals if goal.table.zones]

    def _total(self, lever: str, unit: Unit, zones: Bools, sizes: Floats) -> Goal:
        table = self.baseline.counting({}, unit)
        return Goal(lever, self.baseline.zone_by_zone(table, zones, sizes[:, None]))

    def _size_to(self, goal: Goal, free: Bools) -> Bools:
        """Bring zones to the size that the counts imply, where they imply one, and return those.

        Balancing alone would grow a zone's persons by favouring large households.
        """
        baseline, table, unit = self.baseline, goal.table, self.baseline.unit
        known, asked = ~np.isnan(table.targets), np.nansum(np.abs(table.targets), axis=1)
        present = (np.abs(baseline.totals(table, self.weights)) * known).sum(axis=1)
        sizes = self.sizes(unit)
        empty = by_row(table, sizes[:, None])[:, 0] == 0
        implies = empty | (known.all(axis=1) & table.is_complete(baseline.pool))
        zones: Bools = goal.zones & free & implies[table.row_of_zone]
        amounts = sizes * (ratio(asked, present) - 1)[table.row_of_zone]
        if (new := zones & (empty & (asked > 0))[table.row_of_zone]).any():
            one_each = self._newcomers(new.astype(float), unit, [goal])
            offered = (np.abs(baseline.totals(table, one_each)) * known).sum(axis=1)
            amounts = np.where(new, ratio(asked, offered)[table.row_of_zone], amounts)
        self._resize(amounts * zones, unit, [])
        return zones

    def _resize(self, amounts: Floats, unit: Unit, mix: Sequence[Goal]) -> None:
        self._refuse_too_many(self.weights.sum() + np.maximum(amounts, 0).sum())
        self.touched |= amounts != 0
        coming, going = np.maximum(amounts, 0), np.maximum(-amounts, 0)
        if going.any():
            self._remove(going, unit, mix)
        if coming.any():
            newcomers = self._newcomers(coming, unit, mix)
            self.weights = self.weights + self._with_mix(newcomers, coming, unit, mix)

    def _remove(self, going: Floats, unit: Unit, mix: Sequence[Goal]) -> None:
        each, present = self.baseline.each(unit), self.weights
        leavers = scaled(self._only(present, unit), ratio(going, present @ each))
        leavers = self._with_mix(leavers, going, unit, mix)
        # Where a kind of household runs out, more of the others go.
        for _ in range(20 if mix else 1):
            leavers = scaled(leavers, ratio(going, leavers @ each)).minimum(present)
        emptied = (going > 0) & (going >= present @ each)
        self.weights = present - leavers.maximum(scaled(self._only(present, unit), emptied))

    def _with_mix(
        self, movers: Weights, amounts: Floats, unit: Unit, mix: Sequence[Goal]
    ) -> Weights:
        """Balance the movers to the mix that the lever describes."""
        if not mix:
            return movers
        goals = [*mix, self._total("", unit, amounts > 0, amounts)]
        met = meet(self.baseline, movers, goals, self._check)
        self.problems += met.problems
        return met.weights

    def _newcomers(self, amounts: Floats, unit: Unit, goals: Sequence[Goal]) -> Weights:
        """Return arrivals who resemble each zone's residents, or its model's if it is empty."""
        baseline, zones = self.baseline, amounts > 0
        models = np.where(self.sizes("persons") > 0, np.arange(len(zones)), baseline.models)
        like = scaled(self.weights[models], zones) + _AMONG_NEWCOMERS * self._reserve(zones, goals)
        each = baseline.each(unit)
        like = self._only(like, unit)
        if (lacking := zones & (like @ each == 0)).any():
            names = listing(baseline.names[lacking], most=3)
            cause = f"The sample has no {unit} for the area of {names}."
            raise InputError(Problem(cause, "Model a new zone on one where people live."))
        return scaled(like, ratio(amounts, like @ each))

    def _only(self, weights: Weights, unit: Unit) -> Weights:
        """Drop the residents of group quarters if the lever counts households."""
        return reweighted(weights, np.sign(self.baseline.each(unit))[weights.indices])

    def _reserve(self, zones: Bools, goals: Sequence[Goal]) -> Weights:
        """Give each of the zones a cross-section of its area's pool, with weights that sum to 1."""
        baseline, pool = self.baseline, self.baseline.pool
        # Those who count toward a rare cell are drawn more often, and weigh less.
        appeal = np.ones(len(pool))
        for goal in goals:
            counted = csr_array(baseline.adds(goal.table) != 0).astype(float)
            rarity = ratio(pool.weights.sum(), pool.weights @ counted)
            appeal += counted @ rarity / len(rarity)
        size = max(_RESERVE_ENTRIES // max(zones.sum(), 1), _MIN_RESERVE)
        of_candidate, of_zone = baseline.areas
        order = np.lexsort((baseline.likeness, of_candidate))
        order = order[pool.weights[order] > 0]
        areas, area = np.unique(np.where(zones, of_zone, -1), return_inverse=True)
        ends = np.searchsorted(of_candidate[order], areas[:, None] + [0, 1])
        drawn = [_cross_section(order[a:b], pool.weights, appeal, size) for a, b in ends]
        candidates, weights = (np.concatenate(parts) for parts in zip(*drawn, strict=True))
        lengths = np.array([len(part) for part, _ in drawn])
        entries = ranges(starts_of(lengths)[area], lengths[area])
        parts = weights[entries], candidates[entries], starts_of(lengths[area])
        return csr_array(parts, self.weights.shape)

    def _refuse_too_many(self, size: float) -> None:
        most = max(MAX_GROWTH * self.baseline.weights.sum(), ALWAYS_ALLOWED)
        if size > most:
            cause = f"That makes {size:,.0f} {self.baseline.unit}, and the limit is {most:,.0f}."
            raise InputError(Problem(cause, "For such a change, run a study with new controls."))

    def asked(self) -> list[ControlTable]:
        """Return what the levers ask of the finished weights, as tables of counts."""
        baseline, weights = self.baseline, self.weights
        implied = [goal.in_counts(baseline, weights) for goal in self.goals if goal.as_shares]
        implied += [Goal("", table).as_reached(baseline, weights) for table in self.described]
        given = [goal.table for goal in self.goals if not goal.as_shares]
        return given + [replace(goal.table, targets=goal.table.targets.round()) for goal in implied]


def _cross_section(
    candidates: Ints, weights: Floats, appeal: Floats, size: int
) -> tuple[Ints, Floats]:
    """Draw at most `size` of the candidates, with weights that sum to 1."""
    parts = weights[candidates]
    if len(candidates) > size:
        draws = systematic(parts * appeal[candidates], size, np.random.default_rng(0))
        candidates, parts = candidates[draws > 0], (draws / appeal[candidates])[draws > 0]
    order = np.argsort(candidates)
    return candidates[order], ratio(parts[order], parts.sum())
