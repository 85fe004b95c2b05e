"""Zones that several columns give together."""

import json

import pytest
import shapely

from popsynth import inputs
from popsynth.errors import InputError
from popsynth.inputs.zone_shapes import zone_shapes
from tests.inputs.studies import study_in, targets

# Tract 100 is in two counties, and county 1 in two states.
TRACTS = [(6, 1, 100), (6, 1, 202), (6, 13, 100), (41, 1, 100)]
TOWNS = [("IL", "Springfield"), ("IL", "Peoria"), ("MO", "Springfield"), ("MO", "Joplin")]
OWNERS, RENTERS = [7, 4, 3, 11], [2, 9, 5, 1]
BARE, PADDED, GEOID = "{},{},{}", "{:02},{:03},{:06}", "{:02}{:03}{:06}"


def text(head, form, zones):
    """`form` has a zone's parts, and `{own}`, `{rent}` and its number `{n}`."""
    lines = (
        form.format(*zone, n=n, own=OWNERS[n], rent=RENTERS[n]) for n, zone in enumerate(zones)
    )
    return "\n".join([head, *lines])


def wide(head, form, zones):
    table = text(f"{head},own,rent", form + ",{own},{rent}", zones)
    return table, {"attributes": {"column": "TENURE"}}


def long(head, form, zones):
    return text(f"{head},TENURE,count", f"{form},own,{{own}}\n{form},rent,{{rent}}", zones)


def owners_by_taz(study):
    loaded = inputs.load(study)
    table = loaded.controls[0]
    own = [cell.label for cell in table.cells].index("TENURE=own")
    taz = loaded.geography.zones["taz"].astype(int)
    assert (table.row_of_zone >= 0).all()
    return dict(zip(taz, table.targets[table.row_of_zone, own], strict=True))


CONTROLS = {
    "api": (
        text("NAME,own,rent,state,county,tract", "Place {n},{own},{rent}," + PADDED, TRACTS),
        {"attributes": {"column": "TENURE"}},
    ),
    "resaved": wide("state,county,tract", BARE, TRACTS),
    "nhgis": wide("GISJOIN,STATE,STATEA,COUNTYA,TRACTA", "G{n},S{0},{0},{1},{2}", TRACTS),
    "tidy": long("tract,county,state", "{2},{1},{0}", TRACTS),
    "zone named": (long("state,county,tract", "{0},{1},{2}", TRACTS), {"zone": "tract"}),
    "geoid": wide("GEOID", GEOID, TRACTS),
}
CROSSWALKS = {
    "geoid": text("GEOID,taz", GEOID + ",{n}", TRACTS),
    "pieces": text("STATEFP,COUNTYFP,TRACTCE,taz", PADDED + ",{n}", TRACTS),
    "resaved": text("tract,taz,county,state", "{2},{n},{1},{0}", TRACTS),
}


@pytest.mark.parametrize("crosswalk", CROSSWALKS)
@pytest.mark.parametrize("control", CONTROLS)
def test_census_pieces_join_any_spelling_of_the_crosswalk(tmp_path, control, crosswalk):
    study = study_in(tmp_path, tenure=CONTROLS[control], crosswalk=CROSSWALKS[crosswalk])
    assert owners_by_taz(study) == dict(enumerate(OWNERS))


@pytest.mark.parametrize("rows", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("head", "form", "zones"),
    [
        ("State,Town", "{0},{1}", TOWNS),
        ("county,tract", "{1},{2}", TRACTS[:3]),
        ("state,county,tract", "{0},{1},{2}", TRACTS),
        ("district,zone", "{0},{1}", [(1, 1), (1, 11), (11, 1), (11, 11)]),
    ],
)
def test_a_table_of_some_zones_leaves_their_namesakes_empty(tmp_path, head, form, zones, rows):
    crosswalk = text(f"{head},taz", form + ",{n}", zones)
    study = study_in(tmp_path, tenure=long(head, form, zones[:rows]), crosswalk=crosswalk)
    assert owners_by_taz(study) == dict(enumerate(OWNERS[: len(zones[:rows])]))


@pytest.mark.parametrize(
    ("head", "form", "zones", "part"),
    [("State,Town", "{0},{1}", TOWNS, "Town"), ("state,county,tract", BARE, TRACTS, "tract")],
)
def test_a_code_that_means_several_zones_is_refused(tmp_path, head, form, zones, part):
    table = long(part, "{0}", [zone[-1:] for zone in zones[:2]])
    study = study_in(tmp_path, tenure=table, crosswalk=text(head, form, zones))
    with pytest.raises(InputError, match=f"{part} {zones[0][-1]} may be any of several"):
        inputs.load(study)


def test_a_whole_code_is_one_zone_whatever_counties_the_crosswalk_gives_it(tmp_path):
    crosswalk = "taz,tract,county\n0,06001000100,1\n1,06001000100,13"
    study = study_in(tmp_path, tenure=long("tract", "{0}", [["06001000100"]]), crosswalk=crosswalk)
    assert owners_by_taz(study) == {0: 7, 1: 7}


def test_without_a_crosswalk_the_parts_are_levels(tmp_path):
    states = "State,SIZE,count\nIL,1,4\nIL,2+,18\nMO,1,3\nMO,2+,17"
    study = study_in(tmp_path, tenure=wide("State,Town", "{},{}", TOWNS), size=states)
    assert targets(study, "tenure")["Springfield, MO"] == {"TENURE=own": 3, "TENURE=rent": 5}
    assert inputs.load(study).controls[1].row_of_zone.tolist() == [0, 0, 1, 1]


def test_columns_of_any_name_are_joined_on_request(tmp_path):
    table, settings = wide("Land,Ort", "{},{}", TOWNS)
    study = study_in(tmp_path, tenure=(table, settings | {"zone": "land + ort"}))
    assert [own["TENURE=own"] for own in targets(study, "tenure").values()] == OWNERS


def test_census_codes_beside_smaller_zones_only_describe_them(tmp_path):
    table = wide("taz,state,county", "{n},{0},{1}", TRACTS)
    assert list(targets(study_in(tmp_path, tenure=table), "tenure")) == ["0", "1", "2", "3"]


def shapes_of(folder, properties):
    features = [
        {"type": "Feature", "properties": own, "geometry": shapely.Point(n, 0).buffer(0.1)}
        for n, own in enumerate(properties)
    ]
    collection = {"type": "FeatureCollection", "features": features}
    (folder / "z.geojson").write_text(json.dumps(collection, default=shapely.geometry.mapping))
    return folder / "z.geojson"


TOWN_SHAPES = [{"STATE": state, "TOWN": town} for state, town in TOWNS]
PIECES = [
    dict(zip(["STATEFP", "COUNTYFP", "TRACTCE"], PADDED.format(*zone).split(","), strict=True))
    for zone in TRACTS
]


@pytest.mark.parametrize("rows", [2, 4])
@pytest.mark.parametrize(
    ("head", "form", "zones", "properties"),
    [
        ("State,Town", "{},{}", TOWNS, TOWN_SHAPES),
        ("state,county,tract", BARE, TRACTS, PIECES),
        ("state,county,tract", BARE, TRACTS, [{"GEOID": GEOID.format(*z)} for z in TRACTS]),
    ],
)
def test_each_zone_gets_its_own_shape(tmp_path, head, form, zones, properties, rows):
    crosswalk = text(head, form, zones)
    study = study_in(tmp_path, tenure=wide(head, form, zones[:rows]), crosswalk=crosswalk)
    shapes = zone_shapes(shapes_of(tmp_path, properties), inputs.load(study).geography)
    centres = shapely.get_x(shapely.centroid(shapes.geometry[shapes.row_of_zone]))
    assert centres == pytest.approx(range(rows))


def test_shapes_of_namesakes_are_not_united(tmp_path):
    geography = inputs.load(study_in(tmp_path, tenure=long("Town", "{1}", TOWNS[:2]))).geography
    with pytest.raises(InputError, match="Springfield is several zones, which differ in STATE"):
        zone_shapes(shapes_of(tmp_path, TOWN_SHAPES), geography)
