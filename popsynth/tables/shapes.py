"""Reads zone shapes from GeoJSON, a zipped Shapefile or a GeoPackage.

GDAL follows links inside the formats that it sniffs. So GeoJSON never reaches it, and it is given
only a private copy of a file that begins as a Shapefile or a GeoPackage does.
"""

import json
import re
import shutil
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from popsynth.errors import InputError, Problem, listing
from popsynth.files import scratch
from popsynth.tables import formats
from popsynth.tables.formats import cell_text, refusing_damage
from popsynth.tables.limits import check_size
from popsynth.tables.records import typed_column
from popsynth.tables.text import read_text

EXTENSIONS = ["geojson", "json", "gpkg", "zip"]
_SHAPEFILE = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_STARTS = {".shp": b"\0\0\x27\x0a", ".gpkg": b"SQLite format 3\0"}
_REMEDY = "Export the zones as polygons in GeoJSON, a zipped Shapefile or a GeoPackage."

Geometries = NDArray[np.object_]
Layer = tuple[dict[str, Any], Geometries, str | None]
"""Each property's pyarrow array, the shapes and their coordinate system."""


@dataclass(frozen=True, eq=False)
class Shapes:
    name: str
    """The file's name."""
    frame: pd.DataFrame
    """Each shape's properties, as text categoricals."""
    geometry: Geometries
    """Shapely polygons and multipolygons, in longitude and latitude."""
    problems: tuple[Problem, ...]


def read_shapes(path: Path | str) -> Shapes:
    import shapely

    path = Path(path)
    problems: list[Problem] = []
    with refusing_damage(path), scratch() as folder:
        check_size(path.name, bytes=path.stat().st_size)
        source = _private_copy(path, folder, problems)
        layer = _gdal(source, path, problems) if source.suffix in _STARTS else _geojson(source)
        properties, geometry, system = layer
        is_polygon = np.isin(shapely.get_type_id(geometry), (3, 6))
        areas = np.flatnonzero(is_polygon & ~shapely.is_empty(geometry))
        if not len(areas):
            raise InputError(Problem("It holds no polygons.", _REMEDY, path.name))
        if others := len(geometry) - len(areas):
            cause = f"Features that are not polygons are left out: {others:,} here."
            problems.append(Problem(cause, file=path.name, severity="warning"))
        geometry = _in_degrees(shapely.force_2d(geometry[areas]), system, path.name)
    columns = {
        name: typed_column(name, values).take(areas + 1).stripped().categorical()
        for name, values in properties.items()
    }
    return Shapes(path.name, pd.DataFrame(columns, range(len(areas))), geometry, tuple(problems))


def _private_copy(path: Path, folder: Path, problems: list[Problem]) -> Path:
    """Return the file to read. One for GDAL is copied into `folder`, with its other parts."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return _unzip(path, folder, problems)
    if suffix[1:] in formats.EXTENSIONS:
        raise InputError(Problem("This is a table, not a file of shapes.", _REMEDY, path.name))
    if suffix not in _STARTS:
        return path
    for part in path.parent.iterdir() if suffix == ".shp" else [path]:
        if part.stem == path.stem and part.suffix.lower() in (suffix, *_SHAPEFILE):
            shutil.copyfile(part, folder / f"zones{part.suffix.lower()}")
    return folder / f"zones{suffix}"


def _unzip(path: Path, folder: Path, problems: list[Problem]) -> Path:
    with zipfile.ZipFile(path) as archive:
        check_size(path.name, bytes=sum(member.file_size for member in archive.infolist()))
        members = {PurePosixPath(own.filename.lower()): own for own in archive.infolist()}
        layers = [
            name
            for name in members
            if name.suffix in (*_STARTS, ".geojson", ".json") and not name.name.startswith(".")
        ]
        if not layers:
            raise InputError(Problem("It holds no shapes.", _REMEDY, path.name))
        main = max(layers, key=lambda name: members[name].file_size)
        names = [members[name].filename for name in layers]
        _tell_choice(members[main].filename, names, path, problems)
        for suffix in _SHAPEFILE if main.suffix == ".shp" else [main.suffix]:
            if member := members.get(main.with_suffix(suffix)):
                member.filename = f"zones{suffix}"
                archive.extract(member, folder)
    return folder / f"zones{main.suffix}"


def _tell_choice(chosen: str, layers: list[str], path: Path, problems: list[Problem]) -> None:
    if others := [layer for layer in layers if layer != chosen]:
        cause = f'The largest layer, "{chosen}", was read, and not {listing(others)}.'
        remedy = "To use another, save it as a file."
        problems.append(Problem(cause, remedy, path.name, severity="warning"))


def _geojson(path: Path) -> Layer:
    import shapely

    document = json.loads(read_text(path))
    features = document.get("features", [document])
    records = [{"id": own["id"]} if "id" in own else {} for own in features]
    for record, feature in zip(records, features, strict=True):
        record |= feature.get("properties") or {}
    properties = {
        name: pa.array(["" if own.get(name) is None else cell_text(own[name]) for own in records])
        for name in dict.fromkeys(name for record in records for name in record)
    }
    texts = [json.dumps(own["geometry"]) if own.get("geometry") else None for own in features]
    name = str((document.get("crs") or {}).get("properties", {}).get("name"))
    code = re.search(r"(EPSG|ESRI)\b.*?(\d+)$", name)
    geometry = shapely.from_geojson(np.array(texts, object), on_invalid="ignore")
    return properties, geometry, f"{code[1]}:{code[2]}" if code else None


def _gdal(source: Path, path: Path, problems: list[Problem]) -> Layer:
    import pyogrio
    import shapely

    with source.open("rb") as file:
        if not file.read(16).startswith(_STARTS[source.suffix]):
            raise InputError(Problem(f"This is not a {source.suffix} file.", _REMEDY, path.name))
    if source.suffix == ".gpkg":
        _refuse_links(source, path.name)
    elif missing := [own for own in (".shx", ".dbf") if not source.with_suffix(own).exists()]:
        remedy = "Zip the .shp, .shx, .dbf and .prj files together."
        raise InputError(Problem(f"The Shapefile lacks its {listing(missing)}.", remedy, path.name))
    listed = pyogrio.list_layers(source)
    layers = [name for name, kind in listed if re.search("Polygon|Unknown", kind or "")]
    if not layers:
        return {}, np.array([], object), None
    layer = max(layers, key=lambda name: pyogrio.read_info(source, name)["features"])
    _tell_choice(layer, layers, path, problems)
    about, table = pyogrio.read_arrow(source, layer)
    shapes = table[about["geometry_name"] or "wkb_geometry"].to_numpy(zero_copy_only=False)
    properties = {name: table[name] for name in about["fields"]}
    return properties, shapely.from_wkb(shapes, on_invalid="ignore"), about["crs"]


def _refuse_links(source: Path, file: str) -> None:
    """Refuse a GeoPackage's virtual tables, bar its spatial index: they can read other files."""
    with closing(sqlite3.connect(source)) as database:
        query = "SELECT sql FROM sqlite_master WHERE type = 'table' AND NOT coalesce(rootpage, 0)"
        tables = [sql for (sql,) in database.execute(query)]
    index = r'CREATE VIRTUAL TABLE ("[^"]+"|\w+) USING rtree\([\w, ]+\)'
    if not all(re.fullmatch(index, sql, re.IGNORECASE) for sql in tables):
        raise InputError(Problem("It links to data outside itself.", _REMEDY, file))


def _in_degrees(geometry: Geometries, system: str | None, file: str) -> Geometries:
    import pyproj
    import shapely

    if system:
        if re.search(r"grids=(?!@null\b(?!,))|init=|PARAMETERFILE", system, re.IGNORECASE):
            cause = "Its coordinate system refers to another file."
            raise InputError(Problem(cause, "Export the zones in EPSG:4326.", file))
        pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
        transformer = pyproj.Transformer.from_crs(system, "OGC:CRS84", always_xy=True)
        geometry = shapely.transform(geometry, transformer.transform, interleaved=False)
    if not (np.abs(shapely.total_bounds(geometry)) <= (360, 90, 360, 90)).all():
        cause = "Its coordinates are not degrees, and their coordinate system is missing or wrong."
        raise InputError(Problem(cause, "Include the .prj file, or export in EPSG:4326.", file))
    return geometry
