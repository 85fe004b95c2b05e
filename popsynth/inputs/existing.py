"""Reading a population that another program made, with its zones and its ids."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Ints, coded, groups_in_order
from popsynth.core.geography import Geography, tidied
from popsynth.core.ids import Ids, ids_from
from popsynth.core.names import named
from popsynth.core.order import in_display_order
from popsynth.core.pool import PERSONAL, Pool, codes
from popsynth.core.population import Population
from popsynth.core.schema import MISSING
from popsynth.core.words import Words, bare_words
from popsynth.core.zone_codes import in_one_spelling, kind_of, match_codes
from popsynth.core.zone_matching import locate, straddling
from popsynth.errors import InputError, Problem, listing, raise_errors
from popsynth.inputs.crosswalk import read_crosswalk
from popsynth.inputs.sample.meanings import with_aliases
from popsynth.inputs.sample.membership import (
    HOUSEHOLD_ID_NAMES,
    MEMBER_NAMES,
    PERSON_ID_NAMES,
    household_id,
    is_unique,
    link,
)
from popsynth.inputs.sample.read import open_sources, sample_from
from popsynth.inputs.sample.shaping import without
from popsynth.inputs.sample.survey_file import SampleFile
from popsynth.inputs.sample.weights import weight_columns
from popsynth.study import Study
from popsynth.study.sections import GeographySettings
from popsynth.tables.words import SETTING, ZONE, holds_years

# Every row is one household or person, and keeps its values.
_AS_IT_IS = {"weight": "", "person_weight": "", "group_quarters": "", "recognize": False}
_OF_HOME = Words("home hh household residence id code no nr")
_ZONE_COLUMN = "zone_column"


class Existing(NamedTuple):
    population: Population
    study: Study
    """With every guess filled in."""
    problems: list[Problem]
    member: str | None
    """The column that numbered each household's members."""


def read_existing(study: Study) -> Existing:
    """Read the study's sample as a population. A person who cannot be placed is an error."""
    problems: list[Problem] = []
    settings = study.sample.model_copy(update=_AS_IT_IS)
    households, persons = open_sources(settings, problems)
    key = _household_key(households, persons, settings.household_id)
    person_key = _person_key(persons, key, settings.person_id)
    apart = _add_resident_records(households, persons, key) if key else pd.Index([])
    for file in filter(None, (households, persons)):
        _warn_of_weights(file)
    raise_errors(problems)

    # The reader's notes speak of a sample, and its guesses are said again below.
    said: list[Problem] = []
    for file in filter(None, (households, persons)):
        file.problems = said
    settings = settings.model_copy(update={"household_id": key, "person_id": person_key})
    sample, linked = sample_from(households, persons, settings, said)
    problems += (problem for problem in said if problem.severity != "note")
    whole, pool = linked.pool, with_aliases(sample.pool, study.categories)
    geography, zones, places = _zones(whole, study.geography, problems)
    taken = [*places, person_key, *(PERSONAL + name for name in places)]
    # A donor's id repeats in a population, and so does not look like one by its values.
    donors = [name for name in pool.attributes if settings.attributes is None and _is_id(name)]
    pool = without(pool, [*taken, *donors])

    person_ids = ids_from(whole.persons[person_key]) if person_key else linked.rows + 1
    household_ids = person_ids
    if key:
        assert whole.donors is not None
        pool = replace(pool, is_household=~np.asarray(whole.donors.isin(apart)))
        household_ids = _household_ids(pool, person_ids)
    left = [own.name for own in sample.columns if own.name not in (*taken, *pool.attributes, key)]
    problems += _notes(pool, geography, key, person_key, left)

    columns = {name: own for name, own in sample.settings.columns.items() if name in pool.schema}
    study = study.updated(
        sample=dict(sample.settings) | {"attributes": pool.attributes, "columns": columns},
        # If its zones are changed, newcomers are copies of households from anywhere in it.
        geography={"sample_area": "", "sample_column": next(iter(places), "")},
    )
    population = Population.of_residents(pool, geography, zones, household_ids, person_ids)
    return Existing(population, study, problems, linked.member)


def _is_id(name: str) -> bool:
    names = [*HOUSEHOLD_ID_NAMES, *PERSON_ID_NAMES]
    return "serial" in name.lower() or bool(named(name.removeprefix(PERSONAL), names))


def _household_key(households: SampleFile | None, persons: SampleFile, given: str | None) -> str:
    """Return the column that holds households together, or "" if there are only persons."""
    if households:
        return persons.require(household_id(households, persons, given), "the household id")
    if given is not None:
        return given and persons.require(given, "the household id")
    names = (name for name in HOUSEHOLD_ID_NAMES if name.startswith("h"))
    return next(filter(None, map(persons.find, names)), "")


def _person_key(persons: SampleFile, household_key: str, given: str | None) -> str:
    """Return the column of the persons' ids, or "" if they are to be numbered by row."""
    if given is None:
        names = filter(None, map(persons.find, (*PERSON_ID_NAMES, "id")))
        found = [name for name in names if name != household_key]
    else:
        found = [persons.require(given, "the person id")] if given else []
    for name in found:
        if is_unique(column := persons.frame[name]) and not (column == MISSING).any():
            return name
    for name in found[:1]:
        column = persons.frame[name]
        persons.report(
            f"{name} is empty or on an earlier row too, so it cannot be the person id.",
            "Name another column." if given else "The persons are numbered by their rows instead.",
            "error" if given else "warning",
            (column.duplicated() | (column == MISSING)).to_numpy(),
            setting="sample.person_id",
        )
    return ""


def _add_resident_records(households: SampleFile | None, persons: SampleFile, key: str) -> pd.Index:
    """Give each person whose household id is empty a record of their own, and return its id."""
    column = persons.frame[key]
    apart = (column == MISSING).to_numpy()
    if households:
        owners = link(households, persons, key)
        cause = f"The household of these persons is not in {households.name}."
        remedy = "Add it, or leave their household id empty if they live in group quarters."
        persons.report(cause, remedy, rows=(owners < 0) & ~apart)
        vacant = np.bincount(owners[owners >= 0], minlength=len(households.frame)) == 0
        cause = f"These households have nobody in {persons.name}, and are left out."
        households.report(cause, severity="warning", rows=vacant)
    ids = pd.Index([f"none ({row + 1})" for row in persons.frame.index[apart]])
    if ids.empty:
        return ids
    rows = np.where(apart, len(column.cat.categories) + np.cumsum(apart) - 1, codes(column))
    persons.frame = persons.frame.assign(**{key: coded(rows, column.cat.categories.append(ids))})
    if households:
        own, records = persons.frame[apart], {}
        for name, values in households.frame.items():
            twin = persons.find(str(name))
            added = own[twin].array if twin else pd.Categorical([MISSING] * len(ids))
            records[name] = pd.Categorical(np.append(np.asarray(values), np.asarray(added)))
        index = households.frame.index
        households.frame = pd.DataFrame(records, index.append(index[-1:].repeat(len(ids))))
    return ids


def _household_ids(pool: Pool, person_ids: Ids) -> Ids:
    """Return each household's id. A person with no household gets their own id instead."""
    assert pool.donors is not None
    ids, own = ids_from(pool.donors[pool.is_household]), person_ids[pool.starts[:-1]]
    if not len(ids):
        return own
    every = own.astype(str).astype(object) if ids.dtype == object else np.zeros(len(own), np.int64)
    every[pool.is_household] = ids
    return every


def _warn_of_weights(file: SampleFile) -> None:
    if names := [name for name in weight_columns(file) if (file.numbers(name) != 1).any()]:
        cause = f"{listing(names)} looks like a weight, but each row is counted once."
        file.report(cause, "If this is a survey, synthesize a population from it.", "warning")


def _zones(
    pool: Pool, settings: GeographySettings, problems: list[Problem]
) -> tuple[Geography, Ints, list[str]]:
    """Return the geography, each candidate's zone, and the columns of zones, finest first."""
    crosswalk = None
    if settings.crosswalk:
        crosswalk, notes = read_crosswalk(settings)
        problems += notes
    sizes = crosswalk.zones.nunique() if crosswalk else pd.Series()
    levels = list(sizes.sort_values(ascending=False, kind="stable").index)
    names = _zone_columns(pool, settings.sample_column, levels)
    if not names:
        cause, remedy = "No column is named as the zone of a home", "Say which is."
        if crosswalk:
            raise InputError(Problem(f"{cause}.", remedy, setting=_ZONE_COLUMN))
        if settings.sample_column is None:
            cause = f"{cause}, so everyone is in one zone."
            problems.append(Problem(cause, remedy, severity="warning", setting=_ZONE_COLUMN))
        return Geography.whole(), np.zeros(len(pool), np.int64), []
    homes = pd.DataFrame({name: _at_home(pool, name) for name in names})
    if blank := int((homes[names[0]] == MISSING).sum()):
        cause = f"{names[0]} is empty for {blank:,} of the {pool.unit}."
        remedy = "Give each a zone, or name another column."
        raise InputError(Problem(cause, remedy, setting=_ZONE_COLUMN))
    zones = codes(homes[names[0]])
    if crosswalk:
        start = named(levels[0], names)
        if start in (None, names[0]) or named(names[0], levels):
            return _in_crosswalk(homes, crosswalk, problems)
        # The crosswalk starts at a wider level than the homes have.
        wider, rows, used = _in_crosswalk(homes.loc[:, start:], crosswalk, problems)
        homes = homes.drop(columns=used).join(wider.zones.take(rows).reset_index(drop=True))
        if len(straddling(zones, rows)):
            cause = f"Some zones of {names[0]} lie in several of {start}."
            remedy = "Correct them, or say which column has the zones."
            raise InputError(Problem(cause, remedy, setting=_ZONE_COLUMN))
    homes = homes[_nesting(homes, zones)]
    first = np.unique(zones, return_index=True)[1]
    geography = Geography(tidied(homes.take(first)), np.ones(len(first)))
    return geography, zones, [name for name in names if named(name, geography.levels)]


def _zone_columns(pool: Pool, given: str | None, levels: list[str]) -> list[str]:
    """List the columns named as a level or a home's zone: the given one, then the finest."""
    names = list(dict.fromkeys([*pool.households.columns, *pool.persons.columns]))
    if given == "":
        return []
    if given and not named(given, names):
        cause = f'There is no column "{given}" to use as the zone.'
        remedy = f"The files have {listing(names, most=20)}."
        raise InputError(Problem(cause, remedy, setting=_ZONE_COLUMN))
    first = named(given or "", names)
    found = [name for name in names if name == first or named(name, levels) or _is_zone(name)]
    counts = {name: len({*_at_home(pool, name).cat.categories} - {MISSING}) for name in found}
    # Where only a few zones are inhabited, the crosswalk tells which of two levels is the finer.
    rank = {name: levels.index(own) if (own := named(name, levels)) else -1 for name in found}
    return sorted(found, key=lambda name: (name != first, -counts[name], rank[name]))


def _is_zone(name: str) -> bool:
    bare = " ".join(word for word in bare_words(name).split() if not _OF_HOME.are(word))
    return bare == "mgra" or (any(map(ZONE.are, (bare, kind_of(name)))) and not SETTING.are(bare))


def _at_home(pool: Pool, name: str) -> "pd.Series[str]":
    """Return each candidate's zone in this column, from whichever file has it."""
    if name in pool.households:
        column = pool.households[name]
    else:
        column = pool.persons[name].take(pool.starts[:-1]).reset_index(drop=True)
    return pd.Series(in_display_order(in_one_spelling(column.cat.remove_unused_categories())))


def _nesting(levels: pd.DataFrame, zones: Ints) -> list[str]:
    """Return the levels that split none of these zones."""
    return [name for name in levels.columns if not len(straddling(zones, codes(levels[name])))]


def _in_crosswalk(
    homes: pd.DataFrame, crosswalk: Geography, problems: list[Problem]
) -> tuple[Geography, Ints, list[str]]:
    name = str(homes.columns[0])
    labels = homes[name].cat.categories
    found = locate(crosswalk.zones, labels.tolist(), name, least=0)
    if found is None or found.level is None or found.match.matched < len(labels):
        lacking = labels[found.match.positions < 0] if found and found.level else labels
        cause = f"People live in {name} {listing(lacking)}, which the crosswalk does not have."
        raise InputError(Problem(cause, "Add a row for each.", setting="geography.crosswalk"))
    own = codes(found.column)
    levels = sorted(
        _nesting(crosswalk.zones, own),
        key=lambda level: (level != found.level, -crosswalk.zones[level].nunique()),
    )
    if finer := [level for level in crosswalk.levels if level not in levels]:
        cause = f"The crosswalk's {listing(finer)} is not used, as it divides zones of {name}."
        problems.append(Problem(cause, severity="warning"))
    _, first = groups_in_order([own], len(own))
    geography = Geography(tidied(crosswalk.zones[levels].take(first)), np.ones(len(first)))
    zones = pd.Index(own[first]).get_indexer(pd.Index(found.match.positions))[codes(homes[name])]
    wider = {other: level for other in homes.columns[1:] if (level := named(other, levels))}
    for other, level in wider.items():
        ours, theirs = homes[other], geography.zones[level]
        known = match_codes(list(ours.cat.categories), list(theirs.cat.categories)).positions
        if len(wrong := homes[name][known[codes(ours)] != codes(theirs)[zones]].unique()):
            cause = f"The population and the crosswalk put {name} {listing(wrong)} in different "
            raise InputError(Problem(f"{cause}zones of {level}.", "Correct one of them."))
    return geography, zones, [name, *wider]


def _notes(
    pool: Pool, geography: Geography, key: str, person_key: str, left: list[str]
) -> Iterator[Problem]:
    ids = f"The ids are {listing(filter(None, [key, person_key]))}." if key or person_key else ""
    rows = "" if person_key else "The persons are numbered by their rows."
    levels = f"The levels are {listing(geography.levels)}." if geography.levels else ""
    kept = f"The attributes are {listing(pool.attributes, most=20)}."
    yield from (Problem(text, severity="note") for text in (ids, rows, levels, kept) if text)
    if left := [name for name in left if not named(name, MEMBER_NAMES)]:
        yield Problem(f"Left out as other ids or weights: {listing(left)}.", severity="note")
    if apart := int((~pool.is_household).sum()) * pool.has_households:
        cause = f"{apart:,} persons have no household id, and are residents of group quarters."
        yield Problem(cause, severity="note")
    for name in pool.attributes:
        if holds_years(name, pool.column(name)) and len(years := pool.categories(name)) > 1:
            cause = f"{name} holds {listing(years)}, and all are counted as one population."
            remedy = "If those are target years, import each on its own."
            yield Problem(cause, remedy, severity="warning")
