"""What a target is measured in, and so how many decimals its figures need."""

import math
from typing import NamedTuple

import pandas as pd

_MAX_DECIMALS = 10
_LARGE_RATE = 30


class Unit(NamedTuple):
    """Its number formats suit f-strings and plotly, and after a % also Streamlit's tables."""

    name: str
    decimals: int

    @property
    def coarse(self) -> str:
        """For forecasts and their intervals."""
        return f",.{self.decimals}f"

    @property
    def fine(self) -> str:
        """For errors and changes, which are smaller."""
        return f",.{self.decimals + 1}f"

    @property
    def squared(self) -> str:
        return f",.{2 * self.decimals}f"


PEOPLE = Unit("people", 0)


def unit_of(target: "pd.Series[float]") -> Unit:
    """Whole numbers are people. Any other target, such as a rate, shows two digits or more."""
    sizes = target.abs().loc[lambda size: size > 0]
    if (sizes % 1 == 0).all():
        return PEOPLE
    decimals = 1 - math.floor(math.log10(sizes.median()))
    return Unit("units of the target", min(max(decimals, 1), _MAX_DECIMALS))


def may_be_rate(forecasts: "pd.Series[float]") -> bool:
    """Small numbers with fractions, which only the planner can tell from a few people."""
    sizes = forecasts.abs().loc[lambda size: size > 0]
    return bool((sizes % 1 > 0).any() and sizes.median() < _LARGE_RATE)
