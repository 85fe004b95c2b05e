"""The simulated town's zones: where they lie, how many live there, and what sort of people."""

import json
from dataclasses import dataclass

import numpy as np
import shapely

from popsynth.core.arrays import Floats, Ints

ZONES = 90
MAX_PEOPLE = 4400
_DISTRICTS = ("Centre", "West", "South", "East", "North")
# Out at sea, so that nobody takes it for a real place.
_CENTRE = (3.0, 56.0)
_RADIUS_IN_DEGREES = (0.11, 0.05)
# How common each life category is in the centre, the suburbs and the countryside.
_MIXES = np.array(
    [
        [46, 14, 20, 7, 4, 6, 3],
        [12, 11, 14, 14, 9, 22, 18],
        [10, 22, 13, 30, 3, 9, 13],
    ]
)


@dataclass(frozen=True, eq=False)
class Zones:
    names: list[str]
    districts: list[str]
    points: Floats
    """Each zone's middle, in a town of radius 1."""
    people: Ints
    mixes: Floats
    """Zones x life categories: shares of households."""
    urban: Floats
    """From 1 in the centre to 0 at the edge."""
    wealth: Floats
    """In standard deviations."""


def draw_zones(rng: np.random.Generator) -> Zones:
    # A sunflower's spiral, stretched so that zones grow toward the edge as real ones do.
    rank = np.arange(ZONES)
    radius = 0.93 * ((rank + 0.5) / ZONES) ** 0.75
    angle = rank * np.pi * (3 - np.sqrt(5)) + rng.normal(0, 0.04, ZONES)
    points = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    quarter = 1 + ((np.arctan2(points[:, 1], points[:, 0]) + 1.25 * np.pi) // (np.pi / 2) % 4)
    districts = np.where(radius < 0.28, 0, quarter).astype(int)

    size = rng.gamma(3.0, size=ZONES) * (1.25 - radius)
    people = np.round(size * MAX_PEOPLE / size.max()).astype(np.int64)
    people[rng.choice(rank[ZONES // 2 :], 6, replace=False)] = [0, 0, 0, 0, 3, 14]

    setting = np.exp(-(((radius[:, None] - [0.0, 0.5, 1.0]) / 0.25) ** 2))
    usual = setting @ _MIXES / (setting @ _MIXES).sum(axis=1, keepdims=True)
    return Zones(
        names=[f"Z{number + 1:02}" for number in rank],
        districts=[_DISTRICTS[district] for district in districts],
        points=points,
        people=people,
        mixes=np.array([rng.dirichlet(45 * shares) for shares in usual]),
        urban=1 - radius,
        wealth=-1.3 * points[:, 0] + rng.normal(0, 0.7, ZONES),
    )


def geojson(zones: Zones) -> str:
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    reach = 1.06 + 0.06 * np.sin(3 * turn) + 0.03 * np.cos(7 * turn)
    border = shapely.Polygon(np.column_stack([reach * np.cos(turn), reach * np.sin(turn)]))
    cells = shapely.voronoi_polygons(shapely.MultiPoint(zones.points), ordered=True).geoms
    shapes = shapely.transform(
        shapely.intersection(list(cells), border),
        lambda points: (points * _RADIUS_IN_DEGREES + _CENTRE).round(6),
    )
    features = [
        {
            "type": "Feature",
            "properties": {"zone": name},
            "geometry": shapely.orient_polygons(shape).__geo_interface__,
        }
        for name, shape in zip(zones.names, shapes, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})
