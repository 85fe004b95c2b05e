import gzip
import json
import re

import matsim
import numpy as np
import openpyxl
import pandas as pd
import pyproj
import pytest
import shapely
from matsim.Household import houshold_reader

from popsynth.cli import main
from popsynth.errors import InputError
from popsynth.export.draws import uniform
from popsynth.export.formats import export
from popsynth.pipeline import synthesize
from popsynth.study import Study
from popsynth.study.sections import OutputSettings
from tests.populationsim.projects import run_project, write_project

AWKWARD = '=1+1 <b> & "é"'
# An L with a hole, and a zone in two parts of which one is three times the other.
SHAPES = {
    "007": shapely.box(10, 50, 10.2, 50.2)
    - shapely.box(10.1, 50.1, 10.2, 50.2)
    - shapely.box(10.02, 50.02, 10.08, 50.08),
    "=B": shapely.box(10.3, 50, 10.6, 50.1) | shapely.box(10.7, 50, 10.8, 50.1),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two kinds of household, and a resident of group quarters."""
    folder = tmp_path_factory.mktemp("exports")
    tables = {
        "households": {
            "household_id": [1, 2, 3],
            "weight": [1, 1, 0],
            "INCOME": ["25-50k", "150k+", ""],
            "NOTE": [AWKWARD, "012", "dormitory"],
        },
        "persons": {
            "household_id": [1, 1, 1, 2, 3],
            "person_weight": 1,
            "AGE": ["25-44", "25-44", "0-6", "65+", "20-24"],
            "SEX": ["f", "m", "f", "f", "m"],
            "WORK": ["working", "part_time", "not_working", "not_working", "student"],
        },
        "controls": {
            "zone": np.repeat(list(SHAPES), 4),
            "AGE": ["25-44", "0-6", "65+", "20-24"] * 2,
            "count": [400, 200, 100, 7, 600, 300, 900, 0],
        },
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
    features = [
        {"type": "Feature", "properties": {"zone": zone}, "geometry": shape.__geo_interface__}
        for zone, shape in SHAPES.items()
    ]
    (folder / "map.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    study = Study(
        name="=cmd()",
        sample={
            "households": folder / "households.csv",
            "persons": folder / "persons.csv",
            "weight": "weight",
            "group_quarters": "NOTE == 'dormitory'",
        },
        controls=[{"file": folder / "controls.csv"}],
        geography={"shapes": folder / "map.geojson"},
    )
    return synthesize(study, folder / "run")


def activitysim(run, out, **settings):
    export(run, "activitysim", out, settings=OutputSettings(activitysim=settings))
    return pd.read_csv(out / "households.csv"), pd.read_csv(out / "persons.csv")


def test_activitysim_from_bands_and_words(run, tmp_path):
    households, persons = activitysim(run, tmp_path)
    assert list(households) == [
        "household_id",
        "home_zone_id",
        "income",
        "hhsize",
        "HHT",
        "auto_ownership",
        "num_workers",
    ]
    assert list(persons) == [
        "person_id",
        "household_id",
        "PNUM",
        "age",
        "sex",
        "pemploy",
        "pstudent",
        "ptype",
    ]
    kinds = households.groupby(["income", "hhsize", "num_workers"]).size().to_dict()
    assert kinds == {(56_250, 1, 0): 7, (37_500, 3, 2): 500, (225_000, 1, 0): 1000}
    assert set(households.HHT[households.hhsize == 1]) == {4, 6}
    assert households.auto_ownership.isna().all()
    assert list(pd.read_csv(tmp_path / "zones.csv").zone) == ["007", "'=B"]
    own = pd.read_csv(run.folder / "persons.csv")
    assert persons.person_id.equals(own.person_id)
    assert persons.sex.equals(own.SEX.map({"m": 1, "f": 2}))
    ages = persons.age.groupby(own.AGE).agg(["min", "max"]).drop("20-24")
    assert ages.to_numpy().tolist() == [[0, 6], [25, 44], [65, 89]]
    codes = persons.groupby([own.AGE, own.WORK, "pemploy", "pstudent", "ptype"]).size()
    assert list(codes.index) == [
        ("0-6", "not_working", 4, 1, 7),
        ("0-6", "not_working", 4, 3, 8),
        ("20-24", "student", 3, 2, 3),
        ("25-44", "part_time", 2, 3, 2),
        ("25-44", "working", 1, 3, 1),
        ("65+", "not_working", 3, 3, 5),
    ]


def test_activitysim_takes_what_the_study_left_out_from_the_donors(tmp_path):
    project = write_project(tmp_path / "town")
    run = run_project(project)
    households, persons = activitysim(run, tmp_path / "out", consecutive_ids=True)
    seed = pd.read_csv(project / "data/households.csv", index_col="hhnum")
    own = pd.read_csv(run.folder / "households.csv")
    expected = seed.loc[own.sample_id, ["HINCP", "VEH", "NP"]].to_numpy()
    assert (households[["income", "auto_ownership", "hhsize"]].to_numpy() == expected).all()
    assert households.home_zone_id.equals(own.TAZ)
    assert list(persons.person_id) == list(range(1, len(persons) + 1))
    assert list(persons.groupby("household_id").size()) == list(households.hhsize)
    # The ages of each person type, as ActivitySim's own input checks have them.
    allowed = {1: (18, 100), 4: (18, 64), 5: (65, 100), 6: (16, 17), 7: (6, 16), 8: (0, 5)}
    for ptype, ages in persons.groupby("ptype").age:
        assert ages.between(*allowed[ptype]).all()


def people(folder, **columns):
    """Each row once, in one zone."""
    pd.DataFrame(columns).to_csv(folder / "persons.csv", index=False)
    link = "household_id" if "household_id" in columns else None
    size = len(set(columns[link or "age"]))
    pd.DataFrame({"zone": ["007"], "count": size}).to_csv(folder / "total.csv", index=False)
    study = Study(
        sample={"persons": folder / "persons.csv", "household_id": link},
        controls=[{"file": folder / "total.csv"}],
    )
    return synthesize(study, folder / "run")


def test_activitysim_reads_labels_of_work_as_a_person_would(tmp_path):
    expected = {
        "Employed full-time": (1, 3),
        "Self-employed, works in a warehouse": (1, 3),
        "Active (excluding full-time students): Employee: Part-time": (2, 3),
        "Student, working part time": (2, 2),
        "Full-time student": (3, 2),
        "part_time_student": (3, 2),
        "Economically active: Unemployed": (3, 3),
        "Looking for work": (3, 3),
        "Unable to work": (3, 3),
        "Employed, not at work": (1, 3),
        "No work": (3, 3),
        "Housework": (3, 3),
        "NotWorking": (3, 3),
        "Not in employment or education": (3, 3),
    }
    run = people(tmp_path, work=list(expected), age=range(30, 30 + len(expected)), sex="f")
    persons = activitysim(run, tmp_path / "out")[1].sort_values("age")
    assert list(zip(persons.pemploy, persons.pstudent, strict=True)) == list(expected.values())


def test_activitysim_adds_up_personal_incomes_and_keeps_pupils_out_of_university(tmp_path):
    run = people(
        tmp_path,
        household_id=[1, 1, 1],
        age=[50, 19, 18],
        sex=1,
        ESR=6,
        SCHG=["", 15, 14],
        income=[900, 80, 7],
    )
    households, persons = activitysim(run, tmp_path / "out")
    assert set(households.income) == {987}
    assert list(persons.ptype[:3]) == [4, 3, 6]


def test_an_edited_mapping_is_used(run, tmp_path):
    command = ["export", str(run.folder), "ActivitySim", "--out", str(tmp_path)]
    with pytest.raises(SystemExit, match="0"):
        main(command)
    with pytest.raises(SystemExit, match="2"):
        main(command)
    mapping = tmp_path / "mapping.toml"
    mapping.write_text(mapping.read_text().replace("age >= 65", "age >= 200"))
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                *command,
                "--mapping",
                str(mapping),
                "--column",
                "NOTE",
                "--price-factor",
                "0.5",
                "--overwrite",
            ]
        )
    assert set(pd.read_csv(tmp_path / "persons.csv").ptype) == {1, 2, 3, 4, 7, 8}
    households = pd.read_csv(tmp_path / "households.csv", dtype={"NOTE": str})
    assert set(households.income[households.NOTE == "012"]) == {112_500}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": {"sex": "WORK"}}, "sex: WORK holds .*values.sex"),
        ({"columns": {"hhsize": "NOTE"}}, "works this column out itself"),
        ({"columns": {"age": "YEARS"}}, "no attribute YEARS"),
        ({"rules": {"ptype": [{"code": 9}]}}, "rule 1: ActivitySim has no ptype 9"),
        ({"rules": {"ptype": [{"code": 1, "where": "age > 5"}]}}, "meet no rule"),
        ({"rules": {"ptype": [{"code": 1, "where": "open('x')"}]}}, "rule 1: .*not allowed"),
    ],
)
def test_a_bad_mapping_writes_nothing(run, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        activitysim(run, tmp_path, **settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("values", "figure"), [({}, 42_000), ({"income": {"": 30_000}}, 30_000)])
def test_the_folder_itself_says_what_is_wrong_with_its_incomes(run, tmp_path, values, figure):
    def exported(**own):
        settings = OutputSettings(activitysim=own)
        export(run, "activitysim", tmp_path, settings=settings, overwrite=True)
        said = {file.name: file.read_text() for file in tmp_path.glob("*.txt")}
        return pd.read_csv(tmp_path / "households.csv"), said

    households, said = exported(columns={"income": ""}, values=values)
    assert (set(households.income), set(households.income_is_invented)) == ({figure}, {1})
    assert f"every household has {figure:,}" in said.pop("INCOMES_ARE_INVENTED.txt")
    assert not said
    households, said = exported()
    assert list(said) == ["INCOMES_ARE_AT_SURVEY_PRICES.txt"]
    assert "income_is_invented" not in households
    assert not exported(price_factor=1)[1]


def test_a_runs_own_files_are_safe(run):
    with pytest.raises(InputError, match="run's folder"):
        export(run, "activitysim", run.folder, overwrite=True)


def test_matsim_tools_reads_everyone_at_home_inside_their_zone(run, tmp_path):
    export(run, "matsim", tmp_path)
    plans = matsim.plan_reader_dataframe(tmp_path / "population.xml.gz")
    own = pd.read_csv(run.folder / "persons.csv", dtype=str).replace("'=B", "=B")
    assert (
        plans.persons[["id", "zone", "AGE"]].to_numpy().tolist()
        == own[["person_id", "zone", "AGE"]].to_numpy().tolist()
    )
    assert plans.persons.householdId.equals(own.household_id)
    to_degrees = pyproj.Transformer.from_crs(32632, 4326, always_xy=True).transform
    x, y = to_degrees(plans.activities.x.astype(float), plans.activities.y.astype(float))
    assert shapely.contains_xy(own.zone.map(SHAPES).to_numpy(), x, y).all()
    assert (plans.activities.groupby(own.household_id).x.nunique() == 1).all()
    assert np.mean(x[(own.zone == "=B") & (own.member == "1")] < 10.65) == pytest.approx(
        0.75, abs=0.04
    )

    households = houshold_reader(tmp_path / "households.xml.gz", False).households
    members = own.person_id.astype(int).groupby(own.household_id).agg(list)
    assert dict(zip(households.id, households.members, strict=True)) == members.to_dict()
    assert set(households.NOTE) == {AWKWARD, "012"}


def test_matsim_gets_the_classes_that_it_casts_to(run, tmp_path):
    own = people(tmp_path, age=["0-17", "18+"], sex=[1, 2], income=[5, 6], cars=[0, 1])
    export(own, "matsim", tmp_path, shapes=run.study.geography.shapes)
    text = gzip.decompress((tmp_path / "population.xml.gz").read_bytes()).decode()
    assert dict(re.findall(r'name="(\w+)" class="java.lang.(\w+)"', text)[1:]) == {
        "zone": "String",
        "age_label": "String",
        "sex": "String",
        "income": "Double",
        "cars": "Integer",
    }


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:1", "+proj=merc"])
def test_matsim_needs_a_projected_system_by_its_code(run, tmp_path, crs):
    with pytest.raises(InputError, match="not a projected"):
        export(run, "matsim", tmp_path, settings=OutputSettings(crs=crs))


@pytest.mark.parametrize(
    ("crs", "message"),
    [("EPSG:2263", "US survey foot, and MATSim reads metres"), ("EPSG:26912", "EPSG:32632")],
)
def test_matsim_refuses_feet_and_another_region(run, tmp_path, crs, message):
    with pytest.raises(InputError, match=message):
        export(run, "matsim", tmp_path, settings=OutputSettings(crs=crs))
    # The zones lie a little west of UTM zone 33, and anywhere is within the web's Mercator.
    for near in ("EPSG:25833", "EPSG:3857"):
        export(run, "matsim", tmp_path / near[5:], settings=OutputSettings(crs=near))


def test_geojson_has_each_zones_totals(run, tmp_path):
    export(run, "geojson", tmp_path)
    features = json.loads((tmp_path / "zones.geojson").read_text())["features"]
    names = ["zone", "households", "persons", "AGE: 65+", "INCOME: 25-50k", "control_error"]
    assert [[feature["properties"][name] for name in names] for feature in features] == [
        ["007", 300, 707, 100, 200, 0],
        ["=B", 1200, 1800, 900, 300, 0],
    ]
    assert shapely.geometry.shape(features[0]["geometry"]).equals(SHAPES["007"])


def test_excel_keeps_text_as_text(run, tmp_path):
    export(run, "excel", tmp_path)
    book = openpyxl.load_workbook(tmp_path / "summary.xlsx")
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert {"=cmd()", "=B", "007", AWKWARD} <= {
        cell.value for cell in cells if cell.data_type == "s"
    }
    assert not [cell for cell in cells if cell.data_type == "f"]
    assert ("AGE", "65+", "persons", 1000, 0.3989) in [row[:5] for row in book["Attributes"].values]
    assert [row[:3] for row in book["By zone"].values][1:] == [
        ("007", 300, 707),
        ("=B", 1200, 1800),
    ]


def test_draws_are_even_and_unrelated():
    ids = 700_000_000 + np.arange(20_000)
    table = np.histogram2d(uniform(ids, 0), uniform(ids, 1), 10, [[0, 1]] * 2)[0]
    assert ((table - 200) ** 2 / 200).sum() < 149  # chi-square, 99 degrees of freedom, 0.1%
