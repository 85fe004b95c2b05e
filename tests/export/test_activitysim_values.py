import pandas as pd
import pytest

from popsynth.core.schema import Attribute
from popsynth.errors import InputError
from popsynth.export.activitysim.values import Values


def numbers(column, values, given=None, labels=None):
    series = pd.Series(values, name="BAND", dtype="category")
    meaning = Attribute("BAND", "persons", series.cat.categories, labels=labels or {})
    return Values.of(column, series, meaning, given or {}).at(series).tolist()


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
