import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from popsynth.core.expressions import evaluate
from popsynth.core.labels import categories_meant, match_labels
from popsynth.core.schema import ColumnSettings, settle
from popsynth.errors import InputError

BANDS = ["0-17", "18-64", "65+"]


def frame(**columns):
    return pd.DataFrame(
        {name: pd.Series(values, dtype="category") for name, values in columns.items()}
    )


def settled(values, name="X", **stated):
    return settle({"persons": frame(**{name: values})}, {name: ColumnSettings(**stated)})[name]


def typed(values, **options):
    column = pd.Series(values, dtype="category")
    return (
        pd.Series(settled(values, **options).typed(column))
        .astype(object)
        .where(pd.notna, None)
        .tolist()
    )


@pytest.mark.parametrize(
    ("values", "kind", "returned"),
    [
        (["3", "-1", ""], "integer", [3, -1, None]),
        (["3", "NA", "."], "integer", [3, None, None]),
        (["1.5", "2", ""], "amount", [1.5, 2.0, None]),
        (["0012", "7"], "category", ["0012", "7"]),
        (["9007199254740993", "1"], "category", ["9007199254740993", "1"]),
        (["3", "refused"], "category", ["3", "refused"]),
        (["NA", "ZA", ""], "category", ["NA", "ZA", None]),
        (BANDS, "ordered", BANDS),
        (["", ""], "category", [None, None]),
    ],
)
def test_numbers_are_numbers_and_codes_stay_text(values, kind, returned):
    assert (settled(values).type, typed(values)) == (kind, returned)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(-(10**14), 10**14) | st.floats(-1e9, 1e9), min_size=1, max_size=8))
def test_any_number_comes_back_as_it_was(numbers):
    assert typed([repr(number) for number in numbers]) == numbers


@pytest.mark.parametrize(
    "name",
    ["occupation", "OCCP", "isco08", "Industry group", "work_zone", "Country of birth", "job_code"],
)
def test_numbers_that_are_named_as_codes_stay_codes(name):
    assert typed(["4700", "20", "NA"], name=name) == ["4700", "20", None]
    assert settled(["4700", "20", "NA"], name).is_code
    assert settled(["4700", "20", "retired"], name).is_code


@pytest.mark.parametrize(
    "name",
    [
        *("zone_income", "years_in_occupation", "number of jobs", "floor_area", "occupants"),
        *("paid", "zone_persons", "years_at_postcode", "income by zip code"),
    ],
)
def test_an_amount_may_have_the_word_for_a_code_in_its_name(name):
    assert typed(["4700", "20"], name=name) == [4700, 20]
    assert not settled(["4700", "20", "refused"], name).is_code


def test_leading_zeros_and_labels_mark_codes():
    assert settled(["0010", "4700"]).is_code
    assert settled(["10", "20", "4700"], labels={10: "Managers", 20: "Teachers"}).is_code
    assert not settled(["10", "20", "999"], labels={999: "Refused"}).is_code


def test_an_age_is_a_number_even_if_it_is_padded():
    assert typed(["05", "34"], name="AGEP") == [5, 34]


def test_the_planner_overrules_the_type():
    assert typed(["10", "20"], type="category") == ["10", "20"]
    assert typed(["010", "20"], type="integer") == [10, 20]
    assert settled(["10", "20"], type="category").is_code


@pytest.mark.parametrize(
    "name", ["age", "AGEP", "Altersgruppe", "age_band", "AgeGroup", "Groupe d'âge", "p_age", "edad"]
)
def test_an_age_is_known_by_its_name(name):
    assert settled(BANDS, name).role == "age"


@pytest.mark.parametrize("name", ["agency", "wage", "age_of_head", "building_age", "alternative"])
def test_a_like_name_is_no_age(name):
    assert settled(BANDS, name).role is None


def test_a_role_has_one_holder_and_the_planner_chooses_it():
    frames = {
        "households": frame(AGE=["40", "50"], HINCP=["1", "9"], HHINCADJ=["2", "8"]),
        "persons": frame(age_group=["young", "old"], AGEP=["7", "70"], S=["m", "f"]),
    }

    def roles(**declared):
        stated = {name: ColumnSettings(role=role) for name, role in declared.items()}
        return {own.role: name for name, own in settle(frames, stated).items() if own.role}

    assert roles() == {"age": "AGEP", "income": "HHINCADJ", "sex": "S"}
    assert roles(HINCP="income", S="") == {"age": "AGEP", "income": "HINCP"}


def test_married_and_widowed_are_no_sexes():
    assert settled(["M", "W", "S"], "STATUS").role is None


def test_a_label_means_the_same_alone_as_in_a_table():
    sex = settled(["f", "m"], "SEX")
    assert match_labels(["female", "male"], sex)["female"].values == {"f"}
    assert categories_meant("female", sex) == categories_meant("Frauen", sex) == ["f"]
    assert categories_meant("18+", settled(BANDS)) == ["18-64", "65+"]
    for label in ("30+", "old", "200 to 300"):
        with pytest.raises(InputError, match="It has 0-17, 18-64 and 65"):
            categories_meant(label, settled(BANDS))


def test_codes_are_matched_by_their_labels():
    age = settled(["1", "2", "3"], "AGE", labels=dict(zip("123", BANDS, strict=True)))
    assert (age.type, age.ranges["3"].low) == ("ordered", 65)
    found = match_labels(["Under 65", "65 and over"], age)
    assert [match.values for match in found.values()] == [{"1", "2"}, {"3"}]
    assert categories_meant("2", age) == ["2"]
    assert categories_meant("women", settled(["1", "2"], "SEX", labels={1: "M", 2: "F"})) == ["2"]


def test_a_condition_takes_whole_bands_and_cuts_none():
    ages = frame(AGE=["Under 18", "18-64", "65+", ""])
    np.testing.assert_array_equal(evaluate("AGE >= 18", ages), [False, True, True, False])
    np.testing.assert_array_equal(evaluate("AGE <= 64", ages), [True, True, False, False])
    with pytest.raises(InputError, match=r'one side of 75, but it holds "65\+"'):
        evaluate("AGE >= 75", ages)
