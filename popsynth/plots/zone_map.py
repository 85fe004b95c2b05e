"""A map of zones, drawn as plain shapes: it needs no network or WebGL, and it prints."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
import shapely
from numpy.typing import NDArray
from plotly.colors import hex_to_rgb, sample_colorscale

from popsynth.core.arrays import Bools, Floats, Ints, split_by
from popsynth.inputs.zone_shapes import ZoneShapes
from popsynth.plots import theme

_SHADES = 17
_PIXELS = 2000
_VEIL = "rgba(255, 255, 255, 0.45)"
_HATCHING = {"shape": "/", "size": 6, "solidity": 0.2, "fgcolor": "#55626F", "bgcolor": _VEIL}


def zone_map(
    shapes: ZoneShapes,
    values: Floats,
    title: str,
    *,
    centred: bool = False,
    unsure: Bools | None = None,
    texts: Sequence[str] | None = None,
) -> go.Figure:
    """`values` go with `shapes.zones`. A zone with NaN is grey. `centred` suits a change.

    Zones that are `unsure` are hatched, and do not stretch the scale. `texts` are for hovering.
    """
    drawn = np.flatnonzero(~shapely.is_missing(shapes.geometry))
    west, south, east, north = shapely.total_bounds(shapes.geometry)
    outlines = shapely.simplify(shapes.geometry[drawn], max(east - west, north - south) / _PIXELS)
    values = values[drawn]
    hatched = np.zeros(len(drawn), bool) if unsure is None else unsure[drawn]
    is_known = ~np.isnan(values)
    known = values[
        is_known & ~hatched if (is_known & ~hatched).sum() > len(values) / 2 else is_known
    ]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    if centred:
        high = max(-low, high) or 1
        low = -high
    high = high if high > low else low + 1
    scale = [
        f"rgb{hex_to_rgb(each)}" for each in (theme.DIVERGING if centred else theme.SEQUENTIAL)
    ]
    parts = ((values - low) / (high - low)).clip(0, 1)
    shade = np.nan_to_num((parts * (_SHADES - 1)).round(), nan=_SHADES)
    colours = [*sample_colorscale(scale, _SHADES), theme.BAND]
    fills = [_filled(outlines[shade == each], colours[int(each)]) for each in np.unique(shade)]
    if hatched.any():
        fills.append(_filled(outlines[hatched], _VEIL).update(fillpattern=_HATCHING))
    middles = shapely.get_coordinates(shapely.point_on_surface(outlines))
    figures = (
        [texts[z] for z in drawn.tolist()]
        if texts
        else [theme.number(v, "no figure") for v in values]
    )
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


def merged(geometry: NDArray[np.object_], groups: Ints, count: int) -> NDArray[np.object_]:
    """The outline of each group of shapes, or None for a group that has none."""
    outlines = np.full(count, None, object)
    for members in split_by(groups):
        parts = geometry[members][~shapely.is_missing(geometry[members])]
        if len(parts) and groups[members[0]] >= 0:
            # Simplified shapes leave slivers between neighbours, which a thin margin closes.
            margin = np.sqrt(shapely.area(parts).sum()) / _PIXELS * 4
            whole = shapely.union_all(
                shapely.buffer(shapely.make_valid(parts), margin, quad_segs=1)
            )
            outlines[groups[members[0]]] = None if whole.is_empty else whole
    return outlines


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
