"""Projects each zone's cohorts, with a regression that is pooled over all zones.

A cell's *expected* count is its cohort carried forward at the region's rate. The log of its real
count over that is its *change*. A ridge regression for each age band predicts the next change
from the zone's past ones. Its prior is the standard coefficients below, so two censuses are enough.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from popsynth.core.arrays import Floats
from popsynth.projection.ages import WIDTH
from popsynth.projection.history import Counts, ZoneHistory, scaled_to

# Chosen on three countries' histories up to 2008 or 2010: see docs/projection.md.
STANDARD = {
    "zone": 0.87,
    "zone, if it grew": -0.1,
    "cell": 0.6,
    "cell, if small": -0.3,
    "cell, if young": 0.15,
    "both sexes": 0.17,
    "band below": 0.1,
    "band above": 0.05,
    "earlier periods": 0.23,
    "cohort's last": 0.2,
    "same share": 0.05,
    "same share, if small": 0.05,
    "same share, if young": 0.15,
    "region's ages, if tiny": 0.25,
    "same net movers": 0.2,
    "size": 0.1,
    "last year": 0.45,
    "last year by age": 0.1,
}
_PRIOR = np.array(list(STANDARD.values()))
# This many people are added to both sides of a ratio, which shrinks that of a small cell or zone.
_CELL_PRIOR, _ZONE_PRIOR = 8.0, 500.0
_SMALL_CELL, _LARGE_CELL = 100, 20_000
_YOUNG = range(3, 6)
# How much women aged 15-19 to 40-44 add to the next five years' births.
_FERTILITY = np.array([0.5, 0.85, 1.0, 0.9, 0.55, 0.25])
# At this last change, in logs, a cell is half predicted by keeping its share of the region.
_TURNOVER = 0.7
_PERIODS, _PERIOD_DECAY = 4, 0.6
_RIDGE = 3.0
# A history's own fit gets half weight at this many periods. Zones share shocks, so count less.
_PERIODS_TO_HALF = 3
_MAX_TRAINING_PERIODS, _HALF_LIFE = 20, 3
# No zone outgrows the region by more than this in five years, in logs, and by less in later steps.
_MAX_CHANGE, _MAX_CHANGE_DECAY = 0.35, 0.75

Adjust = Callable[[int, Floats, Floats, Floats], Floats]
"""Takes a step's last year and its people before, expected and by trend. Returns its result."""


class Period(NamedTuple):
    """How the zones changed over one step, relative to the region."""

    cells: Floats
    zones: Floats
    """The part of each cell's change that its whole zone shared."""
    movers: Floats
    """People beyond those expected, as shares of the region's."""


@dataclass(frozen=True)
class Cohorts:
    step: int
    mothers: tuple[float, ...]

    @classmethod
    def of(cls, history: ZoneHistory) -> Self:
        return cls(history.step, tuple(history.mothers))

    @property
    def shift(self) -> int:
        return self.step // WIDTH

    def limit(self, steps_before: int) -> float:
        """Return the most that a trend may change a total in one step, in logs."""
        return _MAX_CHANGE * self.shift * _MAX_CHANGE_DECAY ** (steps_before * self.shift)

    def aged(self, people: Floats) -> Floats:
        """Age each cohort by one step. The bands yet to be born get the number of mothers."""
        older = _shifted(people, self.shift)
        older[..., -1] += people[..., -self.shift :].sum(axis=-1)
        women = np.array(self.mothers) @ people
        for band in range(self.shift):
            first = 3 - (self.shift - 1 - band)
            older[..., band] = (women[..., first : first + 6] @ _FERTILITY)[..., None]
        return older

    def expected(self, people: Floats, region: Floats) -> Floats:
        return scaled_to(self.aged(people), region)

    def period(self, expected: Floats, found: Floats) -> Period:
        born, sizes = np.s_[..., self.shift :], (_total(own) + 1 for own in (expected, found))
        # A zone that was built or cleared all at once will not repeat that, so discount it.
        weight = np.minimum(1.5 * np.exp(-np.abs(np.log(np.divide(*sizes)))), 1) ** 2
        zones = _change(_total(found[born]), _total(expected[born]), _ZONE_PRIOR)
        return Period(
            weight * _change(found, expected),
            weight * _change(expected * np.exp(zones), expected),
            weight * (found - expected) / np.maximum(found.sum(axis=0), 1e-9),
        )

    def predictors(
        self, now: Floats, expected: Floats, periods: Sequence[Period], last_year: Floats
    ) -> Iterator[Floats]:
        """Yield the predictors in the order of `STANDARD`. Each is as large as a census."""
        last, region = periods[0], expected.sum(axis=0)
        cell, young = last.cells - last.zones, np.isin(np.arange(now.shape[-1]), _YOUNG)
        small, tiny = (size / (expected + size) for size in (_SMALL_CELL, _CELL_PRIOR))
        yield last.zones
        yield np.maximum(last.zones, 0)
        yield cell
        yield cell * small
        yield cell * young
        yield (both := cell.mean(axis=1, keepdims=True))
        movers = both * (np.arange(now.shape[-1]) >= self.shift)
        yield _shifted(movers, 1)
        yield _shifted(movers[..., ::-1], 1)[..., ::-1]
        weights = _PERIOD_DECAY ** np.arange(len(periods))
        usual = sum(w * own.cells for w, own in zip(weights / weights.sum(), periods, strict=True))
        yield (earlier := usual - last.cells)
        # A cohort that gained more than usual tends to give some back.
        yield _shifted(earlier.mean(axis=1, keepdims=True), self.shift)
        yield (share := _change(scaled_to(now, region), expected) - last.cells)
        yield share * small
        yield share * young
        yield _change(_total(now) * region / (region.sum() + 1e-9), expected) * tiny
        added = np.maximum(expected + last.movers * region, 0.2 * expected)
        yield _change(added, expected) - last.cells
        size = np.log(_total(now) + 100)
        yield 0.02 * (size - np.average(size, weights=_total(now) + 1e-9)) * (1 - tiny)
        yield last_year[..., :1] * (1 - tiny)
        yield last_year[..., 1:]


class CohortModel:
    """The regression on one history. A launch from a past year uses no later data."""

    def __init__(self, history: ZoneHistory) -> None:
        self.history, self.cohorts = history, Cohorts.of(history)
        self._equations = cache(self._equations_from)

    def coefficients(self, launch: int) -> Floats:
        """Fit bands x predictors to the periods that end by the launch year."""
        step, (zones, _, bands) = self.cohorts.step, self.history.counts[launch].shape
        known = self.history.counts.keys()
        years = [y for y in known if y + step <= launch and {y - step, y + step} <= known]
        if not (years := years[-_MAX_TRAINING_PERIODS:]):
            return np.tile(_PRIOR, (bands, 1))
        periods = (years[-1] - years[0]) / step + 1
        weights = 0.5 ** ((years[-1] - np.array(years)) / _HALF_LIFE)
        squares, products, missed = (
            np.average(each, axis=0, weights=weights)
            for each in zip(*map(self._equations, years), strict=True)
        )
        ridge = _RIDGE * np.eye(len(_PRIOR)) / (periods * min(zones, 300) / 100)
        pooled = np.linalg.solve(squares.mean(axis=0) + ridge, products.mean(axis=0))
        own = np.linalg.solve(squares + ridge, (products + ridge @ pooled)[..., None])[..., 0]
        # The more of the residuals the fit explains, the more weight it gets.
        explained = (own * (2 * products - (squares @ own[..., None])[..., 0])).sum()
        prior_periods = _PERIODS_TO_HALF * (1 - explained / (missed.sum() + 1e-12)) ** 3
        found: Floats = _PRIOR + own * periods / (periods + prior_periods)
        return found

    def project(
        self,
        launch: int,
        regions: Sequence[Floats],
        coefficients: Floats,
        adjust: Adjust = lambda *given: given[-1],
    ) -> Iterator[Floats]:
        """Yield the zones after each step, scaled to each of `regions` in turn."""
        cohorts, counts = self.cohorts, self.history.known_in(launch)
        now, periods = counts[launch], self._periods_to(counts, launch)
        last_year = self._last_year(counts, launch)
        for number, region in enumerate(regions):
            trend = expected = cohorts.expected(now, region)
            if periods:
                change = _applied(
                    cohorts.predictors(now, expected, periods, last_year), coefficients
                )
                change = _blended(change, periods[0], now, expected)
                trend = scaled_to(_changed(expected, change, cohorts.limit(number)), region)
                periods = [cohorts.period(expected, trend), *periods[: _PERIODS - 1]]
            now = adjust(launch + (number + 1) * cohorts.step, now, expected, trend)
            last_year = np.zeros_like(last_year)
            yield now

    def _periods_to(self, counts: Counts, year: int) -> list[Period]:
        """Return the last few periods up to a year, the latest first."""
        cohorts, periods = self.cohorts, list[Period]()
        while year - cohorts.step in counts and len(periods) < _PERIODS:
            expected = cohorts.expected(counts[year - cohorts.step], counts[year].sum(axis=0))
            periods.append(cohorts.period(expected, counts[year]))
            year -= cohorts.step
        return periods

    def _last_year(self, counts: Counts, year: int) -> Floats:
        """Return the last year's growth less the five-year mean, in total and then by band."""
        zones, _, bands = counts[year].shape
        years = range(year - WIDTH, year + 1)
        if not counts.keys() >= {*years}:
            return np.zeros((zones, 1, 1 + bands))
        people = np.array([counts[own].sum(axis=1, keepdims=True) for own in years])
        people = np.concatenate([people.sum(axis=-1, keepdims=True), people], axis=-1)
        region = people.sum(axis=1, keepdims=True) + 1e-9
        prior = np.array([_ZONE_PRIOR, *[_CELL_PRIOR] * bands])
        growth = _change(people[1:], people[:-1] * region[1:] / region[:-1], prior)
        # A jump far outside the other years' is a new census or a new boundary, and no trend.
        least, most = growth[:-1].min(axis=0), growth[:-1].max(axis=0)
        growth[-1] = growth[-1].clip(2 * least - most, 2 * most - least)
        faster: Floats = WIDTH * (growth[-1] - growth.mean(axis=0))
        faster[..., 1:] -= faster[..., :1]
        return faster

    def _equations_from(self, year: int) -> tuple[Floats, Floats, Floats]:
        """Return each band's normal equations for the residuals of the standard coefficients.

        The weights approximate least absolute error in people. The third item is the weighted sum
        of squared residuals.
        """
        cohorts, counts = self.cohorts, self.history.known_in(year + self.cohorts.step)
        now, found = counts[year], counts[year + cohorts.step]
        expected = cohorts.expected(now, found.sum(axis=0))
        periods, last_year = self._periods_to(counts, year), self._last_year(counts, year)
        columns = cohorts.predictors(now, expected, periods, last_year)
        x = np.stack([np.broadcast_to(own, now.shape) for own in columns], axis=-1)
        x = x.reshape(-1, *x.shape[2:]).swapaxes(0, 1)
        misses = _change(found, expected).reshape(x.shape[1::-1]).T - x @ _PRIOR
        weights = expected.reshape(x.shape[1::-1]).T ** 0.7 + 1e-9
        weights /= weights.sum(axis=1, keepdims=True)
        usual = (np.abs(misses) * weights).sum(axis=1, keepdims=True) + 1e-6
        weights /= np.maximum(np.abs(misses), usual / 2) * usual.mean()
        weighted = (x * weights[..., None]).swapaxes(1, 2)
        return (
            weighted @ x,
            (weighted @ misses[..., None])[..., 0],
            (weights * misses**2).sum(axis=1),
        )


def _applied(predictors: Iterator[Floats], coefficients: Floats) -> Floats:
    return np.asarray(
        sum(own * by_band for own, by_band in zip(predictors, coefficients.T, strict=True))
    )


def _blended(change: Floats, last: Period, now: Floats, expected: Floats) -> Floats:
    """Move the predicted change toward a simpler rule, for very large and high-turnover cells."""
    # A very large cell's last change has little noise, so it tends to repeat.
    change = change + 0.5 * expected / (expected + _LARGE_CELL) * (last.cells - change)
    # Where far more come or go than stay, as at a campus, the band keeps its share.
    turnover = 1 - 1 / (1 + ((last.cells - last.zones) / _TURNOVER) ** 4)
    return change + turnover * (_change(scaled_to(now, expected.sum(axis=0)), expected) - change)


def _changed(expected: Floats, change: Floats, limit: float) -> Floats:
    """Apply the predicted change, within the limit on each zone's total. Empty zones stay so."""
    people = (expected + _CELL_PRIOR) * np.exp(change.clip(-4, 4)) - _CELL_PRIOR
    people = np.maximum(people, 0.02 * expected)
    size, usual = _total(people), _total(expected)
    allowed = size.clip(usual * np.exp(-limit), usual * np.exp(limit))
    return np.asarray(people * allowed / np.maximum(size, 1e-9))


def _change(found: Floats, expected: Floats, prior: float | Floats = _CELL_PRIOR) -> Floats:
    return np.log((found + prior) / (expected + prior))


def _total(people: Floats) -> Floats:
    total: Floats = people.sum(axis=(1, 2), keepdims=True)
    return total


def _shifted(values: Floats, bands: int) -> Floats:
    """Give each band the value of the one that is `bands` younger."""
    moved = np.zeros_like(values)
    moved[..., bands:] = values[..., :-bands]
    return moved
