"""What a lever names: its zones, attributes and categories, and the zones that a scenario adds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from popsynth.core.arrays import Ints
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.labels import categories_meant
from popsynth.core.names import named
from popsynth.core.pool import Pool
from popsynth.core.schema import Attribute, shown
from popsynth.core.zone_codes import match_codes
from popsynth.core.zone_matching import select_zones
from popsynth.errors import InputError, Problem, listing
from popsynth.scenarios.baseline import Baseline
from popsynth.study.scenario import NewZone

MAX_CATEGORIES = 24


def pair_shown(pool: Pool, pair: tuple[str, str]) -> str:
    labels = pool.schema[pair[0]].labels if pair[0] in pool.schema else {}
    return f"{pair[0]}: {shown(labels.get(pair[1], pair[1]))}"


def categories_of(pool: Pool) -> list[tuple[str, str]]:
    """List every attribute with each of its categories, the households' first."""
    attributes = [*pool.households.columns, *pool.persons.columns]
    return [(name, label) for name in attributes for label in groups_of(pool, name)]


def groups_of(pool: Pool, attribute: str) -> dict[str, list[str]]:
    """Return an attribute's categories, with neighbours joined if there are too many to show."""
    known = pool.categories(attribute)
    if len(known) <= MAX_CATEGORIES:
        return {label: [label] for label in known}
    spans = pool.schema[attribute].ranges
    ordered = sorted(spans, key=spans.__getitem__)
    step = -(-len(ordered) // (MAX_CATEGORIES - 4)) or 1
    bands = [ordered[start : start + step] for start in range(0, len(ordered), step)]
    groups = {band[0] if len(band) == 1 else f"{band[0]} to {band[-1]}": band for band in bands}
    rest = [label for label in known if label not in spans]
    groups |= {label: [label] for label in rest[:MAX_CATEGORIES]}
    return groups | ({"all others": rest[MAX_CATEGORIES:]} if rest[MAX_CATEGORIES:] else {})


def ages_of(pool: Pool) -> Attribute | None:
    """Return the age attribute, if the run has one whose categories are ranges of years."""
    age = pool.with_role("age")
    return age if age and age.unit == "persons" and len(age.ranges) > 1 else None


def one_of(name: str, known: Sequence[str], what: str) -> str:
    """Return the run's own spelling of a table, cell or place, whatever the case and spacing."""
    if (found := named(name, known)) is None:
        remedy = f"It has {listing(known, most=MAX_CATEGORIES)}."
        raise InputError(Problem(f'The run has no {what} "{name}".', remedy))
    return found


def categories_named(pool: Pool, attribute: str, label: str) -> list[str]:
    """Return the categories of a label from `groups_of`, or else match it as a control's."""
    return groups_of(pool, attribute).get(label) or categories_meant(label, pool.schema[attribute])


def choices(geography: Geography, new: Sequence[str]) -> dict[str, list[str]]:
    """List each level's zones, with the new ones at the finest level."""
    return {
        level: [*geography.zones[level].cat.categories, *(() if at else new)]
        for at, level in enumerate(geography.levels)
    }


def unused_name(geography: Geography, new: Sequence[str]) -> str:
    taken = set(choices(geography, new)[geography.levels[0]])
    return next(name for n in count(1) if (name := f"New zone {n}") not in taken)


def with_new_zone(baseline: Baseline, new: NewZone) -> Baseline:
    """Add an empty zone to the end of the baseline, so that all others keep their numbers."""
    geography, name = baseline.geography, new.name.strip()
    level = next(iter(geography.levels), "")
    # A zone has several rows where there are target years, or where the crosswalk splits it.
    models = np.flatnonzero(select_zones(replace(geography, years=None), [new.like], level))
    column = geography.zones[level]
    if match_codes([name], list(column.cat.categories)).matched:
        raise InputError(Problem(f"The run already has a {level} {name}.", "Choose another name."))
    every = np.concatenate([np.arange(len(geography)), models])
    extended = geography.take(every)
    zones = extended.zones
    zones[level] = zones[level].cat.add_categories([name])
    zones.loc[len(geography) :, level] = name
    population = replace(
        baseline.population,
        geography=extended,
        starts=np.pad(baseline.population.starts, (0, len(models)), "edge"),
    )
    controls = tuple(_with_rows(table, level, models, name) for table in baseline.controls)
    return replace(
        baseline, population=population, controls=controls, models=baseline.models[every]
    )


def _with_rows(table: ControlTable, level: str, models: Ints, name: str) -> ControlTable:
    """Put a new zone in its model's wider zones, or give it its own rows at the finest level."""
    rows = table.row_of_zone[models]
    if table.level != level:
        return replace(table, row_of_zone=np.concatenate([table.row_of_zone, rows]))
    copied = np.unique(rows[rows >= 0])
    own = np.where(rows >= 0, len(table.zones) + np.searchsorted(copied, rows), -1)
    return replace(
        table,
        zones=(*table.zones, *[name] * len(copied)),
        targets=np.pad(table.targets, ((0, len(copied)), (0, 0))),
        row_of_zone=np.concatenate([table.row_of_zone, own]),
    )
