"""Planned homes, limits on growth and migration forecasts, which override the trend."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, Ints, sum_by
from popsynth.core.words import TIME, Words
from popsynth.core.zone_codes import match_codes
from popsynth.errors import InputError, Problem, Remedy, Severity, listing, raise_errors
from popsynth.migration import panel
from popsynth.migration.unit import may_be_rate
from popsynth.projection import ages
from popsynth.projection.history import ZoneHistory, scaled_to
from popsynth.projection.settings import MAX_YEARS_AHEAD, ProjectionSettings
from popsynth.study.document import require_files
from popsynth.tables.frames import Frame
from popsynth.tables.limits import LARGEST
from popsynth.tables.read import PlainTable, read_table
from popsynth.tables.words import A_YEAR, ZONE

_HOMES = Words(r"((new|planned)_)?(homes|dwellings|(housing_)?units)(_planned)?")
_CAPACITY = Words(r"(population_)?capacity max(imum)?_(population|people|persons)")
_ROOM = Words(r"room(_for_growth)?")
_FORECAST = Words(r"forecast net_migration")
_YEARS_TO_BUILD = 10
_ROUNDS = 200


@dataclass(eq=False)
class Plans:
    launch: int
    step: int
    ceilings: Floats
    """The most people that each zone can hold."""
    residents: dict[int, Floats] = field(default_factory=dict)
    """For each year, the people who move into each zone's new homes."""
    movers: dict[int, Floats] = field(default_factory=dict)
    """For each year, each zone's net migration, or NaN where it has no forecast."""
    file: str = ""
    """The name of the table of ceilings."""

    def adjusted(self, year: int, before: Floats, expected: Floats, trend: Floats) -> Floats:
        """Apply the plans to the trend of the step that ends in `year`."""
        years, region = range(year - self.step + 1, year + 1), trend.sum(axis=0)
        had, usual, wanted = (own.sum(axis=(1, 2)) for own in (before, expected, trend))
        gain = np.zeros(len(had))
        for forecast in (self.movers[own] for own in years if own in self.movers):
            # The trend is against the region's rates, which have the region's migration in them.
            beyond_region = forecast - np.nansum(forecast) * had / had.sum()
            gain += np.nan_to_num(beyond_region - (wanted - usual) / self.step)
        residents = sum((self.residents.get(own, 0) for own in years), np.zeros(len(had)))
        # Growth by the trend needs homes too, so only those beyond it add anybody.
        gain += np.maximum(residents - np.maximum(wanted + gain - had, 0), 0)
        gain = np.minimum(gain, np.maximum(self.ceilings - wanted, 0))
        people = _with_movers(trend, gain) if gain.any() else trend
        least = np.where(residents > 0, people.sum(axis=(1, 2)), 0)
        return self.within_limits(people, region, year, least)

    def within_limits(
        self, people: Floats, region: Floats, year: int, least: Floats | float = 0
    ) -> Floats:
        """Scale in turn to the zones' limits and to the region, ending with the region."""
        if (room := self.ceilings[people.any(axis=(1, 2))].sum()) < region.sum() - 0.5:
            cause = (
                f"The inhabited zones can hold {room:,.0f} people, and the region has "
                f"{region.sum():,.0f} in {year}."
            )
            remedy = "Raise a limit, leave a zone without one, or give lower regional figures."
            raise InputError(Problem(cause, remedy, self.file))
        for _ in range(_ROUNDS):
            people = scaled_to(people, region)
            sizes = people.sum(axis=(1, 2))
            allowed = np.minimum(np.maximum(sizes, least), self.ceilings)
            if np.abs(allowed - sizes).max() < 0.05:
                break
            people = people * (allowed / np.maximum(sizes, 1e-9))[:, None, None]
        return scaled_to(people, region)


def capped(people: Floats, ceilings: Floats) -> Floats:
    """Scale down each zone that is over its limit."""
    sizes = np.maximum(people.sum(axis=(1, 2)), 1e-9)
    return np.asarray(people * np.minimum(ceilings / sizes, 1)[:, None, None])


def _with_movers(people: Floats, gain: Floats) -> Floats:
    """Add arrivals with the region's movers' ages, and remove leavers with the zone's."""
    shares = ages.single_years(people.shape[-1])
    rates = shares @ ages.moving_rate(np.arange(shares.shape[-1]) + 0.5)
    movers = np.where(gain[:, None, None] > 0, people.sum(axis=0), people) * rates
    movers *= (gain / np.maximum(movers.sum(axis=(1, 2)), 1e-9))[:, None, None]
    return np.asarray(np.maximum(people + movers, 0.05 * people))


def read_plans(
    history: ZoneHistory, settings: ProjectionSettings, problems: list[Problem]
) -> Plans:
    plans = Plans(history.launch, history.step, np.full(len(history.zones), np.inf))
    if settings.capacity:
        _read_capacity(plans, _Rows(settings.capacity, history, problems), settings)
    if settings.migration:
        _read_forecast(plans, _Rows(settings.migration, history, problems), settings)
    return plans


def _all_years(table: PlainTable, column: str) -> bool:
    """Return whether a column holds years, as "Completion year" does and "Homes a year" not."""
    return all(A_YEAR.search(label) for label in table.frame[column].cat.categories if label)


class _Rows:
    """A table with a row for a zone, or for a zone and a year."""

    def __init__(self, file: Path | Frame, history: ZoneHistory, problems: list[Problem]) -> None:
        require_files([file] if isinstance(file, Path) else [])
        self.table: PlainTable = read_table(file)
        self.history, self.problems = history, problems
        problems += self.table.problems
        names = list(self.table.frame.columns)
        column = self.table.column("place") or next(filter(ZONE.within, names), names[0])
        own, labels = pd.factorize(panel.place_labels(self.table, column))
        self.zones: Ints = match_codes(labels.tolist(), history.zones.tolist()).positions[own]
        self.unknown = labels[own[self.zones < 0]].unique().tolist()
        year = self.table.column("migration_year") or self.table.column("year")
        year = year or next(
            (n for n in names if TIME.within(n) and _all_years(self.table, n)), None
        )
        self.years = panel.year_numbers(self.table, year) if year else None

    def column(self, words: Words) -> str | None:
        return next(filter(words.are, self.table.frame.columns), None)

    def numbers(self, column: str, *, least: float = -LARGEST) -> Floats:
        """Read a column of counts, with NaN where the cell is empty."""
        values = self.table.numbers(column)
        wrong = [*panel.unreadable(self.table, column), *np.flatnonzero(values < least)]
        wrong += [*np.flatnonzero(values > LARGEST)]
        self.refuse(wrong, f"Its {column} is not a number of people or homes.")
        return values

    def refuse(self, rows: Ints | list[int], cause: str) -> None:
        name, place = self.table.name, self.table.place
        raise_errors(Problem(cause, "Correct the row.", name, place(row)) for row in rows[:5])

    def say(self, cause: str, severity: Severity = "note") -> None:
        self.problems.append(Problem(cause, file=self.table.name, severity=severity))

    def by_zone(self, values: Floats) -> Floats:
        return sum_by(self.zones + 1, np.nan_to_num(values), len(self.history.zones) + 1)[1:]


def _read_capacity(plans: Plans, rows: _Rows, settings: ProjectionSettings) -> None:
    homes, capacity, room = (rows.column(words) for words in (_HOMES, _CAPACITY, _ROOM))
    plans.file, history = rows.table.name, rows.history
    if not (homes or capacity or room):
        cause = f"It has the columns {listing(rows.table.frame.columns)}."
        remedy = "It needs the zone, and homes (planned), capacity (people) or room (more people)."
        raise InputError(Problem(cause, remedy, plans.file))
    if rows.unknown:
        cause = f"The history has no zone {listing(rows.unknown, most=3)}."
        remedy = "Correct the code. Put a new zone in the history too, with nobody in it."
        raise InputError(Problem(cause, remedy, plans.file))
    present = history.counts[history.launch].sum(axis=(1, 2))
    for column, beside in ((capacity, np.zeros_like(present)), (room, present)):
        if column:
            most = rows.numbers(column, least=0) + beside[rows.zones]
            np.fmin.at(plans.ceilings, rows.zones, most)
    if (over := plans.ceilings < present - 0.5).any():
        cause = (
            f"{listing(history.zones[over], most=3)} had more people in {history.launch} than "
            f"the {capacity}, which is the most people that a zone can hold."
        )
        raise InputError(Problem(cause, "If it is of further people, name it room.", plans.file))
    if homes:
        _read_homes(plans, rows, rows.numbers(homes, least=0) * settings.persons_per_home)
        rows.say(f"Each planned home was taken to hold {settings.persons_per_home:g} people.")


def _read_homes(plans: Plans, rows: _Rows, people: Floats) -> None:
    years = np.full(len(people), np.nan) if rows.years is None else rows.years
    is_planned = people > 0
    cause = f"Its year is not after {plans.launch}, the last of the history."
    rows.refuse(np.flatnonzero(is_planned & (years <= plans.launch)), cause)
    for ahead in range(1, MAX_YEARS_AHEAD + 1):
        undated = np.isnan(years) * (ahead <= _YEARS_TO_BUILD) / _YEARS_TO_BUILD
        part = (years == plans.launch + ahead) + undated
        plans.residents[plans.launch + ahead] = rows.by_zone(people * part)
    if np.isnan(years[is_planned]).any():
        rows.say(f"Homes with no year are built evenly over {_YEARS_TO_BUILD} years.")


def _read_forecast(plans: Plans, rows: _Rows, settings: ProjectionSettings) -> None:
    name, column = rows.table.name, rows.column(_FORECAST)
    if column is None or rows.years is None:
        cause = f"It has the columns {listing(rows.table.frame.columns)}."
        raise InputError(Problem(cause, "A forecast needs place, year and forecast.", name))
    movers = rows.numbers(column)
    if settings.migration_as is None and may_be_rate(pd.Series(movers)):
        cause = "Its forecasts are small and have fractions, so they may be a rate."
        answer = Remedy("They are people", {("migration_as",): "people"})
        raise InputError(Problem(cause, "Give them in people.", name, remedies=(answer,)))
    rows.refuse(np.flatnonzero(np.isnan(rows.years)), "Its year is not one such as 2030.")
    ahead = rows.years - plans.launch
    used = (rows.zones >= 0) & (ahead > 0) & (ahead <= MAX_YEARS_AHEAD) & ~np.isnan(movers)
    if not used.any():
        cause = f"It has no forecast for a zone of the history in a year after {plans.launch}."
        raise InputError(Problem(cause, "Give one for the same zones.", name))
    repeated = pd.MultiIndex.from_arrays([rows.zones, rows.years]).duplicated()
    rows.refuse(np.flatnonzero(repeated & used), "Its place has an earlier row for the same year.")
    for year in np.unique(rows.years[used]).astype(int).tolist():
        own = used & (rows.years == year)
        plans.movers[year] = np.full(len(plans.ceilings), np.nan)
        plans.movers[year][rows.zones[own]] = movers[own]
    rows.say(f"It replaces its zones' trend in {listing(plans.movers, most=4)}.")
    if rows.unknown:
        cause = f"The history has no {listing(rows.unknown, most=3)}, so they are left out."
        rows.say(cause, "warning")
