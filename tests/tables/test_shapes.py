import json
import math
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pyogrio.raw
import pytest
import shapely

from popsynth.errors import InputError
from popsynth.tables.read import read_table
from popsynth.tables.shapes import read_shapes

# Web Mercator by hand: 10 to 11 degrees east, and the equator to 45 degrees north.
RADIUS = 6_378_137
NORTH = RADIUS * math.log(math.tan(math.radians(45 + 45 / 2)))
BOX = shapely.box(RADIUS * math.radians(10), 0, RADIUS * math.radians(11), NORTH)


def write(path, **options):
    shapes, codes = shapely.to_wkb(np.array([BOX])), [np.array(["007"], object)]
    pyogrio.raw.write(
        str(path), shapes, codes, ["zone"], geometry_type="Polygon", crs="EPSG:3857", **options
    )
    return path


def zipped(folder, *, without=""):
    write(folder / "Zones.shp")
    with zipfile.ZipFile(folder / "t.zip", "w") as archive:
        for part in folder.glob("Zones.*"):
            if part.suffix != without:
                archive.write(part, f"gis/{part.name}")
    return folder / "t.zip"


@pytest.mark.parametrize("name", ["t.geojson", "t.gpkg", "t.shp", "t.zip"])
def test_any_format_comes_out_in_degrees(tmp_path, name):
    shapes = read_shapes(zipped(tmp_path) if name == "t.zip" else write(tmp_path / name))
    assert shapes.frame["zone"].tolist() == ["007"]
    np.testing.assert_allclose(shapes.geometry[0].bounds, [10, 0, 11, 45], atol=1e-6)


def test_features_that_are_not_areas_are_left_out_and_said(tmp_path):
    square = shapely.geometry.mapping(shapely.box(0, 0, 1, 1))
    point = {"type": "Point", "coordinates": [0, 0]}
    features = [
        {"properties": {"id": 1234567890123456789 + n, "x": None}, "geometry": geometry}
        for n, geometry in enumerate([point, None, square])
    ]
    (tmp_path / "t.json").write_text(json.dumps({"features": features}))
    shapes = read_shapes(tmp_path / "t.json")
    assert shapes.frame.to_numpy().tolist() == [["1234567890123456791", ""]]
    assert "2 here" in shapes.problems[0].cause


@pytest.mark.parametrize(("part", "message"), [(".prj", "not degrees"), (".dbf", "lacks its .dbf")])
def test_a_shapefile_with_a_part_missing(tmp_path, part, message):
    with pytest.raises(InputError, match=message):
        read_shapes(zipped(tmp_path, without=part))


@pytest.mark.parametrize("name", ["t.geojson", "t.gpkg", "t.shp"])
def test_a_file_that_points_at_another_is_not_followed(tmp_path, name):
    other = write(tmp_path / "other.gpkg")
    layer = f'<OGRVRTLayer name="other"><SrcDataSource>{other}</SrcDataSource></OGRVRTLayer>'
    (tmp_path / name).write_text(f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
    with pytest.raises(InputError):
        read_shapes(tmp_path / name)


def test_shapes_and_tables_in_each_others_place_are_named(tmp_path):
    (tmp_path / "t.csv").write_text("zone,count\na,1\n")
    with pytest.raises(InputError, match="a table, not a file of shapes"):
        read_shapes(tmp_path / "t.csv")
    with pytest.raises(InputError, match="a file of shapes, not a table"):
        read_table(write(tmp_path / "t.gpkg"))


def test_a_geopackage_with_a_virtual_table_is_refused(tmp_path):
    with closing(sqlite3.connect(write(tmp_path / "t.gpkg"))) as database:
        database.execute("CREATE VIRTUAL TABLE elsewhere USING fts4(text)")
    with pytest.raises(InputError, match="links to data outside"):
        read_shapes(tmp_path / "t.gpkg")
