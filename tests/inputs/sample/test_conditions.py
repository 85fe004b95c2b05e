"""Conditions and formulas see the categories that the Sample page shows, and the file's own too."""

import pandas as pd
import pytest

import popsynth
from popsynth import InputError
from popsynth.inputs.sample.read import read_sample
from popsynth.study.sections import SampleSettings

HOMES = pd.DataFrame(
    {"hh_id": [1, 2, 3], "Tenure": ["own", "private", "social"], "income": [900, 600, None]}
)
PEOPLE = pd.DataFrame(
    {
        "hh_id": [1, 1, 2, 3],
        "Work": ["FT", "PT", "none", "FT"],
        "age": [40, 17, 70, 999],
        "sex": [1, 2, 2, 1],
        "pay": [600, 300, 0, 50],
    }
)
SHAPED = {
    "merge": {"Work": {"employed": ["FT", "PT"]}, "Tenure": {"rent": ["private", "social"]}},
    "bands": {"age": [0, 18, 65]},
    "columns": {"age": {"missing": [999]}, "sex": {"labels": {1: "Male", 2: "Female"}}},
}


def pool(**more):
    return read_sample(SampleSettings(persons=PEOPLE, households=HOMES, **SHAPED, **more)).pool


@pytest.mark.parametrize(
    ("where", "counts"),
    [
        ("Work == 'employed'", "201"),
        ("Work == 'FT'", "101"),
        ("age = '18-64' OR sex = 'Female'", "210"),
        ("age >= 41", "010"),
        ("age.isna()", "001"),
        ("Tenure != 'rent'", "200"),
    ],
)
def test_a_derived_count(where, counts):
    assert "".join(pool(derive={"n": {"where": where}}).households.n) == counts


def test_filters():
    assert list(pool(keep_households="Tenure != 'rent'").donors) == ["1"]
    assert list(pool(keep_persons="age >= 65").donors) == ["2"]
    with pytest.raises(InputError, match='"working" in Work, which has "employed" and "none"'):
        pool(keep_persons="Work == 'working'")


def test_every_letter_case_of_a_category_is_met():
    persons = pd.DataFrame({"sex": ["male", "Male", "male", "female"]})
    assert len(read_sample(SampleSettings(persons=persons, keep_persons="sex == 'male'")).pool) == 3


def test_formulas_take_either_file_both_or_a_derived_attribute():
    compute = {"income": "income * 1.1", "part": "round(pay / income, 2)", "each": "income / n"}
    found = pool(compute=compute, derive={"n": {}})
    assert list(found.households.income) == ["990", "660", ""]
    assert list(found.persons.part) == ["0.61", "0.3", "0", ""]
    assert list(found.households.each) == ["495", "660", ""]
    with pytest.raises(InputError, match=r"computed column x.*no column rent"):
        pool(compute={"x": "rent * 2"})


def test_labels_hold_in_a_control_and_in_an_estimate():
    persons = pd.DataFrame({"band": [1, 2, 3, 3], "sex": [1, 2, 1, 2]})
    labels = {1: "0-17", 2: "18-64", 3: "65+"}
    columns = {"band": {"labels": labels}, "sex": SHAPED["columns"]["sex"]}
    women = {"file": pd.DataFrame({"zone": ["a"], "count": [70]}), "where": "sex = 'Female'"}
    ages = pd.DataFrame({"zone": "a", "band": list(labels.values()), "count": [10, 40, 50]})
    run = popsynth.synthesize(persons=persons, controls=[ages, women], sample={"columns": columns})
    asked = ["SEX = 'Female'", "band >= 65", "band = 3", "band = '65+' and sex = 1"]
    assert [run.estimate(where=where).estimate[0] for where in asked] == [70, 50, 50, 20]
