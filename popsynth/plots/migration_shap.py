"""What moves a migration forecast."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from popsynth.migration.whatif import WhatIf
from popsynth.plots import theme

_MOST_STEPS = 10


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


def waterfall(answer: WhatIf) -> go.Figure:
    """From a typical place of this size to the forecast, the largest step first."""
    leading = answer.shap.abs().nlargest(_MOST_STEPS).loc[lambda size: size > 1e-9].index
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
        text=[f"{step:+,.1f}" for step in (answer.base, *steps.values(), answer.forecast)],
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
            "title": "Net migration (people)",
            "zerolinecolor": theme.NEUTRAL,
            "range": [ends.min() - margin, ends.max() + margin],
        },
        yaxis={"type": "category", "autorange": "reversed"},
        height=190 + 34 * len(steps),
    )
