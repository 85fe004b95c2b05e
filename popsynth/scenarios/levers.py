"""What each kind of lever does to a draft."""

from dataclasses import replace

import numpy as np

from popsynth.core.arrays import Bools
from popsynth.core.zone_matching import select_zones
from popsynth.errors import InputError, Problem, listing
from popsynth.scenarios import lever_files, projected
from popsynth.scenarios.baseline import Baseline, ratio, together
from popsynth.scenarios.draft import Draft
from popsynth.scenarios.goals import Goal
from popsynth.scenarios.selection import ages_of, categories_named, groups_of, one_of
from popsynth.scenarios.wording import in_words, where
from popsynth.study.scenario import (
    Cells,
    Development,
    Grow,
    Lever,
    Migration,
    Pin,
    Projected,
    Share,
    TableLever,
)


def turn_of(lever: Lever) -> int:
    """Return the lever's turn. Levers of the same turn act in the planner's order.

    Those that move people go first. Shares then need to know which empty zones a table fills, and
    pins which zones change at all.
    """
    return {"table": 1, "cells": 1, "projection": 1, "share": 2, "pin": 3}.get(lever.kind, 0)


def pull(draft: Draft, lever: Lever) -> None:
    """Apply a lever to the draft. Each target year is its own population, and gets it in full."""
    geography = draft.baseline.geography
    zones = select_zones(geography, lever.zones, lever.level) & _in_year(draft.baseline, lever)
    years = [year for year in geography.by_year().values() if year[zones].any()]
    # The numbers of `Cells` are for all its zones together, in however many years they are.
    for year in [zones] if isinstance(lever, Cells) else years:
        _pull(draft, lever, zones & year, year)


def _in_year(baseline: Baseline, lever: Lever) -> Bools:
    """Select the zones of the lever's year. A table's year may be its file's and not the run's."""
    geography, year = baseline.geography, str(lever.year)
    if geography.years is not None and year in geography.year_labels:
        return (geography.years == year).to_numpy()
    is_dated_table = isinstance(lever, TableLever) and lever_files.years_in(baseline, lever.file)
    if lever.year is None or is_dated_table or isinstance(lever, Projected):
        return np.ones(len(geography), bool)
    known = listing(geography.year_labels)
    remedy = f"Choose among {known}." if known else "Leave the year out."
    raise InputError(Problem(f"The run has no target year {year}.", remedy))


def _pull(draft: Draft, lever: Lever, zones: Bools, year: Bools) -> None:
    match lever:
        case Grow():
            _grow(draft, lever, zones)
        case Development():
            _develop(draft, lever, zones)
        case Migration():
            _migrate(draft, lever, zones, year)
        case Share():
            _share(draft, lever, zones)
        case Pin():
            _pin(draft, lever, zones)
        case Cells():
            _cells(draft, lever, zones)
        case Projected():
            projected.take_on(draft, lever, zones, year)
        case TableLever():
            found, problems = lever_files.read_controls(draft.baseline, lever, zones)
            for table in found:
                rows = np.where(year, table.row_of_zone, -1)
                draft.goals.append(Goal(in_words(lever), replace(table, row_of_zone=rows)))
            draft.problems += problems


def _grow(draft: Draft, lever: Grow, zones: Bools) -> None:
    unit = lever.counts if draft.baseline.pool.has_households else "persons"
    if lever.percent is None:
        amounts = draft.shared_out(lever.number or 0, zones, unit)
    else:
        amounts = draft.sizes(unit) * zones * lever.percent / 100
        _has_people(draft, lever, zones)
    draft.move(in_words(lever), amounts, unit)
    # Households are met in any case, and persons only if the search aims at them.
    if unit != draft.baseline.unit and amounts.any():
        persons = draft.baseline.counting({}, unit)
        draft.described.append(together(persons, zones, where(lever), np.zeros(1)))


def _develop(draft: Draft, lever: Development, zones: Bools) -> None:
    baseline, mix = draft.baseline, []
    for attribute, percents in lever.mix.items():
        if (total := sum(percents.values())) > 100.001:
            cause = f"The percentages of {attribute} add up to {total:g}."
            raise InputError(Problem(cause, "Make them 100 at most."))
        shares = {label: percent / 100 for label, percent in percents.items()}
        mix += [_shares(baseline, lever, zones, attribute, shares)] if shares else []
    amounts = draft.shared_out(lever.households, zones, baseline.unit)
    draft.move(in_words(lever), amounts, baseline.unit, mix)


def _migrate(draft: Draft, lever: Migration, zones: Bools, year: Bools) -> None:
    baseline, mix = draft.baseline, []
    amounts, places = lever_files.net_movers(draft, lever, zones, year)
    draft.described += [places] if amounts.any() else []
    if age := ages_of(baseline.pool):
        ages = lever.ages or lever_files.usual_ages(baseline)
        if not (total := sum(ages.values())):
            raise InputError(Problem("The movers' ages are all 0.", "Give some age a share."))
        given = {label: share / total for label, share in ages.items()}
        goal = _shares(baseline, lever, zones, age.name, given)
        targets = np.repeat(goal.table.targets, len(places.zones), axis=0)
        table = replace(places, name=goal.table.name, cells=goal.table.cells, targets=targets)
        mix.append(replace(goal, table=table))
    elif lever.ages:
        remedy = "Give an attribute the role of age, or leave the ages out."
        raise InputError(Problem("The run has no age.", remedy, setting="sample.columns"))
    else:
        draft.warn(in_words(lever), "moves people of all ages alike, since the run has no age.")
    draft.move(in_words(lever), amounts, "persons", mix if amounts.any() else [])


def _shares(
    baseline: Baseline, lever: Lever, zones: Bools, attribute: str, shares: dict[str, float]
) -> Goal:
    attribute = baseline.pool.attribute(attribute).name
    groups = {label: categories_named(baseline.pool, attribute, label) for label in shares}
    targets = np.array(list(shares.values()))
    table = together(baseline.counting({attribute: groups}), zones, where(lever), targets)
    return Goal(in_words(lever), table, as_shares=True)


def _share(draft: Draft, lever: Share, zones: Bools) -> None:
    baseline, pool = draft.baseline, draft.baseline.pool
    attribute = pool.attribute(lever.attribute).name
    values = [v for label in lever.categories for v in categories_named(pool, attribute, label)]
    table = baseline.counting({attribute: {" or ".join(lever.categories): values}})
    goal = Goal(in_words(lever), together(table, zones, where(lever), np.zeros(1)), as_shares=True)
    present = goal.as_reached(baseline, draft.weights).table.targets
    share = present + (lever.points or 0) / 100 if lever.percent is None else lever.percent / 100
    share = np.reshape(share, (1, 1))
    if not 0 <= share.item() <= 1:
        draft.warn(goal.lever, f"would make it {share.item():.1%}, and stops at 0% or 100%.")
    if _has_people(draft, lever, zones):
        draft.goals.append(replace(goal, table=replace(goal.table, targets=share.clip(0, 1))))


def _pin(draft: Draft, lever: Pin, zones: Bools) -> None:
    baseline = draft.baseline
    attribute = baseline.pool.attribute(lever.attribute).name
    table = baseline.counting({attribute: groups_of(baseline.pool, attribute)})
    counts = baseline.by_zone(table, baseline.weights)[baseline.models]
    whole = counts.sum(axis=1, keepdims=True)
    # A zone that no other lever is on has its shares already, and must not change.
    moving = np.any([draft.touched, *(goal.zones for goal in draft.goals)], axis=0)
    if (zones := zones & moving & (whole[:, 0] > 0)).any():
        table = baseline.zone_by_zone(table, zones, ratio(counts, whole))
        draft.goals.append(Goal(in_words(lever), table, as_shares=True))


def _cells(draft: Draft, lever: Cells, zones: Bools) -> None:
    controls = {table.name: table for table in draft.baseline.controls}
    table = controls[one_of(lever.table, list(controls), "control table")]
    labels = [cell.label for cell in table.cells]
    targets = np.full(len(labels), np.nan)
    for label, value in lever.values.items():
        targets[labels.index(one_of(label, labels, "cell"))] = value
    if lever.values:
        table = together(table, zones, where(lever), targets)
        # Pinning a number at what it is already must leave the others as they are.
        draft.goals.append(Goal(in_words(lever), table, leads=False))


def _has_people(draft: Draft, lever: Lever, zones: Bools) -> bool:
    filled = [goal.zones for goal in draft.goals if not goal.as_shares]
    if (zones & np.any([draft.sizes("persons") > 0, *filled], axis=0)).any():
        return True
    draft.warn(in_words(lever), "does nothing, since nobody lives there.")
    return False
