"""The files that levers name, on the run's zones: control tables and migration forecasts."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, sum_by
from popsynth.core.controls import ControlTable, rows_of
from popsynth.core.geography import WHOLE, Geography
from popsynth.core.ranges import parse_ranges
from popsynth.core.zone_matching import at_levels
from popsynth.errors import InputError, Problem, listing, raise_errors
from popsynth.files import digest
from popsynth.inputs import review
from popsynth.migration import panel
from popsynth.scenarios.baseline import CHOSEN, Baseline, ratio
from popsynth.scenarios.draft import Draft
from popsynth.scenarios.selection import age_attribute, groups_of, level_of_column, located, named
from popsynth.study import Study
from popsynth.study.scenario import Migration, Table, Variant
from popsynth.study.sections import ControlSettings
from popsynth.tables.read import read_table

_YEAR_MARK = " / "
_Reading = tuple[tuple[ControlTable, ...], tuple[str, ...], tuple[Problem, ...]]
"""A file's tables, years and warnings."""
_PER = {"percent": 100, "per thousand": 1000}
_OLDEST = 90
_BEYOND_ANY_LIMIT = 1e10


def read_controls(
    baseline: Baseline, lever: Table, zones: Bools
) -> tuple[list[ControlTable], list[Problem]]:
    """The file's tables, with the rows that reach these zones, and its warnings."""
    tables, years, problems = _reading(baseline.study, lever.file)
    year = _year(lever, years)
    return [_placed(baseline, table, year, zones) for table in tables], list(problems)


def years_in(baseline: Baseline, file: Path) -> tuple[str, ...]:
    return _reading(baseline.study, file)[1]


def _reading(study: Study, file: Path) -> _Reading:
    if not file.is_file():
        raise InputError(Problem("There is no such file.", "Check its path.", file.name))
    # A file named as one of the study's is read in the same way.
    alike = [
        settings.model_copy(update={"file": file, "year": None, "scale_to": None, "level": None})
        for settings in study.controls
        if settings.file.name == file.name
    ]
    alone = Study(
        sample=study.sample,
        categories=study.categories,
        controls=alike or [ControlSettings(file=file)],
    ).updated(geography={"sample_area": ""})
    return _read(alone.model_dump_json(), digest(file))


@lru_cache(maxsize=32)
def _read(settings: str, _digest: str) -> _Reading:
    """The digest is only part of the key, so that an edited file is read again."""
    study = Study.model_validate_json(settings)
    found, name = review(study, excerpt=True), study.controls[0].file.name
    raise_errors(found.problems)
    inputs = found.inputs
    assert inputs is not None
    years = tuple(sorted({year for figures in found.figures for year in figures.years}))
    warnings = tuple(p for p in inputs.problems if p.file == name and p.severity == "warning")
    return tuple(table for table in inputs.controls if not table.group_quarters), years, warnings


def _year(lever: Table, years: tuple[str, ...]) -> str | None:
    if lever.year is None and len(years) <= 1:
        return next(iter(years), None)
    if str(lever.year) not in years:
        cause = f"It has the years {listing(years, most=12)}." if years else "It has no years."
        remedy = "Choose one of them." if years else "Leave the year out."
        raise InputError(Problem(cause, remedy, lever.file.name))
    return str(lever.year)


def _placed(
    baseline: Baseline, table: ControlTable, year: str | None, zones: Bools
) -> ControlTable:
    """One year's rows of the table on the run's zones, less those that reach none of `zones`."""
    if absent := [name for name in table.attributes if name not in baseline.pool.attributes]:
        cause = f"It counts by {listing(absent)}, which the run does not have."
        raise InputError(Problem(cause, "Run the study with that attribute first.", table.name))
    labels = dict(enumerate(table.zones))
    if year:
        parts = {row: label.rpartition(_YEAR_MARK) for row, label in labels.items()}
        labels = {row: zone or WHOLE for row, (zone, _, its) in parts.items() if its == year}
    names, geography = tuple(labels.values()), baseline.geography
    if names == (WHOLE,):
        # A table without zones is for the chosen ones together.
        level, row_of_zone = WHOLE if zones.all() else CHOSEN, np.where(zones, 0, -1)
    else:
        own_level = level_of_column(geography, table.level.partition(_YEAR_MARK)[0], names)
        level, row_of_zone = located(geography, names, own_level)
    targets = table.targets[list(labels)]
    table = replace(table, level=level, zones=names, targets=targets, row_of_zone=row_of_zone)
    if not (table := rows_of(table, zones)).zones:
        raise InputError(Problem("It has none of the lever's zones.", "Choose others.", table.name))
    return table


def read_forecast(path: Path) -> pd.DataFrame:
    """Each place's last year, indexed by place, with a column for each variant that it has."""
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


def names_zones(geography: Geography, places: list[str]) -> bool:
    """Whether any of a forecast's places is a zone of the run, at any level."""
    return any(one.match.matched for one in at_levels(geography.zones, places))


def net_movers(
    draft: Draft, lever: Migration, zones: Bools, year: Bools
) -> tuple[Floats, ControlTable]:
    """Persons who come to each zone less those who leave, and a table of persons by place.

    A place's zones in one target `year` share its movers by their size.
    """
    frame, file = read_forecast(lever.file), lever.file.name
    if lever.variant not in frame:
        raise InputError(Problem(f"It has no column {lever.variant}.", "Add it.", file))
    places = list(frame.index)
    if lever.place is None:
        geography = draft.baseline.geography
        level = level_of_column(geography, str(frame.index.name), places)
        level, place = located(geography, places, level, strict=False)
        if unused := [places[row] for row in np.setdiff1d(np.arange(len(places)), place)]:
            cause = f"The run has no {level} {listing(unused, most=3)}, so they are left out."
            draft.problems.append(Problem(cause, file=file, severity="warning"))
    else:
        row = places.index(named(lever.place, places, "forecast for the place"))
        level, place = CHOSEN, np.where(zones, row, -1)
    place = np.where(year, place, -1)
    forecast, persons = np.append(frame[lever.variant], 0)[place], draft.sizes("persons")
    if lever.unit == "persons":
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
    """The movers' percentages by age: the run's own ages, each times its usual rate of moving."""
    attribute = age_attribute(baseline.pool)
    if attribute is None:
        return {}
    groups = groups_of(baseline.pool, attribute)
    spans = parse_ranges(baseline.pool.categories(attribute))
    rates = []
    for labels in groups.values():
        ends = np.clip([end for label in labels for end in spans.get(label, ())], 0, _OLDEST)
        rates.append(_rate(np.linspace(ends.min(), ends.max(), 20)).mean() if len(ends) else 0.01)
    copies = baseline.population.copies
    living = copies if copies.any() else baseline.pool.weights
    movers = living @ baseline.adds(baseline.counting({attribute: groups})) * np.array(rates)
    return dict(zip(groups, (100 * movers / movers.sum()).round(1).tolist(), strict=True))


def _rate(age: Floats) -> Floats:
    """The yearly rate of moving: high for small children, with a peak in the early twenties.

    The seven numbers are Rogers and Castro's fundamental parameters (1981, IIASA RR-81-30).
    """
    young_adults = 0.06 * np.exp(-0.1 * (age - 20) - np.exp(-0.4 * (age - 20)))
    rate: Floats = 0.02 * np.exp(-0.1 * age) + young_adults + 0.003
    return rate
