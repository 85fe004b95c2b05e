"""Reads the control tables and migration forecasts that levers name, onto the run's zones."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, sum_by
from popsynth.core.controls import ControlTable, rows_of
from popsynth.core.geography import WHOLE, Geography
from popsynth.core.zone_matching import Location, locate
from popsynth.errors import InputError, Problem, listing, raise_errors
from popsynth.files import digest
from popsynth.inputs.binding import bind_table, read_alone
from popsynth.migration import panel
from popsynth.migration.unit import may_be_rate
from popsynth.projection.ages import moving_rate
from popsynth.scenarios.baseline import CHOSEN, Baseline, ratio
from popsynth.scenarios.draft import Draft
from popsynth.scenarios.selection import ages_of, groups_of, one_of
from popsynth.study.document import require_files
from popsynth.study.scenario import Migration, MoversUnit, TableLever, Variant
from popsynth.study.sections import ControlSettings
from popsynth.tables.read import read_table

_PER = {"percent": 100, "per thousand": 1000, "fraction": 1}
_OLDEST = 90
_BEYOND_ANY_LIMIT = 1e10


def read_controls(
    baseline: Baseline, lever: TableLever, zones: Bools
) -> tuple[list[ControlTable], list[Problem]]:
    """Return the file's tables, cut to the rows that reach these zones, and its warnings."""
    settings, geography = _settings_for(baseline, lever.file), baseline.geography
    new_zones = (
        baseline.models.tobytes(),
        tuple(baseline.names[baseline.models != np.arange(len(geography))]),
    )

    def bind() -> list[tuple[list[ControlTable], list[Problem]]]:
        return [bind_table(own, baseline.pool, geography, lever.year) for own in settings]

    bound = baseline.remembered((lever.file, digest(lever.file), lever.year, new_zones), bind)
    tables = [_reaching(table, zones) for found, _ in bound for table in found]
    return tables, [warning for _, warnings in bound for warning in warnings]


def years_in(baseline: Baseline, file: Path) -> list[str]:
    settings = _settings_for(baseline, file)[0]
    read = partial(read_alone, settings, baseline.pool, baseline.geography, [])
    return sorted(baseline.remembered((file, digest(file)), read).years)


def _settings_for(baseline: Baseline, file: Path) -> list[ControlSettings]:
    """Return the settings of the study's control file of the same name, or else the defaults."""
    require_files([file])
    alike = [
        settings.model_copy(update={"file": file, "year": None, "scale_to": None, "level": None})
        for settings in baseline.study.controls
        if settings.file.name == file.name
    ]
    return alike or [ControlSettings(file=file)]


def _reaching(table: ControlTable, zones: Bools) -> ControlTable:
    """A table without zones is for the chosen ones together."""
    if table.level == WHOLE:
        rows = np.where(zones, table.row_of_zone, -1)
        table = replace(table, level=WHOLE if zones.all() else CHOSEN, row_of_zone=rows)
    return rows_in_zones(table, zones, table.name)


def rows_in_zones(table: ControlTable, zones: Bools, file: str) -> ControlTable:
    if not (table := rows_of(table, zones)).zones:
        raise InputError(Problem("It has none of the lever's zones.", "Choose others.", file))
    return table


def read_forecast(path: Path) -> pd.DataFrame:
    """Read each place's last year, indexed by place, with a column for each variant."""
    table = read_table(path)
    variants = {variant: name for variant in get_args(Variant) if (name := table.column(variant))}
    year = table.column("year")
    others = (name for name in table.frame.columns if name not in (year, *variants.values()))
    place = table.column("place") or next(others, None)
    if "forecast" not in variants or place is None:
        cause = f"It has the columns {listing(table.frame.columns)}."
        remedy = "A forecast needs place and forecast, and may have low and high."
        raise InputError(Problem(cause, remedy, table.name))
    places = pd.Index(panel.place_labels(table, place), name=place)
    years = panel.year_numbers(table, year) if year else np.zeros(len(places))
    frame = pd.DataFrame({v: table.numbers(name) for v, name in variants.items()}, places)
    repeated = pd.MultiIndex.from_arrays([places, years]).duplicated()
    faults = {
        "It names no place.": places == "",
        "Its year is not one such as 2030.": np.isnan(years),
        **{f"Its {name} is not a number.": frame[v].isna() for v, name in variants.items()},
        "Its place has an earlier row for the same year.": repeated & (places != ""),
    }
    raise_errors(
        Problem(cause, "Correct or remove the row.", table.name, table.place(row))
        for cause, wrong in faults.items()
        for row in np.flatnonzero(wrong)[:5].tolist()
    )
    frame = frame.iloc[np.argsort(years, kind="stable")]
    return frame[~frame.index.duplicated(keep="last")]


def zones_of(geography: Geography, places: "pd.Index[str]") -> Location | None:
    """Match a forecast's places to the run's zones, or return None if none of them matches."""
    found = locate(geography.zones, places.tolist(), str(places.name), least=0)
    return found if found and found.match.matched else None


def net_movers(
    draft: Draft, lever: Migration, zones: Bools, year: Bools
) -> tuple[Floats, ControlTable]:
    """Return each zone's arrivals less its departures, and a table of persons by place.

    A place's zones in one target `year` share its movers by their size.
    """
    frame, file = read_forecast(lever.file), lever.file.name
    if lever.variant not in frame:
        raise InputError(Problem(f"It has no column {lever.variant}.", "Add it.", file))
    if lever.unit is None and may_be_rate(frame["forecast"]):
        cause = "Its forecasts are small and have fractions, so they may be a rate."
        remedy = f"Give their unit, which is one of {listing(get_args(MoversUnit))}."
        raise InputError(Problem(cause, remedy, file))
    places = list(frame.index)
    if lever.place is None:
        if (found := zones_of(draft.baseline.geography, frame.index)) is None:
            cause = f"None of its places, such as {listing(places, most=3)}, is a zone of the run."
            raise InputError(Problem(cause, "Choose one place for the lever's zones.", file))
        level, place = found.level or str(frame.index.name), found.label_of_zone
        if unused := [places[row] for row in np.setdiff1d(np.arange(len(places)), place)]:
            cause = f"The run has no {level} {listing(unused, most=3)}, so they are left out."
            draft.problems.append(Problem(cause, file=file, severity="warning"))
    else:
        row = places.index(one_of(lever.place, places, "forecast for the place"))
        level, place = CHOSEN, np.where(zones, row, -1)
    place = np.where(year, place, -1)
    forecast, persons = np.append(frame[lever.variant], 0)[place], draft.sizes("persons")
    if lever.unit is None or lever.unit == "persons":
        # A place where nobody lives yet is shared evenly.
        parts = np.where(sum_by(place + 1, persons)[place + 1] > 0, persons, 1.0)
        movers = forecast * lever.years * ratio(parts, sum_by(place + 1, parts)[place + 1])
    else:
        with np.errstate(over="ignore"):
            growth = np.maximum(1 + forecast / _PER[lever.unit], 0) ** lever.years
        movers = persons * (np.minimum(growth, _BEYOND_ANY_LIMIT) - 1)
    movers *= zones
    by_place = replace(
        draft.baseline.counting({}, "persons"),
        level=level,
        zones=tuple(places),
        targets=np.zeros((len(places), 1)),
        row_of_zone=place,
    )
    return movers, rows_of(by_place, movers != 0)


def usual_ages(baseline: Baseline) -> dict[str, float]:
    """Estimate movers' percentages by age, as the run's ages times their usual rates of moving."""
    if (age := ages_of(baseline.pool)) is None:
        return {}
    groups, spans = groups_of(baseline.pool, age.name), age.ranges
    rates = []
    for labels in groups.values():
        ends = np.clip([end for label in labels for end in spans.get(label, ())], 0, _OLDEST)
        lived = np.linspace(ends.min(), ends.max(), 20) if len(ends) else None
        rates.append(0.01 if lived is None else moving_rate(lived).mean())
    copies = baseline.population.copies
    living = copies if copies.any() else baseline.pool.weights
    movers = living @ baseline.adds(baseline.counting({age.name: groups})) * np.array(rates)
    return dict(zip(groups, (100 * movers / movers.sum()).round(1).tolist(), strict=True))
