"""The sample area: which part of the sample each zone draws on."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.arrays import coded, group_rows
from popsynth.controls.dimensions import APART
from popsynth.errors import InputError, Problem, listing
from popsynth.geography import Geography
from popsynth.geography.codes import CodeMatch, match_codes
from popsynth.geography.levels import level_named, same_zones
from popsynth.geography.parts import locate_parts, namesakes, state_column
from popsynth.pool import MISSING, Pool, codes
from popsynth.study.controls import GeographySettings
from popsynth.study.remedy import WHOLE_SAMPLE, Finding
from popsynth.tables.text import named, plain
from popsynth.tables.zone_parts import kind_of

# A level that the sample covers less well is a respondent's address, not the survey's strata.
_COVERED = 0.9


class SampleArea(NamedTuple):
    geography: Geography
    """With its `sample_area`, which may be a new level: a state and a PUMA together."""
    column: str
    """The sample's column for that level."""
    of_candidates: pd.Categorical
    """Each candidate's zone, spelt as in the geography."""


def stem(name: str) -> str:
    """A level's name without the ending that marks a code: PUMA5CE and puma_id are both `puma`."""
    return re.sub(r"(?<=\w{3})(\d|ce|fp|id|code)+$", "", plain(name))


def find_area(
    pool: Pool,
    geography: Geography,
    levels: Sequence[str],
    settings: GeographySettings,
    problems: list[Problem],
) -> SampleArea | None:
    """The level that the study names, or else the first of `levels` that the sample covers."""
    if settings.sample_area == "":
        return None
    if settings.sample_area:
        # The level `state + PUMA` is made below, from the last of its parts.
        chosen = level_named(geography.zones, settings.sample_area.rpartition(" + ")[2])
        if (chosen := chosen or level_named(geography.zones, settings.sample_area)) is None:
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
        remedy = "Choose its column on the Controls page, or as sample_column in study.toml."
        errors = [replace(misfit, severity="error") for misfit in misfits]
        raise InputError(*errors or [Problem(cause, remedy)])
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
    """Two states' PUMAs of one number are not to share their sample."""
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
            raise InputError(Finding(f"{cause}the sample area.", remedy, remedies=(WHOLE_SAMPLE,)))
    return area


def _with_states(area: SampleArea, pool: Pool) -> SampleArea | None:
    """The areas by state as well, if the crosswalk and the sample have states in common."""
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
        if (level := level_named(zones, name) or name) not in zones:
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
    return replace(pool, households=households, persons=persons)
