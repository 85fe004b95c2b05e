"""Integerization: from the balanced weights to whole households, by systematic sampling."""

from collections.abc import Callable

import numpy as np

from popsynth.allocation.balancing import Balanced
from popsynth.allocation.batch import Batch
from popsynth.allocation.bounds import bring_within
from popsynth.allocation.swaps import EMPTY, Homes
from popsynth.core.arrays import Floats, Ints, ranges, starts_of


def systematic(expected: Floats, total: int, rng: np.random.Generator) -> Ints:
    """Whole numbers that add up to `total`, each within one of its share of it."""
    cumulative = np.cumsum(expected)
    reached = np.floor(cumulative / cumulative[-1] * total + rng.random()).astype(np.int64)
    counts: Ints = np.diff(np.minimum(reached, total), prepend=0)
    return counts


def zone_weights(batch: Batch, balanced: Balanced, zone: int) -> Floats:
    """The weights of the groups that are open to a zone."""
    first, _, end = batch.edges[zone]
    exponent = np.minimum(batch.incidence[first:end] @ balanced.multipliers[zone], 500)
    weights: Floats = batch.scale[zone] * balanced.prior[first:end] * np.exp(exponent)
    return weights


def integerize(
    batch: Batch, balanced: Balanced, rng: np.random.Generator, check: Callable[[], None]
) -> Homes:
    """Where no control gives a count, the balanced one stands in, with spare slots to grow into."""
    runs: list[Ints] = []
    log_spare = np.full((len(batch.total), 2), -np.inf)
    for zone, edges in enumerate(batch.edges):
        check()
        weights = np.split(zone_weights(batch, balanced, zone), [edges[1] - edges[0]])
        for run, total in enumerate((batch.total[zone], -1)):
            groups, expected, spare = np.arange(edges[run], edges[run + 1]), weights[run].sum(), 0
            if len(groups) == 0 or total == 0 or batch.scale[zone] == 0 > total:
                runs.append(groups[:0])
                continue
            if total < 0:
                total, spare = int(expected + rng.random()), int(3 + 2 * np.sqrt(expected))
                log_spare[zone, run] = np.log(spare / batch.scale[zone])
            drawn = np.repeat(groups, systematic(weights[run] + 1e-300, total, rng))
            runs.append(np.append(drawn, np.full(spare, EMPTY)))
    homes = homes_of(batch, runs, log_spare, balanced.multipliers)
    keep_within(batch, homes, rng)
    return homes


def keep_within(batch: Batch, homes: Homes, rng: np.random.Generator) -> None:
    """Change as few households as it takes for each group's use to be within its bounds."""
    slots, starts = homes.slots, homes.starts
    for zones in batch.zones_by_area():
        first, end, _ = batch.edges[zones[0]]
        if np.isfinite(batch.most[first:end]).any() or batch.least[first:end].any():
            positions = ranges(starts[zones, 0], starts[zones, 1] - starts[zones, 0])
            positions = positions[slots[positions] != EMPTY]
            groups = slots[positions] - first
            bring_within(groups, batch.least[first:end], batch.most[first:end], rng)
            slots[positions] = groups + first


def homes_of(batch: Batch, runs: list[Ints], log_spare: Floats, multipliers: Floats) -> Homes:
    """`runs` are two a zone: the groups of its households, then of its group quarters."""
    starts = starts_of(np.array([len(run) for run in runs]))
    starts = np.column_stack([starts[:-1:2], starts[1::2], starts[2::2]])
    slots = np.concatenate(runs)
    return Homes(slots, starts, batch.edges, log_spare, multipliers, batch.constraints)
