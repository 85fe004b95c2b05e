"""How like the actual distribution a synthetic one is, from weighted rows of category codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from math import comb, prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from popsynth.core.arrays import Floats, Ints, starts_of, sum_by

_PACKED_CELLS = 256
_DENSE_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Records:
    """A sample with its weights, or a pool with its copies. Records to be compared share codes."""

    codes: Ints
    """Rows x attributes; fastest in column-major order."""
    weights: Floats
    sizes: Sequence[int] | Ints
    """Each attribute's number of categories."""

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def margins(self) -> list[Floats]:
        """Each attribute's weighted count by category."""
        return [
            sum_by(column, self.weights, size)
            for column, size in zip(self.codes.T, self.sizes, strict=True)
        ]

    def joint(self, columns: Sequence[int]) -> Floats:
        """The weighted cross-table of a few attributes, one axis each."""
        shape = [int(self.sizes[column]) for column in columns]
        return sum_by(self._cells(columns), self.weights, prod(shape)).reshape(shape)

    @cached_property
    def pairs(self) -> Floats:
        """Every two-way table at once, as a symmetric matrix over all attributes' categories."""
        # Crossing packs of attributes takes a tenth of the passes that crossing each pair would.
        packs: list[list[int]] = []
        for column, size in enumerate(self.sizes):
            if packs and size * prod(self.sizes[each] for each in packs[-1]) <= _PACKED_CELLS:
                packs[-1].append(column)
            else:
                packs.append([column])
        narrow = np.uint16 if max(self.sizes) <= _PACKED_CELLS else np.uint32
        cells: list[NDArray[Any]] = [self._cells(pack).astype(narrow) for pack in packs]
        members = [_members([int(self.sizes[column]) for column in pack]) for pack in packs]
        spans = [slice(self.starts[pack[0]], self.starts[pack[-1] + 1]) for pack in packs]
        table = np.zeros((self.starts[-1], self.starts[-1]))
        for a, b in combinations_with_replacement(range(len(packs)), 2):
            rows, columns = len(members[a]), len(members[b])
            crossed = np.zeros(rows * columns)
            np.add.at(crossed, cells[a] * columns + cells[b], self.weights)
            block = members[a].T @ crossed.reshape(rows, columns) @ members[b]
            table[spans[a], spans[b]], table[spans[b], spans[a]] = block, block.T
        return table

    @cached_property
    def starts(self) -> Ints:
        """Each attribute's first row in `pairs`, with the end as a last entry."""
        return starts_of(np.asarray(self.sizes))

    def keys(self, columns: Sequence[int] | None = None) -> NDArray[np.uint64]:
        """A 64-bit hash of each row's combination, equal across records that share codes."""
        factors = np.random.default_rng(0).integers(2**64, size=len(self.sizes), dtype=np.uint64)
        keys = np.zeros(len(self.weights), np.uint64)
        for column in range(len(self.sizes)) if columns is None else columns:
            keys += self.codes[:, column].astype(np.uint64) * (factors[column] | np.uint64(1))
        return keys

    def _cells(self, columns: Sequence[int]) -> Ints:
        cells = self.codes[:, columns[0]].astype(np.intp)
        for column in columns[1:]:
            cells *= self.sizes[column]
            cells += self.codes[:, column]
        return cells


def _members(sizes: list[int]) -> Floats:
    """Cells of a cross-table x categories of its attributes: 1 where the cell has the category."""
    cells = np.unravel_index(np.arange(prod(sizes)), sizes)
    return np.hstack([np.eye(size)[codes] for size, codes in zip(sizes, cells, strict=True)])


def shares(counts: Floats) -> Floats:
    """Counts over their sum along the last axis; NaN where there is nobody."""
    totals = counts.sum(axis=-1, keepdims=True)
    result: Floats = counts / np.where(totals > 0, totals, np.nan)
    return result


def tvc(actual: Floats, synthetic: Floats) -> Floats:
    """The total variation complement of counts by category, which run along the last axis."""
    result: Floats = 1 - np.abs(shares(actual) - shares(synthetic)).sum(axis=-1) / 2
    return result


def category_adherence(actual: Floats, synthetic: Floats) -> float:
    """The share of the synthetic count in categories that the actual data has."""
    return float(shares(synthetic)[actual > 0].sum())


def attribute_sets(attributes: int, k: int, most: int | None = None) -> list[tuple[int, ...]]:
    """Every set of `k` attributes, or a fixed random choice of `most` where there are more."""
    if most is None or comb(attributes, k) <= most:
        return list(combinations(range(attributes), k))
    random = np.random.default_rng(0)
    chosen: dict[tuple[int, ...], None] = {}
    while len(chosen) < most:
        chosen[tuple(sorted(random.choice(attributes, k, replace=False).tolist()))] = None
    return list(chosen)


def srmse(actual: Records, synthetic: Records, k: int, *, most_sets: int | None = None) -> float:
    """The mean SRMSE over the sets of `k` attributes, or of all when there are fewer than `k`."""
    attributes = len(actual.sizes)
    if k == 2 and attributes > 1:
        return float(pair_srmse(actual, synthetic)[np.triu_indices(attributes, 1)].mean())
    sets = attribute_sets(attributes, min(k, attributes), most_sets)
    present = _present(actual, synthetic)
    squares = [_squared_difference(actual, synthetic, columns) for columns in sets]
    return float(np.sqrt(np.prod(present[np.array(sets)], axis=1) * squares).mean())


def pair_srmse(actual: Records, synthetic: Records) -> Floats:
    """Attributes x attributes: the SRMSE of each two-way table, with NaN on the diagonal."""
    squares = (actual.pairs / actual.total - synthetic.pairs / synthetic.total) ** 2
    starts, present = actual.starts[:-1], _present(actual, synthetic)
    sums = np.add.reduceat(np.add.reduceat(squares, starts, axis=0), starts, axis=1)
    errors: Floats = np.sqrt(sums * np.outer(present, present))
    np.fill_diagonal(errors, np.nan)
    return errors


class Coverage(NamedTuple):
    """Which whole combinations of attributes each side has."""

    precision: float
    recall: float
    unseen_recall: float
    """Recall among the actual rows that the sample lacks; NaN if there are none."""
    actual_combinations: int
    synthetic_combinations: int
    unseen_combinations: int
    """Synthetic combinations that the actual data has and the sample lacks."""


def coverage(actual: Records, synthetic: Records, sample: Records) -> Coverage:
    real, made, seen = _by_combination([actual, synthetic, sample])
    unseen = real * (seen == 0)
    return Coverage(
        precision=category_adherence(real, made),
        recall=category_adherence(made, real),
        unseen_recall=category_adherence(made, unseen) if unseen.any() else np.nan,
        actual_combinations=int(np.count_nonzero(real)),
        synthetic_combinations=int(np.count_nonzero(made)),
        unseen_combinations=int(np.count_nonzero(unseen * made)),
    )


def copied_share(sample: Records, synthetic: Records) -> float:
    """The share of synthetic rows that equal some sample row in every attribute."""
    return category_adherence(*_by_combination([sample, synthetic]))


def _present(actual: Records, synthetic: Records) -> Floats:
    """How many categories of each attribute either side has: what "all possible" cells span."""
    margins = zip(actual.margins, synthetic.margins, strict=True)
    return np.array([np.count_nonzero(real + made) for real, made in margins], float)


def _squared_difference(actual: Records, synthetic: Records, columns: Sequence[int]) -> float:
    if prod(int(actual.sizes[column]) for column in columns) <= _DENSE_CELLS:
        real, made = actual.joint(columns), synthetic.joint(columns)
    else:
        real, made = _by_combination([actual, synthetic], columns)
    return float(((real / actual.total - made / synthetic.total) ** 2).sum())


def _by_combination(sides: list[Records], columns: Sequence[int] | None = None) -> list[Floats]:
    """Each side's count for every combination that any side has."""
    groups, distinct = pd.factorize(np.concatenate([side.keys(columns) for side in sides]))
    parts = np.split(groups, np.cumsum([len(side.weights) for side in sides[:-1]]))
    return [
        sum_by(part, side.weights, len(distinct)) for part, side in zip(parts, sides, strict=True)
    ]
