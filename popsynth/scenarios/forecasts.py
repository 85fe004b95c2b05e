"""A migration forecast as movers in each zone, and the ages at which people move."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.arrays import Bools, Floats, sum_by
from popsynth.controls.ranges import parse_ranges
from popsynth.controls.table import ControlTable
from popsynth.errors import InputError, Problem, listing, raise_errors
from popsynth.geography import Geography
from popsynth.scenarios.baseline import CHOSEN, Baseline, ratio
from popsynth.scenarios.draft import Draft
from popsynth.scenarios.names import age_attribute, groups_of, named
from popsynth.scenarios.zones import located
from popsynth.study.scenario import Migration
from popsynth.tables.read import read_table

VARIANTS = ("low", "forecast", "high")
_PER = {"percent": 100, "per thousand": 1000}
_OLDEST = 90


def read_forecast(path: Path) -> pd.DataFrame:
    """A row a place, of its last year, with a column for each variant that the file has."""
    table = read_table(path)
    columns = {variant: name for variant in VARIANTS if (name := table.column(variant))}
    others = [name for name in table.frame.columns if name not in columns.values()]
    year = table.column("year")
    place = table.column("place") or next((name for name in others if name != year), None)
    if "forecast" not in columns or place is None:
        cause = f"It has the columns {listing(table.frame.columns)}."
        remedy = "A forecast needs place and forecast, and may have low and high."
        raise InputError(Problem(cause, remedy, table.name))
    places = pd.Index(table.frame[place].astype(str))
    frame = pd.DataFrame(
        {variant: table.numbers(name) for variant, name in columns.items()}, places
    )
    problems = [
        Problem(f"Its {name} is not a number.", "Correct it.", table.name, table.place(row))
        for variant, name in columns.items()
        for row in np.flatnonzero(~np.isfinite(frame[variant]))[:5].tolist()
    ]
    years = table.numbers(year) if year else np.zeros(len(places))
    repeated = pd.MultiIndex.from_arrays([places, years]).duplicated()
    problems += [
        Problem(f"{places[row]} comes twice.", "Keep one of them.", table.name, table.place(row))
        for row in np.flatnonzero(repeated)[:5].tolist()
    ]
    raise_errors(problems)
    frame = frame.iloc[np.argsort(years, kind="stable")]
    return frame[~frame.index.duplicated(keep="last")]


def names_zones(geography: Geography, places: list[str]) -> bool:
    try:
        located(geography, places, None, strict=False)
    except InputError:
        return False
    return True


def net_movers(draft: Draft, lever: Migration, zones: Bools) -> tuple[Floats, ControlTable]:
    """Persons who come to each zone less those who leave, and a table of persons by place.

    A place's zones share its movers by their size.
    """
    frame, file = read_forecast(lever.file), lever.file.name
    if lever.variant not in frame:
        raise InputError(Problem(f"It has no column {lever.variant}.", "Add it.", file))
    places = list(frame.index)
    if lever.place is None:
        level, place = located(draft.baseline.geography, places, None, strict=False)
        if unused := [places[row] for row in np.setdiff1d(np.arange(len(places)), place)]:
            cause = f"The run has no {level} {listing(unused, most=3)}, so they are left out."
            draft.problems.append(Problem(cause, file=file, severity="warning"))
    else:
        row = places.index(named(lever.place, places, "forecast for the place"))
        level, place = CHOSEN, np.where(zones, row, -1)
    forecast, persons = np.append(frame[lever.variant], 0)[place], draft.sizes("persons")
    if lever.unit == "persons":
        # A place where nobody lives yet is shared evenly.
        parts = np.where(sum_by(place + 1, persons)[place + 1] > 0, persons, 1.0)
        movers = forecast * lever.years * ratio(parts, sum_by(place + 1, parts)[place + 1])
    else:
        movers = persons * (np.maximum(1 + forecast / _PER[lever.unit], 0) ** lever.years - 1)
    movers *= zones
    used = np.unique(place[movers != 0])
    return movers, replace(
        draft.baseline.counting({}, "persons"),
        level=level,
        zones=tuple(places[row] for row in used),
        targets=np.zeros((len(used), 1)),
        row_of_zone=np.where(np.isin(place, used), np.searchsorted(used, place), -1),
    )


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
    movers = baseline.population.copies @ baseline.adds(baseline.counting({attribute: groups}))
    movers = movers * np.array(rates)
    return dict(zip(groups, (100 * movers / movers.sum()).round(1).tolist(), strict=True))


def _rate(age: Floats) -> Floats:
    """Rogers and Castro's standard schedule: small children, and a peak in the early twenties."""
    young_adults = 0.06 * np.exp(-0.1 * (age - 20) - np.exp(-0.4 * (age - 20)))
    rate: Floats = 0.02 * np.exp(-0.1 * age) + young_adults + 0.003
    return rate
