"""Tests the method on the planner's own history, beside two standard methods."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.migration.scores import Difference, beats, difference
from popsynth.projection.cohorts import CohortModel, Cohorts
from popsynth.projection.history import ZoneHistory, scaled_to
from popsynth.projection.region import own_trend
from popsynth.projection.uncertainty import Hindcast, Uncertainty

OURS, HAMILTON_PERRY, CONSTANT_SHARES = "popsynth", "hamilton_perry", "constant_shares"
TITLES = {OURS: "popsynth", HAMILTON_PERRY: "Hamilton-Perry", CONSTANT_SHARES: "Constant shares"}
_MAX_LAUNCHES = 8
_MAX_YEARS_BACK = 30


@dataclass(frozen=True, eq=False)
class Backtest:
    scores: pd.DataFrame
    """A row for each `launch` and later `year`, with each method's error in % of the people.

    `coverage` is the share of cells inside intervals that came from errors known at the launch.
    """
    hindcasts: list[Hindcast]
    gap: Difference | None
    """Our error less the `rival`'s, over all rows, with a 95% interval that counts zones."""

    @property
    def by_horizon(self) -> pd.DataFrame:
        """The mean of `scores` for each number of years ahead."""
        ahead = (self.scores["year"] - self.scores["launch"]).rename("ahead")
        return self.scores[[*TITLES, "coverage"]].groupby(ahead).mean()

    @property
    def rival(self) -> str:
        """The standard method that did better."""
        return str(self.scores[[HAMILTON_PERRY, CONSTANT_SHARES]].mean().idxmin())

    @property
    def has_skill(self) -> bool:
        return self.gap is not None and beats(self.gap, self.scores[self.rival].mean())


def backtest(
    model: CohortModel, standard: Uncertainty, report: Callable[[float], None]
) -> Backtest:
    """Project from past years, each time knowing only the region's later figures."""
    counts, step = model.history.counts, model.history.step
    launches = _launches(list(counts), step)
    rows, by_zone, hindcasts = [], [], list[tuple[int, Hindcast]]()
    for number, launch in enumerate(launches):
        report(number / len(launches))
        years = list(range(launch + step, max(counts) + 1, step))
        years = years[: next((at for at, y in enumerate(years) if y not in counts), len(years))]
        regions = [counts[year].sum(axis=0) for year in years]
        known = [hindcast for year, hindcast in hindcasts if year <= launch]
        intervals = standard.fitted(known) if known else standard
        ours = model.project(launch, regions, model.coefficients(launch))
        theirs = _hamilton_perry(model.cohorts, counts[launch - step], counts[launch], regions)
        for year, region, own, simple in zip(years, regions, ours, theirs, strict=True):
            actual, made = counts[year], (own, simple, scaled_to(counts[launch], region))
            errors = [100 * np.abs(each - actual).sum(axis=(1, 2)) / actual.sum() for each in made]
            inside = np.abs(own - actual) <= intervals.of_cells(own, year - launch) + 1e-6
            coverage = inside[(own + actual).any(axis=(1, 2))].mean()
            rows.append([launch, year, *(error.sum() for error in errors), coverage])
            by_zone.append(errors)
            hindcasts.append((year, Hindcast(year - launch, own, actual)))
    scores = pd.DataFrame(rows, columns=["launch", "year", *TITLES, "coverage"])
    if not rows:
        return Backtest(scores, [], None)
    first, *others = np.mean(by_zone, axis=0)
    gaps = (first - min(others, key=np.sum)) * len(first)
    gap = difference(gaps, pd.Series(range(len(gaps))).astype(str))
    return Backtest(scores, [hindcast for _, hindcast in hindcasts], gap)


def region_hindcasts(history: ZoneHistory) -> Iterator[Hindcast]:
    """Project the region's sexes x bands by its own trend, one step from each past launch."""
    counts, step = history.counts, history.step
    for launch in _launches(list(counts), step):
        trend = own_trend(history, launch)
        yield Hindcast(step, trend[step], counts[launch + step].sum(axis=0))


def _launches(years: list[int], step: int) -> list[int]:
    """Choose years with a period on both sides, preferring whole steps before the last year."""
    last = years[-1]
    able = [y for y in years if {y - step, y + step} <= {*years} and y >= last - _MAX_YEARS_BACK]
    return sorted(sorted(able, key=lambda y: ((last - y) % step * 3 % step, -y))[:_MAX_LAUNCHES])


def _hamilton_perry(
    cohorts: Cohorts, before: Floats, people: Floats, regions: Sequence[Floats]
) -> Iterator[Floats]:
    """Repeat each zone's last cohort change ratios, and its children per woman aged 15 to 44."""

    def women(counts: Floats) -> Floats:
        return np.asarray(
            (np.array(cohorts.mothers) @ counts)[:, None, 3:9].sum(axis=-1, keepdims=True)
        )

    young = np.s_[..., : cohorts.shift]
    ratios = (people + 0.01) / (cohorts.aged(before) + 0.01)
    children = (people[young] + 0.01) / (women(people) + 0.01)
    for region in regions:
        people = cohorts.aged(people) * ratios
        people[young] = children * women(people)
        yield (people := scaled_to(people, region))
