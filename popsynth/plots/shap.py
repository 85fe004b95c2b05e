"""SHAP plots. Each takes rows x features of SHAP values, under the features' names."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from popsynth.core.arrays import Floats
from popsynth.core.schema import MISSING
from popsynth.plots import theme

MAX_FEATURES = 15
_SWARM_BINS = 80
_UNORDERED = theme.SERIES[0]


def bar(shap: pd.DataFrame, *, unit: str) -> go.Figure:
    """The mean size of each feature's effect, largest first."""
    effects = _leading(shap)
    names = theme.labels(effects.index)
    return theme.figure(
        go.Bar(
            x=effects,
            y=names,
            orientation="h",
            marker_color=theme.SYNTHETIC,
            hovertext=names,
            hovertemplate="%{hovertext}: %{x:.3g}<extra></extra>",
        ),
        xaxis_title=f"Mean SHAP size<br>({theme.label(unit)})",
        yaxis=theme.category_axis(effects.index) | {"autorange": "reversed"},
        height=_height(len(names)),
    )


def beeswarm(shap: pd.DataFrame, values: pd.DataFrame, *, unit: str) -> go.Figure:
    """A dot a row and feature, coloured by the rank of its value if the values have an order."""
    features = _leading(shap).index
    swarms = [_swarm(shap[name], values[name], line) for line, name in enumerate(features)]
    if unordered := [swarm for swarm in swarms if not swarm.marker.coloraxis]:
        unordered[0].update(name="No order: point at a dot for its category", showlegend=True)
    return theme.figure(
        *swarms,
        xaxis={"title": f"SHAP value ({theme.label(unit)})", "zerolinecolor": theme.NEUTRAL},
        yaxis={
            "tickvals": list(range(len(features))),
            "ticktext": [theme.short(name) for name in features],
            "range": [len(features) - 0.4, -0.6],
            "zeroline": False,
        },
        coloraxis={
            "colorscale": [theme.SYNTHETIC, theme.NEUTRAL, theme.FLAGGED],
            "cmin": 0,
            "cmax": 1,
            "colorbar": {
                "title": "Value",
                "tickvals": [0, 1],
                "ticktext": ["low", "high"],
                "thickness": 12,
            },
        },
        showlegend=bool(unordered),
        legend={"itemclick": False, "itemdoubleclick": False},
        height=_height(len(features)),
    )


def _height(features: int) -> int:
    return 150 + 34 * features


def _leading(shap: pd.DataFrame) -> "pd.Series[float]":
    return shap.abs().mean().nlargest(MAX_FEATURES)


def _swarm(shap: "pd.Series[float]", values: "pd.Series[float]", line: int) -> go.Scatter:
    # Each feature is sorted on its own, so that a saved figure cannot be joined back into rows.
    order = np.argsort(shap.to_numpy(), kind="stable")
    effects, values = shap.to_numpy()[order], values.iloc[order]
    if isinstance(values.dtype, pd.CategoricalDtype):
        texts = theme.labels(values)
        ranks = values.cat.codes.astype(float).where(values != MISSING)
    else:
        ranks = values
        texts = theme.labels("" if np.isnan(value) else f"{value:,.6g}" for value in values)
    colour: dict[str, object] = {"color": _UNORDERED}
    if not isinstance(values.dtype, pd.CategoricalDtype) or values.cat.ordered:
        colour = {"color": ranks.rank(pct=True).fillna(0.5), "coloraxis": "coloraxis"}
    return go.Scatter(
        x=effects,
        y=line + _offsets(effects),
        mode="markers",
        name=theme.label(shap.name),
        marker=colour | {"size": 5, "opacity": 0.75},
        showlegend=False,
        text=texts,
        meta=theme.label(shap.name),
        hovertemplate="%{meta} = %{text}<br>SHAP value %{x:.3g}<extra></extra>",
    )


def _offsets(rising: Floats) -> Floats:
    """Stack close values on either side of the line, so that width shows density."""
    bins = np.digitize(rising, np.linspace(rising[0], rising[-1], _SWARM_BINS))
    rank = np.arange(len(bins)) - np.searchsorted(bins, bins)
    layers = (rank + 1) // 2 * (-1.0) ** rank
    offsets: Floats = 0.4 * layers / max(np.abs(layers).max(), 4)
    return offsets
