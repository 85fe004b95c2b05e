"""The unit of a migration target, and the number of decimals to show it with."""

import math
from typing import NamedTuple

import pandas as pd

_MAX_DECIMALS = 10
_LARGE_RATE = 30


class TargetUnit(NamedTuple):
    """A unit with number formats for f-strings, plotly and (after a %) Streamlit's tables."""

    name: str
    decimals: int

    @property
    def coarse(self) -> str:
        """The format of forecasts and their intervals."""
        return f",.{self.decimals}f"

    @property
    def fine(self) -> str:
        """The format of errors and changes, which need one more decimal."""
        return f",.{self.decimals + 1}f"

    @property
    def squared(self) -> str:
        return f",.{2 * self.decimals}f"


PEOPLE = TargetUnit("people", 0)


def unit_of(target: "pd.Series[float]") -> TargetUnit:
    """Take whole numbers as people, and show any other target with two significant digits."""
    sizes = target.abs().loc[lambda size: size > 0]
    if (sizes % 1 == 0).all():
        return PEOPLE
    decimals = 1 - math.floor(math.log10(sizes.median()))
    return TargetUnit("units of the target", min(max(decimals, 1), _MAX_DECIMALS))


def may_be_rate(forecasts: "pd.Series[float]") -> bool:
    """Return whether the forecasts are small and fractional, as a rate would be."""
    sizes = forecasts.abs().loc[lambda size: size > 0]
    return bool((sizes % 1 > 0).any() and sizes.median() < _LARGE_RATE)
