"""Meets levers' goals with the weights nearest the present ones in relative entropy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from popsynth.allocation.balancing import balance
from popsynth.allocation.batch import Batch, numbered
from popsynth.core.arrays import Bools, Floats, group_rows, sum_by
from popsynth.core.controls import ControlTable
from popsynth.errors import Problem, listing
from popsynth.scenarios.baseline import (
    Baseline,
    Weights,
    by_row,
    ratio,
    reweighted,
    zone_of_entry,
)

# A multiplier this large multiplies someone's weight by 150, which no possible lever needs.
_STRAINED = 5.0
_TOTALS_COST = 3.0
# The targets are rounded from the result, so it has to be nearer than half a household.
_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class Goal:
    """Numbers that a scenario's weights have to meet."""

    lever: str
    """The lever that asks for it, in words; "" for a total that merely stays as it is."""
    table: ControlTable
    as_shares: bool = False
    """Whether the targets are shares of all the households, or persons, in their rows."""
    leads: bool = True
    """Whether it is a cause in the regression across zones."""

    @property
    def zones(self) -> Bools:
        """The smallest zones that it has a target for."""
        return self.table.known_zones

    @property
    def is_total(self) -> bool:
        return not self.table.attributes

    def whole(self, baseline: Baseline, weights: Weights) -> Floats:
        """Return a column of what the targets are shares of, or of ones if they are counts."""
        if not self.as_shares:
            return np.ones((len(self.table.zones), 1))
        return by_row(self.table, (weights @ baseline.each(self.table.counts))[:, None])

    def in_counts(self, baseline: Baseline, weights: Weights) -> "Goal":
        targets = self.table.targets * self.whole(baseline, weights)
        return replace(self, table=replace(self.table, targets=targets), as_shares=False)

    def of_whole(self, baseline: Baseline, weights: Weights) -> "Goal":
        """Make a goal that holds the rows' households, or persons, at their present number."""
        cells = baseline.counting({}, self.table.counts).cells
        return Goal("", replace(self.table, cells=cells, targets=self.whole(baseline, weights)))

    def as_reached(self, baseline: Baseline, weights: Weights) -> "Goal":
        """Return the goal with its targets moved to what these weights give."""
        reached = ratio(baseline.totals(self.table, weights), self.whole(baseline, weights))
        targets = np.where(np.isnan(self.table.targets), np.nan, reached)
        return replace(self, table=replace(self.table, targets=targets))

    def misses(self, baseline: Baseline, weights: Weights) -> Floats:
        """Return rows x cells: the gaps in households or persons, or 0 within the tolerance."""
        asked = self.in_counts(baseline, weights).table.targets
        gaps = np.nan_to_num(np.abs(baseline.totals(self.table, weights) - asked))
        return np.where(gaps > 0.5 + 1e-3 * np.abs(np.nan_to_num(asked)), gaps, 0.0)


class Met(NamedTuple):
    weights: Weights
    goals: Sequence[Goal]
    """Those that were asked for, or the nearest that are possible."""
    problems: list[Problem]


def meet(
    baseline: Baseline, weights: Weights, goals: Sequence[Goal], check: Callable[[], None]
) -> Met:
    """Balance every zone that has weights. Levers that cannot all be met are named."""
    balanced, _ = balance_to(baseline, weights, goals, check)
    if not any(goal.misses(baseline, balanced).any() for goal in goals):
        return Met(balanced, goals, [])
    # Shares that contradict each other come nearest in an emptied zone, so use counts instead.
    counts = [goal.in_counts(baseline, weights) for goal in goals]
    counts += [goal.of_whole(baseline, weights) for goal in goals if goal.as_shares]
    compromise, strains = balance_to(baseline, weights, counts, check)
    possible = [goal.as_reached(baseline, compromise) for goal in goals]
    balanced, _ = balance_to(baseline, weights, possible, check)
    strained = [goal for goal, strain in zip(goals, strains, strict=False) if strain > _STRAINED]
    unmet = [goal for goal in goals if goal.misses(baseline, balanced).any()]
    problems = [_unmet(baseline, balanced, goal, [*unmet, *strained]) for goal in unmet]
    return Met(balanced, possible, problems)


def balance_to(
    baseline: Baseline, weights: Weights, goals: Sequence[Goal], check: Callable[[], None]
) -> tuple[Weights, list[float]]:
    """Return the balanced weights, and each goal's largest multiplier.

    All zones go to the allocator in one batch, each with its own candidates, grouped by what they
    add to the goals.
    """
    weights = weights.copy()
    weights.eliminate_zeros()
    if not weights.nnz:
        return weights, [0.0] * len(goals)
    cells = [np.flatnonzero(~np.isnan(goal.table.targets).all(axis=0)) for goal in goals]
    columns = [baseline.adds(goal.table)[:, used] for goal, used in zip(goals, cells, strict=True)]
    wholes = [baseline.each(goal.table.counts) * goal.as_shares for goal in goals]
    every = hstack([*columns, csr_array(np.column_stack(wholes))], "csr")
    signatures = pd.factorize(every @ np.random.default_rng(0).random(every.shape[1]))[0]
    zone = zone_of_entry(weights)
    group, first = group_rows([zone, signatures[weights.indices]], weights.nnz)
    zones, starts, position = np.unique(zone[first], return_index=True, return_inverse=True)
    examples, ends = weights.indices[first], np.append(starts[1:], len(first))

    incidence, constraints, targets, count = [], [], [], 0
    for goal, used, adds, whole in zip(goals, cells, columns, wholes, strict=True):
        rows, row = np.unique(goal.table.row_of_zone[zones], return_inverse=True)
        asked = np.where(rows[:, None] >= 0, goal.table.targets[rows][:, used], np.nan)
        known, amounts = ~np.isnan(asked), adds[examples].toarray()
        if goal.as_shares:
            amounts -= np.nan_to_num(asked)[row[position]] * whole[examples, None]
        typical = np.abs(adds.data).mean() if goal.table.sum_of and adds.nnz else 1.0
        incidence.append(amounts / typical)
        constraints.append(numbered(known, count)[row])
        targets.append(asked[known] * (not goal.as_shares) / typical)
        count += known.sum()
    costs = [_TOTALS_COST if goal.is_total else 1.0 for goal in goals]
    widths = [len(used) for used in cells]
    batch = Batch(
        incidence=np.hstack(incidence),
        prior=sum_by(group, weights.data),
        least=np.zeros(len(first)),
        most=np.full(len(first), np.inf),
        edges=np.column_stack([starts, ends, ends]),
        scale=np.ones(len(zones)),
        total=np.full(len(zones), -1),
        constraints=np.hstack(constraints),
        targets=np.concatenate(targets),
        costs=np.repeat(costs, widths),
        seed=(0, 0),
    )
    multipliers = balance(batch, check, tolerance=_TOLERANCE).multipliers
    exponents = np.einsum("ij,ij->i", batch.incidence, multipliers[position])
    # Emptying a cell takes a large multiplier, and is no sign of a contradiction.
    pulls = np.abs(multipliers) * (np.append(batch.targets, 0)[batch.constraints] != 0)
    parts = np.split(pulls, np.cumsum(widths)[:-1], axis=1)
    return reweighted(weights, np.exp(np.minimum(exponents, 500))[group]), [
        float(part.max(initial=0)) for part in parts
    ]


def _unmet(baseline: Baseline, weights: Weights, goal: Goal, suspects: Sequence[Goal]) -> Problem:
    misses, table = goal.misses(baseline, weights), goal.table
    row, cell = np.unravel_index(misses.argmax(), misses.shape)
    zones = np.isin(table.row_of_zone, np.flatnonzero(misses.any(axis=1)))
    rivals = {other.lever: None for other in suspects if (other.zones & zones).any()}
    names = listing(f"“{lever}”" for lever in rivals if lever not in ("", goal.lever))
    style = ".1%" if goal.as_shares else ",.0f"
    asked, reached = table.targets[row, cell], goal.as_reached(baseline, weights).table.targets
    where = f" in {table.zones[row]}" if len(table.zones) > 1 else ""
    cause = f"“{goal.lever}” " if goal.lever else "The zones' present size "
    cause += f"contradicts {names}." if names else "cannot be met with the sample's households."
    cause += (
        f" The nearest possible scenario has {reached[row, cell]:{style}} for "
        f"{table.cells[cell].label}{where}, not {asked:{style}}."
    )
    return Problem(cause, severity="warning")
