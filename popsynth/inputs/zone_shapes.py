"""Joining a file of shapes to the zones, for maps and exports."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from popsynth.core.arrays import Ints, split_by
from popsynth.core.geography import Geography
from popsynth.core.names import named
from popsynth.core.pool import codes
from popsynth.core.zone_matching import Location, locate, locate_parts, namesakes
from popsynth.errors import InputError, Problem, listing
from popsynth.tables.shapes import read_shapes


@dataclass(frozen=True, eq=False)
class ZoneShapes:
    level: str
    zones: tuple[str, ...]
    geometry: NDArray[np.object_]
    """Each of those zones' shape in longitude and latitude, or None where the file has none."""
    row_of_zone: Ints
    """For each smallest zone of the geography, its place in `zones`."""
    problems: tuple[Problem, ...]

    @property
    def lacking(self) -> list[str]:
        """The zones that have no shape, such as a scenario's new ones."""
        return [zone for zone, own in zip(self.zones, self.geometry, strict=True) if own is None]


def zone_shapes(path: Path, geography: Geography) -> ZoneShapes:
    """Join a file's shapes to the finest level that it names, uniting each zone's parts."""
    import shapely

    shapes = read_shapes(path)
    column, location = _key(shapes.frame, geography, shapes.name)
    owners = location.match.positions[codes(shapes.frame[column])]
    joint = locate_parts(geography.zones, shapes.frame)
    if joint and joint.level and _pairing(joint.match.positions) > _pairing(owners):
        location, owners = joint, joint.match.positions
    elif twin := namesakes(shapes.frame, column, owners >= 0):
        cause = f"Its {column} {twin[0]} is several zones, which differ in {twin[1]}."
        remedy = f"Add {twin[1]} to the crosswalk, or take the other zones out of this file."
        raise InputError(Problem(cause, remedy, shapes.name))
    zones = location.column.cat.categories
    geometry = np.full(len(zones), None, object)
    for features in split_by(owners):
        if (zone := owners[features[0]]) >= 0:
            parts = shapes.geometry[features]
            geometry[zone] = (
                shapely.union_all(shapely.make_valid(parts)) if len(parts) > 1 else parts[0]
            )
    ways = "".join(f", {way}" for way in [location.how, *location.match.liberties] if way)
    cause = f"Its {column} was matched to {location.level}{ways}."
    problems = list(shapes.problems)
    if ways or column != location.level:
        problems.append(Problem(cause, file=shapes.name, severity="note"))
    if len(lacking := zones[shapely.is_missing(geometry)]):
        cause = f"{len(lacking):,} zones have no shape: {listing(lacking, most=3)}."
        problems.append(Problem(cause, "Maps leave them out.", shapes.name, severity="warning"))
    own = geography.zones[str(location.level)]
    rows = codes(location.column)
    names = np.asarray(own)[np.unique(rows, return_index=True)[1]]
    return ZoneShapes(str(location.level), tuple(names), geometry, rows, tuple(problems))


def _pairing(owners: Ints) -> tuple[int, int]:
    """Rank a join by the zones that get a shape, and then by the shapes that it rules out."""
    return len(np.unique(owners[owners >= 0])), int((owners < 0).sum())


def _key(properties: pd.DataFrame, geography: Geography, file: str) -> tuple[str, Location]:
    """Find the column that matches most zones. One that is named as a level wins a tie."""
    best: tuple[str, Location] | None = None
    zones = geography.zones
    for name in sorted(properties.columns, key=lambda name: not named(name, zones.columns)):
        labels = properties[name].cat.categories.tolist()
        if best and min(len(labels), zones.iloc[:, 0].nunique()) <= best[1].match.matched:
            continue
        found = locate(zones, labels, name, least=0.5)
        if found and found.level and found.match.matched > (best[1].match.matched if best else 0):
            best = name, found
    if best is None:
        cause = f"None of its columns ({listing(properties.columns)}) holds the study's zones."
        examples = listing(f"{level} {zones[level].iloc[0]}" for level in geography.levels)
        remedy = f"Add a column of codes such as {examples}." if examples else "Add zonal controls."
        raise InputError(Problem(cause, remedy, file))
    return best
