"""Turning incidence groups in zone groups into candidates in zones."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from popsynth.allocation.bounds import share_within
from popsynth.allocation.integerization import systematic
from popsynth.allocation.plan import Plan
from popsynth.allocation.workers import Check, Workers
from popsynth.core.arrays import Floats, Ints, split_by, starts_of, sum_by
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.core.population import Population


def spread(
    plan: Plan,
    pool: Pool,
    geography: Geography,
    homes: Sequence[Ints],
    seed: int,
    check: Callable[[], None],
    *,
    workers: int | None = None,
) -> Population:
    """Make the population, given the group of each household of each zone."""
    residents: dict[int, Ints] = {}
    zones_of_group = split_by(plan.zone_groups.of_zone)

    def fill(in_area: Ints, _: Check) -> dict[int, Ints]:
        area = plan.zone_groups.area[in_area[0]]
        found: dict[int, Ints] = {}
        rng = np.random.default_rng([seed, plan.zone_groups.first_zone[in_area[0]], 1])
        candidates = _candidates(plan, pool, area, [homes[each] for each in in_area], rng)
        for zone_group, living in zip(in_area, candidates, strict=True):
            inside = zones_of_group[zone_group]
            parts = [living]
            if len(inside) > 1:
                # Group quarters are dealt separately, so that each zone gets its household total.
                housed, shares = pool.is_household[living], geography.shares[inside]
                dealt = [_deal(living[which], shares, rng) for which in (housed, ~housed)]
                parts = [np.concatenate(both) for both in zip(*dealt, strict=True)]
            # Shuffled, so that the first rows of a zone are a fair sample of it.
            found.update(zip(inside.tolist(), map(rng.permutation, parts), strict=True))
        return found

    with Workers(workers) as running:
        areas = (partial(fill, in_area) for in_area in split_by(plan.zone_groups.area))
        for found in running.results(areas, lambda _: check()):
            residents.update(found)
    ordered = [residents[zone] for zone in range(len(geography))]
    starts = starts_of(np.array([len(zone) for zone in ordered]))
    return Population(pool, geography, np.concatenate(ordered), starts)


def share_out(plan: Plan, pool: Pool, area: int, amounts: Floats) -> tuple[Ints, Ints, Floats]:
    """Return an area's candidates, their groups counted from 0, and their parts of `amounts`."""
    first, _, end = plan.groups.edges[area]
    starts = plan.groups.starts[first : end + 1]
    members = plan.groups.members[starts[0] : starts[-1]]
    groups, weights = np.repeat(np.arange(end - first), np.diff(starts)), pool.weights[members]
    if plan.bounds is None:
        return members, groups, weights * (amounts / plan.groups.weights[first:end])[groups]
    least, most = (bound[members] for bound in plan.bounds)
    return members, groups, share_within(amounts, weights, groups, least, most)


def _candidates(
    plan: Plan, pool: Pool, area: int, homes: list[Ints], rng: np.random.Generator
) -> list[Ints]:
    """Draw each group's candidates systematically, both over the area and within each zone."""
    first, _, end = plan.groups.edges[area]
    sizes, width = np.array([len(groups) for groups in homes]), max(end - first, 1)
    keys = np.repeat(np.arange(len(homes)) * width - first, sizes) + np.concatenate(homes)
    keys, counts = np.unique(keys, return_counts=True)
    groups = keys % width
    totals = sum_by(groups, counts, end - first)
    members, group_of, expected = share_out(plan, pool, area, totals)

    # A candidate's copies are its whole part, plus one if its fraction spans a drawn point.
    whole = np.floor(expected + 1e-9)
    fractions = np.maximum(expected - whole, 0)
    extra = np.rint(totals - np.bincount(group_of, whole, len(totals))).astype(np.int64)
    points = _positions(extra, rng) * np.repeat(sum_by(group_of, fractions, len(totals)), extra)
    points += np.repeat(np.cumsum(np.bincount(group_of + 1, fractions))[: len(totals)], extra)
    hits = np.bincount(np.searchsorted(np.cumsum(fractions), points), minlength=len(members))

    drawn = np.empty(counts.sum(), np.int32)
    order = np.argsort(np.repeat(groups, counts) + _positions(counts, rng))
    drawn[order] = np.repeat(members, whole.astype(np.int64) + hits)
    return np.split(drawn, np.cumsum(sizes)[:-1])


def _positions(counts: Ints, rng: np.random.Generator) -> Floats:
    """Return, for each count, that many evenly spaced points in (0, 1) from a random start."""
    offsets = starts_of(counts)[:-1] - rng.uniform(1e-4, 1 - 1e-4, len(counts))
    steps: Floats = np.arange(counts.sum()) - np.repeat(offsets, counts)
    return steps / np.repeat(counts, counts)


def _deal(candidates: Ints, shares: Floats, rng: np.random.Generator) -> list[Ints]:
    """Deal a zone group's households to its zones by share, each getting a cross-section."""
    counts = systematic(shares + 1e-300, len(candidates), rng)
    dealt = np.empty_like(candidates)
    dealt[np.argsort(_positions(counts, rng))] = candidates
    return np.split(dealt, np.cumsum(counts)[:-1])
