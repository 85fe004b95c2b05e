"""A column that numbers a household's members orders them, and is no attribute."""

import pandas as pd
import pytest

from popsynth.inputs.sample.read import read_sample
from popsynth.study import Study


@pytest.mark.parametrize("name", ["Person no", "member_nr", "SPORDER"])
def test_a_members_number_is_no_attribute(name):
    persons = pd.DataFrame({"home": [1, 1, 2], name: [2, 1, 1], "age": [7, 40, 80]})
    pool = read_sample(Study(sample={"persons": persons, "household_id": "home"}).sample).pool
    assert pool.attributes == ["age"]
    assert pool.persons["age"].tolist() == ["40", "7", "80"]
