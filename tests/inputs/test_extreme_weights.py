import numpy as np
import pandas as pd
import pytest

from popsynth.inputs.sample.read import read_sample
from popsynth.study import Study


def warnings_on(frame, folder, **settings):
    frame.to_csv(folder / "persons.csv", index=False)
    study = Study().updated(sample={"persons": folder / "persons.csv", **settings})
    return [p for p in read_sample(study.sample).problems if "of all the weight" in p.cause]


def survey(weights):
    return pd.DataFrame({"sex": np.resize(["f", "m"], len(weights)), "weight": weights})


def test_a_few_records_that_are_half_the_people(tmp_path):
    (warning,) = warnings_on(survey([10] * 198 + [990] * 2), tmp_path)
    assert warning.severity == "warning"
    assert warning.cause.startswith("2 of 200 records hold 50% of all the weight")
    assert warning.cause.endswith("weight reaches 990, and its median is 10.")


def test_households_are_counted_once(tmp_path):
    frame = survey([9999] * 2 + [10] * 198).assign(household_id=np.arange(200) // 2)
    (warning,) = warnings_on(frame, tmp_path, household_id="household_id")
    assert warning.cause.startswith("1 of 100 record")


@pytest.mark.parametrize(
    "weights",
    [
        np.random.default_rng(0).lognormal(4, 1.2, 2000),
        [1] * 1800 + [100] * 200,
        [10] * 5000 + [500],
        [1] * 30 + [1000],
    ],
    ids=["a long tail", "two strata", "a small share", "a tiny sample"],
)
def test_ordinary_weights(tmp_path, weights):
    assert not warnings_on(survey(weights), tmp_path)


@pytest.mark.parametrize("name", ["count", "weight"])
def test_a_cross_table_may_have_one_large_cell(tmp_path, name):
    cells = pd.MultiIndex.from_product([list("abcdefghij")] * 2, names=["born", "speaks"])
    assert not warnings_on(cells.to_frame().assign(**{name: [90_000] + [5] * 99}), tmp_path)
