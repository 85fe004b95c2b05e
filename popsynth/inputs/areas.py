"""The sample area: which part of the sample each zone draws on."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.arrays import Bools, Ints, coded
from popsynth.controls.conflicts import THIN_BELOW, areas_of, records_behind
from popsynth.controls.table import ControlTable
from popsynth.errors import InputError, Problem, listing
from popsynth.geography import Geography
from popsynth.geography.codes import match_codes
from popsynth.geography.levels import level_named
from popsynth.pool import Pool, codes
from popsynth.study.controls import GeographySettings
from popsynth.tables.text import plain

# A level that the sample covers less well is a respondent's address, not the survey's strata.
_COVERED = 0.9
_MOST_LENT_TO_A_CELL = 50
_MOST_LENT_TO_AN_AREA = 5000


def stem(name: str) -> str:
    """A level's name without the ending that marks a code: PUMA5CE and puma_id are both `puma`."""
    return re.sub(r"(?<=\w{3})(\d|ce|fp|id|code)+$", "", plain(name))


def with_sample_area(
    pool: Pool,
    geography: Geography,
    levels: Sequence[str],
    settings: GeographySettings,
    problems: list[Problem],
) -> tuple[Pool, Geography]:
    """Move the sample's column for one of `levels`, given finest first, into `Pool.areas`."""
    chosen = settings.sample_area is not None
    if settings.sample_area:
        if (named := level_named(geography.zones, settings.sample_area)) is None:
            cause = f'The sample area is "{settings.sample_area}", which is not a level.'
            remedy = f"The levels are {listing(levels)}." if levels else "Add a crosswalk."
            raise InputError(Problem(cause, remedy))
        levels = [named]
    for level in levels if settings.sample_area != "" else []:
        column = _column_for(pool, settings.sample_column if chosen else None, level)
        if column is None:
            continue
        zones = geography.zones[level].cat.categories
        own = pool.frame([column], pool.unit_of([column]))[column]
        match = match_codes(own.cat.categories.tolist(), zones.tolist())
        if match.matched < (1 if chosen else _COVERED * len(zones)):
            cause = f"The sample's {column} has only {match.matched:,} of the {len(zones):,} "
            cause += f"zones of {level}, so it cannot be the sample area."
            remedy = f"It has {listing(own.cat.categories, most=3)}; {level} has "
            remedy += f"{listing(zones, most=3)}."
            problems.append(Problem(cause, remedy, severity="error" if chosen else "warning"))
            continue
        matched = f", matched {listing(match.liberties)}" if match.liberties else ""
        cause = (
            f"Each zone draws on the sample of its own {level} (the sample's {column}{matched})."
        )
        problems.append(Problem(cause, severity="note"))
        labels = np.where(match.positions >= 0, zones[match.positions], own.cat.categories)
        rows = codes(own)[pool.starts[:-1]] if len(own) != len(pool) else codes(own)
        areas = coded(rows, labels.tolist())
        return replace(without(pool, [column]), areas=areas), replace(geography, sample_area=level)
    if settings.sample_area and _column_for(pool, settings.sample_column, levels[0]) is None:
        cause = f"The sample has no column {settings.sample_column or levels[0]} for its area."
        remedy = "Choose its column on the Controls page, or as sample_column in study.toml."
        raise InputError(Problem(cause, remedy))
    return pool, geography


def _column_for(pool: Pool, name: str | None, level: str) -> str | None:
    named = [column for column in pool.attributes if plain(column) == plain(name or level)]
    alike = [column for column in pool.attributes if not name and stem(column) == stem(level)]
    return next(iter(named + alike), None)


def without(pool: Pool, names: Collection[str]) -> Pool:
    households, persons = (
        pd.DataFrame({n: frame[n] for n in frame if n not in names}, frame.index, copy=False)
        for frame in (pool.households, pool.persons)
    )
    return replace(pool, households=households, persons=persons)


def apart_from_levels(pool: Pool, levels: Sequence[str], problems: list[Problem]) -> Pool:
    """Prefix the sample's columns that are named as a level, since the output has both."""
    taken = {level.casefold() for level in levels}
    names = {name: f"sample_{name}" for name in pool.attributes if name.casefold() in taken}
    if not names:
        return pool
    cause = f"The sample's {listing(names)} would clash with a level, and is written as "
    problems.append(Problem(f"{cause}{listing(names.values())}.", severity="note"))
    households, persons = (frame.rename(columns=names) for frame in (pool.households, pool.persons))
    return replace(pool, households=households, persons=persons)


def with_borrowed(
    pool: Pool,
    geography: Geography,
    tables: Sequence[ControlTable],
    wider: str | None,
    problems: list[Problem],
) -> Pool:
    """Lend records to areas with no sample and, if `wider` is set, to cells with too little."""
    if pool.areas is None or geography.sample_area is None:
        return pool
    if wider and level_named(geography.zones, wider) is None:
        cause = f'Sample is to be borrowed from "{wider}", which is not a level.'
        raise InputError(Problem(cause, f"The levels are {listing(geography.levels)}."))
    names = geography.zones[geography.sample_area].cat.categories
    bare = names.difference(pool.areas.categories)
    if wider is None and bare.empty:
        return pool
    categories = pool.areas.categories.append(bare)
    pool = replace(pool, areas=pool.areas.set_categories(categories))
    parts = [pool]
    for area, part in _loans(pool, geography, tables if wider is not None else [], wider):
        parts.append(replace(part, areas=coded(np.full(len(part), area), categories)))
    source = f"the same {wider}" if wider else "the whole sample"
    if len(bare):
        cause = f"The sample has nobody in {geography.sample_area} {listing(bare)}, whose zones"
        problems.append(Problem(f"{cause} draw on {source}.", severity="warning"))
    if wider is not None:
        cause = f"As the study asks, {len(parts) - 1:,} sample areas with empty or thin cells "
        cause += f"borrowed {sum(map(len, parts[1:])):,} records from {source}."
        problems.append(Problem(cause, severity="note"))
    return Pool.concat(parts)


def _loans(
    pool: Pool, geography: Geography, tables: Sequence[ControlTable], wider: str | None
) -> Iterator[tuple[int, Pool]]:
    own, zone_areas, count = areas_of(pool, geography)
    level = level_named(geography.zones, wider) if wider else None
    regions = codes(geography.zones[level]) if level else None
    needs: dict[int, list[Bools]] = {int(area): [] for area in np.setdiff1d(zone_areas, own)}
    for table in tables:
        wanted = np.zeros((count, len(table.cells)), bool)
        inside = table.row_of_zone >= 0
        np.logical_or.at(wanted, zone_areas[inside], table.targets[table.row_of_zone[inside]] > 0)
        lacking = np.argwhere(wanted & (records_behind(table, pool, own, count) < THIN_BELOW))
        if len(lacking):
            members = table.incidence(pool).T != 0
            for area, cell in lacking.tolist():
                needs.setdefault(area, []).append(members[cell])
    rng = np.random.default_rng(0)
    for area, cells in sorted(needs.items()):
        residents = own == area
        lenders = ~residents
        if regions is not None:
            lenders &= np.isin(own, zone_areas[np.isin(regions, regions[zone_areas == area])])
        if not residents.any():
            yield area, _for_area(pool, lenders if lenders.any() else ~residents, own, rng)
        elif len(loan := _for_cells(pool, residents, lenders, cells, rng)):
            yield area, loan


def _some(candidates: Bools, most: int, rng: np.random.Generator) -> Ints:
    return np.sort(rng.permutation(np.flatnonzero(candidates))[:most])


def _for_cells(
    pool: Pool, own: Bools, lenders: Bools, needs: list[Bools], rng: np.random.Generator
) -> Pool:
    """Each cell's loan weighs as one of the area's records, so the area's shares hardly move."""
    weights = np.zeros(len(pool))
    usual = pool.weights[own].mean()
    for members in needs:
        lent = _some(members & lenders, _MOST_LENT_TO_A_CELL, rng)
        weights[lent] += usual * pool.weights[lent] / pool.weights[lent].sum()
    return replace(pool, weights=weights).take(np.flatnonzero(weights))


def _for_area(pool: Pool, lenders: Bools, areas: Ints, rng: np.random.Generator) -> Pool:
    """The loan weighs as much as a usual area's sample."""
    lent = pool.take(_some(lenders, _MOST_LENT_TO_AN_AREA, rng))
    usual = pool.weights.sum() / len(np.unique(areas))
    return replace(lent, weights=lent.weights * usual / lent.weights.sum())
