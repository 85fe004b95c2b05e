"""A scenario against its base."""

from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import shapely

from popsynth.arrays import Floats
from popsynth.geography.shapes import ZoneShapes
from popsynth.plots import theme
from popsynth.plots.zone_map import zone_map
from popsynth.scenarios.shifts import INFERRED, SET

_SOURCES = {SET: ("Set by a lever", theme.ACTUAL), INFERRED: ("Inferred", theme.SYNTHETIC)}
_ROW_PIXELS = 21


def pyramid(cells: pd.DataFrame) -> go.Figure:
    """The scenario as bars, inside the outline of the base."""
    sexes = [sex for sex in dict.fromkeys(cells["sex"]) if sex]
    cells = cells[cells["sex"].isin(sexes)]
    side = np.where((cells["sex"] == sexes[0]) & (len(sexes) > 1), -1, 1)
    markers = {
        "Scenario": {"color": theme.SYNTHETIC, "opacity": 0.8},
        "Base": {"color": "rgba(0, 0, 0, 0)", "line": {"color": theme.ACTUAL, "width": 2}},
    }
    bars = [
        go.Bar(
            x=side * cells[name.lower()].to_numpy(),
            y=theme.labels(cells["age"]),
            base=0,
            customdata=cells[name.lower()],
            name=name,
            orientation="h",
            marker=marker,
            hovertemplate="%{y}: %{customdata:,.0f}",
        )
        for name, marker in markers.items()
    ]
    reach = 1.05 * max(cells[["base", "scenario"]].to_numpy().max(), 1)
    step = max(float(f"{reach / 2.4:.1g}"), 1)
    ticks = step * np.arange(-3, 4)
    return theme.figure(
        *bars,
        barmode="overlay",
        bargap=0.12,
        height=130 + _ROW_PIXELS * cells["age"].nunique(),
        xaxis={
            "range": [-reach * (len(sexes) > 1), reach],
            "tickvals": ticks,
            "ticktext": [f"{abs(tick):,.0f}" for tick in ticks],
            "title": {"text": " | ".join(theme.labels(sexes))},
        },
        yaxis={"type": "category"},
    )


def shift_bars(shifts: pd.DataFrame) -> go.Figure:
    """Each category's change in points. Columns `least` and `most` add their range."""
    shifts, bars = shifts.reset_index(drop=True), []
    for source, (name, colour) in _SOURCES.items():
        rows = shifts[shifts["source"] == source]
        bar = go.Bar(
            x=rows["points"],
            y=rows.index,
            name=name,
            orientation="h",
            width=0.8,
            marker_color=colour,
            hovertemplate="%{x:+.2f} points",
        )
        if "least" in rows:
            ends = {
                "array": rows["most"] - rows["points"],
                "arrayminus": rows["points"] - rows["least"],
            }
            bar.update(error_x={"symmetric": False, "color": theme.NEUTRAL, **ends})
        bars.append(bar)
    shares = zip(shifts["base_share"], shifts["share"], strict=True)
    notes = [f"{was:.1f} → {is_now:.1f}%" for was, is_now in shares]
    return _by_category(
        bars, shifts[["attribute", "category"]], shifts["points"].abs().max(), notes
    )


def scenario_dots(points: pd.DataFrame) -> go.Figure:
    """`points` has a row an attribute and category, and a column a scenario."""
    styles = zip(cycle(theme.SERIES), cycle(("circle", "diamond", "square", "x")))
    dots = [
        go.Scatter(
            x=points[name],
            y=np.arange(len(points)),
            name=theme.label(name),
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 9},
            hovertemplate="%{x:+.2f} points",
        )
        for name, (colour, symbol) in zip(points.columns, styles, strict=False)
    ]
    return _by_category(dots, points.index.to_frame(), points.abs().to_numpy().max(), [])


def change_map(shapes: ZoneShapes, change: Floats, title: str) -> go.Figure:
    """A picked point's `customdata` is its zone's place in `shapes.zones`."""
    figure = zone_map(shapes, change.round(2), title, centred=True)
    picked = {"marker": {"opacity": 1, "color": theme.FLAGGED, "size": 11}}
    # Only markers can be picked, so the unseen line of hover labels becomes unseen markers.
    return figure.update_traces(
        selector=lambda trace: trace.text is not None,
        mode="markers",
        marker={"opacity": 0},
        customdata=np.flatnonzero(~shapely.is_missing(shapes.geometry)).tolist(),
        selected=picked,
        unselected={"marker": {"opacity": 0}},
    )


def _by_category(
    traces: list[go.Bar] | list[go.Scatter], rows: pd.DataFrame, largest: float, notes: list[str]
) -> go.Figure:
    labels = [
        f"<b>{theme.label(attribute)}</b>  {theme.label(category)}"
        for attribute, category in rows.to_numpy()
    ]
    axis = {"tickvals": np.arange(len(rows)), "range": [len(rows) - 0.5, -0.5], "zeroline": False}
    reach = max(1.15 * largest, 1.0)
    right = {**axis, "ticktext": notes, "overlaying": "y", "side": "right", "showgrid": False}
    return theme.figure(
        *traces,
        # An axis is drawn only if some trace is on it.
        *([go.Scatter(x=[], y=[], yaxis="y2", showlegend=False)] if notes else []),
        barmode="overlay",
        height=110 + _ROW_PIXELS * len(rows),
        showlegend=True,
        xaxis={"title": {"text": "Change of share (points)"}, "range": [-reach, reach]},
        yaxis={**axis, "ticktext": labels},
        yaxis2={**right, "automargin": True},
    )
