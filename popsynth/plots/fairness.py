"""Each small group's ratio of synthetic to original share, with its interval."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from popsynth.plots import theme
from popsynth.validation.fairness import FINDINGS, FLAGS, TOLERANCE

MAX_GROUPS = 25
_LONGEST_NAME = 64
_ENDS = (1 / 16, 16)
_TICKS = {1 / 16: "≤ 0.06", 0.25: "0.25", 0.5: "0.5", 1: "1", 2: "2", 4: "4", 16: "≥ 16"}
_COLOURS = (theme.FLAGGED, theme.FLAGGED, theme.ACTUAL, theme.NEUTRAL, theme.SYNTHETIC)


def ratio_intervals(groups: pd.DataFrame) -> go.Figure:
    """For the first rows of `JudgedGroups.table`."""
    groups = groups.head(MAX_GROUPS)
    traces = []
    for finding, colour in zip(FINDINGS, _COLOURS, strict=True):
        own = groups[groups["Finding"] == finding]
        ratio, lower, upper = (own[name].clip(*_ENDS) for name in ("Ratio", "From", "To"))
        points = go.Scatter(
            x=ratio,
            y=theme.labels(own["Group"]),
            hovertext=theme.labels(own["Group"]),
            name=finding,
            mode="markers",
            marker={
                "color": colour,
                "size": 9,
                "symbol": "diamond" if finding in FLAGS else "circle",
            },
            error_x={
                "array": upper - ratio,
                "arrayminus": ratio - lower,
                "color": colour,
                "width": 0,
            },
            customdata=own[["Ratio", "From", "To", "Controls imply"]],
            hovertemplate="%{hovertext}<br>ratio %{customdata[0]:.2f} (%{customdata[1]:.2f} to "
            "%{customdata[2]:.2f}); the controls imply %{customdata[3]:.2f}",
        )
        traces.append(points)
    least, most = np.clip([min(0.45, *groups["From"], 1), max(2.2, *groups["To"], 1)], *_ENDS)
    close = {
        "type": "rect",
        "x0": TOLERANCE,
        "x1": 1 / TOLERANCE,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
    }
    return theme.figure(
        *traces,
        shapes=[close | {"fillcolor": theme.BAND, "line": {"width": 0}, "layer": "below"}],
        xaxis={
            "title": "Synthetic share<br>over original share",  # Two lines fit a phone.
            "type": "log",
            "tickangle": 0,
            "range": np.log10([least / 1.1, most * 1.1]),
            "tickvals": list(_TICKS),
            "ticktext": list(_TICKS.values()),
        },
        yaxis=theme.category_axis(groups["Group"], _LONGEST_NAME)
        | {"categoryarray": theme.labels(groups["Group"])[::-1], "dtick": 1},
        showlegend=True,
        height=165 + 24 * len(groups),
    )
