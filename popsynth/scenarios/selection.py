"""What a lever names: its zones, attributes and categories, and the zones that a scenario adds."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from popsynth.core.arrays import Bools, Ints
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.names import normalize_name
from popsynth.core.pool import MISSING, Pool, codes, shown
from popsynth.core.ranges import parse_range, parse_ranges
from popsynth.core.zone_codes import match_codes
from popsynth.core.zone_matching import Location, at_levels, level_named
from popsynth.errors import InputError, Problem, listing
from popsynth.scenarios.baseline import Baseline
from popsynth.study.scenario import NewZone

MAX_CATEGORIES = 24
_AGE = re.compile(r"(^|_| )(p|person)?_?(age|agep|alter|edad|idade|eta|ika|alder)(_| |g|b|c|\d|$)")
_SEX = re.compile(r"(^|_| )(p|person)?_?(sex|sexe|sexo|gender|geschlecht|sukupuoli)(_| |$)")


def named(name: str, known: Sequence[str], what: str) -> str:
    """The run's own spelling, whatever the letter case and spacing."""
    alike = (
        [name]
        if name in known
        else [each for each in known if normalize_name(each) == normalize_name(name)]
    )
    if len(alike) != 1:
        remedy = f"It has {listing(known, most=MAX_CATEGORIES)}."
        raise InputError(Problem(f'The run has no {what} "{name}".', remedy))
    return alike[0]


def pair_shown(pair: tuple[str, str]) -> str:
    return f"{pair[0]}: {shown(pair[1])}"


def categories_of(pool: Pool) -> list[tuple[str, str]]:
    """Every attribute with each of its categories, the households' first."""
    attributes = [*pool.households.columns, *pool.persons.columns]
    return [(name, label) for name in attributes for label in groups_of(pool, name)]


def categories_meant(pool: Pool, attribute: str, label: str) -> list[str]:
    """One category, one of the groups that `groups_of` shows, or all in a range such as "65+"."""
    if group := groups_of(pool, attribute).get(label):
        return group
    known = pool.categories(attribute)
    if label not in known and (wanted := parse_ranges([label]).get(label)):
        spans = {each: span for each in known if (span := parse_range(each))}
        met = [each for each, span in parse_ranges(spans).items() if span.overlaps(wanted)]
        ends = ((max(spans[each].low, 0), spans[each].high) for each in met)
        if met and all(wanted.low <= low and high <= wanted.high for low, high in ends):
            return met
    return [named(label, known, attribute)]


def groups_of(pool: Pool, attribute: str) -> dict[str, list[str]]:
    """An attribute's categories, joined with their neighbours if there are too many to show."""
    known = pool.categories(attribute)
    if len(known) <= MAX_CATEGORIES:
        return {label: [label] for label in known}
    spans = parse_ranges(known)
    ordered = sorted(spans, key=spans.__getitem__)
    step = -(-len(ordered) // (MAX_CATEGORIES - 4)) or 1
    bands = [ordered[start : start + step] for start in range(0, len(ordered), step)]
    groups = {band[0] if len(band) == 1 else f"{band[0]} to {band[-1]}": band for band in bands}
    rest = [label for label in known if label not in spans]
    groups |= {label: [label] for label in rest[:MAX_CATEGORIES]}
    return groups | ({"all others": rest[MAX_CATEGORIES:]} if rest[MAX_CATEGORIES:] else {})


def age_attribute(pool: Pool) -> str | None:
    found = (str(name) for name in pool.persons if _AGE.search(str(name).casefold()))
    return next((name for name in found if len(parse_ranges(pool.categories(name))) > 1), None)


def sex_attribute(pool: Pool) -> str | None:
    found = (str(name) for name in pool.persons if _SEX.search(str(name).casefold()))
    return next((name for name in found if len({*pool.categories(name)} - {MISSING}) == 2), None)


def chosen(geography: Geography, zones: Sequence[str], level: str | None) -> Bools:
    """The smallest zones inside these; all of them if none is named."""
    inside = np.full(len(geography), not zones)
    labels = list(dict.fromkeys(zones))
    # Each round takes the labels of one level, so zones and districts can be named together.
    while labels:
        place = located(geography, labels, level, strict=False)[1]
        inside |= place >= 0
        labels = [labels[at] for at in np.setdiff1d(np.arange(len(labels)), place)]
    return inside


def located(
    geography: Geography, labels: Sequence[str], level: str | None, *, strict: bool = True
) -> tuple[str, Ints]:
    """The level of some distinct labels, and for each smallest zone its label's index or -1.

    Without `level` it is the finest one that has most of them, as spelt if possible. `strict`
    refuses any unknown label; otherwise one known label is enough.
    """
    if not geography.levels:
        raise InputError(Problem("This run has no zones.", "Leave the zones out."))
    levels = [named(level, geography.levels, "level")] if level else geography.levels
    found = (one for one in at_levels(geography.zones, labels) if one.level in levels)
    best = max(found, key=lambda one: _closeness(one, labels)[:2])
    level, positions, column = str(best.level), best.match.positions, best.column
    if (positions < 0).any() if strict else (positions < 0).all():
        absent = listing(np.array(labels)[positions < 0], most=4)
        remedy = f"Its zones are {listing(column.cat.categories, most=4)}."
        raise InputError(Problem(f"The run has no {level} {absent}.", remedy))
    label_of = np.full(len(column.cat.categories) + 1, -1)
    label_of[positions] = np.arange(len(labels))
    return level, label_of[codes(column)]


def level_of_column(geography: Geography, name: str, labels: Sequence[str]) -> str | None:
    """The level that a file's column of zones is of: by its name, or else by its labels.

    Districts 1 to 5 are not zones 1 to 5 of 90, so a tie goes to the level that they fill.
    """
    level = level_named(geography.zones, name)
    found = [one for one in at_levels(geography.zones, labels) if one.match.matched]
    if not found or level in [one.level for one in found]:
        return level
    return max(found, key=lambda one: _closeness(one, labels)).level


def _closeness(found: Location, labels: Sequence[str]) -> tuple[float, int, float]:
    """District 2 is not zone 02, though 2 finds 02 where no level has a 2."""
    of_labels, of_level = found.fit
    return of_labels, int(found.column.cat.categories.isin(labels).sum()), of_level


def choices(geography: Geography, new: Sequence[str]) -> dict[str, list[str]]:
    """Each level's zones, with the new ones at the finest."""
    return {
        level: [*geography.zones[level].cat.categories, *(() if at else new)]
        for at, level in enumerate(geography.levels)
    }


def unused_name(geography: Geography, new: Sequence[str]) -> str:
    taken = set(choices(geography, new)[geography.levels[0]])
    return next(name for n in count(1) if (name := f"New zone {n}") not in taken)


def with_new_zone(baseline: Baseline, new: NewZone) -> Baseline:
    """The baseline with an empty zone at the end, so that all others keep their numbers."""
    geography, name = baseline.geography, new.name.strip()
    level, place = located(geography, [new.like], next(iter(geography.levels), None))
    column = geography.zones[level]
    if match_codes([name], list(column.cat.categories)).matched:
        raise InputError(Problem(f"The run already has a {level} {name}.", "Choose another name."))
    # A zone has several rows where there are target years, or where the crosswalk splits it.
    models = np.flatnonzero(place >= 0)
    every = np.concatenate([np.arange(len(geography)), models])
    zones = geography.zones.take(every).reset_index(drop=True)
    zones[level] = zones[level].cat.add_categories([name])
    zones.loc[len(geography) :, level] = name
    population = replace(
        baseline.population,
        geography=replace(geography, zones=zones, shares=geography.shares[every]),
        starts=np.pad(baseline.population.starts, (0, len(models)), "edge"),
    )
    like = str(column.iloc[models[0]])
    controls = tuple(_with_rows(table, level, models, like, name) for table in baseline.controls)
    return replace(
        baseline, population=population, controls=controls, models=baseline.models[every]
    )


def _with_rows(table: ControlTable, level: str, models: Ints, like: str, name: str) -> ControlTable:
    """A new zone joins its model's wider zones, and has rows of its own at the finest level."""
    rows = table.row_of_zone[models]
    if table.level != level:
        return replace(table, row_of_zone=np.concatenate([table.row_of_zone, rows]))
    copied = np.unique(rows[rows >= 0])
    own = np.where(rows >= 0, len(table.zones) + np.searchsorted(copied, rows), -1)
    return replace(
        table,
        zones=(*table.zones, *(table.zones[row].replace(like, name, 1) for row in copied)),
        targets=np.pad(table.targets, ((0, len(copied)), (0, 0))),
        row_of_zone=np.concatenate([table.row_of_zone, own]),
    )
