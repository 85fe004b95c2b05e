"""How well two lists of figures, actual and synthetic, agree cell by cell."""

from typing import NamedTuple

import numpy as np

from popsynth.core.arrays import Floats

_LIMIT_DEVIATIONS = 1.96


class Agreement(NamedTuple):
    pearson: float
    r_squared: float
    """About the diagonal, not a fitted line, so that a constant bias lowers it."""
    bias: float
    """The mean of synthetic minus actual."""
    lower: float
    upper: float
    """Bland and Altman's 95% limits of agreement."""


def agreement(actual: Floats, synthetic: Floats) -> Agreement:
    """A figure that needs a spread is NaN where there is none."""
    if len(actual) < 2:
        return Agreement(*[np.nan] * 5)
    differences = synthetic - actual
    bias, reach = float(differences.mean()), _LIMIT_DEVIATIONS * float(differences.std(ddof=1))
    spread = float(actual.var()) or np.nan
    covariance = float(((actual - actual.mean()) * (synthetic - synthetic.mean())).mean())
    return Agreement(
        pearson=covariance / (spread * (float(synthetic.var()) or np.nan)) ** 0.5,
        r_squared=1 - float((differences**2).mean()) / spread,
        bias=bias,
        lower=bias - reach,
        upper=bias + reach,
    )
