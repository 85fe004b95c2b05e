"""The directions along which a table adds up."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popsynth.arrays import Bools, Floats, Ints, group_rows
from popsynth.tables.marginals.dimension import SECTION, Dimension

_LINES = 60
"""How many lines across an axis are looked at."""


@dataclass(eq=False)
class Axis:
    """Dimensions that go together, such as a zone's code, its name and its county."""

    dimensions: list[Dimension]
    others: list[Dimension]

    @cached_property
    def main(self) -> Dimension:
        return max(self.dimensions, key=lambda dimension: dimension.size)

    @cached_property
    def _groups(self) -> tuple[Ints, Ints]:
        groups, first = group_rows((d.codes for d in self.dimensions), len(self.main.codes))
        order = np.argsort(first)
        return np.argsort(order)[groups], first[order]

    @property
    def codes(self) -> Ints:
        """Each cell's label, numbered in order of appearance."""
        return self._groups[0]

    @cached_property
    def lines(self) -> Ints:
        """Cells that differ only along this axis are one line."""
        return group_rows((other.codes for other in self.others), len(self.codes))[0]

    def of(self, dimension: Dimension) -> Ints:
        """Each label's code in one of the dimensions."""
        return dimension.codes[self._groups[1]]

    def names(self, labels: Ints | list[int]) -> list[str]:
        return list(dict.fromkeys(self.main.labels.categories[self.of(self.main)[labels]]))

    def worded(self, *tests: Callable[[str], bool]) -> Bools:
        """Which labels pass some test in some dimension. Bare codes pass none."""
        found = np.zeros(len(self._groups[1]), bool)
        for own in (own for own in self.dimensions if own.source != SECTION):
            labels = own.labels.categories
            passed = [
                not label.isdecimal() and any(test(label) for test in tests) for label in labels
            ]
            found |= np.array(passed)[self.of(own)]
        return found

    def counts(self, values: Floats) -> Floats:
        """Labels x some lines, taking the lines with the fewest suppressed cells."""
        unknown = np.bincount(self.lines, np.isnan(values))
        usable = np.flatnonzero(np.bincount(self.lines, np.nan_to_num(values)) > 0)
        fewest = usable[unknown[usable] <= unknown[usable].min(initial=np.inf)]
        chosen = fewest[:: -(-len(fewest) // _LINES) or 1]
        column = np.full(len(unknown), -1)
        column[chosen] = np.arange(len(chosen))
        cells = np.flatnonzero(column[self.lines] >= 0)
        counts = np.zeros((len(self._groups[1]), len(chosen)))
        counts[self.codes[cells], column[self.lines[cells]]] = np.nan_to_num(values[cells])
        return counts


def find_axes(dimensions: list[Dimension]) -> list[Axis]:
    varied = [dimension for dimension in dimensions if dimension.size > 1]
    groups: list[list[Dimension]] = []
    for dimension in varied:
        tied = [group for group in groups if any(_is_nested(dimension, own) for own in group)]
        groups = [group for group in groups if group not in tied]
        groups.append([*(own for group in tied for own in group), dimension])
    return [Axis(group, [own for own in varied if own not in group]) for group in groups]


def _is_nested(one: Dimension, other: Dimension) -> bool:
    """Whether two dimensions make a tree rather than a cross."""
    pairs = len(group_rows([one.codes, other.codes], len(one.codes))[1])
    return pairs < one.size + other.size
