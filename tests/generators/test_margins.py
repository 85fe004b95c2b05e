from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from popsynth.generators.margins import rake_to_sample
from tests.generators import town


def test_a_shrunken_minority_and_a_lost_association_come_back():
    rows = [9000, 500, 100, 400]
    sample = town.persons_pool(a=np.repeat(list("xxyy"), rows), b=np.repeat(list("pqpq"), rows))
    pool = town.persons_pool([90, 9, 0.9, 0.1], a=list("xxyy"), b=list("pqpq"))
    assert rake_to_sample(pool, sample, lambda: None) == pytest.approx([90, 5, 1, 4], abs=0.15)


def test_the_samples_weights_count():
    sample = town.persons_pool([1, 3] * 500, a=["x", "y"] * 500)
    pool = town.persons_pool(a=["x", "y"])
    assert rake_to_sample(pool, sample, lambda: None) == pytest.approx([0.5, 1.5], rel=0.01)


def test_a_large_area_keeps_its_shares_and_a_tiny_one_leans_on_the_generator():
    def in_areas(pool, areas):
        return replace(pool, areas=pd.Categorical(areas))

    sample = town.persons_pool(a=["x"] * 800 + ["y"] * 200 + ["x"] * 2)
    pool = town.persons_pool([500, 500, 1, 1], a=list("xyxy"))
    weights = rake_to_sample(
        in_areas(pool, ["large", "large", "tiny", "tiny"]),
        in_areas(sample, ["large"] * 1000 + ["tiny"] * 2),
        lambda: None,
    )
    assert weights[0] / weights[:2].sum() == pytest.approx(0.8, abs=0.005)
    assert 0.55 < weights[2] / weights[2:].sum() < 0.7


def test_margins_that_the_pool_cannot_meet_leave_its_weights_usable():
    sample = town.persons_pool(**{f"a{n}": ["common"] * 999 + ["rare"] for n in range(30)})
    nobody_common = sample.take(np.array([999, 999]))
    assert rake_to_sample(nobody_common, sample, lambda: None) == pytest.approx([1, 1])


def test_a_tie_that_few_candidates_have_is_not_forced_on_the_pool():
    values = np.repeat(np.arange(20), 500)
    sample = town.persons_pool(a=values, b=values)
    pool = town.persons_pool(a=np.repeat(np.arange(20), 20), b=np.tile(np.arange(20), 20))
    assert rake_to_sample(pool, sample, lambda: None) == pytest.approx(np.ones(400))
