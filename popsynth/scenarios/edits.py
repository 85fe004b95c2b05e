"""The edits that the page makes to a scenario: from a file, a map's zones or a grid's cells."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from popsynth.core.geography import Geography
from popsynth.core.names import free_name
from popsynth.core.zone_codes import match_codes
from popsynth.errors import InputError, Problem
from popsynth.projection.result import CELLS_FILE, RECORD_FILE
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.lever_files import read_forecast, years_in, zones_of
from popsynth.scenarios.preview import Preview
from popsynth.scenarios.selection import choices
from popsynth.study.scenario import Cells, Grow, Lever, Migration, Projected, Scenario, Variant


def lever_on_file(baseline: Baseline, kind: str, file: Path) -> dict[str, Any]:
    """Return a new `table` or `migration` lever's settings, or refuse an unreadable file."""
    if kind == "table":
        return {"kind": kind, "file": file, "year": max(years_in(baseline, file), default=None)}
    places = read_forecast(file).index
    place = None if zones_of(baseline.geography, places) else places[0]
    return {"kind": kind, "file": file, "place": place}


def lever_on_projection(folder: Path | str, year: int | None = None, **more: Any) -> Projected:
    """Make a lever that takes the zones to a year of the projection saved in `folder`."""
    files = {"file": Path(folder, CELLS_FILE), "record": Path(folder, RECORD_FILE)}
    return Projected.checked({"kind": "projection", "year": year, **files, **more})


def changed_zones(view: Preview) -> list[str]:
    """List the changed zones at the finest level, or none if all or none of them changed."""
    if view.touched.all() or not view.touched.any():
        return []
    return list(dict.fromkeys(view.baseline.geography.zones.iloc[:, 0][view.touched]))


def with_zones(scenario: Scenario, at: int | None, level: str, zones: list[str]) -> list[Lever]:
    """Return the levers with one moved to these zones. If `at` is None, add one that grows them."""
    levers = list(scenario.levers)
    if at is None:
        return [*levers, Grow(kind="grow", percent=10, level=level, zones=zones)]
    levers[at] = levers[at].model_copy(update={"level": level, "zones": zones})
    return levers


def with_zone_renamed(
    geography: Geography, scenario: Scenario, at: int, name: str
) -> dict[str, object]:
    """Return the changes that rename a new zone, also in the levers that are on it.

    Levers know zones by name alone, so a name that would also mean another zone is refused.
    """
    zones, old = list(scenario.new_zones), scenario.new_zones[at].name
    others = [zone.name for zone in zones[:at] + zones[at + 1 :]]
    for level, labels in choices(geography, others).items():
        if match_codes([name], list(dict.fromkeys(labels))).matched:
            cause = f"There is already a {level} {name}, so this one is still {old}."
            raise InputError(Problem(cause, "Choose another name."))
    zones[at] = zones[at].model_copy(update={"name": name})
    levers = [
        lever.model_copy(update={"zones": [name if z == old else z for z in lever.zones]})
        if lever.level not in geography.levels[1:]
        else lever
        for lever in scenario.levers
    ]
    return {"new_zones": zones, "levers": levers}


def with_cells(
    scenario: Scenario,
    table: str,
    level: str | None,
    zones: list[str],
    year: str,
    numbers: Mapping[str, float],
) -> list[Lever]:
    """Return the levers with these cells set in these zones and this year. NaN frees a cell."""
    levers = list(scenario.levers)
    values: dict[str, float] = {}
    at, when = len(levers), int(year) if year.isdecimal() else None
    for place, lever in enumerate(levers):
        is_here = (lever.zones, lever.year) == (zones, when)
        if is_here and isinstance(lever, Cells) and lever.table == table:
            values, at = lever.values, place
    values = {cell: n for cell, n in {**values, **numbers}.items() if not math.isnan(n)}
    cells = Cells(kind="cells", table=table, level=level, zones=zones, year=when, values=values)
    levers[at : at + 1] = [cells] if values else []
    return levers


def with_variants(scenarios: Sequence[Scenario]) -> dict[str, Scenario]:
    """Name the scenarios, repeating one that has forecasts for each of their variants."""
    named: dict[str, Scenario] = {}
    for scenario in scenarios:
        name = free_name(scenario.name, named.__contains__)
        named[name] = scenario
        forecasts = [lever for lever in scenario.levers if isinstance(lever, Migration)]
        for variant in get_args(Variant):
            is_other = any(lever.variant != variant for lever in forecasts)
            if is_other and all(variant in read_forecast(lever.file) for lever in forecasts):
                levers = [
                    lever.model_copy(update={"variant": variant}) if lever in forecasts else lever
                    for lever in scenario.levers
                ]
                named[f"{name} ({variant})"] = scenario.updated(levers=levers)
    return named
