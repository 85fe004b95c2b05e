"""An answer as a ranked chart with intervals, and as a map."""

from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from popsynth.core.geography import Geography
from popsynth.core.pool import codes
from popsynth.estimates import wording
from popsynth.estimates.views import View
from popsynth.inputs.zone_shapes import ZoneShapes, zone_shapes
from popsynth.plots import theme
from popsynth.plots.zone_map import merged, zone_map

MAX_RANKED = 20
HEIGHT = 400


def ranked_rows(view: View, *, lowest: bool = False) -> pd.DataFrame:
    """The rows that the chart has room for. Of changes, those are the largest either way."""
    rows = view.rows
    if view.whole.against:
        return rows.loc[rows.index.isin(rows["estimate"].abs().nlargest(MAX_RANKED).index)]
    return rows.tail(MAX_RANKED) if lowest else rows.head(MAX_RANKED)


def ranked_chart(view: View, *, lowest: bool = False) -> go.Figure:
    """A dot and its interval for each row. One that is too unsure is hollow and grey."""
    found, rows = view.whole, ranked_rows(view, lowest=lowest)
    rows, scale = rows.assign(at=np.arange(len(rows))), wording.scale(found)
    names = (
        ("Beyond doubt", "No clear change") if found.against else ("Usable", "Too unsure to use")
    )
    styles = (names[0], theme.SYNTHETIC, "circle"), (names[1], theme.NEUTRAL, "circle-open")
    dots = []
    # A zone that did not change at all has no doubt, but has no change to show either.
    is_grey = rows["unsure"] | (rows["verdict"] == "no change")
    for own, (name, colour, symbol) in zip((rows[~is_grey], rows[is_grey]), styles, strict=True):
        above, below = own["high"] - own["estimate"], own["estimate"] - own["low"]
        bars = {"array": above * scale, "arrayminus": below * scale, "color": colour}
        texts = zip(theme.labels(own["name"]), view.texts(own), strict=True)
        dots.append(
            go.Scatter(
                x=own["estimate"] * scale,
                y=own["at"],
                name=name,
                mode="markers",
                marker={"color": colour, "symbol": symbol, "size": 9, "line": {"width": 1.5}},
                error_x=bars | {"thickness": 2, "width": 0} if found.has_intervals else None,
                text=[f"{name}: {text}" for name, text in texts],
                hovertemplate="%{text}<extra></extra>",
                cliponaxis=False,
            )
        )
    margin = max(6 - len(rows), 0) / 2 + 0.6
    return theme.figure(
        *dots,
        height=HEIGHT,
        showlegend=bool(is_grey.any()),
        margin={"l": 10, "r": 10, "t": 30 if is_grey.any() else 10, "b": 10},
        xaxis={
            "title": {"text": theme.label(wording.axis_title(found))},
            "rangemode": "normal" if found.question.mean and not found.against else "tozero",
            "zerolinecolor": theme.NEUTRAL,
            "showgrid": True,
            "tickformat": ",~f",
        },
        yaxis={
            "tickvals": rows["at"],
            "ticktext": theme.category_axis(rows["name"]).get(
                "ticktext", theme.labels(rows["name"])
            ),
            "range": [len(rows) - 1 + margin, -margin],
            "zeroline": False,
            "showgrid": False,
        },
    )


def level_shapes(path: Path, geography: Geography, level: str) -> ZoneShapes | None:
    """The shapes of a level, if each of its zones is made of whole shapes."""
    if level == (shapes := zone_shapes(path, geography)).level:
        return shapes
    zones = geography.zones[level]
    pairs = pd.DataFrame({"shape": shapes.row_of_zone, "zone": zones.cat.codes}).drop_duplicates()
    if pairs["shape"].duplicated().any():
        return None
    groups = pairs.set_index("shape")["zone"].reindex(range(len(shapes.zones)), fill_value=-1)
    geometry = merged(shapes.geometry, groups.to_numpy(), len(zones.cat.categories))
    return ZoneShapes(level, tuple(zones.cat.categories), geometry, codes(zones), ())


def answer_map(view: View, shapes: ZoneShapes) -> go.Figure:
    """Zones that are too unsure are hatched."""
    found = view.whole
    rows = view.rows.assign(text=view.texts(view.rows)).set_index("name").reindex(shapes.zones)
    return zone_map(
        shapes,
        rows["estimate"].to_numpy(float) * wording.scale(found),
        wording.axis_title(found),
        centred=bool(found.against),
        unsure=rows["unsure"].eq(True).to_numpy(),
        texts=rows["text"].fillna("no figure").tolist(),
    ).update_layout(height=HEIGHT, margin={"t": 10})


def advice_bars(least_sure: pd.DataFrame) -> go.Figure:
    """From `advice.least_sure`."""
    rows = least_sure.head(MAX_RANKED)
    bars = go.Bar(
        x=100 * rows["margin"],
        y=theme.labels(rows["attribute"]),
        orientation="h",
        marker={"color": theme.SYNTHETIC},
        text=[f"{share:.0%} of its figures are too unsure" for share in rows["too_unsure"]],
        textposition="auto",
        hovertemplate="%{y}: ± %{x:.1f} points<extra></extra>",
    )
    return theme.figure(
        bars,
        height=110 + 32 * len(rows),
        margin={"l": 10, "r": 10, "t": 10, "b": 10},
        xaxis={"title": {"text": "Margin of its least sure category's share of a zone (points)"}},
        yaxis=theme.category_axis(rows["attribute"]) | {"autorange": "reversed"},
    )
