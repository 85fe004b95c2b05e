"""Finding zones in the geography by their codes, and how its levels lie in one another."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain
from operator import add
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Ints, group_rows
from popsynth.core.geography import Geography
from popsynth.core.names import named
from popsynth.core.pool import codes
from popsynth.core.words import Words
from popsynth.core.zone_codes import (
    CENSUS_WIDTHS,
    CodeMatch,
    census_pieces,
    columns_of,
    joined,
    kind_of,
    match_codes,
    unprefixed,
)
from popsynth.errors import InputError, Problem, listing

# Short codes, such as 1 to 20, turn up in any level by chance.
_LONG_CODE = 5
_MAX_JOINED = 5
_PUMA_WIDTH = 5
_IN_ONE_STATE = Words(r"(town(ship)?|city|village|place|municipality|puma)(name|\d*ce\d*|\d*)")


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

    @property
    def label_of_zone(self) -> Ints:
        """For each smallest zone, the position of its code among those looked for, or -1."""
        own = np.full(len(self.column.cat.categories) + 1, -1)
        own[self.match.positions] = np.arange(len(self.match.positions))
        found: Ints = own[codes(self.column)]
        return found

    def closeness(self, labels: Sequence[str]) -> tuple[float, int, float]:
        """Rank this match. Exact spelling wins, so that 2 is district 2 before it is zone 02."""
        of_labels, of_level = self.fit
        return of_labels, int(self.column.cat.categories.isin(labels).sum()), of_level


def at_level(zones: pd.DataFrame, level: str, labels: Sequence[str]) -> Location:
    return Location(level, zones[level], match_codes(labels, zones[level].cat.categories.tolist()))


def locate(
    zones: pd.DataFrame, labels: Sequence[str], name: str = "", *, least: float = 0.9
) -> Location | None:
    """Find the level of some distinct zone codes: by their column's `name`, else by the codes.

    Short codes under another name have to share `least` of their zones with a level. Districts 1
    to 5 are not zones 1 to 5 of 90, so a tie goes to the level that the codes fill.
    """
    level = named(name, zones.columns)
    by_name = at_level(zones, level, labels) if level else None
    if by_name and by_name.match.matched and max(by_name.fit) >= min(least, 0.5):
        return by_name
    is_long = min(len(unprefixed(label)) for label in labels) >= _LONG_CODE
    by_level = (at_level(zones, other, labels) for other in zones.columns if other != level)
    for search in (by_level, _within_codes(zones, labels)):
        found = [
            one
            for one in search
            if one.match.matched
            and (max(one.fit) >= min(least, 0.5) if is_long else min(one.fit) >= least)
        ]
        if found:
            return max(found, key=lambda location: location.closeness(labels))
    return by_name


def select_zones(geography: Geography, labels: Sequence[str], level: str | None = None) -> Bools:
    """Mark the rows that lie in any of the named zones, or all rows if no zone is named.

    Without `level`, zones of any levels may be named, and a label of two levels means the finer.
    A target year among them stands for all its zones.
    """
    columns, chosen = geography.columns, np.full(len(geography), not labels)
    if labels and columns.columns.empty:
        raise InputError(Problem("There are no zones to choose from.", "Leave the zones out."))
    if labels and level and (level := named(level, columns.columns) or level) not in columns:
        cause = f'There is no level "{level}".'
        raise InputError(Problem(cause, f"The levels are {listing(geography.levels)}."))
    left = list(dict.fromkeys(labels))
    while left:
        found = (one for one in _at_levels(columns, left) if not level or one.level == level)
        best = max(found, key=lambda one: one.closeness(left)[:2])
        if not best.match.matched:
            remedy = f"Its zones are {listing(best.column.cat.categories, most=4)}."
            raise InputError(Problem(f"There is no {best.level} {listing(left, most=4)}.", remedy))
        chosen |= best.label_of_zone >= 0
        left = [label for label, at in zip(left, best.match.positions, strict=True) if at < 0]
    return chosen


def _at_levels(zones: pd.DataFrame, labels: Sequence[str]) -> list[Location]:
    """Match the codes to every level, and to joined codes too: county 033 is also 49033."""
    found = [at_level(zones, level, labels) for level in zones.columns]
    if max((one.match.matched for one in found), default=len(labels)) == len(labels):
        return found
    is_long = max(len(unprefixed(label)) for label in labels) >= _LONG_CODE
    return found + [one for one in _within_codes(zones, labels) if is_long and one.level]


def _within_codes(zones: pd.DataFrame, labels: Sequence[str]) -> Iterator[Location]:
    """Match to implied levels: a county's code starts its tracts' codes, or spans two columns."""
    width = max(len(unprefixed(label)) for label in labels)
    texts = {level: zones[level].cat.categories.map(unprefixed) for level in zones.columns}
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
        nested = texts[level].str.len().min() >= max(widths[level] - 1, _LONG_CODE)
        for length in range(width, min(width + 2, widths[level])) if nested else ():
            starts = spelt[level].str[:length][codes(zones[level])]
            yield located(starts, f"as the first {length} characters of {level}")
        for end in range(at + 2, min(at + _MAX_JOINED, len(levels)) + 1):
            parts = levels[at:end]
            if 0 <= sum(widths[part] for part in parts) - width <= 1:
                whole = reduce(add, (spelt[part][codes(zones[part])] for part in parts))
                yield located(whole, f"as {' + '.join(parts)}")


def level_of(zones: pd.DataFrame, column: "pd.Series[str]") -> str | None:
    """Find the level that groups the smallest zones as this column of other codes does.

    Several may, as state and county do in one county. The one whose code ends the column's wins.
    """
    alike = [name for name in zones.columns if same_zones(codes(zones[name]), codes(column))]
    ending = (name for name in alike if str(column.iloc[0]).endswith(str(zones[name].iloc[0])))
    return next(chain(ending, alike), None)


def straddling(inner: Ints, outer: Ints) -> Ints:
    """Return the zones of `inner` that lie in several of `outer`, given both by smallest zone."""
    _, first = group_rows([inner, outer], len(inner))
    return np.flatnonzero(np.bincount(inner[first]) > 1)


def same_zones(one: Ints, other: Ints) -> bool:
    return not len(straddling(one, other)) and not len(straddling(other, one))


def locate_parts(zones: pd.DataFrame, parts: pd.DataFrame) -> Location | None:
    """Find each row of `parts` among `zones`, by two or more columns that are named as levels."""
    found: dict[str, tuple[str, Location]] = {}
    for name in parts.columns:
        alike = [level for level in zones.columns if kind_of(level) == kind_of(name)]
        for level in alike:
            location = at_level(zones, level, parts[name].cat.categories.tolist())
            if location.match.matched > (found[level][1].match.matched if level in found else 0):
                found[level] = name, location
    if len(found) < 2:
        return None
    ours = [codes(zones[level]) for level in found]
    theirs = [location.match.positions[codes(parts[name])] for name, location in found.values()]
    column = pd.Series(joined(columns_of(zones[list(found)])))
    _, first = group_rows(ours, len(zones))
    known = pd.MultiIndex.from_arrays([own[first] for own in ours])
    rows = known.get_indexer(pd.MultiIndex.from_arrays(theirs))
    match = CodeMatch(np.where(rows >= 0, codes(column)[first[rows]], -1), ())
    return Location(level_of(zones, column), column, match, f"by {listing(found)} together")


def in_own_state(location: Location, zones: pd.DataFrame, parts: pd.DataFrame) -> Location:
    """Undo matches with a zone of the same name in another state. `parts` has a row a code."""
    ours, theirs = (state_column(frame.columns) for frame in (zones, parts))
    if not ours or not theirs:
        return location
    labels = parts[theirs].cat.categories
    states = at_level(zones, ours, labels.tolist()).match.positions
    # A state that is not found may only be written another way: 17, IL, Illinois.
    is_comparable = (states >= 0) | _forms(labels).isin(_forms(zones[ours].cat.categories))
    own, positions = codes(parts[theirs]), location.match.positions
    known = pd.MultiIndex.from_arrays([codes(location.column), codes(zones[ours])])
    is_there = pd.MultiIndex.from_arrays([positions, states[own]]).isin(known)
    is_elsewhere = ~is_there & (is_comparable & (labels != ""))[own]
    match = location.match._replace(positions=np.where(is_elsewhere, -1, positions))
    return location._replace(match=match) if is_elsewhere.any() else location


def state_column(names: Iterable[str]) -> str | None:
    return next((name for name in names if kind_of(name) == "state"), None)


def _forms(states: pd.Index) -> pd.Index:
    return states.map(lambda s: "code" if s.isdecimal() else "name" if len(s) > 3 else "letters")


def namesakes(zones: pd.DataFrame, name: str, used: Bools) -> tuple[str, str] | None:
    """Find a code in column `name` that means several zones, and the level where they differ.

    Only the rows `used` count, and only kinds of zone that cannot straddle a border.
    """
    kinds, kind = list(CENSUS_WIDTHS), kind_of(name)
    wider = kinds[: kinds.index(kind)] if kind in kinds else kinds[: _IN_ONE_STATE.are(kind)]
    labels, own = zones[name].cat.categories, codes(zones[name])
    for other in (other for other in zones.columns if kind_of(other) in wider):
        # A code longer than the piece holds the wider codes too, and so is one zone's.
        is_piece = np.asarray(labels.str.count(r"\d") <= CENSUS_WIDTHS.get(kind, _PUMA_WIDTH))
        rows = used & is_piece[own] & (zones[other] != "").to_numpy()
        if len(again := straddling(own[rows], codes(zones[other])[rows])):
            return labels[again[0]], other
    return None
