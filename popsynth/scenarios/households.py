"""From a preview to whole households, keeping as many of the base's as the levers allow."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from popsynth.allocation.plan import Plan
from popsynth.allocation.spread import spread
from popsynth.arrays import Floats, Ints, group_rows, ranges, sum_by
from popsynth.controls.table import DEFAULT_IMPORTANCE, ControlTable
from popsynth.population import RETIRED, Population
from popsynth.repopulate.merge import with_arrivals
from popsynth.scenarios.bounds import Bounds, bounds_of
from popsynth.scenarios.preview import Preview
from popsynth.scenarios.turnover import turnover
from popsynth.study.allocation import AllocationSettings

# No control links more zones than this, which bounds the memory of a lever on a whole state.
_ZONES_TOGETHER = 256
# A miss costs the cube root: 1 for an inferred number, 3 for a zone's size, 4 for a set number.
_SIZE_IMPORTANCE = 27 * DEFAULT_IMPORTANCE
_ASKED_IMPORTANCE = 64 * DEFAULT_IMPORTANCE


def make_households(
    view: Preview, seed: int, report: Callable[[float], None] = lambda _: None
) -> Population:
    """The base, with some slots of the touched zones retired and others added."""
    baseline, zones = view.baseline, np.flatnonzero(view.touched)
    base, pool = baseline.population, baseline.pool
    if not len(zones):
        return base
    geography, models = base.geography, baseline.models[zones]
    part = replace(geography, zones=geography.zones.take(models), shares=geography.shares[models])
    plan = Plan(pool, part, _aims(view, zones), AllocationSettings())
    kinds = plan.kinds
    kind = np.repeat(np.arange(len(kinds.weights)), np.diff(kinds.starts))
    of_kind = csr_array(
        (np.ones(len(kind)), (kinds.members, kind)), (len(pool), len(kinds.weights))
    )
    present, expected = baseline.weights[zones] @ of_kind, view.weights[zones] @ of_kind
    bounds = bounds_of(view)
    room = kinds.sum(bounds.room(base))

    leavers: dict[int, Ints] = {}
    arrivals: dict[int, Ints] = {}
    for places, batch in zip(plan.groups, plan.batches(seed), strict=True):
        own = plan.kinds_of(places)
        had, wanted = (matrix[places][:, own].sorted_indices() for matrix in (present, expected))
        batch = batch._replace(most=room[own])
        moved = turnover(batch, had, wanted, lambda: report(len(leavers) / len(zones)))
        for place, going, coming in zip(places, *moved, strict=True):
            leavers[place] = own[_net(going, coming)]
            arrivals[place] = own[_net(coming, going)]
            np.subtract.at(room, arrivals[place], 1)
        np.maximum(room, 0, out=room)

    order = range(len(zones))
    kind_of = np.full(len(pool) + 1, -1)
    kind_of[kinds.members] = kind
    kept = _retired(base, zones, kind_of, [leavers[place] for place in order], bounds, seed)
    if np.isfinite(bounds.most).any():
        most = bounds.room(kept)
        # Where the levers need more of a kind than its donors allow, the levers win.
        needed = np.bincount(np.concatenate([*arrivals.values()]), minlength=len(room))
        most[kinds.members[(needed > kinds.sum(most))[kind]]] = np.inf
        plan.bounds = np.zeros(len(pool)), most
    newcomers = spread(plan, pool, part, [arrivals[place] for place in order], seed, lambda: None)
    return with_arrivals(kept, zones, newcomers.slots, newcomers.starts)


def _aims(view: Preview, zones: Ints) -> list[ControlTable]:
    """The targets for whole households: what the touched zones add to each table in the preview."""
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
            sums = _rounded_in_turn(sums, order)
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


def _rounded_in_turn(sizes: Floats, order: Ints) -> Floats:
    """Round a column so that its running total, in this order, is never off by more than a half."""
    rounded = np.empty_like(sizes)
    rounded[order] = np.diff(np.floor(np.cumsum(sizes[order]) + 0.5), prepend=0)[:, None]
    return rounded


def _snapped(sums: Floats) -> Floats:
    """The tilt stops just short of a whole number that was set, and rounding must not flip it."""
    return np.where(np.abs(sums - sums.round()) < 0.05, sums.round(), sums)


def _net(kinds: Ints, others: Ints) -> Ints:
    """Those of `kinds` that are left once each of `others` has cancelled one like it."""
    counts = np.bincount(kinds, minlength=1)
    counts -= np.bincount(others[others < len(counts)], minlength=len(counts))
    return np.repeat(np.arange(len(counts)), np.maximum(counts, 0))


def _retired(
    base: Population, zones: Ints, kind_of: Ints, leavers: list[Ints], bounds: Bounds, seed: int
) -> Population:
    """The base without the leavers, who are taken at random from their kinds."""
    sizes = np.diff(base.starts)[zones]
    positions, place = ranges(base.starts[zones], sizes), np.repeat(np.arange(len(zones)), sizes)
    width = len(kind_of) + 1
    keys = place * width + kind_of[base.slots[positions]] + 1
    turns = np.random.default_rng([seed, 2]).random(len(keys))
    if bounds.least.any():
        # The copies that a donor's lower bound needs go last.
        donors = base.slots[positions]
        ranks = pd.Series(turns).groupby(donors).rank().to_numpy()
        turns += ranks > (base.copies - bounds.least)[donors]
    order = np.lexsort((turns, keys))
    going = np.concatenate([at * width + kinds + 1 for at, kinds in enumerate(leavers)])
    going, counts = np.unique(going, return_counts=True)
    slots = base.slots.copy()
    slots[positions[order[ranges(np.searchsorted(keys[order], going), counts)]]] = RETIRED
    return replace(base, slots=slots)
