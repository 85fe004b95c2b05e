"""Tables are read with the sample in hand, and what it cannot settle is asked."""

import itertools

import numpy as np
import pandas as pd
import pytest

import popsynth
from popsynth import InputError, Study, inputs
from tests.faults.village import exit_code
from tests.tables.saving import save_workbook

PERSONS = pd.DataFrame(
    itertools.product(range(0, 90, 3), ["male", "female"], ["single", "married"]),
    columns=["age", "sex", "marital"],
).assign(income=lambda frame: 1000 * frame.index)


@pytest.fixture
def study(tmp_path):
    def study(text, persons=PERSONS):
        (tmp_path / "t.csv").write_text(text)
        return Study(sample={"persons": persons}, controls=[tmp_path / "t.csv"])

    return study


def question(study):
    (asked,) = (problem for problem in inputs.check(study) if problem.severity == "error")
    return asked


def answered(study, label):
    (answer,) = (own for own in question(study).remedies if own.label.startswith(label))
    return popsynth.synthesize(answer.applied(study))


@pytest.mark.parametrize(
    ("text", "zones", "persons"),
    [
        ("age,single,married\n0-17,40,1\n18+,90,52\n", 1, 183),
        ("0-17,18-64,65+\n12,41,9\n8,30,14\n", 2, 114),
        ("male,female\n12,41\n8,30\n7,7\n", 3, 105),
        ("zone,age,count\nN,17 and under,2\nN,18 to 42,3\nN,42 to 72,4\nN,above 72,1\n", 1, 10),
        (
            "zone,sex,sex,marital,marital\n,male,female,single,married\n1,5,7,4,8\n2,3,3,1,5\n",
            2,
            18,
        ),
        ("taz,total,male,female,single,married\n1,12,5,7,4,8\n2,6,3,3,1,5\n", 2, 18),
        ("taz,age_0_17,age_18_64,age_65plus,male,female\n1,2,9,1,5,7\n2,1,3,2,3,3\n", 2, 18),
        (
            "zone,variable,category,count\na,sex,male,5\na,sex,female,7\n"
            "a,age,0-17,4\na,age,18+,8\n",
            1,
            12,
        ),
        (
            "Ward,Men,,,,Women\n,0-17,18-64,65+,All men,0-17,18-64,65+,All women\n"
            "A,4,9,4,17,3,8,4,15\n",
            1,
            32,
        ),
        ("zone,sex,count\na,male,5\na,female,7\nb,male,-666666666\nb,female,0\n", 2, None),
    ],
)
def test_what_the_sample_settles(study, text, zones, persons):
    run = popsynth.synthesize(study(text))
    assert (run.record.zones, run.record.control_error) == (zones, 0)
    assert persons in (None, run.record.persons)


def test_heads_that_nothing_explains_are_not_taken_for_zones(study):
    asked = question(study("age,owner,tenant\n0-17,40,1\n18+,90,52\n"))
    assert [own.outcome for own in asked.remedies] == ["2 zones, total 183", "1 zone, total 183"]


def test_codes_that_the_sample_lacks_may_be_zones(study):
    persons = PERSONS.assign(nb=["B1", "B2", "B2"] * 40)
    own = study("nb,male,female\nB1,4,5\nB2,7,6\nB3,2,3\n", persons)
    assert answered(own, "They are zones").persons.value_counts("nb").to_dict() == {
        "B1": 9,
        "B2": 13,
        "B3": 5,
    }


def test_overlapping_bands_are_a_question(study):
    own = study("zone,age,count\nN,0-17,20\nN,15-29,25\nN,18-64,60\nN,65+,20\n")
    assert "overlap" in question(own).cause
    run = answered(own, "Each is a control")
    assert (run.record.persons, run.persons.age.between(15, 29).sum()) == (100, 25)


def test_bands_in_another_unit_are_a_question(study):
    own = study("zone,income,count\nN,INC00_30,25\nN,INC30_60,35\nN,INC60p,40\n")
    incomes = answered(own, "They are in thousands").persons.income
    assert np.histogram(incomes, [0, 30_000, 60_000, np.inf])[0].tolist() == [25, 35, 40]


def test_a_typo_in_a_controlled_category_is_an_error(study):
    persons = PERSONS.assign(marital=PERSONS.marital.mask(PERSONS.index == 1, "marreid"))
    own = study("zone,marital,count\nN,single,30\nN,married,70\n", persons)
    assert '"marreid" for "married"' in question(own).cause
    assert answered(own, "Merge").persons.marital.value_counts().tolist() == [70, 30]


@pytest.mark.parametrize("name", ["Freq", "n", "persons in cell"])
def test_a_frequency_is_used_or_asked_about(study, name):
    cells = pd.DataFrame({"stage": ["child", "child", "adult", "adult"], "works": ["y", "n"] * 2})
    own = study(
        "zone,stage,count\nN,child,20\nN,adult,60\n", cells.assign(**{name: [0, 9, 45, 15]})
    )
    run = popsynth.synthesize(own) if " " not in name else answered(own, name)
    assert run.persons.query("works == 'y'").stage.value_counts().to_dict() == {
        "adult": 45,
        "child": 0,
    }


@pytest.mark.parametrize("decimals", [0, 2])
def test_a_weight_under_any_name_is_asked_about(study, decimals):
    weights = np.random.default_rng(0).lognormal(4, 0.7, len(PERSONS)).round(decimals)
    own = study("zone,count\nN,100\n", PERSONS.assign(hrf=weights))
    assert answered(own, "hrf is").schema.weight == "hrf"
    assert "hrf" in answered(own, "All rows").persons


def test_a_missing_label_is_a_cell():
    persons = pd.DataFrame({"edu": [1, 2, None, None] * 10})
    for label in (None, "(missing)"):
        counts = pd.DataFrame({"edu": ["1", "2", label], "count": [100, 200, 50]})
        made = popsynth.synthesize(persons=persons, controls=[counts]).persons.edu
        assert (len(made), made.isna().sum()) == (350, 50)


def test_bands_and_zones_as_pandas_leaves_them():
    bands = pd.cut(PERSONS.age, [0, 18, 65, np.inf], right=False)
    counts = pd.crosstab(PERSONS.index % 2 + 101, bands).rename_axis(index=None, columns=None)
    run = popsynth.synthesize(persons=PERSONS, controls=[counts])
    assert run.estimate(where="age < 18", level="zone").iloc[:, :2].values.tolist() == [
        ["101", 12],
        ["102", 12],
    ]


def test_a_workbook_gives_all_its_tables_and_remedies_still_apply(tmp_path):
    sheets = {
        "Sex": [["Ward", "Male", "Female"], ["A", 10, 12], ["B", 7, 9]],
        "Marriage": [["Ward", "Single", "Married"], ["A", 11, 33], ["B", 8, 24]],
    }
    own = Study(sample={"persons": PERSONS}, controls=[save_workbook(tmp_path / "t.xlsx", sheets)])
    (scale,) = (r for p in inputs.check(own) for r in p.remedies if r.label == "Scale it to t Sex")
    run = popsynth.synthesize(scale.applied(own))
    assert (run.record.persons, run.record.control_error, len(run.controls)) == (38, 0, 2)


def test_a_sample_of_several_sheets_is_asked_about(tmp_path):
    sheets = {
        year: [["age"], *([age] for age in range(int(year) % 10))] for year in ("2023", "2024")
    }
    own = Study(sample={"persons": save_workbook(tmp_path / "s.xlsx", sheets)}, size=8)
    assert len(answered(own, "2024").sample) == 4


def test_every_number_is_accounted_for_before_the_run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PERSONS.to_csv("persons.csv", index=False)
    text = "Ward,Male,Female,Total,Median age\nA,1000,1200,2200,41\nB,70,90,160,38\n"
    (tmp_path / "sexes.csv").write_text(text)
    flags = ["synthesize", "--persons", "persons.csv", "--controls", "sexes.csv", "--out", "run"]
    assert exit_code(*flags) == 0
    first, *rest = capsys.readouterr().out.splitlines()
    assert first == (
        "sexes: 2 zones (A and B), 2,360 persons by sex. Not counted: totals (Total); "
        "figures that are no counts (Median age)."
    )
    assert not any(line.startswith("Note") for line in rest)
    assert exit_code(*flags, "--notes") == 0
    assert "Note: The attributes are" in capsys.readouterr().out


CROSSWALK = pd.DataFrame(
    {"STATEFP": "49", "COUNTYFP": ["001", "001", "003"], "GEOID": ["4900101", "4900102", "4900301"]}
)
TRACTS = pd.DataFrame(
    {
        "GEOID": CROSSWALK.GEOID,
        "NAME": ["Tract 1; Ash County", "Tract 2; Ash County", "Tract 1; Elm County"],
        "male": [10, 20, 400],
        "female": [11, 22, 404],
    }
)
COUNTIES = pd.DataFrame({"geo_id": ["49001", "49003"], "single": [30, 4], "married": [33, 800]})


@pytest.mark.parametrize("area", ["49001", "001", "COUNTYFP=001", "ash county"])
@pytest.mark.parametrize("crosswalk", [CROSSWALK, CROSSWALK[:2]], ids=["state", "county"])
def test_a_study_area_by_code_or_name(area, crosswalk):
    state = pd.DataFrame({"STATEFP": ["49"], "0-17": [200], "18-64": [600], "65+": [67]})
    run = popsynth.synthesize(
        persons=PERSONS,
        controls=[TRACTS, COUNTIES, *[state] * (len(crosswalk) == 3)],
        geography={"crosswalk": crosswalk, "only": [area]},
    )
    assert (run.record.persons, run.record.zones, run.record.control_error) == (63, 2, 0)
    assert set(run.fit.level) == {"GEOID", "COUNTYFP"}


def test_a_study_area_that_is_nowhere_is_an_error():
    with pytest.raises(InputError, match='"Oak County", which neither'):
        popsynth.synthesize(persons=PERSONS, controls=[TRACTS], geography={"only": ["Oak County"]})
