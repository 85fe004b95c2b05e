"""The errors of a projection: in one cell, in any sum of cells, and in its variants.

A *margin* is half the width of an 80% interval. Margins add as standard deviations do.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from popsynth.core.arrays import Floats, Ints
from popsynth.migration.scores import SIZE_POWER, conformal
from popsynth.projection.ages import WIDTH
from popsynth.projection.region import Given, Region

DEVIATIONS = 1.2816
"""The standard deviations in a margin, if errors are normal."""
# Both standards are round figures for three countries' errors: see docs/projection.md.
_STANDARD = (1.0, 0.5, 0.45, 0.55, 0.9, 0.7, 0.65, 0.55, 0.45, *[0.4] * 9)
_HORIZON_POWER = 0.8
# Zones that are added up tend to be neighbours and err alike, so the variance of a sum of n grows
# by n to this power more than if they were independent.
_NEIGHBOURS = 0.3
# With no past period there is no trend either, and errors are about this much larger.
_WITHOUT_TREND = 2.0
# The standard figures count for as much as this many zones of the backtest.
_PRIOR_ZONES = 10
# For the region's sex ratio they are a judgement, and count for as much as one of its hindcasts.
_STANDARD_OF_SEXES = (0.005, 0.02)


class Hindcast(NamedTuple):
    """A projection from a past year, `ahead` years on, beside what really happened."""

    ahead: int
    projected: Floats
    actual: Floats


class Uncertainty(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    typical: list[float]
    """For each band, the margin of a cell of size 1, five years ahead."""
    correlation: list[list[float]]
    """Of one zone's errors, among its sexes x bands."""
    given: Given | None = None
    given_until: int = 0
    """What the regional figures fix, and for how many years ahead. None: the region is known."""
    of_sexes: tuple[float, float] = _STANDARD_OF_SEXES
    """The margin of the region's log sex ratio in five years: in all bands alike, and in each."""
    has_sexes: bool = False
    """Whether the regional figures give men and women apart."""

    @classmethod
    def standard(cls, sexes: int, bands: int, *, has_trend: bool) -> Self:
        band = np.tile(np.arange(bands), sexes)
        correlation = 0.15 + 0.6 * 0.7 ** np.abs(band - band[:, None]) + 0.25 * np.eye(len(band))
        typical = np.array(_STANDARD[:bands]) * (1 if has_trend else _WITHOUT_TREND)
        return cls(typical=typical.tolist(), correlation=correlation.tolist())

    def in_region(self, region: Region, hindcasts: Sequence[Hindcast] = ()) -> Self:
        """Add the region's own error, where no figures fix it. `hindcasts` are the region's."""
        sizes = [
            _STANDARD_OF_SEXES,
            *(_sex_ratio_error(own) for own in hindcasts if len(own.actual) == 2),
        ]
        changes = {
            "given": region.given,
            "given_until": region.given_until,
            "has_sexes": region.has_sexes,
            "of_sexes": tuple(np.sqrt(np.square(sizes).mean(axis=0)).tolist()),
        }
        return self.model_copy(update=changes)

    def fitted(self, hindcasts: Sequence[Hindcast]) -> Self:
        """Fit the errors' sizes and correlations to these hindcasts, ignoring empty zones."""
        errors = np.concatenate(
            [
                (
                    (own.actual - own.projected)
                    / (self._cell_margins(own.projected, own.ahead) + 1e-9)
                )[own.projected.sum(axis=(1, 2)) >= 1]
                for own in hindcasts
            ]
        )
        if not len(errors):
            return self
        zones = len(errors) / len(hindcasts)
        own = zones / (zones + _PRIOR_ZONES)
        by_band = np.array([conformal(np.abs(band)) for band in errors.T])
        by_band = own * by_band + (1 - own) * by_band.mean() + 1e-9
        errors /= by_band
        multiple = conformal(np.abs(errors))
        # A few wild zones would otherwise decide how the errors go together.
        flat = errors.reshape(len(errors), -1).clip(-3 * multiple, 3 * multiple)
        products = flat.T @ flat + 1e-12 * np.eye(flat.shape[1])
        correlation = products / np.sqrt(np.outer(*[np.diag(products)] * 2))
        changes = {
            "typical": (multiple * by_band * self.typical).tolist(),
            "correlation": (own * correlation + (1 - own) * np.array(self.correlation)).tolist(),
        }
        return self.model_copy(update=changes)

    def of_cells(self, people: Floats, ahead: int) -> Floats:
        """Return each cell's margin."""
        region = np.diag(self._region_covariance(people, ahead))
        region = region + _sex_effects(people) ** 2 * np.diag(self._sex_covariance(people, ahead))
        return np.sqrt(self._cell_margins(people, ahead) ** 2 + region * people**2)

    def of_sums(
        self,
        people: Floats,
        ahead: int,
        parts: Floats,
        rows: Ints,
        count: int,
        zones: Ints | None = None,
    ) -> Floats:
        """Return the margins of `count` sums of parts of cells.

        `parts` has sexes x bands for each zone, or for each of `zones`, and `rows` gives each its
        sum, or -1. A part has the same relative error as its cell.
        """
        own = np.s_[:] if zones is None else zones
        margin = self._raw_margins(people, ahead)
        errors = parts * (margin / np.maximum(people, 1e-9))[own]
        # The zones add up to the region, so what a sum shares with the region's cancels.
        shared = errors * margin[own] / np.sqrt((margin**2).sum(axis=0) + 1e-300)
        each = self._squared(errors).clip(min=0)
        apart = sum_rows(each, rows, count)
        effective = sum_rows(np.sqrt(each), rows, count) ** 2 / np.maximum(apart, 1e-300)
        squares = (apart - self._squared(sum_rows(shared, rows, count))) * effective**_NEIGHBOURS
        by_band = sum_rows(parts.sum(axis=1), rows, count)
        region = (by_band @ self._region_covariance(people, ahead) * by_band).sum(axis=1)
        swung = sum_rows((parts * _sex_effects(people)).sum(axis=1), rows, count)
        region += (swung @ self._sex_covariance(people, ahead) * swung).sum(axis=1)
        return np.asarray(np.sqrt(squares.clip(min=0) + region.clip(min=0)))

    def variant(self, people: Floats, ahead: int, side: int) -> Floats:
        """Move every zone's total to one end of its interval, and its cells along with it."""
        zones = np.arange(len(people))
        margin = self._cell_margins(people, ahead).reshape(len(people), -1)
        along = (margin * (margin @ np.array(self.correlation))).reshape(people.shape)
        along += people * (people.sum(axis=1) @ self._region_covariance(people, ahead))[:, None]
        along = np.maximum(along, 0) * (people > 0)
        total = self.of_sums(people, ahead, people, zones, len(zones))
        along *= (total / np.maximum(along.sum(axis=(1, 2)), 1e-300))[:, None, None]
        return np.asarray(np.maximum(people + side * along, 0))

    def _raw_margins(self, people: Floats, ahead: int) -> Floats:
        horizon = (ahead / WIDTH) ** _HORIZON_POWER
        margin: Floats = np.array(self.typical) * horizon * people**SIZE_POWER
        return margin

    def _cell_margins(self, people: Floats, ahead: int) -> Floats:
        """Return each cell's margin given the region's figures, which is 0 for a lone zone."""
        squares = self._raw_margins(people + people.any(axis=(1, 2), keepdims=True), ahead) ** 2
        return np.asarray(
            np.sqrt(squares * (1 - squares / np.maximum(squares.sum(axis=0), 1e-300)))
        )

    def _squared(self, margins: Floats) -> Floats:
        flat = margins.reshape(len(margins), -1)
        squared: Floats = (flat @ np.array(self.correlation) * flat).sum(axis=1)
        return squared

    def _region_covariance(self, people: Floats, ahead: int) -> Floats:
        """Return bands x bands: the covariance of the region's relative errors, in margins.

        The sizes are standard, because one region's backtest has too few errors to fit.
        """
        by_band = people.sum(axis=(0, 1))
        beyond = _standard_covariance(
            len(by_band), max(ahead - self.given_until, 0) if self.given else 0
        )
        if self.given != "totals":
            return beyond
        # Given the total, one band can gain only what the others lose.
        rest = np.eye(len(by_band)) - by_band / by_band.sum()
        held: Floats = (
            rest @ _standard_covariance(len(by_band), min(ahead, self.given_until)) @ rest.T
        )
        return held + beyond

    def _sex_covariance(self, people: Floats, ahead: int) -> Floats:
        """Return bands x bands: the covariance of the errors of the region's log sex ratios."""
        ahead = ahead if self.given else 0
        beyond = max(ahead - self.given_until, 0) if self.has_sexes else ahead
        years = np.array([beyond, beyond if self.given == "ages" else ahead])
        # A trend carries its error on from step to step, so this one grows in a straight line.
        alike, each = np.array(self.of_sexes) * years / WIDTH
        by_band = people.sum(axis=(0, 1))
        rest = np.eye(len(by_band)) - by_band / max(by_band.sum(), 1e-300)
        covariance: Floats = alike**2 + each**2 * rest @ rest.T
        return covariance


def _sex_effects(people: Floats) -> Floats:
    """Return sexes x bands: how each cell moves with the log sex ratio, at a fixed band total."""
    region = people.sum(axis=0)
    swings: Floats = np.eye(len(region))[:, :1] - region[0] / np.maximum(region.sum(axis=0), 1e-300)
    return swings


def _sex_ratio_error(hindcast: Hindcast) -> tuple[float, float]:
    """Express the error of one regional hindcast as `Uncertainty.of_sexes` does."""
    errors = np.diff(np.log((hindcast.actual + 1) / (hindcast.projected + 1)), axis=0)[0]
    errors, weights = DEVIATIONS * errors * WIDTH / hindcast.ahead, hindcast.actual.sum(axis=0) + 1
    alike = np.average(errors, weights=weights)
    return float(abs(alike)), float(np.sqrt(np.average((errors - alike) ** 2, weights=weights)))


def _standard_covariance(bands: int, ahead: int) -> Floats:
    """Combine errors in migration (all ages), births (the unborn) and mortality (the old)."""
    steps, band = ahead / WIDTH, np.arange(bands)
    migration = np.full(bands, 0.025 * steps)
    births = 0.11 * np.maximum(steps - band, 0) ** 0.7
    deaths = 0.012 * steps * np.maximum(band - 12, 0)
    shocks = np.array([migration, births, deaths])
    covariance: Floats = shocks.T @ shocks + np.eye(bands) * (0.025 * steps**0.7) ** 2
    return covariance


def sum_rows(values: Floats, rows: Ints, count: int) -> Floats:
    """Add zones up into rows, leaving out those of row -1."""
    sums = np.zeros((count + 1, *values.shape[1:]))
    np.add.at(sums, rows, values)
    return sums[:-1]
