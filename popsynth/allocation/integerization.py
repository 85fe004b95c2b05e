"""Integerization: from the balanced weights to whole households, by systematic sampling."""

from collections.abc import Callable

import numpy as np

from popsynth.allocation.balancing import Balanced
from popsynth.allocation.batch import Batch, Sparse, sparse
from popsynth.allocation.bounds import bring_within
from popsynth.allocation.newton import balanced_weights
from popsynth.allocation.swaps import EMPTY, Homes
from popsynth.core.arrays import Floats, Ints, ranges, starts_of
from popsynth.core.kernels import kernel

_ZONES_PER_CHECK = 256
_NOBODY = np.zeros(0, np.int64)


def systematic(expected: Floats, total: int, rng: np.random.Generator) -> Ints:
    """Round `expected`, scaled to `total`, to whole numbers by systematic sampling."""
    cumulative = np.cumsum(expected)
    reached = np.floor(cumulative / cumulative[-1] * total + rng.random()).astype(np.int64)
    counts: Ints = np.diff(np.minimum(reached, total), prepend=0)
    return counts


def zone_weights(batch: Batch, balanced: Balanced, zone: int) -> Floats:
    """Return the balanced weights of the groups that are open to a zone."""
    first, _, end = batch.edges[zone]
    exponent = np.minimum(batch.incidence[first:end] @ balanced.multipliers[zone], 500)
    weights: Floats = batch.scale[zone] * balanced.prior[first:end] * np.exp(exponent)
    return weights


def integerize(
    batch: Batch, balanced: Balanced, rng: np.random.Generator, check: Callable[[], None]
) -> Homes:
    """Draw each zone's households from its balanced weights.

    Where no control gives their number, the balanced one is used, and empty slots are added.
    """
    rows = sparse(batch.incidence)
    runs: list[Ints] = []
    log_spare = np.full((len(batch.total), 2), -np.inf)
    offsets = rng.random((len(batch.total), 2, 2))
    for zone, edges in enumerate(batch.edges.tolist()):
        if zone % _ZONES_PER_CHECK == 0:
            check()
        scale, pulls = batch.scale[zone], balanced.multipliers[zone]
        for run, total in enumerate((batch.total[zone], -1)):
            first, end = edges[run : run + 2]
            if first == end or total == 0 or scale == 0 > total:
                runs.append(_NOBODY)
                continue
            prior = balanced.prior[first:end]
            drawn, spare = _draw_run(rows, first, prior, pulls, scale, total, offsets[zone, run])
            if spare:
                log_spare[zone, run] = np.log(spare / scale)
            runs.append(drawn)
    homes = homes_of(batch, runs, log_spare, balanced.multipliers)
    keep_within(batch, homes, rng)
    return homes


@kernel()
def _draw_run(
    rows: Sparse,
    first: int,
    prior: Floats,
    multipliers: Floats,
    scale: float,
    total: int,
    offsets: Floats,
) -> tuple[Ints, int]:
    """Draw one run of slots as `systematic` does. Also return how many empty ones it ends with."""
    weights, spare = np.empty(len(prior)), 0
    weight = balanced_weights(rows, first, prior, multipliers, weights)
    if total < 0:
        total, spare = int(scale * weight + offsets[0]), int(3 + 2 * np.sqrt(scale * weight))
    slots = np.empty(total + spare, np.int64)
    group, reached = 0, weights[0]
    for slot in range(total):
        while reached < (slot + offsets[1]) / total * weight and group < len(prior) - 1:
            group += 1
            reached += weights[group]
        slots[slot] = first + group
    for slot in range(total, total + spare):
        slots[slot] = EMPTY
    return slots, spare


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
    """Build `Homes` from two runs of groups for each zone: households, then group quarters."""
    starts = starts_of(np.array([len(run) for run in runs]))
    starts = np.column_stack([starts[:-1:2], starts[1::2], starts[2::2]])
    slots = np.concatenate(runs)
    return Homes(slots, starts, batch.edges, log_spare, multipliers, batch.constraints)
