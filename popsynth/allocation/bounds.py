"""Bounds on how often each sample household is used."""

import numpy as np

from popsynth.allocation.groups import IncidenceGroups
from popsynth.core.arrays import Floats, Ints
from popsynth.core.pool import Pool
from popsynth.errors import InputError, Problem
from popsynth.study.sections import AllocationSettings


def candidate_bounds(
    pool: Pool,
    groups: IncidenceGroups,
    settings: AllocationSettings,
    areas: Ints,
    totals: Floats,
    scales: Floats,
) -> tuple[Floats, Floats] | None:
    """Return each candidate's minimum and maximum use, given each zone's area, total and scale."""
    limits = settings.min_factor, settings.max_factor, settings.min_copies, settings.max_copies
    if not any(limits):
        return None
    least, most = np.zeros(len(pool)), np.full(len(pool), np.inf)
    problems = []
    for area in np.unique(areas):
        first, last = groups.starts[groups.edges[area, :2]]
        if first == last:
            continue
        members, inside = groups.members[first:last], areas == area
        weights, total = pool.weights[members], totals[inside].sum()
        expected = weights * (scales[inside].sum() if np.isnan(total) else total / weights.sum())
        other = weights if settings.hard_factors else expected
        low = np.maximum(expected, other) * (settings.min_factor or 0)
        high = np.minimum(expected, other) * (settings.max_factor or np.inf)
        high = np.fmin(high, settings.max_copies or np.inf)
        if not settings.weights_only:
            # An area with fewer households than its sample cannot use each of them once.
            low = np.ceil(low - 1e-9) if np.ceil(low - 1e-9).sum() <= total else np.floor(low)
            high = np.maximum(np.floor(high + 1e-9), 1)
        copies = settings.min_copies or 0
        low = np.maximum(low, copies if settings.weights_only else np.ceil(copies))
        least[members], most[members] = np.minimum(low, high), high
        if total < least[members].sum() - 1e-6 or total > high.sum() + 1e-6:
            name = "" if pool.areas is None else f"sample area {pool.areas.categories[area]}"
            cause = (
                f"The controls ask for {total:,.0f}, but the bounds on each sample row's use allow "
                f"{least[members].sum():,.0f} to {high.sum():,.0f}."
            )
            problems.append(Problem(cause, "Widen the bounds.", place=name, setting="allocation"))
    if problems:
        raise InputError(*problems)
    return least, most


def share_within(
    amounts: Floats, weights: Floats, groups: Ints, least: Floats, most: Floats
) -> Floats:
    """Share out each group's amount in proportion to weight, as far as the bounds allow."""
    low, high = np.full(len(amounts), -700.0), np.full(len(amounts), 100.0)
    for _ in range(60):
        middle = (low + high) / 2
        shares: Floats = np.clip(weights * np.exp(middle)[groups], least, most)
        short = np.bincount(groups, shares, len(amounts)) < amounts
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return shares


def bring_within(slots: Ints, least: Floats, most: Floats, rng: np.random.Generator) -> None:
    """Change as few slots as it takes to bring the count of each group within its bounds."""
    used = np.bincount(slots, minlength=len(least))
    wanted = np.clip(used, least, most).astype(np.int64)
    if missing := len(slots) - wanted.sum():
        room = np.minimum(most - wanted, len(slots)) if missing > 0 else wanted - least
        # Favour common groups, as balancing did.
        for limit in (np.minimum(room, wanted), room):
            if limit.sum() >= abs(missing):
                picked = rng.multivariate_hypergeometric(limit.astype(np.int64), abs(missing))
                wanted += np.sign(missing) * picked
                break
    over = np.flatnonzero(used > wanted)
    freed = [rng.choice(np.flatnonzero(slots == k), used[k] - wanted[k], False) for k in over]
    if freed and wanted.sum() == len(slots):
        added = np.repeat(np.arange(len(used)), np.maximum(wanted - used, 0))
        slots[np.concatenate(freed)] = rng.permutation(added)
