"""Brings past years to one set of zones and bands, and asks about whatever differs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats
from popsynth.core.geography import WHOLE
from popsynth.core.words import bare_words, sex_of, sexes
from popsynth.core.zone_codes import match_codes
from popsynth.errors import InputError, Problem, Remedy, collecting, listing, raise_errors
from popsynth.projection import ages
from popsynth.projection.census import Census, read_censuses, sex_key
from popsynth.projection.jumps import find_jumps, is_one_off, is_regional
from popsynth.projection.settings import Jumps, ProjectionSettings

Counts = dict[int, Floats]
"""For each year, zones x sexes x five-year bands."""
_MIN_TOP = 50
# A cell that should hold fewer people than this may well have been left out for being empty.
_FEW = 10


@dataclass(frozen=True, eq=False)
class ZoneHistory:
    zones: pd.Index
    sexes: list[str]
    counts: Counts
    years: list[int]
    """The years in the tables. Any other year of `counts` was interpolated."""
    step: int
    """How many years cohorts are followed at a time: 5 or 10."""
    problems: list[Problem]
    jumps: Jumps | None = None

    @property
    def launch(self) -> int:
        """The last known year, which the projection starts from."""
        return self.years[-1]

    @property
    def bands(self) -> list[str]:
        return ages.band_labels(self.counts[self.launch].shape[-1])

    @property
    def mothers(self) -> Floats:
        """1 for the female sex and 0 for others, or 1 for all if none is named female."""
        is_female = np.array([sex_key(label) == "female" for label in self.sexes])
        return np.asarray((is_female | ~is_female.any()).astype(float))

    @property
    def has_trend(self) -> bool:
        return self.launch - self.step in self.counts

    def known_in(self, last: int) -> Counts:
        """Return the counts up to a year, to take trends from. No later year has a say.

        The years before a one-off jump are rescaled, as if the zone always had its new size.
        """
        counts = {year: own for year, own in self.counts.items() if year <= last}
        years, totals, jumps, left_out = self.jumps_until(last)
        if not (jumps := jumps * left_out).any():
            return counts
        moves_region = is_regional(jumps, totals, years)
        for year, own in counts.items():
            to_come = ((np.array(years[1:]) - year) / np.diff(years)).clip(0, 1)
            if (logs := to_come @ jumps).any():
                rescaled = own * np.exp(logs)[:, None, None]
                counts[year] = rescaled if moves_region else scaled_to(rescaled, own.sum(axis=0))
        return counts

    def jumps_until(self, last: int) -> tuple[list[int], Floats, Floats, Bools]:
        """Return the years, the zones' totals, their jumps, and which of those are left out."""
        years = [year for year in self.years if year <= last]
        totals = np.array([self.counts[year].sum(axis=(1, 2)) for year in years])
        jumps = find_jumps(totals, years) * (self.jumps != "trend")
        return years, totals, jumps, (jumps != 0) if self.jumps else is_one_off(jumps, totals)


def scaled_to(people: Floats, region: Floats) -> Floats:
    """Scale the zones to the region's cells. A cell that is empty in all is shared by size."""
    sizes = people.sum(axis=(1, 2), keepdims=True)
    people = np.where(people.any(axis=0), people, sizes + (not people.any()))
    return np.asarray(people * (region / people.sum(axis=0)))


def read_history(settings: ProjectionSettings) -> ZoneHistory:
    """Read the history, or raise one `InputError` with every open question."""
    problems: list[Problem] = []
    censuses = _read(settings, problems)
    years = [own.year for own in censuses]
    top = min(ages.OLDEST, *(own.starts[-1] // ages.WIDTH * ages.WIDTH for own in censuses))
    zones, rows = _zones(censuses)
    problems += _about_years(years, settings)
    problems += _about_bands(censuses, top, settings)
    problems += _about_zones(zones, rows, years, settings)
    censuses = [_filled(own, settings, problems) for own in _with_same_sexes(censuses)]
    raise_errors(problems)

    counts, bands = dict[int, Floats](), top // ages.WIDTH + 1
    for census, own in zip(censuses, rows, strict=True):
        counts[census.year] = np.full((len(zones), census.counts.shape[1], bands), np.nan)
        counts[census.year][own] = ages.regrouped(census.counts, census.starts, top)
    if settings.missing_zones == "unknown":
        zones = zones[: len(rows[-1])]
        counts = _backcast({year: own[: len(zones)] for year, own in counts.items()})
    counts = {year: np.nan_to_num(own, copy=False) for year, own in counts.items()}
    if empty := [year for year, own in counts.items() if not own.any()]:
        raise InputError(Problem(f"The history has nobody in {listing(empty)}.", "Correct it."))
    step = _step(years)
    counts, sexes = _on_steps(counts, step), censuses[-1].sexes or [WHOLE]
    history = ZoneHistory(zones, sexes, counts, years, step, problems, settings.jumps)
    problems += _about_jumps(history)
    return history


def _about_jumps(history: ZoneHistory) -> Iterator[Problem]:
    years, totals, jumps, left_out = history.jumps_until(history.launch)
    # A zone that was or became empty has no trend anyway.
    sizes = (
        np.abs(np.diff(totals, axis=0)) * (jumps != 0) * (np.minimum(totals[1:], totals[:-1]) > 0)
    )
    for is_out, remedy, label, answer in (
        (True, "That was left out of the trend.", "It is a real trend", "trend"),
        (False, "With two years only, it was taken as a trend.", "Leave it out", "leave-out"),
    ):
        if not (own := sizes * (left_out == is_out)).any():
            continue
        period, zone = np.unravel_index(own.argmax(), own.shape)
        others = history.zones[own.any(axis=0)].drop(history.zones[zone])
        cause = (
            f"{history.zones[zone]} jumps from {totals[period, zone]:,.0f} people in "
            f"{years[period]} to {totals[period + 1, zone]:,.0f} in {years[period + 1]}, as if its "
            "boundary had moved."
        )
        if len(others):
            cause += f" There are jumps in {listing(others, most=3)} too."
        answers = (Remedy(label, {("jumps",): answer}),)
        yield Problem(cause, remedy, severity="warning", remedies=answers)


def _read(settings: ProjectionSettings, problems: list[Problem]) -> list[Census]:
    if not settings.history:
        raise InputError(Problem("There is no history.", "Give a table of ages by zone and year."))
    censuses: list[Census] = []
    for file in settings.history:
        with collecting(problems):
            censuses += read_censuses(file, settings, problems, of_region=False)
    raise_errors(problems)
    used = [own for own in censuses if own.year >= (settings.first_year or 0)]
    if not used:
        answer = Remedy("Use every year", {("first_year",): None})
        cause = f"The history ends before {settings.first_year}, the first year to use."
        raise InputError(Problem(cause, remedies=(answer,)))
    used.sort(key=lambda own: own.year)
    used = [own for _, same in groupby(used, lambda own: own.year) for own in _joined([*same])]
    for one, other in pairwise(used):
        if one.year == other.year:
            cause = f"Both {one.file} and {other.file} have the year {one.year}."
            raise InputError(Problem(cause, "Give each year once, with all its zones."))
    for own in used:
        if own.starts[-1] < _MIN_TOP:
            cause = f"Its last age band starts at {own.starts[-1]}."
            remedy = f"Cohorts can be followed only in bands that go up to {_MIN_TOP} or more."
            raise InputError(Problem(cause, remedy, own.file))
    return used


def _joined(same_year: list[Census]) -> list[Census]:
    """Join two tables of one year, if their names say that they are of men and of women."""
    first, last = same_year[0], same_year[-1]
    if len(same_year) != 2 or first.sexes or last.sexes:
        return same_year
    one, other = ({*bare_words(own.file).split()} for own in same_year)
    found = ([word for word in own if sex_of(word)] for own in (one - other, other - one))
    labels = [own[0] for own in found if len(own) == 1]
    is_alike = first.zones.equals(last.zones) and np.array_equal(first.starts, last.starts)
    if not (is_alike and sexes(labels)):
        return same_year
    return [replace(first, sexes=labels, counts=np.concatenate([first.counts, last.counts], 1))]


def _starting_in(year: int) -> Remedy:
    return Remedy(f"Use only the years from {year}", {("first_year",): year})


def _first_since_change(years: Sequence[int], traits: Sequence[object]) -> int:
    """Return the first of the latest years that all have the same trait."""
    changes = (
        year for year, pair in zip(years[1:], pairwise(traits), strict=True) if pair[0] != pair[1]
    )
    return max(changes, default=years[0])


def _step(years: Sequence[int]) -> int:
    return 10 if len(years) > 1 and np.diff(years).min() > 7 and years[-1] - years[0] >= 10 else 5


def _about_years(years: list[int], settings: ProjectionSettings) -> list[Problem]:
    gaps = np.diff(years).tolist()
    if len(set(gaps)) > 1 and not settings.missing_years:
        at = int(np.argmax(gaps))
        cause = (
            f"The history goes from {years[at]} to {years[at + 1]}, and elsewhere its years are "
            f"{min(gaps)} apart. What is to be done about the gap?"
        )
        answer = Remedy("Interpolate between the years", {("missing_years",): "interpolate"})
        return [
            Problem(cause, remedies=(answer, _starting_in(_first_since_change(years[:-1], gaps))))
        ]
    if added := sorted({*range(years[-1], years[0], -_step(years))} - {*years}):
        cause = f"Cohorts are followed {_step(years)} years at a time, so {listing(added)}"
        return [Problem(f"{cause} had to be interpolated.", severity="note")]
    return []


def _on_steps(counts: Counts, step: int) -> Counts:
    years = sorted(counts)
    for year in {*range(years[-1], years[0], -step)} - {*years}:
        before, after = (years[np.searchsorted(years, year) + side] for side in (-1, 0))
        part = (year - before) / (after - before)
        counts[year] = (1 - part) * counts[before] + part * counts[after]
    return dict(sorted(counts.items()))


def _about_bands(censuses: list[Census], top: int, settings: ProjectionSettings) -> list[Problem]:
    def bands(census: Census) -> tuple[int, ...]:
        """Treat single years and five-year bands as the same bands."""
        own = min(ages.OLDEST, census.starts[-1] // ages.WIDTH * ages.WIDTH)
        nests = ages.nest(census.starts, own)
        return tuple(range(0, own + 1, ages.WIDTH) if nests else census.starts.tolist())

    traits = list(map(bands, censuses))
    if len(set(traits)) > 1 and not settings.changed_bands:
        since = _first_since_change([own.year for own in censuses], traits)
        at = [own.year for own in censuses].index(since)
        age = min({*traits[at]} ^ {*traits[at - 1]})
        has, lacks = (censuses[at - (age in traits[at - side])].year for side in (1, 0))
        cause = (
            f"The age bands change: one starts at {age} in {has}, and none does in {lacks}. "
            "How are the years to be compared?"
        )
        label = f"Bring every year to five-year bands, up to {top}+"
        answers = Remedy(label, {("changed_bands",): "regroup"}), _starting_in(since)
        return [Problem(cause, remedies=answers)]
    if split := [own.year for own in censuses if not ages.nest(own.starts, top)]:
        cause = f"The age bands of {listing(split, most=3)} were split into five-year ones."
        remedy = "That is an estimate: single years or five-year bands would follow cohorts better."
        return [Problem(cause, remedy, severity="warning")]
    return []


def _zones(censuses: list[Census]) -> tuple[pd.Index, list[np.ndarray]]:
    """List all years' zones, the last year's first, and each year's positions in that list."""
    zones, rows = pd.Index(list[str](), dtype=object), []
    for census in reversed(censuses):
        own = census.zones if len(census.zones) else pd.Index([WHOLE])
        if (at := zones.get_indexer(own)).min() < 0 < len(zones):
            at = match_codes(own.tolist(), zones.tolist()).positions
        new = at < 0
        at[new] = len(zones) + np.arange(new.sum())
        zones = zones.append(own[new])
        rows.append(at)
    return zones, rows[::-1]


def _about_zones(
    zones: pd.Index, rows: list[np.ndarray], years: list[int], settings: ProjectionSettings
) -> list[Problem]:
    present = np.array([np.isin(np.arange(len(zones)), own) for own in rows])
    if present.all():
        return []
    lacking = int(np.flatnonzero(~present.all(axis=1))[-1])
    names = listing(zones[~present[lacking]], most=3)
    cause = f"The zones change between the years: {years[lacking]} has no {names}."
    if settings.missing_zones == "empty":
        return [Problem(cause, "A zone was taken as empty in such a year.", severity="note")]
    if settings.missing_zones == "unknown":
        remedy = (
            f"The zones of {years[-1]} are projected. Where their past is unknown, they are taken "
            "to have kept their share of each age. A zone that lost land may seem to decline."
        )
        return [Problem(cause, remedy, severity="warning")]
    answers = (
        Remedy("Nobody lived there then", {("missing_zones",): "empty"}),
        Remedy(f"Project the zones of {years[-1]} anyway", {("missing_zones",): "unknown"}),
        _starting_in(_first_since_change(years, [own.tobytes() for own in present])),
    )
    remedy = "How is that to be read? If boundaries moved, it is best to recount on one set."
    return [Problem(cause, remedy, remedies=answers)]


def _backcast(counts: Counts) -> Counts:
    """Fill in a zone's unknown years, as if it had changed like the known zones."""
    for later, year in pairwise(sorted(counts, reverse=True)):
        unknown = np.isnan(counts[year][:, 0, 0])
        if unknown.all():
            cause = f"No zone of {later} is in the table of {year}."
            raise InputError(
                Problem(cause, "Give them the same codes.", remedies=(_starting_in(later),))
            )
        then, now = (counts[own][~unknown].sum(axis=0) for own in (year, later))
        counts[year][unknown] = counts[later][unknown] * (then + 1) / (now + 1)
    return counts


def _with_same_sexes(censuses: list[Census]) -> list[Census]:
    last = censuses[-1]
    return [
        replace(own, counts=own.counts[:, sex_order(own, last.sexes, str(last.year))])
        for own in censuses
    ]


def sex_order(census: Census, sexes: list[str], source: str) -> list[int]:
    """Find each of these sexes in the census, which must have exactly the same ones."""
    own, wanted = ([*map(sex_key, labels)] for labels in (census.sexes, sexes))
    if sorted(own) != sorted(wanted):
        has, other = (listing(labels) or "no sexes" for labels in (census.sexes, sexes))
        cause = f"It has {has} in {census.year}, and {source} has {other}."
        raise InputError(Problem(cause, "Give the same sexes throughout.", census.file))
    return [own.index(key) for key in wanted] or [0]


def _filled(census: Census, settings: ProjectionSettings, problems: list[Problem]) -> Census:
    """Fill the cells that have no figure. Ask first, unless they would hold few people."""
    if not (unknown := np.isnan(census.counts)).any():
        return census
    counts = np.nan_to_num(census.counts)
    sizes = counts.sum(axis=(1, 2), keepdims=True)
    shares = counts.sum(axis=0) / np.maximum((sizes * ~unknown).sum(axis=0), 1)
    likely = sizes * shares / np.maximum((shares * ~unknown).sum(axis=(1, 2), keepdims=True), 0.1)
    is_doubtful = unknown & ((likely >= _FEW) | unknown.all(axis=(1, 2), keepdims=True))
    if is_doubtful.any() and not settings.missing_cells:
        zone, _, band = np.argwhere(is_doubtful)[0]
        where = f" in {census.zones[zone]}" if len(census.zones) else ""
        cause = (
            f"In {census.year} it has no figure for {unknown.sum():,} cells, such as ages from "
            f"{census.starts[band]}{where}. What do they hold?"
        )
        answers = (
            Remedy("Estimate them from the zone's other ages", {("missing_cells",): "estimate"}),
            Remedy("Nobody", {("missing_cells",): "zero"}),
        )
        if not any(problem.remedies == answers for problem in problems):
            problems.append(Problem(cause, file=census.file, remedies=answers))
    elif settings.missing_cells == "estimate":
        counts += likely * unknown
        problems.append(
            Problem("Cells with no figure were estimated.", "", census.file, "", "note")
        )
    else:
        problems.append(Problem("Cells with no figure count as 0.", "", census.file, "", "note"))
    return replace(census, counts=counts)
