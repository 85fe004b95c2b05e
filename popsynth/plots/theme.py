"""The one look of every figure, on light and dark pages and in the report."""

import html
import math
import textwrap
from collections.abc import Iterable
from typing import Any

import plotly.graph_objects as go

from popsynth.core.schema import shown

# Blue against orange stays distinct under every common kind of colour blindness.
SYNTHETIC = "#2A7FC9"
ACTUAL = "#E69F00"
NEUTRAL = "#8A94A0"
FLAGGED = "#D55E00"
BAND = "rgba(138, 148, 160, 0.2)"
# Okabe and Ito's colours, for series that are neither synthetic nor actual.
SERIES = ("#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7E6BC4", "#B8A500", NEUTRAL)
SEQUENTIAL = ("#EAF3FB", "#9CC7EA", SYNTHETIC, "#123F6B")
DIVERGING = ("#9A5B00", ACTUAL, "#F4F4F2", "#6DB0E3", "#14508A")
CONFIG = {
    "displaylogo": False,
    "modeBarButtonsToRemove": ["lasso2d", "select2d", "autoScale2d", "sendChartToCloud"],
    "toImageButtonOptions": {"scale": 2},
}

_AXIS = {"gridcolor": BAND, "zerolinecolor": BAND, "automargin": True, "title": {"standoff": 10}}
_TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": '"Source Sans", "Segoe UI", system-ui, sans-serif', "size": 13},
        "colorway": SERIES,
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hoverlabel": {"namelength": -1},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
)


def figure(*traces: Any, **layout: Any) -> go.Figure:
    """A figure in the theme. Give an axis of labels `type="category"`, or `007` turns into 7."""
    margin = {"l": 10, "r": 10, "t": 40, "b": 10}
    defaults = {"template": _TEMPLATE, "height": 380, "margin": margin}
    return go.Figure(list(traces), defaults | layout)


def label(text: object) -> str:
    """Users' text as plotly shows it unchanged, and a missing value by name."""
    escaped = html.escape(str(text), quote=False).replace("$", "&#36;").replace("{", "&#123;")
    return shown(escaped)


def number(value: float, unknown: str) -> str:
    """Three digits, or every whole one."""
    if math.isnan(value):
        return unknown
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def labels(texts: Iterable[object]) -> list[str]:
    return [label(text) for text in texts]


def short(text: object, most: int = 28) -> str:
    """A `label` without its middle if it is long: similar labels often differ at the end."""
    whole = str(text)
    return label(whole if len(whole) <= most else f"{whole[: most - 10]}…{whole[-9:]}")


def category_axis(texts: Iterable[object], most: int = 28) -> dict[str, Any]:
    """For an axis of `labels(texts)`. Long ones are cut, or wrapped if that would make two alike.

    Plotly's hover shows the tick's text, so give the traces the whole labels as `hovertext`.
    """
    wholes = [str(text) for text in texts]
    if all(len(whole) <= most for whole in wholes):
        return {"type": "category"}
    ticks = [short(whole, most) for whole in wholes]
    if len(set(ticks)) < len(ticks):
        ticks = ["<br>".join(labels(textwrap.wrap(whole, most) or [""])) for whole in wholes]
    return {"type": "category", "tickvals": labels(wholes), "ticktext": ticks}


def bar_gap(count: int) -> float:
    """Two or three categories would otherwise make bars as wide as walls."""
    return max(0.25, 1 - 0.2 * count)
