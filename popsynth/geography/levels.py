"""Finding the level that a list of zone codes belongs to, and how levels lie in one another."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.arrays import Ints, group_rows
from popsynth.geography.codes import CodeMatch, bare, match_codes
from popsynth.pool import codes
from popsynth.tables.text import named
from popsynth.tables.zone_parts import CENSUS_WIDTHS, census_pieces, columns_of, joined

# Short codes, such as 1 to 20, turn up in any level by chance.
_TELLING_LENGTH = 5
_MOST_JOINED = 5


class Location(NamedTuple):
    """Where some zone codes lie in a crosswalk."""

    level: str | None
    """The level that they name; None if the crosswalk holds it only within other codes."""
    column: "pd.Series[str]"
    """Each smallest zone's code, in the form that was matched."""
    match: CodeMatch
    """Positions are among the categories of `column`."""
    how: str = ""

    @property
    def fit(self) -> tuple[float, float]:
        """The shares of the codes, and of the level's zones, that were paired."""
        matched = self.match.matched
        return matched / len(self.match.positions), matched / len(self.column.cat.categories)


def level_named(zones: pd.DataFrame, name: str) -> str | None:
    return named(name, zones.columns)


def at_level(zones: pd.DataFrame, level: str, labels: Sequence[str]) -> Location:
    return Location(level, zones[level], match_codes(labels, zones[level].cat.categories.tolist()))


def locate(
    zones: pd.DataFrame, name: str, labels: Sequence[str], *, least: float = 0.9
) -> Location | None:
    """The level of the codes in a column called `name`: by that name, else by the codes.

    Short codes under another name have to share `least` of their zones with a level.
    """
    level = level_named(zones, name)
    by_name = at_level(zones, level, labels) if level else None
    if by_name and max(by_name.fit) >= 0.5:
        return by_name
    telling = min(len(bare(label)) for label in labels) >= _TELLING_LENGTH
    as_given = (at_level(zones, other, labels) for other in zones.columns if other != level)
    for search in (as_given, _within_codes(zones, labels)):
        found = [
            one for one in search if (max(one.fit) >= 0.5 if telling else min(one.fit) >= least)
        ]
        if found:
            return max(found, key=lambda location: sum(location.fit))
    return by_name


def at_levels(zones: pd.DataFrame, labels: Sequence[str]) -> list[Location]:
    """The codes against every level, also as longer ones spell it: county 033 is 49033."""
    found = [at_level(zones, level, labels) for level in zones.columns]
    if max((one.match.matched for one in found), default=len(labels)) == len(labels):
        return found
    telling = max(len(bare(label)) for label in labels) >= _TELLING_LENGTH
    return found + [one for one in _within_codes(zones, labels) if telling and one.level]


def _within_codes(zones: pd.DataFrame, labels: Sequence[str]) -> Iterator[Location]:
    """Levels that nested codes imply: a county's code starts its tracts', or spans two columns."""
    width = max(len(bare(label)) for label in labels)
    texts = {level: zones[level].cat.categories.map(bare) for level in zones.columns}
    widths = {level: int(text.str.len().max()) for level, text in texts.items()}
    spelt = {level: texts[level].str.zfill(widths[level]) for level in texts}

    def located(values: "pd.Index[str]", how: str) -> Location:
        column = pd.Series(pd.Categorical(values, values.unique()))
        match = match_codes(labels, column.cat.categories.tolist())
        return Location(level_of(zones, column), column, match, how)

    pieces = census_pieces(columns_of(zones))
    for end in range(2, len(pieces) + 1):
        if 0 <= sum(CENSUS_WIDTHS[kind] for kind in list(pieces)[:end]) - width <= 1:
            parts = list(pieces.values())[:end]
            whole = pd.Index(joined(columns_of(zones[parts])).astype(str))
            yield located(whole, f"as {' + '.join(parts)}")
    levels = list(zones.columns)
    for at, level in enumerate(levels):
        # The longest code may itself have lost a leading zero.
        nested = texts[level].str.len().min() >= max(widths[level] - 1, _TELLING_LENGTH)
        for length in range(width, min(width + 2, widths[level])) if nested else ():
            starts = spelt[level].str[:length][codes(zones[level])]
            yield located(starts, f"as the first {length} characters of {level}")
        for end in range(at + 2, min(at + _MOST_JOINED, len(levels)) + 1):
            parts = levels[at:end]
            if 0 <= sum(widths[part] for part in parts) - width <= 1:
                whole = reduce(add, (spelt[part][codes(zones[part])] for part in parts))
                yield located(whole, f"as {' + '.join(parts)}")


def level_of(zones: pd.DataFrame, column: "pd.Series[str]") -> str | None:
    """The level that groups the smallest zones as a column of other codes does."""
    return next(
        (name for name in zones.columns if same_zones(codes(zones[name]), codes(column))), None
    )


def straddling(inner: Ints, outer: Ints) -> Ints:
    """The zones of `inner` that lie in several of `outer`. Both hold a code a smallest zone."""
    _, first = group_rows([inner, outer], len(inner))
    return np.flatnonzero(np.bincount(inner[first]) > 1)


def same_zones(one: Ints, other: Ints) -> bool:
    return not len(straddling(one, other)) and not len(straddling(other, one))
