"""Figures of disclosure risk: each measure beside chance, and methods' risk against their error."""

import textwrap

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from popsynth.plots import theme
from popsynth.validation.disclosure import Risk

_OPEN = 100


def beside_chance(risk: Risk) -> go.Figure:
    """Two bars for each measure in which more is worse."""
    measures = [own for own in risk.measures if not np.isnan(own.excess)]
    names = theme.labels(own.name for own in measures)
    sides = {
        "Respondents who were used": ([own.used for own in measures], theme.SYNTHETIC),
        "Held out: chance alone": ([own.held_out for own in measures], theme.NEUTRAL),
    }
    bars = (
        go.Bar(
            name=name,
            x=values,
            y=names,
            orientation="h",
            marker_color=colour,
            texttemplate="%{x:.1f}%",
            textposition="outside",
            cliponaxis=False,
            hoverinfo="skip",
        )
        for name, (values, colour) in sides.items()
    )
    return theme.figure(
        *bars,
        xaxis={"range": [0, 110], "tickvals": list(range(0, 101, 25)), "ticksuffix": "%"},
        yaxis=theme.category_axis((own.name for own in measures), 40) | {"autorange": "reversed"},
        height=90 + 44 * len(measures),
    )


def risk_against_error(table: pd.DataFrame) -> go.Figure:
    """For the frame of `trade_off`. A dot a run, with the margin of its risk."""
    points = (
        go.Scatter(
            name="<br>".join(theme.labels(textwrap.wrap(str(run), 36))),
            x=[error],
            y=[risk],
            error_y={"array": [margin], "thickness": 1},
            mode="markers",
            # Open, and growing, since methods that copy land on the same spot.
            marker={"size": 12 + 3 * at, "symbol": _OPEN + at, "line_width": 2},
            cliponaxis=False,
            hovertemplate="error %{x:.3f}, risk %{y:.1f} points",
        )
        for at, (run, error, risk, margin, *_) in enumerate(table.itertuples(index=False))
    )
    return theme.figure(
        *points,
        xaxis={
            "title": "Error on held-out records (SRMSE)",
            "range": [0, 1.15 * table.iloc[:, 1].max()],
        },
        yaxis={"title": "Disclosure risk (points)", "range": [-10, 120]},
        legend={"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top"},
        showlegend=True,
        height=340,
    )
