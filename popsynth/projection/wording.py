"""The sentences that describe a projection, on the page and on the command line."""

import pandas as pd

from popsynth.projection.backtest import CONSTANT_SHARES, HAMILTON_PERRY, OURS, Backtest
from popsynth.projection.history import ZoneHistory
from popsynth.projection.region import Region

NO_IDENTITY = (
    "Each year's population is made on its own: individuals do not keep their identity from year "
    "to year. A household that keeps its id stands for one like it, and has not aged."
)
WHOLE_BANDS = (
    "The projection is in five-year bands. For other ages, such as 6 to 17, make the population "
    "and explore it."
)


def headline(series: pd.DataFrame, launch: int, year: int, who: str = "people") -> str:
    before = series["count"][launch]
    count, low, high = (series[name][year] for name in ("count", "low", "high"))
    change = f", {count / before - 1:+z.1%} on {launch}" if before >= 1 else ""
    interval = f" (80% interval: {low:,.0f} to {high:,.0f})" if high - low >= 1 else ""
    variants = (f" The {name} has {own[year]:,.0f}." for name, own in series.iloc[:, 3:].items())
    return f"{count:,.0f} {who} in {year}{change}{interval}.{''.join(variants)}"


def verdict(backtest: Backtest, history: ZoneHistory) -> str:
    if backtest.gap is None:
        return (
            f"The history is too short to test: that takes three years, {history.step} apart. "
            "The intervals are standard ones, from other countries."
        )
    if len(history.zones) == 1:
        return "There is only one zone, so there are no shares of the region to test."
    table = backtest.by_horizon
    ahead = max(years for years in table.index if years <= 10)
    errors = table.loc[ahead]
    rival = "Hamilton-Perry" if backtest.rival == HAMILTON_PERRY else "constant shares"
    opening = f"On this history the method did about as well as {rival}."
    if backtest.has_skill:
        opening = "On this history the method beat both standard ones."
    elif backtest.gap.low > 0:
        opening = f"On this history the method did worse than {rival}."
    return (
        f"{opening} Given the region's figures, {ahead} years ahead, it was off by "
        f"{errors[OURS]:.1f}% of the people, Hamilton-Perry by {errors[HAMILTON_PERRY]:.1f}% and "
        f"constant shares by {errors[CONSTANT_SHARES]:.1f}%. The intervals come from those errors."
    )


def basis(region: Region, history: ZoneHistory) -> str:
    until = history.launch + region.given_until
    if region.given == "ages":
        return f"The zones add up to the regional figures, which are taken as true up to {until}."
    if region.given == "totals":
        return (
            f"The zones add up to the regional totals, which are taken as true up to {until}. "
            "The region's ages follow its own cohorts."
        )
    if not history.has_trend:
        return (
            "With no regional figures either, the region has a standard life table, today's "
            "children for each woman, and no migration."
        )
    return (
        "The region follows its own history. Its own error is in the intervals, at a standard size."
    )
