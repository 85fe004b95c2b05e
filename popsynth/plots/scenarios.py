"""Scenarios beside each other, and one scenario's changes on the map."""

from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import shapely

from popsynth.core.arrays import Floats
from popsynth.inputs.zone_shapes import ZoneShapes
from popsynth.plots import theme
from popsynth.plots.zone_map import zone_map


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
    labels = [f"<b>{theme.label(name)}</b>  {theme.label(label)}" for name, label in points.index]
    reach = max(1.15 * points.abs().to_numpy().max(), 1.0)
    return theme.figure(
        *dots,
        height=110 + 21 * len(points),
        showlegend=True,
        xaxis={"title": {"text": "Change of share (points)"}, "range": [-reach, reach]},
        yaxis={
            "tickvals": np.arange(len(points)),
            "ticktext": labels,
            "range": [len(points) - 0.5, -0.5],
            "zeroline": False,
        },
    )


def change_map(shapes: ZoneShapes, change: Floats, title: str) -> go.Figure:
    """A picked point's `customdata` is its zone's place in `shapes.zones`."""
    figure = zone_map(shapes, change.round(2), title, centred=True)
    picked = {"marker": {"opacity": 1, "color": theme.FLAGGED, "size": 11}}
    # Only markers can be picked, so the invisible hover line becomes invisible markers.
    return figure.update_traces(
        selector=lambda trace: trace.text is not None,
        mode="markers",
        marker={"opacity": 0},
        customdata=np.flatnonzero(~shapely.is_missing(shapes.geometry)).tolist(),
        selected=picked,
        unselected={"marker": {"opacity": 0}},
    )
