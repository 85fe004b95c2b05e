"""Which dimension holds the zones, and which only describe another."""

import numpy as np

from popsynth.arrays import Bools
from popsynth.errors import listing
from popsynth.tables import words
from popsynth.tables.layout import Layout
from popsynth.tables.marginals.axis import Axis, find_axes
from popsynth.tables.marginals.dimension import COLUMN, SECTION, Dimension, categorical, distinct
from popsynth.tables.marginals.findings import Findings
from popsynth.tables.text import plain


def guess_zone(
    dimensions: list[Dimension],
    axes: list[Axis],
    attributes: frozenset[str],
    levels: frozenset[str],
    findings: Findings | None,
) -> Dimension | None:
    """The likeliest, asking through `findings` if several are as likely."""
    named = [own for own in dimensions if plain(own.name) in {*levels, "zone"}]
    named = named or [own for own in dimensions if _is_named_zone(own, attributes)]
    possible = [axis.main for axis in axes if not _is_attribute_axis(axis, attributes)]
    if named:
        finest = max(named, key=lambda dimension: dimension.size)
        # One country in every row does not make the towns in it a category.
        towns = (own for own in possible if finest.size == 1 and findings and _has_places(own))
        return next(towns, finest)
    if not possible:
        # A table of one zone has the zone's name over all its other heads.
        heads = [own for own in dimensions if own.source == COLUMN]
        is_over = len(heads) > 1 and heads[0].size == 1 and _may_be_place(heads[0])
        return heads[0] if is_over else None
    likely = [own for own in possible if _has_places(own)] or possible
    if len(likely) > 1 and findings:
        names = [own.name for own in likely]
        answers = {
            f"{own.name} ({listing(own.labels.categories, most=2)})": {"zone": own.name}
            for own in likely
        }
        findings.ask(
            f"Which holds the zones: {' or '.join(names)}?",
            answers | {"None of them": {"zone": ""}},
        )
    return likely[0]


def zone_above(
    titles: list[list[str]], dimensions: list[Dimension], attributes: frozenset[str]
) -> list[Dimension]:
    """The one zone of a table that has no zones in it, from a line such as `Geography,Canada`."""
    lines = (Dimension(line[0], categorical(line[1:])) for line in titles if len(line) == 2)
    zones = [line for line in lines if _is_named_zone(line, attributes)]
    if not zones or not dimensions or any(_is_named_zone(own, attributes) for own in dimensions):
        return []
    if not all(_is_attribute_axis(axis, attributes) for axis in find_axes(dimensions)):
        return []
    return [zones[-1].take(np.zeros_like(dimensions[0].codes))]


def _is_named_zone(dimension: Dimension, attributes: frozenset[str]) -> bool:
    name = dimension.name
    about = any(kind.within(name) for kind in (words.AGE, words.SEX, words.ABOUT_PLACE))
    return (
        words.ZONE.within(name)
        and not about
        and not (plain(name) in attributes and not words.ZONE.are(name))
    )


def _is_named_code(dimension: Dimension) -> bool:
    return words.ZONE.within(dimension.name) or words.CODE.are(dimension.name)


def _is_attribute(dimension: Dimension, attributes: frozenset[str]) -> bool:
    """Whether its name or its labels show that it holds categories or dates."""
    if plain(dimension.name) in attributes or words.names_attribute(dimension.name):
        return True
    return dimension.is_time or dimension.is_sex or dimension.is_age or dimension.is_ranges


def _has_places(dimension: Dimension) -> bool:
    """Whether its labels look like zones: `Tract 12`, or long codes."""
    labels = dimension.labels.categories[:50]
    coded = [words.ZONE.within(own) or sum(map(str.isdecimal, own)) >= 4 for own in labels]
    return bool(np.mean(coded) > 0.5) or words.CODE.within(dimension.name)


def _may_be_place(dimension: Dimension) -> bool:
    label = dimension.labels[0]
    kinds = (words.TOTAL, words.PERHAPS_TOTAL, words.COUNT, words.MEASURE)
    is_worded = any(kind.within(label) for kind in kinds)
    return not is_worded and not _is_attribute(dimension, frozenset())


def _is_attribute_axis(axis: Axis, attributes: frozenset[str]) -> bool:
    telling = (own for own in axis.dimensions if own.source != SECTION or own is axis.main)
    return any(_is_attribute(own, attributes) for own in telling)


def describe(
    axes: list[Axis],
    zone: Dimension | None,
    counted: Bools,
    layout: Layout,
    is_tidy: bool,
    attributes: frozenset[str],
) -> tuple[Dimension | None, dict[str, str]]:
    """The zone at its finest level, and the details (`Marginals.details`) of it and of others."""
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
            selects = plain(own.name) in attributes or (is_zone and _is_attribute(own, attributes))
            if not selects or (is_zone and axis.others):
                described[own.name] = main.name
    return zone, described


def _details(axis: Axis, main: Dimension, counted: Bools) -> list[Dimension]:
    """The axis's dimensions whose label follows from that of `main`, totals aside."""
    codes = main.codes[counted]
    if main.blank[counted].any():
        return []
    others = (own for own in axis.dimensions if own is not main)
    return [own for own in others if distinct([codes, own.codes[counted]]) == distinct([codes])]
