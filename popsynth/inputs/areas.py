"""Choosing the part of the sample that each zone draws on, and lending records to thin areas."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Ints, coded, group_rows
from popsynth.core.conflicts import THIN_BELOW, areas_of, records_behind
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.names import named, normalize_name
from popsynth.core.pool import APART, Pool, codes
from popsynth.core.schema import MISSING
from popsynth.core.zone_codes import CodeMatch, kind_of, match_codes
from popsynth.core.zone_matching import locate_parts, namesakes, same_zones, state_column
from popsynth.errors import InputError, Problem, listing
from popsynth.inputs.controls.checks import WHOLE_SAMPLE
from popsynth.study.sections import GeographySettings

# A level that the sample covers less well is a respondent's address, not the survey's strata.
_COVERED = 0.9
_MAX_LENT_TO_A_CELL = 50
_MAX_LENT_TO_AN_AREA = 5000


class SampleArea(NamedTuple):
    geography: Geography
    """With its `sample_area`, which may be a new level: a state and a PUMA together."""
    column: str
    """The sample's column for that level."""
    of_candidates: pd.Categorical
    """Each candidate's zone, spelt as in the geography."""


def stem(name: str) -> str:
    """Drop the ending that marks a level's code, so that PUMA5CE and puma_id are both `puma`."""
    return re.sub(r"(?<=\w{3})(\d|ce|fp|id|code)+$", "", normalize_name(name))


def find_area(
    pool: Pool,
    geography: Geography,
    levels: Sequence[str],
    settings: GeographySettings,
    problems: list[Problem],
) -> SampleArea | None:
    """Choose the sample areas' level: the study's, or the first that the sample covers."""
    if settings.sample_area == "":
        return None
    if settings.sample_area:
        # The level `state + PUMA` is made below, from the last of its parts.
        chosen = named(settings.sample_area.rpartition(" + ")[2], geography.zones.columns)
        if (chosen := chosen or named(settings.sample_area, geography.zones.columns)) is None:
            cause = f'The sample area is "{settings.sample_area}", which is not a level.'
            remedy = f"The levels are {listing(levels)}." if levels else "Add a crosswalk."
            raise InputError(Problem(cause, remedy))
        levels = [chosen]
    misfits: list[Problem] = []
    for level in levels:
        if (column := _column_for(pool, settings.sample_column, level)) is None:
            continue
        zones, own = geography.zones[level].cat.categories, pd.Index(pool.categories(column))
        match = match_codes(own.tolist(), zones.tolist())
        if match.matched >= (1 if settings.sample_area else _COVERED * len(zones)):
            problems += [] if settings.sample_column else misfits
            area = _area(pool, column, replace(geography, sample_area=level), match, problems)
            return _apart_from_namesakes(area, pool, problems)
        cause = f"The sample's {column} has only {match.matched:,} of the {len(zones):,} zones of "
        cause += f"{level}, so it cannot be the sample area."
        remedy = f"It has {listing(own, most=3)}; {level} has {listing(zones, most=3)}."
        misfits.append(Problem(cause, remedy, severity="warning"))
    if levels and (asked := settings.sample_column or settings.sample_area):
        cause = f"The sample has no column {asked} for its area."
        remedy = "Choose its column."
        errors = [replace(misfit, severity="error") for misfit in misfits]
        raise InputError(*errors or [Problem(cause, remedy, setting="geography.sample_column")])
    problems += misfits
    return None


def _area(
    pool: Pool, column: str, geography: Geography, match: CodeMatch, problems: list[Problem]
) -> SampleArea:
    level = str(geography.sample_area)
    zones = geography.zones[level].cat.categories
    how = f", matched {listing(match.liberties)}" if match.liberties else ""
    cause = f"Each zone draws on the sample of its own {level} (the sample's {column}{how})."
    problems.append(Problem(cause, severity="note"))
    labels = np.where(match.positions >= 0, zones[match.positions], pool.categories(column))
    rows = codes(pool.frame([column], "persons")[column])[pool.starts[:-1]]
    if MISSING not in zones and (blank := int((labels == MISSING)[rows].sum())):
        cause = f"{blank:,} of the sample's records have no {column}."
        problems.append(Problem(cause, "No zone draws on them.", severity="warning"))
    return SampleArea(geography, column, coded(rows, labels.tolist()))


def _apart_from_namesakes(area: SampleArea, pool: Pool, problems: list[Problem]) -> SampleArea:
    """Keep apart the samples of areas that share a code, such as PUMAs in two states."""
    geography, column, level = area.geography, area.column, str(area.geography.sample_area)
    sample = pool.households if column in pool.households else pool.persons
    for where, frame, name in (("crosswalk", geography.zones, level), ("sample", sample, column)):
        if twin := namesakes(frame, name, np.ones(len(frame), bool)):
            code, wider = twin
            if kind_of(wider) == "state" and (joint := _with_states(area, pool)):
                cause = f"Sample areas of one {level} are told apart by their {wider}."
                problems.append(Problem(cause, severity="note"))
                return joint
            cause = f"In the {where}, {name} {code} is in more than one {wider}, so it cannot be "
            remedy = f"Keep the rows of one {wider}, or give the crosswalk and the sample the same "
            remedy += "codes in a column for the state, or in one that joins the two codes."
            raise InputError(Problem(f"{cause}the sample area.", remedy, remedies=(WHOLE_SAMPLE,)))
    return area


def _with_states(area: SampleArea, pool: Pool) -> SampleArea | None:
    """Split the areas by state, if the crosswalk and the sample have states in common."""
    zones, level = area.geography.zones, str(area.geography.sample_area)
    ours, theirs = state_column(zones.columns), state_column(pool.attributes)
    if not ours or not theirs:
        return None
    states = pd.Categorical(pool.frame([theirs], "persons")[theirs])[pool.starts[:-1]]
    parts = pd.DataFrame({ours: states, level: area.of_candidates})
    if (location := locate_parts(zones[[ours, level]], parts)) is None:
        return None
    elsewhere = parts[level].astype(str) + ", " + parts[ours].astype(str)
    if not same_zones(codes(zones[level]), codes(location.column)):
        at, name = zones.columns.tolist().index(level), f"{ours} + {level}"
        if (level := named(name, zones.columns) or name) not in zones:
            zones = zones.copy(deep=False)
            zones.insert(at, level, location.column)
    found, (_, first) = location.match.positions, group_rows([codes(location.column)], len(zones))
    labels = np.asarray(zones[level])[first[found]]
    areas = pd.Categorical(np.where(found >= 0, labels, elsewhere))
    return SampleArea(replace(area.geography, zones=zones, sample_area=level), area.column, areas)


def _column_for(pool: Pool, name: str | None, level: str) -> str | None:
    if name:
        return named(name, pool.attributes)
    alike = (column for column in pool.attributes if stem(column) == stem(level))
    return named(level, pool.attributes) or next(alike, None)


def apart_from_levels(pool: Pool, levels: Sequence[str], problems: list[Problem]) -> Pool:
    """Prefix the sample's columns that are named as a level, since the output has both."""
    taken = {level.casefold() for level in levels}
    names = {name: APART + name for name in pool.attributes if name.casefold() in taken}
    if not names:
        return pool
    cause = f"The sample's {listing(names)} would clash with a level, and is written as "
    problems.append(Problem(f"{cause}{listing(names.values())}.", severity="note"))
    households, persons = (frame.rename(columns=names) for frame in (pool.households, pool.persons))
    meanings = {names.get(name, name): own for name, own in pool.schema.items()}
    return replace(pool, households=households, persons=persons, meanings=meanings)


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
    if wider and named(wider, geography.zones.columns) is None:
        cause = f'Sample is to be borrowed from "{wider}", which is not a level.'
        raise InputError(Problem(cause, f"The levels are {listing(geography.levels)}."))
    names = geography.zones[geography.sample_area].cat.categories
    unsampled = names.difference(pool.areas.categories[np.unique(pool.areas.codes)])
    if wider is None and unsampled.empty:
        return pool
    categories = pool.areas.categories.append(unsampled.difference(pool.areas.categories))
    pool = replace(pool, areas=pool.areas.set_categories(categories))
    parts = [pool]
    for area, part in _loans(pool, geography, tables if wider is not None else [], wider):
        parts.append(replace(part, areas=coded(np.full(len(part), area), categories)))
    source = f"the same {wider}" if wider else "the whole sample"
    if len(unsampled):
        cause = (
            f"The sample has nobody in {geography.sample_area} {listing(unsampled)}, whose zones"
        )
        problems.append(Problem(f"{cause} draw on {source}.", severity="warning"))
    if wider is not None:
        cause = f"As the study asks, {len(parts) - 1:,} sample areas with empty or thin cells "
        cause += f"borrowed {sum(map(len, parts[1:])):,} records from {source}."
        problems.append(Problem(cause, severity="note"))
    return Pool.concat(parts)


def _loans(
    pool: Pool, geography: Geography, tables: Sequence[ControlTable], wider: str | None
) -> Iterator[tuple[int, Pool]]:
    """Yield each area that needs records, with the records that it borrows."""
    own, zone_areas, count = areas_of(pool, geography)
    level = named(wider, geography.zones.columns) if wider else None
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


def _draw(candidates: Bools, most: int, rng: np.random.Generator) -> Ints:
    return np.sort(rng.permutation(np.flatnonzero(candidates))[:most])


def _for_cells(
    pool: Pool, own: Bools, lenders: Bools, needs: list[Bools], rng: np.random.Generator
) -> Pool:
    """Lend records to thin cells. Each loan weighs as one record, so shares hardly move."""
    weights = np.zeros(len(pool))
    usual = pool.weights[own].mean()
    for members in needs:
        lent = _draw(members & lenders, _MAX_LENT_TO_A_CELL, rng)
        weights[lent] += usual * pool.weights[lent] / pool.weights[lent].sum()
    return replace(pool, weights=weights).take(np.flatnonzero(weights))


def _for_area(pool: Pool, lenders: Bools, areas: Ints, rng: np.random.Generator) -> Pool:
    """Lend records to an empty area, with the total weight of an average area."""
    lent = pool.take(_draw(lenders, _MAX_LENT_TO_AN_AREA, rng))
    usual = pool.weights.sum() / len(np.unique(areas))
    return replace(lent, weights=lent.weights * usual / lent.weights.sum())
