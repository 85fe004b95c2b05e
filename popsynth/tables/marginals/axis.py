"""The directions along which a table adds up."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from popsynth.arrays import Bools, Floats, Ints, group_rows, groups_in_order
from popsynth.tables import words
from popsynth.tables.marginals.dimension import SECTION, Dimension, distinct
from popsynth.tables.sheet import Column

_LINES = 60
"""How many lines across an axis are looked at."""


@dataclass(eq=False)
class Axis:
    """Dimensions that go together, such as a zone's code, its name and its county.

    Each combination of their labels is one label of the axis. `others` cross it.
    """

    dimensions: list[Dimension]
    others: list[Dimension]

    @cached_property
    def main(self) -> Dimension:
        """The finest. Categories go by their names: a sample's codes may not be the office's."""
        size = max(own.size for own in self.dimensions)
        finest = [own for own in self.dimensions if own.size == size]
        named = (
            own
            for own in finest
            if (words.names_attribute(own.name) or own.is_age or own.is_sex)
            and not all(map(str.isdecimal, own.labels.categories))
        )
        is_coded = len(finest) > 1 and not words.ZONE.within(finest[0].name)
        best = min(named, key=lambda own: words.names_code(own.name), default=finest[0])
        return best if is_coded else finest[0]

    @cached_property
    def _groups(self) -> tuple[Ints, Ints]:
        return groups_in_order((d.codes for d in self.dimensions), len(self.main.codes))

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
        """Which labels pass some test in some dimension, whatever their digits."""
        found = np.zeros(len(self._groups[1]), bool)
        for codes, forms in self._forms:
            found |= np.array([any(test(form) for test in tests) for form in forms])[codes]
        return found

    @cached_property
    def _forms(self) -> list[tuple[Ints, list[str]]]:
        """Labels with every digit as 0, so that thousands of codes are tested as one."""
        found = []
        for own in (own for own in self.dimensions if own.source != SECTION):
            forms = Column.of(
                pc.replace_substring_regex(pa.array(own.labels.categories), r"\d", "0")
            )
            found.append((forms.codes[self.of(own)], forms.labels.to_pylist()))
        return found

    def among(self, labels: Collection[str]) -> Bools:
        """Which labels are one of `labels` in some dimension."""
        chosen = [own.labels.categories.isin(labels)[self.of(own)] for own in self.dimensions]
        found: Bools = np.logical_or.reduce(chosen)
        return found

    def counts(self, values: Floats) -> Floats:
        """Labels x some lines, taking the lines with the fewest suppressed cells."""
        unknown = np.bincount(self.lines, np.isnan(values))
        usable = np.flatnonzero(np.bincount(self.lines, np.nan_to_num(values)) > 0)
        most = np.sort(unknown[usable])[: _LINES // 5].max(initial=0)
        fewest = usable[unknown[usable] <= most]
        chosen = fewest[:: -(-len(fewest) // _LINES) or 1]
        column = np.full(len(unknown), -1)
        column[chosen] = np.arange(len(chosen))
        cells = np.flatnonzero(column[self.lines] >= 0)
        counts = np.zeros((len(self._groups[1]), len(chosen)))
        counts[self.codes[cells], column[self.lines[cells]]] = values[cells]
        return counts


def find_axes(dimensions: list[Dimension]) -> list[Axis]:
    """Group the dimensions that nest. One with a single label is on no axis."""
    varied = [dimension for dimension in dimensions if dimension.size > 1]
    groups: list[list[Dimension]] = []
    for dimension in varied:
        tied = [group for group in groups if any(is_nested(dimension, own) for own in group)]
        groups = [group for group in groups if group not in tied]
        groups.append([*(own for group in tied for own in group), dimension])
    return [Axis(group, [own for own in varied if own not in group]) for group in groups]


def is_nested(one: Dimension, other: Dimension) -> bool:
    """Whether two dimensions make a tree rather than a cross."""
    return distinct([one.codes, other.codes]) < one.size + other.size
