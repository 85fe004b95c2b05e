import json

import numpy as np
import pandas as pd
import pytest

from popsynth.core.geography import Geography
from popsynth.errors import InputError
from popsynth.inputs.zone_shapes import zone_shapes

ZONES = pd.DataFrame({"zone": ["01", "02", "03"], "town": ["A", "A", "B"]}, dtype="category")
GEOGRAPHY = Geography(ZONES, np.ones(3))


def squares(folder, *properties):
    features = [
        {
            "type": "Feature",
            "properties": own,
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[x, 0], [x + 1, 0], [x + 1, 1], [x, 1], [x, 0]]],
            },
        }
        for x, own in enumerate(properties)
    ]
    path = folder / "zones.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_the_finest_level_is_joined_by_its_codes_and_parts_are_united(tmp_path):
    path = squares(tmp_path, *({"town": "A", "ID": number} for number in (2, 1, 1)))
    shapes = zone_shapes(path, GEOGRAPHY)
    assert (shapes.level, shapes.zones) == ("zone", ("01", "02", "03"))
    assert [shape and shape.bounds for shape in shapes.geometry] == [
        (1, 0, 3, 1),
        (0, 0, 1, 1),
        None,
    ]
    assert "03" in shapes.problems[-1].cause


def test_shapes_of_a_coarser_level(tmp_path):
    shapes = zone_shapes(squares(tmp_path, {"name": "B"}, {"name": "A"}), GEOGRAPHY)
    assert (shapes.level, shapes.row_of_zone.tolist()) == ("town", [0, 0, 1])
    assert shapes.geometry[0].bounds == (1, 0, 2, 1)


def test_shapes_of_another_place_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"zones\.geojson.*such as zone 01"):
        zone_shapes(squares(tmp_path, {"name": "Oslo"}), GEOGRAPHY)
