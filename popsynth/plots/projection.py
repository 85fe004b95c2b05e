"""A projection's figures: a fan, a pyramid, counts by area and the backtest."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from popsynth.core.arrays import Floats
from popsynth.plots import theme

_FAN = "rgba(42, 127, 201, 0.2)"
_MAX_AREAS = 20


def fan(series: pd.DataFrame, launch: int, year: int) -> go.Figure:
    """Plot `count`, `low`, `high` and any variant by year, and mark `year`."""
    past, ahead = series.loc[:launch], series.loc[launch:]
    edge = {"mode": "lines", "line": {"width": 0}, "hovertemplate": "%{y:,.0f}"}
    line = {"mode": "lines+markers", "marker": {"size": 5}, "hovertemplate": "%{y:,.0f}"}
    figure = theme.figure(
        go.Scatter(x=ahead.index, y=ahead["high"], name="High", showlegend=False, **edge),
        go.Scatter(
            x=ahead.index,
            y=ahead["low"],
            name="80% interval",
            fill="tonexty",
            fillcolor=_FAN,
            **edge,
        ),
        go.Scatter(
            x=ahead.index, y=ahead["count"], name="Projected", line_color=theme.SYNTHETIC, **line
        ),
        go.Scatter(x=past.index, y=past["count"], name="History", line_color=theme.ACTUAL, **line),
        xaxis={"tickformat": "d"},
        yaxis={"title": "People", "rangemode": "tozero", "tickformat": ",.0f"},
        hovermode="x unified",
    )
    for name, own in ahead.iloc[:, 3:].items():
        dashes = {"color": theme.SYNTHETIC, "dash": "dash"}
        figure.add_scatter(
            x=own.index, y=own, name=str(name).capitalize(), **edge | {"line": dashes}
        )
    return figure.add_vline(year, line={"color": theme.NEUTRAL, "width": 1, "dash": "dot"})


def pyramid(
    years: Mapping[int, Floats], sexes: Sequence[str], bands: Sequence[str], widest: float
) -> go.Figure:
    """Sexes x bands of two years: the last as bars, the first as an outline.

    The axis goes to `widest` whatever the year, so that it is the bars that move.
    """
    (before, outline), (year, people) = years.items()
    sides = np.where(np.arange(len(sexes)) < len(sexes) // 2, -1, 1)
    bars = [
        go.Bar(
            x=side * own,
            y=bands,
            orientation="h",
            name=theme.label(sex) if len(sexes) > 1 else str(year),
            marker_color=colour,
            customdata=own,
            hovertemplate="%{y}: %{customdata:,.0f}",
        )
        for sex, own, side, colour in zip(
            sexes, people, sides, (theme.SYNTHETIC, *theme.SERIES * len(sexes)), strict=False
        )
    ]
    lines = [
        go.Scatter(
            x=side * outline[sides == side].sum(axis=0),
            y=bands,
            mode="lines",
            line={"color": theme.ACTUAL, "shape": "vhv"},
            name=str(before),
            showlegend=side == 1,
            hoverinfo="skip",
        )
        for side in np.unique(sides).tolist()
    ]
    step = float(f"{max(widest, 2) / 2.2:.1g}")
    ticks = np.arange(-2, 3) * step
    reach = 1.05 * max(widest, 1)
    return theme.figure(
        *bars,
        *lines,
        barmode="relative",
        bargap=0.1,
        xaxis={
            "title": f"People by age in {year}",
            "range": [reach * min(sides.min(), 0), reach],
            "tickvals": ticks,
            "ticktext": [f"{abs(tick):,.0f}" for tick in ticks],
        },
        yaxis={"type": "category"},
        transition={"duration": 250},
    )


def by_area(table: pd.DataFrame, launch: int, year: int) -> go.Figure:
    """Plot the largest areas' counts, with their intervals and their counts at the launch."""
    table = table[table["count"].rank(method="first", ascending=False) <= _MAX_AREAS]
    names = theme.labels(table.index)
    interval = go.Bar(
        x=table["high"] - table["low"],
        base=table["low"],
        y=names,
        orientation="h",
        name="80% interval",
        marker_color=_FAN,
        hoverinfo="skip",
    )
    dots = (
        go.Scatter(
            x=table[column],
            y=names,
            mode="markers",
            name=str(when),
            marker={"color": colour, "size": 10},
            hovertext=names,
            hovertemplate="%{hovertext}: %{x:,.0f}",
        )
        for column, when, colour in (
            ("before", launch, theme.ACTUAL),
            ("count", year, theme.SYNTHETIC),
        )
    )
    return theme.figure(
        interval,
        *dots,
        xaxis={"title": "People", "rangemode": "tozero", "tickformat": ",.0f"},
        yaxis=theme.category_axis(table.index) | {"dtick": 1, "autorange": "reversed"},
        bargap=0.5,
        height=130 + 32 * len(table),
    )


def errors_by_horizon(errors: pd.DataFrame) -> go.Figure:
    """A group of bars for each number of years ahead. The first column is our own method."""
    colours = theme.SYNTHETIC, theme.ACTUAL, theme.NEUTRAL
    horizons = [f"{ahead} years ahead" for ahead in errors.index]
    bars = (
        go.Bar(x=horizons, y=own, name=name, marker_color=colour, texttemplate="%{y:.1f}")
        for (name, own), colour in zip(errors.items(), colours, strict=True)
    )
    axis = {"title": "Error (% of the people)", "hoverformat": ".2f"}
    return theme.figure(*bars, yaxis=axis, bargap=theme.bar_gap(len(errors) + 1))
