"""Raking a generated pool to the weighted sample's one-way and two-way margins.

Unlike controls, these margins are noisy and have thousands of cells. So each cell is met only as
far as it has sample rows: a thin cell, or a small area, stays close to the generator's share.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from popsynth.core.arrays import Floats, Ints
from popsynth.core.kernels import kernel
from popsynth.core.metrics.fidelity import Records
from popsynth.core.pool import Pool
from popsynth.generators.coding import Coding

_SWEEPS = 4
_LANES = 4
_MEMBERS = 3
_PAIR_ROWS_A_SWEEP = 40_000_000
_RANKING_ROWS = 15_000
_MAX_PAIR_CELLS = 2_000
_MIN_EFFECTIVE_SHARE = 0.25
"""The share of its effective sample size that a pool must keep."""
# The generator's share of a cell counts as this many rows of the sample.
_PRIOR_ONE_WAY, _PRIOR_TWO_WAY, _PRIOR_AREA = 0.1, 2.0, 5.0


class _View(NamedTuple):
    """The sample and the pool as codes of the same columns, of which the first is the area."""

    sample: Records
    """Its weights add up to the effective sample size."""
    pool: Ints
    owners: Ints
    """The candidate of each pool row. It is empty if the rows are the candidates."""
    by_area: int
    """How many of the attributes are also balanced area by area."""


@dataclass
class _Margin:
    """The cross-table of one or two of a view's columns, and the factors it has applied so far."""

    view: _View
    columns: tuple[int, ...]
    prior: float

    def __post_init__(self) -> None:
        self.target = self.view.sample.joint(self.columns).ravel()
        self.factors = np.ones(len(self.target))

    def rake(self, weights: Floats, sizes: Floats) -> None:
        """Rake `weights` to this margin in place, with a gamma prior on each cell's factor."""
        sample, pool, owners, _ = self.view
        first, last = pool[:, self.columns[0]], pool[:, self.columns[-1]]
        width = sample.sizes[self.columns[-1]] if len(self.columns) > 1 else 0
        lanes = np.zeros((len(self.target), _LANES))
        _add_up(lanes, first, last, width, owners, weights)
        held = lanes.sum(axis=1)
        held *= sample.total / held.sum()
        step = (self.target + self.prior) / (held + self.prior * self.factors)
        self.factors *= step
        # Keep the total, or the margins that the pool cannot meet would shrink all weights to 0.
        step *= sample.total / (held @ step)
        if len(owners):
            logs = np.zeros(len(weights))
            _add_by_owner(logs, np.log(step), first, last, width, owners)
            logs /= sizes
            weights *= np.exp(logs, out=logs)
        else:
            _multiply(weights, step, first, last, width)


@kernel()
def _add_up(
    lanes: Floats, first: Ints, last: Ints, width: int, owners: Ints, weights: Floats
) -> None:
    """Add each row's weight to its cell, which is `first * width + last`.

    Neighbouring rows often share a cell. They add to separate lanes so that the CPU need not wait.
    """
    for row in range(len(first)):
        owner = np.uint32(owners[row] if len(owners) else row)
        lanes[np.uint32(first[row] * width + last[row]), row & (_LANES - 1)] += weights[owner]


@kernel()
def _multiply(weights: Floats, step: Floats, first: Ints, last: Ints, width: int) -> None:
    for row in range(len(first)):
        weights[row] *= step[np.uint32(first[row] * width + last[row])]


@kernel()
def _add_by_owner(
    sums: Floats, values: Floats, first: Ints, last: Ints, width: int, owners: Ints
) -> None:
    for row in range(len(first)):
        sums[np.uint32(owners[row])] += values[np.uint32(first[row] * width + last[row])]


def rake_to_sample(pool: Pool, sample: Pool, check: Callable[[], None]) -> Floats:
    """Return the pool's raked weights. Its areas and their shares must be the sample's."""
    views = list(_views(pool, sample))
    pairs = [margin for view in views for margin in _two_way(view, pool.weights, len(views))]
    weights = _raked(pool, [*pairs, *_one_way(views)], check)
    # Meeting an association that the generator missed would put the weight on a few candidates.
    if weights.sum() / (weights @ (weights / pool.weights)) < _MIN_EFFECTIVE_SHARE:
        weights = _raked(pool, list(_one_way(views)), check)
    return weights


def _raked(pool: Pool, margins: list[_Margin], check: Callable[[], None]) -> Floats:
    weights, sizes = pool.weights.astype(float), np.maximum(pool.sizes, 1.0)
    for _ in range(_SWEEPS):
        for margin in margins:
            check()
            margin.rake(weights, sizes)
        weights *= pool.weights.sum() / weights.sum()
    return weights


def _one_way(views: list[_View]) -> Iterator[_Margin]:
    """Yield the one-way margins, by area and then overall."""
    for view in views:
        if view.sample.sizes[0] > 1:
            yield from (_Margin(view, (0, 1 + at), _PRIOR_AREA) for at in range(view.by_area))
    for view in views:
        yield from (_Margin(view, (at,), _PRIOR_ONE_WAY) for at in range(1, view.pool.shape[1]))


def _views(pool: Pool, sample: Pool) -> Iterator[_View]:
    """Yield persons with their households' attributes, then households with their first members."""
    homes = Coding.of(sample.households, sample.weights)
    persons = Coding.of(sample.persons, sample.weights[sample.owners])
    evidence = sample.weights * (sample.weights.sum() / (sample.weights @ sample.weights))
    areas = 1 if sample.areas is None else len(sample.areas.categories)

    def columns(of: Pool, wide: bool) -> Ints:
        area = np.zeros(len(of), np.int16) if of.areas is None else of.areas.codes
        home, own = (list(c.encoded(f)) for c, f in ((homes, of.households), (persons, of.persons)))
        if not wide:
            parts = [area[of.owners], *own, *(column[of.owners] for column in home)]
        else:
            own = [np.append(c, np.int16(size)) for c, size in zip(own, persons.sizes, strict=True)]
            rows = (np.where(of.sizes > at, of.starts[:-1] + at, -1) for at in range(_MEMBERS))
            parts = [area, *home, *(column[each] for each in rows for column in own)]
        return np.array(parts, np.int16).T

    sizes = [areas, *persons.sizes, *homes.sizes]
    records = Records(columns(sample, False), evidence[sample.owners], sizes)
    owners = pool.owners if sample.has_households else pool.owners[:0]
    yield _View(records, columns(pool, False), owners, len(persons.sizes))
    if sample.has_households:
        sizes = [areas, *homes.sizes, *[size + 1 for size in persons.sizes] * _MEMBERS]
        records = Records(columns(sample, True), evidence, sizes)
        yield _View(records, columns(pool, True), owners[:0], len(homes.sizes))


def _two_way(view: _View, weights: Floats, views: int) -> list[_Margin]:
    """Return as many two-way margins as time allows, with the worst fitted last."""
    sample, sizes = view.sample, view.sample.sizes
    pairs = [
        pair
        for pair in combinations(range(1, len(sizes)), 2)
        if prod(sizes[column] for column in pair) <= _MAX_PAIR_CELLS
    ]
    weights = weights[view.owners] if len(view.owners) else weights
    given, made = _thinned(sample), _thinned(Records(view.pool, weights, sizes))

    def misfit(pair: tuple[int, int]) -> float:
        wanted, held = (each.joint(pair) / each.total for each in (given, made))
        noise = np.count_nonzero(wanted + held) * (1 / len(given.codes) + 1 / len(made.codes))
        return float(2 * ((wanted - held) ** 2 / (wanted + held + 1e-12)).sum() - noise / 2)

    most = max(_PAIR_ROWS_A_SWEEP // (views * len(view.pool)), 1)
    return [_Margin(view, pair, _PRIOR_TWO_WAY) for pair in sorted(pairs, key=misfit)[-most:]]


def _thinned(records: Records) -> Records:
    count = len(records.weights)
    rows = np.sort(np.random.default_rng(0).choice(count, min(count, _RANKING_ROWS), replace=False))
    return Records(np.asfortranarray(records.codes[rows]), records.weights[rows], records.sizes)
