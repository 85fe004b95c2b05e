import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popsynth.generators.coding import AttributeCodes, Coding


def frame_of(**columns):
    return pd.DataFrame({n: pd.Categorical([str(v) for v in c]) for n, c in columns.items()})


def test_few_categories_come_back_unchanged():
    frame = frame_of(sex="fmmf", code=["0012", "7", "", "7"])
    coding = Coding.of(frame, np.ones(4))
    assert coding.sizes == [2, 3]
    assert coding.decode(coding.encode(frame), np.random.default_rng(0)).equals(frame)


def test_missing_words_and_a_common_value_are_not_banded_with_others():
    frame = frame_of(income=["", "refused", *[0] * 50, *range(1, 41)])
    coded = Coding.of(frame, np.ones(92), bands=5).encode(frame)[:, 0]
    assert list(coded[:3]) == [0, 1, 2]
    assert list(coded[52:]) == [3] * 10 + [4] * 10 + [5] * 10 + [6] * 10


def test_values_are_drawn_by_weight_within_their_band():
    frame = frame_of(age=[1, 2, 3, 4])
    coding = Coding.of(frame, np.array([1.0, 3, 2, 2]), bands=2)
    drawn = coding.decode(np.zeros((8000, 1), int), np.random.default_rng(0))["age"]
    assert set(drawn) == {"1", "2"}
    assert (drawn == "2").mean() == pytest.approx(0.75, abs=0.02)


def test_a_condition_may_cut_through_a_band():
    frame = frame_of(age=[1, 2, 3, 4])
    coding = Coding.of(frame, np.array([1.0, 3, 2, 2]), bands=2)
    wanted = {"age": frozenset({"2", "3"})}
    assert coding.chances(wanted)[0] == pytest.approx([0.75, 0.5])
    drawn = coding.decode(np.array([[0], [1]] * 50), np.random.default_rng(0), wanted)
    assert list(drawn["age"]) == ["2", "3"] * 50


def test_the_rarest_words_share_a_code():
    frame = frame_of(job="aaabbcd")
    assert list(AttributeCodes.of(frame.job, np.ones(7), bands=3, categories=3).code_of) == [
        0,
        1,
        2,
        2,
    ]


@given(st.lists(st.one_of(st.integers(-30, 30), st.just("")), min_size=1), st.integers(2, 8))
def test_a_decoded_value_has_the_code_that_it_came_from(values, bands):
    frame = frame_of(x=values)
    coding = Coding.of(frame, np.ones(len(values)), bands=bands)
    coded = coding.encode(frame)
    assert (coding.encode(coding.decode(coded, np.random.default_rng(0))) == coded).all()
