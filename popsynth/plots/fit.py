"""Figures of the sample's shares and of a run's fit to its controls."""

from itertools import pairwise

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from popsynth.core.ranges import label_numbers
from popsynth.core.schema import MISSING
from popsynth.plots import theme

MAX_BARS = 60
_MAX_LABELLED = 8
_MAX_CATEGORIES = 120
_FEW_BARS = 20


def category_shares(shares: "pd.Series[float]", rows: "pd.Series[int]") -> go.Figure:
    """One attribute of the sample, with the number of rows behind each share.

    Very many categories become a histogram, or the commonest.
    """
    counts = rows.to_numpy()
    values, known = label_numbers(shares.index), shares.index != MISSING
    if len(shares) > _MAX_CATEGORIES and np.isfinite(values[known]).all():
        heights, edges = np.histogram(values[known], MAX_BARS, weights=shares[known])
        counts = np.histogram(values[known], edges, weights=counts[known])[0]
        bars = go.Bar(x=(edges[:-1] + edges[1:]) / 2, y=heights)
        names, xaxis = [f"{low:,.6g} to {high:,.6g}" for low, high in pairwise(edges)], {}
    else:
        title = None
        if len(shares) > _MAX_CATEGORIES:
            title = f"The commonest {MAX_BARS} of {len(shares):,} categories"
            top = np.argsort(-shares.to_numpy(), kind="stable")[:MAX_BARS]
            shares, counts = shares.iloc[top], counts[top]
        names = theme.labels(shares.index)
        bars, xaxis = (
            go.Bar(x=names, y=shares),
            theme.category_axis(shares.index) | {"title": title},
        )
    hover = "%{hovertext}: %{y:.1%} (n = %{customdata:,})<extra></extra>"
    bars.update(marker_color=theme.ACTUAL, hovertext=names, hovertemplate=hover, customdata=counts)
    if len(names) <= _MAX_LABELLED:
        text = "%{y:.1%} (n = %{customdata:,})"
        bars.update(texttemplate=text, textposition="outside", cliponaxis=False)
    yaxis = {"title": "Weighted share (n: sample rows)", "tickformat": ".1~%"}
    return theme.figure(
        bars, xaxis=xaxis, yaxis=yaxis, height=320, bargap=theme.bar_gap(len(names))
    )


def target_shares(controls: pd.DataFrame, counts: str) -> go.Figure:
    """Target against synthetic shares, for the rows of `run.summary.by_control`."""
    shown = controls.nlargest(MAX_BARS, "total").sort_index()
    names = theme.labels(shown["control"])
    xaxis = theme.category_axis(shown["control"])
    series = (("Target", "total", theme.ACTUAL), ("Synthetic", "achieved", theme.SYNTHETIC))
    bars = (
        go.Bar(
            name=name,
            x=names,
            y=shown[column] / (controls[column].sum() or 1),
            customdata=shown[column],
            marker_color=colour,
            hovertext=names,
            hovertemplate="%{hovertext}<br>%{y:.1%} (%{customdata:,.1~f})",
        )
        for name, column, colour in series
    )
    yaxis = {
        "title": f"Share of {theme.label(counts)}",
        "tickformat": ".1~%",
        "rangemode": "nonnegative",
    }
    height = 380 if len(names) <= _FEW_BARS else 480
    return theme.figure(
        *bars, xaxis=xaxis, yaxis=yaxis, bargap=theme.bar_gap(len(names)), height=height
    )


def zone_errors(zones: pd.DataFrame) -> go.Figure:
    """Each zone's error against its size, for the rows of `run.summary.by_zone`."""
    points = go.Scatter(
        x=zones["total"],
        y=zones["error"],
        text=theme.labels(zones["zone"]),
        mode="markers",
        marker={"color": theme.SYNTHETIC, "opacity": 0.7, "size": 8},
        cliponaxis=False,
        hovertemplate="%{text}<br>target %{x:,.1~f}, error %{y:,.1~f}<extra></extra>",
    )
    return theme.figure(
        points,
        xaxis={"title": "The zone's target", "rangemode": "tozero"},
        yaxis={"title": "Absolute error", "range": [0, max(zones["error"].max() * 1.1, 4)]},
    )
