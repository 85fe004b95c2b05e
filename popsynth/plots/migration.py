"""How good the migration forecasts are, and what moves them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from popsynth.migration.names import CHOSEN, NAIVE
from popsynth.migration.scores import sign_auc
from popsynth.migration.summary import fitted_band, roc_curve
from popsynth.migration.unit import TargetUnit
from popsynth.migration.whatif import WhatIf
from popsynth.plots import theme

_MAX_DOTS = 2_500
_SIGNIFICANCE = 0.05
_DASHED = {"color": theme.NEUTRAL, "dash": "dash", "width": 1.5}
_MAX_STEPS = 10


def differences(board: pd.DataFrame, unit: TargetUnit) -> go.Figure:
    """Each candidate's error less the best naive forecast's, with its interval."""
    board = board.dropna(subset="mae")
    gap, naive = board["difference"], board["mae"][board["best_naive"].iloc[0]]
    colours = [
        theme.ACTUAL if model == CHOSEN else theme.NEUTRAL if model in NAIVE else theme.SYNTHETIC
        for model in board.index
    ]
    # A few wild candidates would squeeze the contenders into one dot.
    edge = max(naive, 1e-9)
    dots = go.Scatter(
        x=gap.clip(upper=edge),
        y=board["title"],
        mode="markers",
        marker={
            "color": colours,
            "size": 10,
            "symbol": np.where(gap > edge, "triangle-right", "circle"),
        },
        error_x={
            "array": (board["difference_high"] - gap).where(gap <= edge, 0),
            "arrayminus": (gap - board["difference_low"]).where(gap <= edge, 0),
            "color": theme.NEUTRAL,
            "thickness": 1.5,
        },
        customdata=gap,
        hovertemplate=f"%{{y}}: %{{customdata:+{unit.fine}}} {unit.name}<extra></extra>",
    )
    left = max(min(-0.1 * edge, gap.min(), board["difference_low"][gap <= edge].min()), -edge)
    figure = theme.figure(
        dots,
        xaxis={
            "title": f"Mean error less the best naive forecast's ({unit.name}); left is better",
            "range": [1.1 * left, 1.05 * edge],
        },
        yaxis={"type": "category", "autorange": "reversed"},
        height=130 + 26 * len(board),
    )
    return figure.add_vline(0, line=_DASHED)


def roc(tested: Mapping[str, pd.DataFrame]) -> go.Figure:
    """How well each model's forecasts tell places that gain from those that lose."""
    lines = [go.Scatter(x=[0, 1], y=[0, 1], mode="lines", name="Chance", line=_DASHED)]
    for title, rows in tested.items():
        actual, forecast = rows["actual"].to_numpy(), rows["forecast"].to_numpy()
        if np.isfinite(area := sign_auc(actual, forecast)):
            false, true = roc_curve(actual, forecast)
            lines.append(
                go.Scatter(x=false, y=true, mode="lines", name=f"{title} (AUC {area:.2f})")
            )
    return theme.figure(
        *lines,
        xaxis={"title": "Losses called gains", "tickformat": ".0%"},
        yaxis={"title": "Gains called gains", "tickformat": ".0%"},
        height=440,
    )


def predicted_against_true(rows: pd.DataFrame, unit: TargetUnit) -> go.Figure:
    band = fitted_band(rows["actual"].to_numpy(), rows["forecast"].to_numpy())
    shown = rows.sample(min(len(rows), _MAX_DOTS), random_state=0)
    x = band["actual"]
    return theme.figure(
        go.Scatter(
            x=shown["actual"],
            y=shown["forecast"],
            mode="markers",
            name="Held-out rows" if len(shown) == len(rows) else f"{len(shown):,} of the rows",
            marker={"color": theme.SYNTHETIC, "size": 5 if len(rows) > 300 else 8, "opacity": 0.5},
            text=theme.labels(shown["label"] + ", " + shown["year"].astype(str)),
            hovertemplate=f"%{{text}}<br>true %{{x:{unit.coarse}}}, forecast %{{y:{unit.coarse}}}"
            "<extra></extra>",
        ),
        go.Scatter(
            x=[*x, *x[::-1]],
            y=[*band["high"], *band["low"][::-1]],
            mode="none",
            fill="toself",
            fillcolor=theme.BAND,
            name="95% band",
            hoverinfo="skip",
        ),
        go.Scatter(x=x, y=band["line"], mode="lines", name="Fitted", line_color=theme.ACTUAL),
        go.Scatter(x=x, y=x, mode="lines", name="Perfect", line=_DASHED),
        xaxis_title=f"True net migration ({unit.name})",
        yaxis_title=f"Forecast ({unit.name})",
        height=440,
    )


def correlation_map(matrix: pd.DataFrame) -> go.Figure:
    names = theme.labels(matrix.columns)
    cells = go.Heatmap(
        z=matrix.to_numpy(),
        x=names,
        y=names,
        zmin=-1,
        zmax=1,
        colorscale=list(theme.DIVERGING),
        texttemplate="%{z:.2f}",
        hovertemplate="%{y} and %{x}: %{z:.2f}<extra></extra>",
    )
    return theme.figure(
        cells,
        xaxis={"type": "category", "tickangle": -35},
        yaxis={"type": "category", "autorange": "reversed"},
        height=240 + 30 * len(names),
    )


def ks_bars(p_values: pd.DataFrame) -> go.Figure:
    """From generators x columns. A bar under the line marks a column that is unlike the real."""
    names = theme.labels(p_values.columns)
    figure = theme.figure(
        *(go.Bar(x=names, y=row, name=generator) for generator, row in p_values.iterrows()),
        xaxis={"type": "category"},
        yaxis={"title": "Kolmogorov-Smirnov p-value", "range": [0, 1]},
    )
    return figure.add_hline(_SIGNIFICANCE, line=_DASHED)


def dependence(shap: "pd.Series[float]", values: "pd.Series[float]", *, unit: str) -> go.Figure:
    dots = go.Scatter(
        x=values,
        y=shap,
        mode="markers",
        marker={"color": theme.SYNTHETIC, "size": 7, "opacity": 0.6},
        hovertemplate="%{x:,.6g}: %{y:+,.3g}<extra></extra>",
    )
    return theme.figure(
        dots,
        xaxis_title=theme.label(shap.name),
        yaxis={"title": f"SHAP value ({unit})", "zerolinecolor": theme.NEUTRAL},
    )


def waterfall(answer: WhatIf, unit: TargetUnit) -> go.Figure:
    """From a typical place of this size to the forecast, the largest step first."""
    leading = answer.shap.abs().nlargest(_MAX_STEPS).loc[lambda size: size > 1e-9].index
    values = (theme.number(answer.values[name], "unknown") for name in leading)
    steps = {f"{n} = {value}": answer.shap[n] for n, value in zip(leading, values, strict=True)}
    rest = answer.shap.drop(leading)
    if rest.abs().sum() > 1e-9:
        steps[f"{len(rest)} more"] = rest.sum()
    bars = go.Waterfall(
        orientation="h",
        y=["A typical place of this size", *theme.labels(steps), "Forecast"],
        x=[answer.base, *steps.values(), 0],
        measure=["absolute", *["relative"] * len(steps), "total"],
        text=[f"{step:+{unit.fine}}" for step in (answer.base, *steps.values(), answer.forecast)],
        textposition="outside",
        cliponaxis=False,
        increasing={"marker": {"color": theme.SYNTHETIC}},
        decreasing={"marker": {"color": theme.FLAGGED}},
        totals={"marker": {"color": theme.NEUTRAL}},
        connector={"line": {"color": theme.BAND}},
        hoverinfo="y+text",
    )
    ends = np.cumsum([0, answer.base, *steps.values()])
    margin = 0.14 * (np.ptp(ends) or 1)  # for the numbers beside the bars
    return theme.figure(
        bars,
        xaxis={
            "title": f"Net migration ({unit.name})",
            "zerolinecolor": theme.NEUTRAL,
            "range": [ends.min() - margin, ends.max() + margin],
        },
        yaxis={"type": "category", "autorange": "reversed"},
        height=190 + 34 * len(steps),
    )
