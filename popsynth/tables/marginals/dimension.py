"""The ways in which a table breaks its counts down, and the axes along which those nest."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from popsynth.core.arrays import Bools, Floats, Ints, coded, group_rows, groups_in_order
from popsynth.core.names import free_name
from popsynth.core.words import AGE, SEXES, TIME, TOTAL
from popsynth.tables import words
from popsynth.tables.sheet import SheetColumn

SECTION, COLUMN, NUMBERED = "section", words.HEADS, "row number"
_SEEN = 120
_DATE = re.compile(
    r"(\d\d?[./-]\d\d?[./-]|\D{0,12}\s|\d\d?\.? \w+ )?(19|20)\d\d(\D{1,3}\d{0,2}){0,2}"
)
_RANGE = re.compile(r"\D{0,14}\d[\d,. ]*(\D{1,12}\d[\d,. ]*)?\D{0,20}")
_RANGE_SIGN = re.compile(r"\d ?[-–_+] ?(\d|$)|[<>≤≥$£€]|\d (to|bis|à|a|and|or|und|et|y) ")
_LINES = 60
"""How many lines across an axis are looked at."""


def categorical(labels: Iterable[str]) -> pd.Categorical:
    """Make a categorical with its categories in order of appearance."""
    codes, categories = pd.factorize(np.array(list(labels), object))
    return coded(codes, pd.Index(categories, dtype=object))


@dataclass(eq=False)
class Dimension:
    name: str
    """The name that the file gives it, which may be empty."""
    labels: pd.Categorical
    """One for each row, column or cell."""
    source: str = "row"
    """Where the labels stand, which names a dimension that has no better name."""
    is_level: bool = False
    """Whether it is one level of an outline, in which a blank marks a parent."""
    parents: frozenset[str] = frozenset()
    """Labels with others indented under them."""

    @property
    def codes(self) -> Ints:
        return self.labels.codes

    @property
    def size(self) -> int:
        return len(self.labels.categories)

    @property
    def blank(self) -> Bools:
        return self.where(self.labels.categories == "")

    def where(self, chosen: Sequence[bool] | Bools) -> Bools:
        """Mark the entries that have one of the chosen categories."""
        return np.asarray(chosen, bool)[self.codes]

    def take(self, entries: Ints) -> "Dimension":
        codes, used = pd.factorize(self.codes[entries])
        return replace(self, labels=coded(codes, self.labels.categories[used]))

    def case_merged(self) -> "Dimension":
        """Merge labels that differ only in letter case, under the first spelling."""
        labels = self.labels.categories
        merged, spellings = pd.factorize(labels.str.casefold())
        if len(spellings) == len(labels):
            return self
        first = labels[np.unique(merged, return_index=True)[1]]
        return replace(self, labels=coded(merged[self.codes], first))

    def split(self, paths: Sequence[Sequence[str]]) -> list["Dimension"]:
        """Make a dimension for each level of an outline, given each entry's path through it."""
        levels = zip_longest(*paths, fillvalue="")
        return [Dimension("", categorical(level), self.source, is_level=True) for level in levels]

    @cached_property
    def _own(self) -> list[str]:
        """The first labels that are not totals."""
        labels = self.labels.categories[:_SEEN]
        return [label for label in labels if label and not TOTAL.within(label)]

    def _share(self, matching: Iterable[object]) -> float:
        return sum(map(bool, matching)) / max(len(self._own), 1)

    @property
    def is_time(self) -> bool:
        is_dated = self._share(map(_DATE.fullmatch, self._own)) == 1
        return is_dated and not words.ZONE.within(self.name)

    @property
    def is_sex(self) -> bool:
        return self.size <= 6 and self._share(map(SEXES.are, self._own)) > 0.6

    @property
    def is_age(self) -> bool:
        aged = (AGE.within(own) or words.YEARS_OLD.within(own) for own in self._own)
        return self._share(aged) > 0.5 and self._share(map(_RANGE.fullmatch, self._own)) > 0.5

    @property
    def is_ranges(self) -> bool:
        return self._share(_RANGE.fullmatch(o) and _RANGE_SIGN.search(o) for o in self._own) > 0.5


def distinct(columns: Sequence[Ints]) -> int:
    """Count the different rows in some columns of codes."""
    return len(group_rows(columns, len(columns[0]))[1])


def repeats(dimensions: list[Dimension]) -> float:
    """Return the share of entries that repeat an earlier entry's labels."""
    return 1 - distinct([own.codes for own in dimensions]) / len(dimensions[0].codes)


def give_names(dimensions: list[Dimension]) -> None:
    """Name every dimension, each differently."""
    taken: set[str] = set()
    for dimension in dimensions:
        name = dimension.name.rstrip(" :") or _kind(dimension) or dimension.source
        dimension.name = free_name(name, lambda own: own.lower() in taken)
        taken.add(dimension.name.lower())


def _kind(dimension: Dimension) -> str:
    return "year" if dimension.is_time else "sex" if dimension.is_sex else "age" * dimension.is_age


@dataclass(eq=False)
class TableAxis:
    """Dimensions that go together, such as a zone's code, its name and its county.

    Each combination of their labels is one label of the axis. `others` cross it.
    """

    dimensions: list[Dimension]
    others: list[Dimension]

    @cached_property
    def main(self) -> Dimension:
        """The finest dimension. Names beat codes, as a sample's codes may not be the office's."""
        size = max(own.size for own in self.dimensions)
        finest = [own for own in self.dimensions if own.size == size]
        named = (
            own
            for own in finest
            if (words.names_attribute(own.name) or own.is_age or own.is_sex)
            and not all(map(str.isdecimal, own.labels.categories))
        )
        if dated := [own for own in finest if own.is_time and TIME.are(own.name)]:
            return dated[0]  # A year of an era stands beside the common year.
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
        """Each cell's line. Cells that differ only along this axis are in one line."""
        return group_rows((other.codes for other in self.others), len(self.codes))[0]

    def of(self, dimension: Dimension) -> Ints:
        """Return each label's code in one of the dimensions."""
        return dimension.codes[self._groups[1]]

    def names(self, labels: Ints | list[int]) -> list[str]:
        return list(dict.fromkeys(self.main.labels.categories[self.of(self.main)[labels]]))

    def worded(self, *tests: Callable[[str], bool]) -> Bools:
        """Mark the labels that pass some test in some dimension, whatever their digits."""
        found = np.zeros(len(self._groups[1]), bool)
        for codes, forms in self._forms:
            found |= np.array([any(test(form) for test in tests) for form in forms])[codes]
        return found

    @cached_property
    def _forms(self) -> list[tuple[Ints, list[str]]]:
        """The labels with every digit as 0, so that thousands of codes are tested as one."""
        found = []
        for own in (own for own in self.dimensions if own.source != SECTION):
            labels = pa.array(own.labels.categories)
            forms = SheetColumn.of(pc.replace_substring_regex(labels, r"\d", "0"))
            found.append((forms.codes[self.of(own)], forms.labels.to_pylist()))
        return found

    def among(self, labels: Collection[str]) -> Bools:
        """Mark the labels that are one of `labels` in some dimension."""
        chosen = [own.labels.categories.isin(labels)[self.of(own)] for own in self.dimensions]
        found: Bools = np.logical_or.reduce(chosen)
        return found

    def counts(self, values: Floats) -> Floats:
        """Return the counts, labels x lines, of some lines with the fewest suppressed cells."""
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


def find_axes(dimensions: list[Dimension]) -> list[TableAxis]:
    """Group the dimensions that nest. One with a single label is on no axis."""
    varied = [dimension for dimension in dimensions if dimension.size > 1]
    groups: list[list[Dimension]] = []
    for dimension in varied:
        tied = [group for group in groups if any(is_nested(dimension, own) for own in group)]
        groups = [group for group in groups if group not in tied]
        groups.append([*(own for group in tied for own in group), dimension])
    return [TableAxis(group, [own for own in varied if own not in group]) for group in groups]


def is_nested(one: Dimension, other: Dimension) -> bool:
    """Tell whether two dimensions make a tree rather than a cross."""
    return distinct([one.codes, other.codes]) < one.size + other.size
