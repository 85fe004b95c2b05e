"""Telling shares from counts by their sums."""

import numpy as np

from popsynth.core.arrays import Floats, Ints

SEEMS_SHARES = "Each of its zones adds up to 100 or to 1, so it seems to hold shares, not counts."
_SMALL_REST = 0.03


def add_up_as_shares(rows: Ints, values: Floats, *, exactly: bool = False) -> bool:
    """Whether the values of each row add up to 1, or those of each row to 100."""
    return any(adds_up_to(whole, rows, values, exactly=exactly) for whole in (1, 100))


def adds_up_to(whole: int, rows: Ints, values: Floats, *, exactly: bool = False) -> bool:
    """Whether the values of each row do, but for rounding and, unless `exactly`, a small rest.

    Rows of zeros and rows with an unknown value do not count.
    """
    sums, cells = np.bincount(rows, values), np.bincount(rows).max(initial=0)
    sums, values = sums[sums > 0], values[~np.isnan(values)]
    if not len(sums) or sums.max() > 1.5 * whole:
        return False
    step = next((10.0**-n for n in range(3) if np.allclose(values, values.round(n))), 1e-3)
    # The rounding errors of many cells mostly cancel: this is over four standard deviations.
    rounding = step * min(cells / 2, 1.2 * cells**0.5) + 1e-6
    least = whole - max(rounding, 0 if exactly else _SMALL_REST * whole)
    return bool(rounding < whole / 2 and least <= sums.min() and sums.max() <= whole + rounding)
