import pandas as pd
import pytest

from popsynth import synthesize
from popsynth.core.schema import Attribute
from popsynth.errors import InputError
from popsynth.export.activitysim.values import LabelNumbers
from popsynth.export.formats import export
from popsynth.study.sections import OutputSettings


def numbers(column, values, given=None, labels=None):
    series = pd.Series(values, name="BAND", dtype="category")
    meaning = Attribute("BAND", "persons", series.cat.categories, labels=labels or {})
    return LabelNumbers.of(column, series, meaning, given or {}).at(series).tolist()


@pytest.mark.parametrize("column", ["age", "income"])
def test_codes_of_bands_are_not_taken_for_years_or_money(column):
    with pytest.raises(InputError, match="BAND ends at 3, so it seems to hold codes"):
        numbers(column, ["1", "2", "3", "2"])
    assert numbers(column, ["1", "2", "3", "2"], {"1": 8, "2": 40, "3": 70}) == [8, 40, 70, 40]


def test_a_code_stands_for_what_its_label_says():
    assert numbers("age", ["2", "1"], labels={"1": "0-17", "2": "65+"}) == [65, 0]
    assert numbers("sex", ["1", "2"], labels={"1": "Female", "2": "Male"}) == [2, 1]


def test_the_sexes_are_known_in_the_words_that_controls_know():
    assert numbers("sex", ["Männlich", "weiblich", "F"]) == [1, 2, 2]


@pytest.fixture(scope="module")
def census():
    """Four households, a prisoner and a student in a dormitory, with the ACS's columns."""
    households = pd.DataFrame(
        {
            "SERIALNO": list("abcdef"),
            "WGTP": [1, 1, 1, 1, 0, 0],
            "TYPEHUGQ": [1, 1, 1, 1, 2, 3],
            "HINCP": [40_000, 60_000, -999_999_999, 9_999_999, None, None],
            "VEH": [1, 3, -9, 0, None, None],
            "VALP": [200_000, 9_999_999, None, 5, None, None],
        }
    )
    persons = pd.DataFrame(
        {
            "SERIALNO": list("abcdef"),
            "PWGTP": 1,
            "AGEP": [30, 31, 32, 33, 34, 20],
            "SEX": 1,
            "ESR": [1, 5, 3, 2, 6, 6],
            "WKHP": [20, 50, 10, 35, None, None],
            "SCH": [1, 1, 1, 1, 1, 2],
            "PINCP": [40_000, 60_000, None, 700, 0, 4_000],
        }
    )
    ages = pd.DataFrame({"AGEP": persons.AGEP, "persons": 1})
    renames = {"ESR": "job", "WKHP": "week"}
    return synthesize(
        households=households, persons=persons, controls=[ages], sample={"rename": renames}
    )


def exported(run, out, **settings):
    notes = export(run, "activitysim", out, settings=OutputSettings(activitysim=settings))
    rows = pd.read_csv(out / "persons.csv").merge(pd.read_csv(out / "households.csv"))
    return rows.set_index("age").sort_index(), " ".join(map(str, notes))


def test_everyone_who_travels_has_a_real_income(census, tmp_path):
    rows, said = exported(census, tmp_path, price_factor=0.5, columns={"value": "VALP"})
    # The one with neither income gets the median of 40,000, 60,000, 700, 0 and 4,000.
    assert rows.income.to_dict() == {20: 2_000, 30: 20_000, 31: 30_000, 32: 2_000, 33: 350}
    assert rows.auto_ownership.tolist() == [0, 1, 3, 0, 0]
    assert rows.value.dropna().to_dict() == {30: 200_000, 33: 5}
    assert "1 residents of institutions are left out" in said
    assert "survey's prices" not in said


def test_work_and_study_follow_the_codebook_under_other_names(census, tmp_path):
    rows, said = exported(census, tmp_path, institutions=True)
    assert rows.pemploy.to_dict() == {20: 3, 30: 2, 31: 1, 32: 3, 33: 1, 34: 3}
    assert rows.pstudent.tolist() == [2, 3, 3, 3, 3, 3]
    assert "survey's prices" in said


def test_a_confidential_surveys_ids_are_not_let_through(census, tmp_path):
    run = synthesize(census.study.updated(sample={"public": False}))
    with pytest.raises(InputError, match="SERIALNO would lead back"):
        exported(run, tmp_path, columns={"record": "serialno"})
