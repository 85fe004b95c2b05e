import pandas as pd
import pytest

from popsynth.errors import InputError
from popsynth.export.activitysim.mapping import Values


@pytest.mark.parametrize("column", ["age", "income"])
def test_codes_of_bands_are_not_taken_for_years_or_money(column):
    bands = pd.Series(["1", "2", "3", "2"], name="BAND", dtype="category")
    with pytest.raises(InputError, match="BAND ends at 3, so it seems to hold codes"):
        Values.of(column, bands, {})
    assert Values.of(column, bands, {"1": 8, "2": 40, "3": 70}).at(bands).tolist() == [
        8,
        40,
        70,
        40,
    ]


def test_the_sexes_are_known_in_the_words_that_controls_know():
    sexes = pd.Series(["Männlich", "weiblich", "F"], name="SEX", dtype="category")
    assert Values.of("sex", sexes, {}).at(sexes).tolist() == [1, 2, 2]
