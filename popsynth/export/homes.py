"""A home point for each household, inside its zone's shape."""

import re
from contextlib import suppress

import numpy as np
import pyproj
import shapely

from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.errors import InputError, Problem, listing
from popsynth.export.draws import uniform
from popsynth.inputs.zone_shapes import ZoneShapes

_LON_LAT = "EPSG:4326"
# Points keep this share of a triangle clear of its sides, so that rounding leaves them inside.
_MARGIN = 1e-3
# Degrees. A country often uses one UTM zone throughout, as Germany does zone 32 as far as 15° east.
_NEARBY = 3.5
_SETTING = "outputs.crs"


class HomePoints:
    """Draws points inside the zones. Each shape is cut into triangles, so no draw is rejected."""

    def __init__(self, shapes: ZoneShapes, inhabited: Bools, crs: str | None) -> None:
        self._row_of_zone = shapes.row_of_zone
        needed = np.unique(shapes.row_of_zone[inhabited])
        valid = shapely.make_valid(
            shapes.geometry[needed], method="structure", keep_collapsed=False
        )
        triangles, owners = shapely.get_parts(
            shapely.constrained_delaunay_triangles(valid), return_index=True
        )
        areas = shapely.area(triangles)
        totals = np.bincount(owners, areas, len(needed))
        if lacking := [shapes.zones[row] for row in needed[totals == 0]]:
            cause = f"People live in {shapes.level} {listing(lacking)}, for which it has no area."
            raise InputError(Problem(cause, "Add a polygon for each.", "The file of shapes"))
        self._corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
        # Each triangle ends at its shape's number plus the share of the shape so far.
        self._ends = np.cumsum(areas / totals[owners])
        self._last = np.searchsorted(owners, np.arange(len(needed)), "right") - 1
        self._number = np.searchsorted(needed, np.arange(len(shapes.zones)))
        centres = shapely.get_coordinates(shapely.centroid(shapes.geometry))
        centre = np.quantile(centres, 0.5, axis=0, method="nearest")
        self.crs = _projected(crs or _utm_zone(*centre))
        _check(self.crs, *centre)
        self._project = pyproj.Transformer.from_crs(_LON_LAT, self.crs, always_xy=True).transform

    def of(self, ids: Ints, zones: Ints) -> tuple[Floats, Floats]:
        """Easting and northing, given each household's id and smallest zone."""
        shape = self._number[self._row_of_zone[zones]]
        triangle = np.searchsorted(self._ends, shape + uniform(ids, 0).clip(1e-7))
        low, high = np.sort([uniform(ids, 1), uniform(ids, 2)], axis=0)
        weights = np.column_stack([low, high - low, 1 - high]) * (1 - 3 * _MARGIN) + _MARGIN
        corners = self._corners[np.minimum(triangle, self._last[shape])]
        x, y = self._project(*np.einsum("nc,ncd->dn", weights, corners))
        if not (np.isfinite(x) & np.isfinite(y)).all():
            cause = f"The zones lie outside what {self.crs.name} can map."
            raise InputError(Problem(cause, "Choose a coordinate system made for this region."))
        return np.asarray(x).round(2), np.asarray(y).round(2)


def _check(crs: pyproj.CRS, longitude: float, latitude: float) -> None:
    """Refuse a coordinate system that is not in metres, or that is made for another region."""
    remedy = f"Choose one in metres for this region, such as {_utm_zone(longitude, latitude)}."
    if (unit := crs.axis_info[0]).unit_conversion_factor != 1:
        cause = f"The unit of {crs.name} is the {unit.unit_name}, and MATSim reads metres."
        raise InputError(Problem(cause, remedy, setting=_SETTING))
    if (area := crs.area_of_use) is None:
        return
    width = area.east - area.west + 360 * (area.east < area.west)
    is_near = (longitude - area.west + _NEARBY) % 360 <= width + 2 * _NEARBY
    if not (is_near and area.south - _NEARBY <= latitude <= area.north + _NEARBY):
        cause = f"{crs.name} is for longitudes {area.west:g} to {area.east:g} and latitudes "
        cause += (
            f"{area.south:g} to {area.north:g}. The zones lie at {longitude:.1f}, {latitude:.1f}."
        )
        raise InputError(Problem(cause, remedy, setting=_SETTING))


def _utm_zone(longitude: float, latitude: float) -> str:
    return f"EPSG:{(32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60}"


def _projected(name: str) -> pyproj.CRS:
    remedy = "Name a projected one, such as EPSG:25832, or none for the region's UTM zone."
    # Only a code is taken: a PROJ string could name files and addresses.
    if code := re.fullmatch(r"(?:(EPSG|ESRI):)?([0-9]+)", name.upper().replace(" ", "")):
        with suppress(pyproj.exceptions.CRSError):
            if (crs := pyproj.CRS.from_authority(code[1] or "EPSG", code[2])).is_projected:
                return crs
    raise InputError(Problem(f'"{name}" is not a projected coordinate system.', remedy))
