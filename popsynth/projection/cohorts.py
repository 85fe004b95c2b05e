"""Following each zone's cohorts, with strength borrowed from the other zones.

A cell's *expected* count is its cohort carried forward at the region's rate. The log of its real
count over that is its *change*. A ridge regression for each age band predicts the next change
from the zone's past ones. Its prior is the standard coefficients below, so two censuses are enough.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from popsynth.core.arrays import Floats
from popsynth.projection.ages import WIDTH
from popsynth.projection.history import Counts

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
# These many people are added to both sides of a ratio, which shrinks that of a small cell or zone.
_CELL_PRIOR, _ZONE_PRIOR = 8.0, 500.0
_SMALL_CELL, _LARGE_CELL = 100, 20_000
_YOUNG = range(3, 6)
# How much women aged 15-19 to 40-44 add to the next five years' births.
_FERTILITY = np.array([0.5, 0.85, 1.0, 0.9, 0.55, 0.25])
# A cell whose last change was this large, in logs, is half taken to keep its share of the region.
_TURNOVER = 0.7
_PERIODS, _PERIOD_DECAY = 4, 0.6
_RIDGE = 3.0
# A shock strikes many zones at once, so it is periods that make a history worth trusting.
_PERIODS_TO_HALF = 3
_MAX_TRAINING_PERIODS, _HALF_LIFE = 20, 3
# No zone outgrows the region by more than this in five years, in logs, and ever less as time goes.
_MAX_CHANGE, _MAX_CHANGE_DECAY = 0.35, 0.75

Adjust = Callable[[int, Floats, Floats, Floats], Floats]
"""(A step's last year, the people before, as expected, by the trend) -> those to go on with."""


class Period(NamedTuple):
    """How the zones fared over one step, against the region."""

    cells: Floats
    zones: Floats
    """The part of each cell's change that its whole zone shared."""
    movers: Floats
    """People beyond those expected, as shares of the region's."""


@dataclass(frozen=True)
class Cohorts:
    step: int
    mothers: tuple[float, ...]

    @property
    def shift(self) -> int:
        return self.step // WIDTH

    def limit(self, steps_before: int) -> float:
        """The most that a trend may change a total in one step, in logs."""
        return _MAX_CHANGE * self.shift * _MAX_CHANGE_DECAY ** (steps_before * self.shift)

    def aged(self, people: Floats) -> Floats:
        """Each cohort one step on. The bands yet to be born hold their mothers' number."""
        older = _shifted(people, self.shift)
        older[..., -1] += people[..., -self.shift :].sum(axis=-1)
        women = np.array(self.mothers) @ people
        for band in range(self.shift):
            first = 3 - (self.shift - 1 - band)
            older[..., band] = (women[..., first : first + 6] @ _FERTILITY)[..., None]
        return older

    def expected(self, people: Floats, region: Floats) -> Floats:
        return held_to(self.aged(people), region)

    def period(self, expected: Floats, found: Floats) -> Period:
        born, sizes = np.s_[..., self.shift :], (_total(own) + 1 for own in (expected, found))
        # What built or cleared a whole zone will not happen again, and says little of its future.
        trust = np.minimum(1.5 * np.exp(-np.abs(np.log(np.divide(*sizes)))), 1) ** 2
        zones = _change(_total(found[born]), _total(expected[born]), _ZONE_PRIOR)
        return Period(
            trust * _change(found, expected),
            trust * _change(expected * np.exp(zones), expected),
            trust * (found - expected) / np.maximum(found.sum(axis=0), 1e-9),
        )

    def predictors(
        self, now: Floats, expected: Floats, periods: Sequence[Period], last_year: Floats
    ) -> Iterator[Floats]:
        """In the order of `STANDARD`, one at a time, since each is as large as a census."""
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
        yield (share := _change(held_to(now, region), expected) - last.cells)
        yield share * small
        yield share * young
        yield _change(_total(now) * region / (region.sum() + 1e-9), expected) * tiny
        added = np.maximum(expected + last.movers * region, 0.2 * expected)
        yield _change(added, expected) - last.cells
        size = np.log(_total(now) + 100)
        yield 0.02 * (size - np.average(size, weights=_total(now) + 1e-9)) * (1 - tiny)
        yield last_year[..., :1] * (1 - tiny)
        yield last_year[..., 1:]


class Model:
    """The method on one history. It can be launched from any of its years, knowing no later one."""

    def __init__(self, cohorts: Cohorts, counts: Counts) -> None:
        self.cohorts, self.counts = cohorts, counts
        self._period = cache(self._period_to)
        self._equations = cache(self._equations_from)

    def coefficients(self, launch: int) -> Floats:
        """Bands x predictors, learnt from the periods that end by the launch year."""
        step, (zones, _, bands) = self.cohorts.step, self.counts[launch].shape
        known = self.counts.keys()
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
        # The more of the standard coefficients' misses it explains, the sooner it takes over.
        explained = (own * (2 * products - (squares @ own[..., None])[..., 0])).sum()
        doubt = _PERIODS_TO_HALF * (1 - explained / (missed.sum() + 1e-12)) ** 3
        found: Floats = _PRIOR + own * periods / (periods + doubt)
        return found

    def project(
        self,
        launch: int,
        regions: Sequence[Floats],
        coefficients: Floats,
        adjust: Adjust = lambda *given: given[-1],
    ) -> Iterator[Floats]:
        """The zones after each step, adding up to each of `regions` in turn."""
        cohorts, now = self.cohorts, self.counts[launch]
        periods, last_year = self._periods_to(launch), self._last_year(launch)
        for number, region in enumerate(regions):
            trend = expected = cohorts.expected(now, region)
            if periods:
                change = _applied(
                    cohorts.predictors(now, expected, periods, last_year), coefficients
                )
                change = _tempered(change, periods[0], now, expected)
                trend = held_to(_changed(expected, change, cohorts.limit(number)), region)
                periods = [cohorts.period(expected, trend), *periods[: _PERIODS - 1]]
            now = adjust(launch + (number + 1) * cohorts.step, now, expected, trend)
            last_year = np.zeros_like(last_year)
            yield now

    def _period_to(self, year: int) -> Period:
        found = self.counts[year]
        before = self.counts[year - self.cohorts.step]
        return self.cohorts.period(self.cohorts.expected(before, found.sum(axis=0)), found)

    def _periods_to(self, year: int) -> list[Period]:
        """The latest first."""
        periods: list[Period] = []
        while year - self.cohorts.step in self.counts and len(periods) < _PERIODS:
            periods.append(self._period(year))
            year -= self.cohorts.step
        return periods

    def _last_year(self, year: int) -> Floats:
        """How much faster than over five years each zone grew in the last, and then each band."""
        zones, _, bands = self.counts[year].shape
        years = range(year - WIDTH, year + 1)
        if not self.counts.keys() >= {*years}:
            return np.zeros((zones, 1, 1 + bands))
        people = np.array([self.counts[own].sum(axis=1, keepdims=True) for own in years])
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
        """Each band's normal equations for what the standard coefficients miss in the next step.

        They are weighted toward the least absolute error in people. Last is the sum of squares.
        """
        cohorts, now = self.cohorts, self.counts[year]
        found = self.counts[year + cohorts.step]
        expected = cohorts.expected(now, found.sum(axis=0))
        columns = cohorts.predictors(now, expected, self._periods_to(year), self._last_year(year))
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


def held_to(people: Floats, region: Floats) -> Floats:
    """Scaled to the region's cells. One that no zone has anybody in is shared by their size."""
    people = np.where(people.any(axis=0), people, _total(people) + (not people.any()))
    return np.asarray(people * (region / people.sum(axis=0)))


def _applied(predictors: Iterator[Floats], coefficients: Floats) -> Floats:
    return np.asarray(
        sum(own * by_band for own, by_band in zip(predictors, coefficients.T, strict=True))
    )


def _tempered(change: Floats, last: Period, now: Floats, expected: Floats) -> Floats:
    """The regression suits the usual cell. Two kinds lean toward a simpler rule."""
    # A very large cell's last change holds little chance, and repeats.
    change = change + 0.5 * expected / (expected + _LARGE_CELL) * (last.cells - change)
    # Where far more come or go than stay, as at a campus, it is the places that last.
    passing = 1 - 1 / (1 + ((last.cells - last.zones) / _TURNOVER) ** 4)
    return change + passing * (_change(held_to(now, expected.sum(axis=0)), expected) - change)


def _changed(expected: Floats, change: Floats, limit: float) -> Floats:
    """An empty zone stays empty, since its limit is a multiple of nobody."""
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
    """Each band with the value of a younger one."""
    moved = np.zeros_like(values)
    moved[..., bands:] = values[..., :-bands]
    return moved
