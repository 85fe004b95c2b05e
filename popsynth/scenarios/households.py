"""Turns a preview into whole households, keeping as many of the base's as the levers allow."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from popsynth.allocation.bounds import candidate_bounds
from popsynth.allocation.groups import group_candidates
from popsynth.allocation.plan import Plan
from popsynth.allocation.spread import spread
from popsynth.core.arrays import Floats, Ints, group_rows, ranges, round_in_turn, sum_by
from popsynth.core.controls import DEFAULT_IMPORTANCE, ControlTable
from popsynth.core.population import RETIRED, Population
from popsynth.errors import Problem
from popsynth.run.repopulate import with_arrivals
from popsynth.scenarios.preview import Preview
from popsynth.scenarios.turnover import turnover
from popsynth.study.sections import AllocationSettings

# No control links more zones than this, which bounds the memory of a lever on a whole state.
_ZONES_TOGETHER = 256
# A miss costs the cube root: 1 for an inferred number, 3 for a zone's size, 4 for a set number.
_SIZE_IMPORTANCE = 27 * DEFAULT_IMPORTANCE
_ASKED_IMPORTANCE = 64 * DEFAULT_IMPORTANCE


class Bounds(NamedTuple):
    """The least and the most copies of each candidate in the whole population."""

    least: Floats
    most: Floats

    def room(self, population: Population) -> Floats:
        """Return how many more copies of each candidate the population can take."""
        room: Floats = np.maximum(self.most - population.copies, 0)
        return room


def make_households(
    view: Preview, seed: int, report: Callable[[float], None] = lambda _: None
) -> Population:
    """Return the base population with households removed from and added to the touched zones."""
    baseline, zones = view.baseline, np.flatnonzero(view.touched)
    base, pool = baseline.population, baseline.pool
    if not len(zones):
        return base
    part = base.geography.take(baseline.models[zones])
    plan = Plan(pool, part, _aims(view, zones), AllocationSettings())
    groups = plan.groups
    group = np.repeat(np.arange(len(groups.weights)), np.diff(groups.starts))
    of_group = csr_array(
        (np.ones(len(group)), (groups.members, group)), (len(pool), len(groups.weights))
    )
    present, expected = baseline.weights[zones] @ of_group, view.weights[zones] @ of_group
    bounds = bounds_of(view)
    room = groups.sum(bounds.room(base))

    leavers: dict[int, Ints] = {}
    arrivals: dict[int, Ints] = {}
    for in_batch, batch in zip(plan.batch_zones, plan.batches(seed), strict=True):
        own = plan.groups_of(in_batch)
        had, wanted = (matrix[in_batch][:, own].sorted_indices() for matrix in (present, expected))
        batch = batch._replace(most=room[own])
        moved = turnover(batch, had, wanted, lambda: report(len(leavers) / len(zones)))
        for at, going, coming in zip(in_batch, *moved, strict=True):
            leavers[at] = own[_net(going, coming)]
            arrivals[at] = own[_net(coming, going)]
            np.subtract.at(room, arrivals[at], 1)
        np.maximum(room, 0, out=room)

    order = range(len(zones))
    group_of = np.full(len(pool) + 1, -1)
    group_of[groups.members] = group
    kept = _retired(base, zones, group_of, [leavers[at] for at in order], bounds, seed)
    if np.isfinite(bounds.most).any():
        most = bounds.room(kept)
        # Where the levers need more of a group than its donors allow, the levers win.
        needed = np.bincount(np.concatenate([*arrivals.values()]), minlength=len(room))
        most[groups.members[(needed > groups.sum(most))[group]]] = np.inf
        plan.bounds = np.zeros(len(pool)), most
    newcomers = spread(plan, pool, part, [arrivals[at] for at in order], seed, lambda: None)
    return with_arrivals(kept, zones, newcomers.slots, newcomers.starts)


def _aims(view: Preview, zones: Ints) -> list[ControlTable]:
    """Return the targets for whole households: what the touched zones add up to in the preview."""
    baseline, weights = view.baseline, view.weights[zones]
    every = np.ones(len(view.touched), bool)
    totals = [
        baseline.zone_by_zone(baseline.counting({}, unit), every, np.zeros((len(every), 1)))
        for unit in dict.fromkeys((baseline.unit, "persons"))
    ]
    # Zones that share a set number are rounded one after another, and so add up to it.
    order = np.lexsort([zones, *(table.row_of_zone[zones] for table in view.asked)])
    aims = []
    for table, importance in {
        **dict.fromkeys(totals, _SIZE_IMPORTANCE),
        **dict.fromkeys(baseline.controls, DEFAULT_IMPORTANCE),
        **dict.fromkeys(view.asked, _ASKED_IMPORTANCE),
    }.items():
        rows = table.row_of_zone[zones]
        inside = np.flatnonzero(rows >= 0)
        if not len(inside):
            continue
        row, first = group_rows([rows[inside], inside // _ZONES_TOGETHER], len(inside))
        sums = np.column_stack([sum_by(row, c) for c in baseline.by_zone(table, weights)[inside].T])
        row_of_zone = np.full(len(zones), -1)
        row_of_zone[inside] = row
        if table in totals:
            sums = round_in_turn(sums, order)
        elif table in view.asked:
            sums[np.isnan(table.targets[rows[inside[first]]])] = np.nan
        aims.append(
            replace(
                table,
                cells=tuple(replace(cell, importance=importance) for cell in table.cells),
                zones=("",) * len(first),
                targets=_snapped(sums),
                row_of_zone=row_of_zone,
            )
        )
    return aims


def _snapped(sums: Floats) -> Floats:
    """Round sums that are nearly whole, since balancing stops just short of a set number."""
    return np.where(np.abs(sums - sums.round()) < 0.05, sums.round(), sums)


def _net(groups: Ints, others: Ints) -> Ints:
    """Return `groups` after each of `others` has cancelled one entry of the same group."""
    counts = np.bincount(groups, minlength=1)
    counts -= np.bincount(others[others < len(counts)], minlength=len(counts))
    return np.repeat(np.arange(len(counts)), np.maximum(counts, 0))


def _retired(
    base: Population, zones: Ints, group_of: Ints, leavers: list[Ints], bounds: Bounds, seed: int
) -> Population:
    """Return the base without the leavers, who are taken at random from their groups."""
    sizes = np.diff(base.starts)[zones]
    positions, zone = ranges(base.starts[zones], sizes), np.repeat(np.arange(len(zones)), sizes)
    width = len(group_of) + 1
    keys = zone * width + group_of[base.slots[positions]] + 1
    turns = np.random.default_rng([seed, 2]).random(len(keys))
    if bounds.least.any():
        # The copies that a donor's lower bound needs go last.
        donors = base.slots[positions]
        ranks = pd.Series(turns).groupby(donors).rank().to_numpy()
        turns += ranks > (base.copies - bounds.least)[donors]
    order = np.lexsort((turns, keys))
    going = np.concatenate([at * width + groups + 1 for at, groups in enumerate(leavers)])
    going, counts = np.unique(going, return_counts=True)
    slots = base.slots.copy()
    slots[positions[order[ranges(np.searchsorted(keys[order], going), counts)]]] = RETIRED
    return replace(base, slots=slots)


def bounds_of(view: Preview) -> Bounds:
    """Scale the study's bounds to each sample area's new size. Refuse a size that they rule out."""
    baseline, pool = view.baseline, view.baseline.pool
    settings, found = baseline.study.allocation, None
    if settings != AllocationSettings():
        of_candidate, of_zone = baseline.areas
        count = max(of_candidate.max(), of_zone.max()) + 1
        groups = group_candidates(pool, [baseline.counting({}, baseline.unit)], of_candidate, count)
        zones = np.isin(of_zone, of_zone[view.touched])
        sizes = (view.weights @ baseline.each(baseline.unit))[zones]
        found = candidate_bounds(pool, groups, settings, of_zone[zones], sizes, sizes)
    least, most = found or (np.zeros(len(pool)), np.full(len(pool), np.inf))
    # Nobody is moved for the sake of a bound alone, so the base's own use is always allowed.
    copies = baseline.population.copies
    return Bounds(np.minimum(least, copies), np.maximum(most, copies))


def broken_bounds(view: Preview, population: Population) -> list[Problem]:
    least, most = bounds_of(view)
    if not (count := ((population.copies < least) | (population.copies > most)).sum()):
        return []
    cause = f"The levers take the use of {count:,} sample rows outside the study's bounds."
    remedy = "Make a smaller change, or widen the bounds."
    return [Problem(cause, remedy, severity="warning", setting="allocation")]
