"""Which zones a lever is on, and the zones that a scenario adds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from popsynth.arrays import Bools, Ints
from popsynth.controls.table import ControlTable
from popsynth.errors import InputError, Problem, listing
from popsynth.geography import Geography
from popsynth.geography.codes import match_codes
from popsynth.geography.levels import Location, at_levels, level_named
from popsynth.pool import codes
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.names import named
from popsynth.study.scenario import NewZone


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
