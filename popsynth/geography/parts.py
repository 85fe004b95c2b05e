"""Zones whose name or code is theirs alone only within a wider zone: two towns of one name."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from popsynth.arrays import Bools, group_rows
from popsynth.errors import listing
from popsynth.geography.codes import CodeMatch
from popsynth.geography.levels import Location, at_level, level_of, straddling
from popsynth.pool import codes
from popsynth.tables.words import Words
from popsynth.tables.zone_parts import CENSUS_WIDTHS, columns_of, joined, kind_of

_PUMA_WIDTH = 5
_IN_ONE_STATE = Words(r"(town(ship)?|city|village|place|municipality|puma)(name|\d*ce\d*|\d*)")


def locate_parts(zones: pd.DataFrame, parts: pd.DataFrame) -> Location | None:
    """Each row of `parts` among `zones`, by two or more columns that are named as levels."""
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
    """Less the zones that were paired with a namesake in another state. `parts` has a row each."""
    ours, theirs = (state_column(frame.columns) for frame in (zones, parts))
    if not ours or not theirs:
        return location
    labels = parts[theirs].cat.categories
    states = at_level(zones, ours, labels.tolist()).match.positions
    # A state that is not found may only be written another way: 17, IL, Illinois.
    is_told = (states >= 0) | _forms(labels).isin(_forms(zones[ours].cat.categories))
    own, positions = codes(parts[theirs]), location.match.positions
    known = pd.MultiIndex.from_arrays([codes(location.column), codes(zones[ours])])
    is_there = pd.MultiIndex.from_arrays([positions, states[own]]).isin(known)
    is_astray = ~is_there & (is_told & (labels != ""))[own]
    match = location.match._replace(positions=np.where(is_astray, -1, positions))
    return location._replace(match=match) if is_astray.any() else location


def state_column(names: Iterable[str]) -> str | None:
    return next((name for name in names if kind_of(name) == "state"), None)


def _forms(states: pd.Index) -> pd.Index:
    return states.map(lambda s: "code" if s.isdecimal() else "name" if len(s) > 3 else "letters")


def namesakes(zones: pd.DataFrame, name: str, used: Bools) -> tuple[str, str] | None:
    """A code of the column `name`, in the rows `used`, that means several zones, and what differs.

    Other zones may truly straddle a border, so only those that cannot are looked at.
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
