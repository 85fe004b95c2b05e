"""A map of zones, drawn as plain shapes: it needs no network or WebGL, and it prints."""

import numpy as np
import plotly.graph_objects as go
import shapely
from numpy.typing import NDArray
from plotly.colors import hex_to_rgb, sample_colorscale

from popsynth.core.arrays import Floats
from popsynth.inputs.zone_shapes import ZoneShapes
from popsynth.plots import theme

_SHADES = 17
_PIXELS = 2000


def zone_map(shapes: ZoneShapes, values: Floats, title: str, *, centred: bool = False) -> go.Figure:
    """`values` go with `shapes.zones`. A zone with NaN is grey. `centred` suits a change."""
    drawn = np.flatnonzero(~shapely.is_missing(shapes.geometry))
    west, south, east, north = shapely.total_bounds(shapes.geometry)
    outlines = shapely.simplify(shapes.geometry[drawn], max(east - west, north - south) / _PIXELS)
    values = values[drawn]
    known = values[~np.isnan(values)]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    if centred:
        high = max(-low, high) or 1
        low = -high
    high = high if high > low else low + 1
    scale = [
        f"rgb{hex_to_rgb(each)}" for each in (theme.DIVERGING if centred else theme.SEQUENTIAL)
    ]
    shade = np.nan_to_num(((values - low) / (high - low) * (_SHADES - 1)).round(), nan=_SHADES)
    colours = [*sample_colorscale(scale, _SHADES), theme.BAND]
    fills = (_filled(outlines[shade == each], colours[int(each)]) for each in np.unique(shade))
    middles = shapely.get_coordinates(shapely.point_on_surface(outlines))
    figures = [theme.number(value, "no figure") for value in values]
    # An unseen line carries the hover labels: a marker a zone would take seconds to draw.
    labels = go.Scatter(
        x=middles[:, 0],
        y=middles[:, 1],
        mode="lines",
        line={"width": 0, "color": theme.NEUTRAL},
        text=[f"{theme.label(shapes.zones[z])}: {f}" for z, f in zip(drawn, figures, strict=True)],
        hovertemplate="%{text}<extra></extra>",
    )
    bar = {
        "title": {"text": theme.label(title), "side": "right"},
        "thickness": 12,
        "outlinewidth": 0,
        "len": 0.8,
    }
    marker = {"color": [low, high], "colorscale": scale, "colorbar": bar}
    legend = go.Scatter(x=[None], y=[None], mode="markers", marker=marker)
    stretch = 1 / np.cos(np.radians((south + north) / 2))
    return theme.figure(
        *fills,
        labels,
        legend,
        xaxis={"visible": False},
        yaxis={"visible": False, "scaleanchor": "x", "scaleratio": stretch},
        showlegend=False,
        hoverdistance=60,
        height=520,
    )


def _filled(outlines: NDArray[np.object_], colour: str) -> go.Scatter:
    # Holes stay empty only if they run against their polygon's direction.
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(outlines)))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    points = np.insert(points, np.flatnonzero(np.diff(ring)) + 1, np.nan, axis=0)
    return go.Scatter(
        x=points[:, 0],
        y=points[:, 1],
        mode="lines",
        fill="toself",
        fillcolor=colour,
        line={"color": theme.NEUTRAL, "width": 0.4},
        hoverinfo="skip",
    )
