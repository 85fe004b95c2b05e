"""Weighted rows of category codes, and their cross-tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popsynth.arrays import Floats, Ints, starts_of, sum_by

_PACKED_CELLS = 256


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
