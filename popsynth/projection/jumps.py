"""Finds one-off jumps in zones' totals, such as a moved boundary, to keep them out of the trend."""

from collections.abc import Sequence

import numpy as np

from popsynth.core.arrays import Bools, Floats

# In logs, a jump is five robust standard deviations of all zones' changes. Smaller than the first
# figure it never counts, and larger than the second times the root of the years it always does.
_DEVIATIONS, _MIN_JUMP, _SURE_JUMP = 5 * 1.4826, 0.08, 0.1


def find_jumps(totals: Floats, years: Sequence[int]) -> Floats:
    """Return periods x zones: the log of each jump, or 0. `totals` is years x zones.

    A jump is growth or decline, relative to the median zone, that lies far outside the zone's own
    in the periods before and after.
    """
    inhabited, gaps = np.minimum(totals[1:], totals[:-1]) >= 1, np.diff(years)[:, None]
    if not inhabited.any(axis=1).all() or not inhabited.size:
        return np.zeros(inhabited.shape)
    growth = np.diff(np.log(totals + 1), axis=0)
    growth -= np.nanmedian(np.where(inhabited, growth, np.nan), axis=1, keepdims=True)
    before, after = (gaps * rates for rates in _neighbours(growth / gaps))
    jumps = growth - growth.clip(
        np.minimum(before, after).clip(max=0), np.maximum(before, after).clip(min=0)
    )
    spread = np.median(np.abs(growth - (before + after) / 2)[inhabited])
    least = np.clip(_DEVIATIONS * spread, _MIN_JUMP, _SURE_JUMP * np.sqrt(gaps))
    chance = 3 / np.sqrt(np.maximum(totals[1:], totals[:-1]) + 1)
    return np.where(np.abs(jumps) > np.maximum(least, chance), jumps, 0)


def is_one_off(jumps: Floats, totals: Floats) -> Bools:
    """Mark the jumps that there is evidence to leave out.

    In a single period a jump may be lasting growth, unless another zone has the opposite one.
    """
    if len(jumps) != 1:
        return np.asarray(jumps != 0)
    gains = (totals[1] + 1) * -np.expm1(-jumps[0])
    # The more jumps there are, the closer two must be to be more than chance: 1.5 times for two.
    within = 1 + 2 / max(int(np.count_nonzero(gains)), 1) ** 2
    low, high = np.sort([-gains / within, -gains * within], axis=0)
    ordered = np.sort(gains)
    return np.asarray(np.searchsorted(ordered, high) > np.searchsorted(ordered, low))[None]


def is_regional(jumps: Floats, totals: Floats, years: Sequence[int]) -> bool:
    """Return whether the region jumped too, as when land comes from outside it."""
    recounted = totals * np.exp(np.cumsum(np.pad(jumps, ((0, 1), (0, 0)))[::-1], axis=0)[::-1])
    rates = (np.diff(np.log(own.sum(axis=1))) / np.diff(years) for own in (totals, recounted))
    with_jumps, without = (np.abs(np.diff(own)).sum() for own in rates)
    return bool(without < with_jumps)


def _neighbours(rates: Floats) -> tuple[Floats, Floats]:
    """Return the rates of the periods before and after. The first and last have only one."""
    padded = np.pad(rates, ((1, 1), (0, 0)), "reflect") * (len(rates) > 1)
    return padded[:-2], padded[2:]
