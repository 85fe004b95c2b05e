"""The region's people in every year ahead: its own trend, scaled to any given figures."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from popsynth.core.arrays import Floats
from popsynth.errors import InputError, Problem, Remedy
from popsynth.projection import ages
from popsynth.projection.census import Census, read_censuses
from popsynth.projection.cohorts import Cohorts
from popsynth.projection.history import ZoneHistory, sex_order
from popsynth.projection.settings import MAX_YEARS_AHEAD, ProjectionSettings

Given = Literal["nothing", "totals", "ages"]
_PERIOD_WEIGHTS = (0.7, 0.3)
# A cohort's own ratio counts for as much as the standard one once it has this many people.
_PRIOR_PEOPLE = 10


@dataclass(frozen=True, eq=False)
class Region:
    people: Floats
    """Years from the launch x sexes x bands."""
    given: Given = "nothing"
    given_until: int = 0
    """How many years ahead the regional figures go."""
    has_sexes: bool = False
    """Whether they give men and women apart."""


def read_region(
    history: ZoneHistory, settings: ProjectionSettings, problems: list[Problem]
) -> Region:
    trend = own_trend(history, history.launch)
    if settings.regional is None:
        return Region(trend)
    censuses = read_censuses(settings.regional, settings, problems, of_region=True)
    file, launch = settings.regional.name, history.launch
    censuses = [own for own in censuses if own.year >= launch]
    # One year beyond the limit still says how the years before it go.
    censuses = censuses[: 1 + sum(own.year < launch + MAX_YEARS_AHEAD for own in censuses)]
    if not censuses or censuses[-1].year == launch:
        cause = f"It has no year after {launch}, the last of the history."
        raise InputError(Problem(cause, "Give the region's figures for later years.", file))
    factors = {
        own.year - launch: _factors(own, trend[min(own.year - launch, len(trend) - 1)], history)
        for own in censuses
    }
    if settings.regional_as == "growth":
        factors = {ahead: own / next(iter(factors.values())) for ahead, own in factors.items()}
        cause = f"Only its growth from {censuses[0].year} is used."
        problems.append(Problem(cause, file=file, severity="note"))
    elif settings.regional_as is None:
        _ask_area(censuses, trend, launch)
    factors[0] = np.ones_like(trend[0])
    has_ages = all(len(own.starts) > 1 for own in censuses)
    people = trend * _by_year(dict(sorted(factors.items())))
    has_sexes = all(own.sexes for own in censuses)
    return Region(people, "ages" if has_ages else "totals", max(factors), has_sexes)


def own_trend(history: ZoneHistory, launch: int) -> Floats:
    """Project by Hamilton-Perry on the last two periods, or by a life table if there is none."""
    counts, cohorts = history.known_in(launch), Cohorts.of(history)
    past = {year: own.sum(axis=0, keepdims=True) for year, own in counts.items()}
    now, step = past[launch], cohorts.step
    ratios = standard = _standard_ratios(now, cohorts)
    ends = [y for y in (launch, launch - step) if y - step in past]
    if ends:
        each = [
            (past[end] + _PRIOR_PEOPLE * standard)
            / (cohorts.aged(past[end - step]) + _PRIOR_PEOPLE)
            for end in ends
        ]
        ratios = np.average(each, axis=0, weights=_PERIOD_WEIGHTS[: len(ends)])
    steps = {0: now[0]}
    for number in range(MAX_YEARS_AHEAD // step):
        later, limit = cohorts.aged(now) * ratios + 1e-6, np.exp(cohorts.limit(number))
        now = later * np.clip(later.sum(), now.sum() / limit, now.sum() * limit) / later.sum()
        steps[(number + 1) * step] = now[0]
    return _by_year(steps)


def _standard_ratios(people: Floats, cohorts: Cohorts) -> Floats:
    """Return a life table's cohort change ratios, with today's children per woman."""
    stationary = np.zeros_like(people)
    starts = np.arange(people.shape[-1]) * ages.WIDTH
    stationary[:] = np.add.reduceat(ages.alive(np.arange(120) + 0.5), starts)
    ratios = stationary / cohorts.aged(stationary)
    young = np.s_[..., : cohorts.shift]
    ratios[young] = people[young] / np.maximum(cohorts.aged(people)[young], 1)
    return ratios


def _by_year(known: dict[int, Floats]) -> Floats:
    """Interpolate linearly between the known years ahead, and hold level after the last."""
    values = np.array(list(known.values()))
    weights = [
        np.interp(range(MAX_YEARS_AHEAD + 1), list(known), own) for own in np.eye(len(known))
    ]
    return np.tensordot(np.transpose(weights), values, 1)


def _factors(census: Census, trend: Floats, history: ZoneHistory) -> Floats:
    """Return the factors that scale the trend to the given figures, in whatever bands."""
    if np.isnan(census.counts).any() or not census.counts.any():
        cause = f"It lacks some figures for {census.year}."
        raise InputError(Problem(cause, "Fill them in, or take the year out.", census.file))
    by_sex = bool(census.sexes) and len(history.sexes) > 1
    given = census.counts[0]
    given = given[sex_order(census, history.sexes, "the history")] if by_sex else given.sum(0)[None]
    shares = ages.single_years(trend.shape[-1])
    starts = census.starts[census.starts < shares.shape[-1]]
    given = np.add.reduceat(given, np.arange(len(starts)), axis=-1)
    by_age = trend @ shares + 1e-9
    present = np.add.reduceat(by_age if by_sex else by_age.sum(0)[None], starts, axis=-1)
    factors = np.repeat(given / present, np.diff(starts, append=shares.shape[-1]), axis=-1)
    return np.broadcast_to(factors @ shares.T, trend.shape)


def _ask_area(censuses: list[Census], trend: Floats, launch: int) -> None:
    """Ask whether the figures are of a wider area, if they are far from the zones' total."""
    first = censuses[0]
    ahead, total = min(first.year - launch, MAX_YEARS_AHEAD), first.counts.sum()
    gaps = np.abs(np.log(total / trend[[0, ahead]].sum(axis=(1, 2))))
    if gaps.min() > 0.05 + 0.02 * ahead:
        cause = (
            f"It has {total:,.0f} people in {first.year}, and the zones have "
            f"{trend[0].sum():,.0f} in {launch}. Is it of the same area, and in the same unit?"
        )
        answers = [Remedy("Yes, use it as it is", {("regional_as",): "counts"})]
        if len(censuses) > 1:
            answers.insert(0, Remedy("No, use only its growth", {("regional_as",): "growth"}))
        raise InputError(Problem(cause, file=first.file, remedies=tuple(answers)))
