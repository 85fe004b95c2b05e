"""Five-year age bands, how other bands are converted to them, and standard age schedules."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from popsynth.core.arrays import Floats, Ints
from popsynth.core.ranges import Range, is_lone

WIDTH = 5
OLDEST = 85
"""Where the open band starts, if the tables go that far."""
_LIFE = 100


def band_labels(count: int) -> list[str]:
    """Label `count` bands, such as `0-4` to `85+`."""
    return [
        span_label(Range(*ends)) for ends in pairwise([*range(0, count * WIDTH, WIDTH), np.inf])
    ]


def span_label(span: Range) -> str:
    return f"{span.low:g}+" if span.high == np.inf else f"{span.low:g}-{span.high - 1:g}"


def first_age(span: Range) -> int:
    """Return the first whole age in a range: "over 64" starts at 65."""
    return math.ceil(max(span.low, 0))


def misfit(spans: Sequence[Range]) -> tuple[int, int] | None:
    """Find the first two sorted bands that overlap or leave a gap between them.

    A lone number may be a band's first age, so it runs up to the next band.
    """
    for at, (one, other) in enumerate(pairwise(spans)):
        end = first_age(other) if is_lone(one) else math.ceil(min(one.high, 999))
        if first_age(one) == first_age(other) or end != first_age(other):
            return at, at + 1
    return None


def nest(starts: Ints, top: int) -> bool:
    """Return whether bands that start at these ages add up exactly to five-year bands."""
    return {*range(0, top + 1, WIDTH)} <= {*starts.tolist()}


def regrouped(counts: Floats, starts: Ints, top: int) -> Floats:
    """Convert counts to five-year bands, with an open one from `top`. Ages are the last axis.

    A band that has to be split follows a monotone curve through the cumulative counts.
    """
    edges = np.arange(0, top + 1, WIDTH)
    if nest(starts, top):
        return np.add.reduceat(counts, np.searchsorted(starts, edges), axis=-1)
    from scipy.interpolate import PchipInterpolator

    younger = counts.cumsum(axis=-1) - counts
    below = PchipInterpolator(starts, younger, axis=-1)(edges)
    return np.asarray(np.diff(below, append=counts.sum(axis=-1, keepdims=True)).clip(min=0))


def single_years(bands: int) -> Floats:
    """Return bands x ages 0 to 100: the share of a band's people that has each age.

    The shares are even within a closed band, and follow a life table in the open one.
    """
    ages = np.arange(_LIFE + 1)
    top = (bands - 1) * WIDTH
    shares = (np.minimum(ages // WIDTH, bands - 1) == np.arange(bands)[:, None]).astype(float)
    shares[-1, top:] = alive(ages[top:] + 0.5)
    found: Floats = shares / shares.sum(axis=1, keepdims=True)
    return found


def within(spans: Sequence[Range], bands: int) -> Floats:
    """Return bands x spans: the share of each five-year band that lies in each span of ages."""
    ages = np.arange(_LIFE + 1)
    inside = np.array([(span.low <= ages) & (ages < span.high) for span in spans])
    found: Floats = single_years(bands) @ inside.T
    return found


def alive(age: Floats) -> Floats:
    """Return the share of births that reach an age (Gompertz-Makeham, with a mean life of 80)."""
    return np.asarray(np.exp(-0.0003 * age - 1.65e-4 * np.expm1(0.1 * age)))


def moving_rate(age: Floats) -> Floats:
    """The yearly rate of moving: high for small children, with a peak in the early twenties.

    The seven numbers are Rogers and Castro's fundamental parameters (1981, IIASA RR-81-30).
    """
    young_adults = 0.06 * np.exp(-0.1 * (age - 20) - np.exp(-0.4 * (age - 20)))
    rate: Floats = 0.02 * np.exp(-0.1 * age) + young_adults + 0.003
    return rate
