"""Figures of synthetic against actual: shares, counts by zone, and the cells of cross-tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from popsynth.core.metrics.agreement import agreement
from popsynth.plots import theme
from popsynth.validation.cells import CellShares, points_to_plot
from popsynth.validation.check import AttributeMatch
from popsynth.validation.comparison import ZoneCounts
from popsynth.validation.wording import format_figure

_SYMBOLS = ("circle", "diamond", "square", "triangle-up")
_LINE = {"color": theme.NEUTRAL, "width": 1}
MAX_MATCHES = 6


def share_bars(shares: pd.DataFrame, attribute: str, *, actual: str = "Actual") -> go.Figure:
    """For the frame of `Comparison.shares`."""
    series = ((actual, "actual", theme.ACTUAL), ("Synthetic", "synthetic", theme.SYNTHETIC))
    bars = (
        go.Bar(
            name=name,
            x=theme.labels(shares.index),
            y=shares[column],
            marker_color=colour,
            hovertext=theme.labels(shares.index),
            hovertemplate="%{hovertext}: %{y:.2%}",
        )
        for name, column, colour in series
    )
    return theme.figure(
        *bars,
        xaxis=theme.category_axis(shares.index) | {"title": theme.label(attribute)},
        bargap=theme.bar_gap(len(shares)),
        yaxis={"title": "Share", "tickformat": ".1~%"},
    )


def match_dots(matches: Sequence[AttributeMatch]) -> go.Figure:
    """For the first of `Verdict.matches`. A row names its attribute and what it was set against."""
    shown = matches[:MAX_MATCHES]
    rows = list(range(len(shown)))
    found, chance = [own.found for own in shown], [own.chance for own in shown]
    ticks = [
        f"<b>{theme.short(own.attribute, 24)}</b><br>{theme.short(own.against, 30)}"
        for own in shown
    ]
    series = (
        ("This population", found, {"color": theme.SYNTHETIC, "size": 11}),
        ("Chance allows", chance, {"color": theme.ACTUAL, "size": 16, "symbol": "line-ns-open"}),
    )
    dots = (
        go.Scatter(
            x=values,
            y=rows,
            name=name,
            mode="markers",
            marker=marker | {"line": {"width": 3 * (values is chance)}},
            hovertext=[theme.label(f"{own.attribute}, {own.against}") for own in shown],
            hovertemplate="%{hovertext}: %{x:.1%}",
        )
        for name, values, marker in series
    )
    # A scale of at least ten points, so that a trifle does not look like a gulf.
    span = max(1 - np.nanmin([found, chance]), 0.1)
    return theme.figure(
        *dots,
        xaxis={"title": "Match (TVC)", "tickformat": ".0%", "tickangle": 0}
        | {"range": [1 - 1.1 * span, 1 + 0.05 * span]},
        yaxis={"tickvals": rows, "ticktext": ticks, "tickfont": {"size": 11}, "zeroline": False}
        | {"range": [len(rows) - 0.5, -0.5]},
        showlegend=True,
        height=105 + 33 * len(rows),
    )


def zone_scatter(counts: ZoneCounts) -> go.Figure:
    """A point a zone and category."""
    errors = (counts.synthetic - counts.actual).ravel()
    rows, columns = np.divmod(points_to_plot(errors), len(counts.categories))
    traces = []
    for column, category in enumerate(counts.categories):
        own, (turn, colour) = rows[columns == column], divmod(column, len(theme.SERIES))
        points = go.Scatter(
            x=counts.actual[own, column],
            y=counts.synthetic[own, column],
            name=theme.short(category),
            text=theme.labels(counts.zones[row] for row in own),
            mode="markers",
            marker={"color": theme.SERIES[colour], "symbol": _SYMBOLS[turn % 4], "opacity": 0.75},
            hovertemplate="%{text}<br>actual %{x:,.1~f}, synthetic %{y:,.0f}",
        )
        traces.append(points)
    r_squared = agreement(counts.actual.ravel(), counts.synthetic.ravel()).r_squared
    most = max(counts.actual.max(), counts.synthetic.max())
    legend = {"title": {"text": theme.label(counts.attribute), "side": "left"}}
    return _against_diagonal(traces, most, r_squared, "count", showlegend=True, legend=legend)


def joint_scatter(cells: CellShares) -> go.Figure:
    """A point a cell."""
    points = cells.points
    trace = go.Scatter(
        x=points["actual"],
        y=points["synthetic"],
        text=theme.labels(points["name"]),
        mode="markers",
        marker={"color": theme.SYNTHETIC, "opacity": 0.6},
        hovertemplate="%{text}<br>actual %{x:.3g}%, synthetic %{y:.3g}%<extra></extra>",
    )
    most = max(cells.actual.max(), cells.synthetic.max())
    return _against_diagonal([trace], most, cells.agreement.r_squared, "share (%)")


def bland_altman(cells: CellShares) -> go.Figure:
    points, found = cells.points, cells.agreement
    traces = (
        go.Scatter(
            x=(own["actual"] + own["synthetic"]) / 2,
            y=own["synthetic"] - own["actual"],
            name="Outliers" if outlier else "Within the limits",
            text=theme.labels(own["name"]),
            mode="markers",
            marker={"color": theme.FLAGGED if outlier else theme.SYNTHETIC, "opacity": 0.6},
            hovertemplate="%{text}<br>share %{x:.3g}%, off by %{y:+.3g} points<extra></extra>",
        )
        for outlier, own in points.groupby("outlier")
    )
    lines = {"Upper limit": found.upper, "Bias": found.bias, "Lower limit": found.lower}
    lines = {name: value for name, value in lines.items() if np.isfinite(value)}
    across = {"xref": "paper", "x0": 0, "x1": 1, "type": "line"}
    beside = {"xref": "paper", "x": 1, "xanchor": "left", "showarrow": False}
    return theme.figure(
        *traces,
        shapes=[
            across
            | {"y0": y, "y1": y, "line": _LINE | {"dash": "solid" if name == "Bias" else "dash"}}
            for name, y in lines.items()
        ],
        annotations=[
            beside | {"y": y, "yshift": shift, "text": f"{name} {round(y, 4) + 0:+.4f}"}
            for (name, y), shift in zip(lines.items(), (12, 0, -12), strict=False)
        ],
        xaxis={"title": "Mean of the two shares (%)"},
        yaxis={"title": "Synthetic minus actual (points)", "zeroline": False},
        margin={"l": 10, "r": 145, "t": 40, "b": 10},
        showlegend=True,
        height=420,
    )


def pair_heat_map(errors: pd.DataFrame) -> go.Figure:
    """For the frame of `scores.pair_errors`."""
    names = theme.labels(errors.index)
    cells = go.Heatmap(
        z=errors.to_numpy(),
        x=names,
        y=names,
        zmin=0,
        zmax=errors.max(axis=None),
        colorscale=theme.SEQUENTIAL,
        colorbar={"title": "SRMSE", "thickness": 12},
        texttemplate="%{z:.3f}" if len(names) <= 10 else "",
        hovertemplate="%{y} by %{x}: %{z:.4f}<extra></extra>",
        hoverongaps=False,
        xgap=1,
        ygap=1,
    )
    axis = theme.category_axis(errors.index) | {"showgrid": False, "dtick": 1}
    height = min(300 + 18 * len(names), 1100)
    return theme.figure(cells, xaxis=axis, yaxis=axis | {"autorange": "reversed"}, height=height)


def _against_diagonal(
    traces: list[go.Scatter], most: float, r_squared: float, what: str, **layout: Any
) -> go.Figure:
    span = [-0.03 * most, 1.05 * most]
    corner = {"xref": "paper", "yref": "paper", "x": 0.04, "y": 0.97, "showarrow": False}
    return theme.figure(
        *traces,
        shapes=[{"type": "line", "x0": 0, "y0": 0, "x1": span[1], "y1": span[1], "line": _LINE}],
        annotations=[corner | {"text": f"R² = {format_figure(r_squared)}", "font": {"size": 16}}],
        xaxis={"title": f"Actual {what}", "range": span},
        yaxis={"title": f"Synthetic {what}", "range": span},
        height=420,
        **layout,
    )
