"""Finds the dimension that holds the zones, and those that only describe them."""

import math

import numpy as np

from popsynth.core.arrays import Bools, Floats, group_rows
from popsynth.core.names import named, normalize_name
from popsynth.core.words import AGE, SEX, TOTAL
from popsynth.core.zone_codes import census_pieces, joined
from popsynth.errors import Problem, listing
from popsynth.tables import words
from popsynth.tables.layout import Layout, question
from popsynth.tables.marginals.dimension import (
    COLUMN,
    SECTION,
    Dimension,
    TableAxis,
    categorical,
    distinct,
    find_axes,
    is_nested,
)
from popsynth.tables.marginals.known import Known

_CROSSED = 0.8
"""If more of their possible pairs than this occur, two columns may be a zone and a category."""


def guess_zone(
    dimensions: list[Dimension], axes: list[TableAxis], known: Known, problems: list[Problem] | None
) -> Dimension | None:
    """Find the zones by name or in the crosswalk. Otherwise take the likeliest, and ask."""
    may_ask, attributes = problems is not None, known.names
    named = [own for own in dimensions if normalize_name(own.name) in {*known.levels, "zone"}]
    named = named or [own for own in dimensions if _is_named_zone(own, attributes)]
    named = named or [own for own in dimensions if _is_in_crosswalk(own, known)]
    possible = [
        axis.main
        for axis in axes
        if not _is_attribute_axis(axis, attributes)
        and not known.are_categories(axis.main.labels.categories)
    ]
    if named:
        finest = max(named, key=lambda dimension: dimension.size)
        # One country in every row does not make the towns in it a category.
        towns = (own for own in possible if finest.size == 1 and may_ask and _has_places(own))
        return next(towns, finest)
    if not possible:
        # A table of one zone has the zone's name over all its other heads.
        heads = [own for own in dimensions if own.source == COLUMN]
        is_over = len(heads) > 1 and heads[0].size == 1 and _may_be_place(heads[0])
        return heads[0] if is_over else None
    likely = [own for own in possible if _has_places(own)] or possible
    # Heads are categories more often than zones, even those that the sample does not have.
    is_bare = likely[0].source == COLUMN and not _has_places(likely[0]) and bool(known.attributes)
    if (len(likely) > 1 or is_bare) and problems is not None:
        names = [own.name for own in likely]
        answers = {
            f"{own.name} ({listing(own.labels.categories, most=2)})": {"zone": own.name}
            for own in likely
        }
        text, none = f"Which holds the zones: {' or '.join(names)}?", "None of them"
        if len(names) == 1:
            text = "Are its columns zones? They are not categories of the sample."
            none = "It has no zones"
        problems.append(question(text, answers | {none: {"zone": ""}}))
    return likely[0]


def in_own_zones(dimensions: list[Dimension], values: Floats) -> Bools:
    """Mark all cells except the zeros that only pad a table of districts by their blocks."""
    filled, kept = values != 0, np.ones(len(values), bool)
    for wide in (own for own in dimensions if own.size > 1 and _is_place(own, frozenset())):
        for fine in dimensions:
            if fine.size > wide.size and fine.source != wide.source and _has_places(fine):
                home = np.zeros(fine.size, np.int64)
                home[fine.codes[filled]] = wide.codes[filled]
                inside = home[fine.codes] == wide.codes
                kept &= inside if inside[filled].all() else True
    return kept


def zone_above(
    titles: list[list[str]], dimensions: list[Dimension], attributes: frozenset[str]
) -> list[Dimension]:
    """Take the zone of a table that has no zones in it from a title such as `Geography,Canada`."""
    lines = (Dimension(line[0], categorical(line[1:])) for line in titles if len(line) == 2)
    zones = [line for line in lines if _is_named_zone(line, attributes)]
    if not zones or not dimensions or any(_is_named_zone(own, attributes) for own in dimensions):
        return []
    if not all(_is_attribute_axis(axis, attributes) for axis in find_axes(dimensions)):
        return []
    return [zones[-1].take(np.zeros_like(dimensions[0].codes))]


def _is_named_zone(dimension: Dimension, attributes: frozenset[str]) -> bool:
    name = dimension.name
    about = any(kind.within(name) for kind in (AGE, SEX, words.ABOUT_PLACE))
    is_attribute = normalize_name(name) in attributes and not words.ZONE.are(name)
    return words.ZONE.within(name) and not (about or is_attribute)


def _is_in_crosswalk(dimension: Dimension, known: Known) -> bool:
    """Tell whether most labels are zones. Sizes 1 to 5 are not taken for zones 1 to 5."""
    labels = dimension.labels.categories
    is_short = labels.str.isdecimal().all() and labels.str.len().max() < 4
    if dimension.size < 2 or (is_short and _is_attribute(dimension, known.names)):
        return False
    return bool(known.find_zones(labels.tolist(), dimension.name)[0].mean() > 0.5)


def _is_named_code(dimension: Dimension) -> bool:
    return words.ZONE.within(dimension.name) or words.CODE.are(dimension.name)


def _is_attribute(dimension: Dimension, attributes: frozenset[str]) -> bool:
    """Tell whether its name or its labels show that it holds categories or dates."""
    if normalize_name(dimension.name) in attributes or words.names_attribute(dimension.name):
        return True
    return dimension.is_time or dimension.is_sex or dimension.is_age or dimension.is_ranges


def _has_places(dimension: Dimension) -> bool:
    """Tell whether its labels look like zones: `Tract 12`, or long codes."""
    labels = dimension.labels.categories[:50]
    coded = [words.ZONE.within(own) or sum(map(str.isdecimal, own)) >= 4 for own in labels]
    return bool(np.mean(coded) > 0.5) or words.CODE.within(dimension.name)


def _may_be_place(dimension: Dimension) -> bool:
    label = dimension.labels[0]
    kinds = (TOTAL, words.PERHAPS_TOTAL, words.COUNT, words.MEASURE)
    is_worded = any(kind.within(label) for kind in kinds)
    return not is_worded and not _is_attribute(dimension, frozenset())


def _is_attribute_axis(axis: TableAxis, attributes: frozenset[str]) -> bool:
    telling = (own for own in axis.dimensions if own.source != SECTION or own is axis.main)
    return any(_is_attribute(own, attributes) for own in telling)


def describe(
    axes: list[TableAxis],
    zone: Dimension | None,
    counted: Bools,
    layout: Layout,
    is_tidy: bool,
    attributes: frozenset[str],
) -> tuple[Dimension | None, dict[str, str]]:
    """Return the zone at its finest level, and the columns that are `Marginals.details`."""
    described = {}
    for axis in axes:
        main, is_zone = axis.main, zone in axis.dimensions
        if is_zone:
            assert zone
            places = [
                own
                for own in axis.dimensions
                if own is not zone
                and (_is_named_code(own) if is_tidy else not _is_attribute(own, attributes))
                and zone in _details(axis, own, counted)
            ]
            finest = max([zone, *places], key=lambda own: distinct([own.codes[counted]]))
            main = zone = zone if layout.zone else finest
        for own in _details(axis, main, counted) if is_zone or not is_tidy else []:
            selects = normalize_name(own.name) in attributes or (
                is_zone and _is_attribute(own, attributes)
            )
            if not selects or (is_zone and axis.others):
                described[own.name] = main.name
    return zone, described


def _details(axis: TableAxis, main: Dimension, counted: Bools) -> list[Dimension]:
    """Return the axis's dimensions whose label follows from that of `main`, totals aside."""
    codes = main.codes[counted]
    if main.blank[counted].any():
        return []
    others = (own for own in axis.dimensions if own is not main)
    return [own for own in others if distinct([codes, own.codes[counted]]) == distinct([codes])]


def join_zones(
    dimensions: list[Dimension], chosen: str | None, levels: frozenset[str]
) -> tuple[list[Dimension], Dimension | None]:
    """Return the dimensions that place a zone, widest first, and their join if it is needed.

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
        is_sure = all(normalize_name(own.name) in levels for own in parts)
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
    """Tell whether it holds smaller zones, of which the census codes only say where they lie."""
    is_zone = _is_place(dimension, levels) or is_nested(dimension, whole)
    return dimension.size > whole.size and is_zone


def _is_place(dimension: Dimension, levels: frozenset[str]) -> bool:
    """Tell whether its name is a place's: `Town` is, and `Work zone` or an urban `Area` is not."""
    name, label = dimension.name, dimension.labels.categories[-1]
    is_named = words.ZONE.within(name) and words.names_dimension(name)
    is_named |= dimension.source == SECTION and words.ZONE.within(label)
    is_kind = any(map(words.ABOUT_PLACE.are, dimension.labels.categories[:5]))
    return normalize_name(name) in levels or (
        is_named and not (is_kind or words.ABOUT_PLACE.within(name))
    )


def _needed(parts: list[Dimension], others: list[Dimension], *, is_sure: bool) -> list[Dimension]:
    """Return the last part and those that tell its namesakes apart, unless a code does that."""
    if len(parts) < 2:
        return []
    labels = parts[-1].labels.categories
    _, cells = group_rows((own.codes for own in parts), len(parts[0].codes))
    for own in parts:
        cells = cells[~own.blank[cells]]
    again = np.flatnonzero(np.bincount(parts[-1].codes[cells]) > 1)
    totals = [label for label in again.tolist() if TOTAL.within(labels[label])]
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
