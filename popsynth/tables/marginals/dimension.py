"""One way in which a table's counts are broken down, and what kind of thing its labels are."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np
import pandas as pd

from popsynth.arrays import Bools, Ints, coded, group_rows
from popsynth.tables import words

SECTION, COLUMN = "section", "column"
_SEEN = 120
_DATE = re.compile(
    r"(\d\d?[./-]\d\d?[./-]|\D{0,12}\s|\d\d?\.? \w+ )?(19|20)\d\d(\D{1,3}\d{0,2}){0,2}"
)
_RANGE = re.compile(r"\D{0,14}\d[\d,. ]*(\D{1,12}\d[\d,. ]*)?\D{0,20}")
_RANGE_SIGN = re.compile(r"\d ?[-–_+] ?(\d|$)|[<>≤≥$£€]|\d (to|bis|à|a|and|or|und|et|y) ")


def categorical(labels: Iterable[str]) -> pd.Categorical:
    """With categories in order of appearance."""
    codes, categories = pd.factorize(np.array(list(labels), object))
    return coded(codes, pd.Index(categories, dtype=object))


@dataclass(eq=False)
class Dimension:
    name: str
    """As the file gives it, so perhaps ""."""
    labels: pd.Categorical
    """One for each row, column or cell."""
    source: str = "row"
    """Where the labels stand, which names a dimension that has no better name."""
    is_level: bool = False
    """Whether it is one level of an outline, in which a blank marks a parent."""
    parents: frozenset[str] = field(default_factory=frozenset)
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
        """Which entries have one of the chosen categories."""
        return np.asarray(chosen, bool)[self.codes]

    def take(self, entries: Ints) -> "Dimension":
        codes, used = pd.factorize(self.codes[entries])
        return replace(self, labels=coded(codes, self.labels.categories[used]))

    def folded(self) -> "Dimension":
        """With labels that differ only in letter case spelt as the first of them."""
        labels = self.labels.categories
        merged, spellings = pd.factorize(labels.str.casefold())
        if len(spellings) == len(labels):
            return self
        first = labels[np.unique(merged, return_index=True)[1]]
        return replace(self, labels=coded(merged[self.codes], first))

    def split(self, paths: Sequence[Sequence[str]]) -> list["Dimension"]:
        """A dimension for each level of an outline, given each entry's path through it."""
        levels = zip_longest(*paths, fillvalue="")
        return [Dimension("", categorical(level), self.source, is_level=True) for level in levels]

    @cached_property
    def _own(self) -> list[str]:
        """Some labels, without totals."""
        labels = self.labels.categories[:_SEEN]
        return [label for label in labels if label and not words.TOTAL.within(label)]

    def _share(self, matching: Iterable[object]) -> float:
        return sum(map(bool, matching)) / max(len(self._own), 1)

    @property
    def is_time(self) -> bool:
        is_dated = self._share(map(_DATE.fullmatch, self._own)) == 1
        return is_dated and not words.ZONE.within(self.name)

    @property
    def is_sex(self) -> bool:
        return self.size <= 6 and self._share(map(words.SEXES.are, self._own)) > 0.6

    @property
    def is_age(self) -> bool:
        aged = (words.AGE.within(own) or words.YEARS_OLD.within(own) for own in self._own)
        return self._share(aged) > 0.5 and self._share(map(_RANGE.fullmatch, self._own)) > 0.5

    @property
    def is_ranges(self) -> bool:
        return self._share(_RANGE.fullmatch(o) and _RANGE_SIGN.search(o) for o in self._own) > 0.5


def distinct(columns: Sequence[Ints]) -> int:
    """How many different rows some columns of codes have."""
    return len(group_rows(columns, len(columns[0]))[1])


def repeats(dimensions: list[Dimension]) -> float:
    """The share of entries whose labels an earlier entry has."""
    return 1 - distinct([own.codes for own in dimensions]) / len(dimensions[0].codes)


def give_names(dimensions: list[Dimension]) -> None:
    """Name every dimension, each differently."""
    taken: set[str] = set()
    for dimension in dimensions:
        name = dimension.name.rstrip(" :") or _kind(dimension) or dimension.source
        numbered = (f"{name} {number}" for number in range(2, len(dimensions) + 2))
        dimension.name = next(own for own in (name, *numbered) if own.lower() not in taken)
        taken.add(dimension.name.lower())


def _kind(dimension: Dimension) -> str:
    return "year" if dimension.is_time else "sex" if dimension.is_sex else "age" * dimension.is_age
