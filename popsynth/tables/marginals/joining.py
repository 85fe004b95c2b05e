"""Making one dimension of the columns that give a zone only together."""

import math

import numpy as np

from popsynth.arrays import group_rows
from popsynth.tables import words
from popsynth.tables.marginals.axis import is_nested
from popsynth.tables.marginals.dimension import SECTION, Dimension, distinct
from popsynth.tables.text import named, plain
from popsynth.tables.zone_parts import census_pieces, joined

_CROSSED = 0.8
"""With more of their pairs than this, two columns may be a zone and a category."""


def join_zones(
    dimensions: list[Dimension], chosen: str | None, levels: frozenset[str]
) -> tuple[list[Dimension], Dimension | None]:
    """The dimensions that place a zone, widest first, and their join if none is enough alone.

    `chosen` is the planner's name for the zone, which may be `State + Town`.
    """
    by_name = {own.name: own for own in dimensions if not own.blank.all()}
    asked = [named(name.strip(), by_name) for name in (chosen or "").split("+")]
    if len(asked) > 1 and all(asked):
        parts = [by_name[str(name)] for name in asked]
        return parts, _join(parts)
    census = census_pieces({name: own.labels for name, own in by_name.items()})
    parts = [by_name[name] for name in census.values()]
    whole = _join(parts)
    if whole is None or any(_is_finer(own, whole, levels) for own in dimensions):
        places = (own for own in by_name.values() if _is_place(own, levels))
        parts = sorted(places, key=lambda own: own.size)
        is_sure = all(plain(own.name) in levels for own in parts)
        whole = _join(_needed(parts, dimensions, is_sure=is_sure))
    elif list(census)[:2] == ["state", "county"] and not named("geoid", by_name):
        whole.name = "GEOID"
    elif not _needed(parts, dimensions, is_sure=True):
        whole = None
    is_meant = whole and (chosen is None or named(chosen, [whole.name, parts[-1].name]))
    return parts, whole if is_meant else None


def _join(parts: list[Dimension]) -> Dimension | None:
    labels = {own.name: own.labels for own in parts}
    return Dimension(" + ".join(labels), joined(labels)) if len(labels) > 1 else None


def _is_finer(dimension: Dimension, whole: Dimension, levels: frozenset[str]) -> bool:
    """Whether it holds smaller zones, of which the census codes only say where they lie."""
    is_zone = _is_place(dimension, levels) or is_nested(dimension, whole)
    return dimension.size > whole.size and is_zone


def _is_place(dimension: Dimension, levels: frozenset[str]) -> bool:
    """By a name such as `Town` or `State code`. `Work zone` and an urban `Area` are categories."""
    name, label = dimension.name, dimension.labels.categories[-1]
    is_named = words.ZONE.within(name) and words.names_dimension(name)
    is_named |= dimension.source == SECTION and words.ZONE.within(label)
    is_kind = any(map(words.ABOUT_PLACE.are, dimension.labels.categories[:5]))
    return plain(name) in levels or (is_named and not (is_kind or words.ABOUT_PLACE.within(name)))


def _needed(parts: list[Dimension], others: list[Dimension], *, is_sure: bool) -> list[Dimension]:
    """The last part, and those that tell its namesakes apart, unless some code does so."""
    if len(parts) < 2:
        return []
    labels = parts[-1].labels.categories
    _, cells = group_rows((own.codes for own in parts), len(parts[0].codes))
    for own in parts:
        cells = cells[~own.blank[cells]]
    again = np.flatnonzero(np.bincount(parts[-1].codes[cells]) > 1)
    totals = [label for label in again.tolist() if words.TOTAL.within(labels[label])]
    cells = cells[~np.isin(parts[-1].codes[cells], totals)]

    def count(*chosen: Dimension) -> int:
        return distinct([own.codes[cells] for own in chosen])

    needed = parts[-1:]
    for own in parts[-2::-1]:
        needed = [own, *needed] if count(own, *needed) > count(*needed) else needed
    ids = (own for own in others if words.CODE.within(own.name) or words.ZONE.within(own.name))
    has_id = any(count(own) == len(cells) for own in ids)
    is_crossed = len(cells) > _CROSSED * math.prod(map(count, needed))
    return [] if len(needed) < 2 or has_id or (is_crossed and not is_sure) else needed
