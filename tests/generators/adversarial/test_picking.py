import numpy as np
import pytest

from popsynth.generators.adversarial.picking import Picker
from popsynth.generators.coding import Coding
from popsynth.generators.rules.rule import Rule, Subject
from tests.generators.town import persons_pool

FRAME = persons_pool(age=[1, 2, 3, 4], job=["no", "yes"] * 2, car=["no", "yes"] * 2).persons
BANDS = Coding.of(FRAME, np.ones(4), bands=2)


def never(ages, attribute):
    marked = FRAME.age.cat.categories.isin(ages)
    return Rule({Subject("age"): marked, Subject(attribute): np.array([False, True])})


def picked(chances, *rules):
    picker, rng = Picker(BANDS, rules), np.random.default_rng(0)
    return picker.coding.decode(picker.pick(np.tile(np.float32(chances), (8000, 1)), rng), rng)


def test_without_rules_the_chances_hold():
    persons = picked([0.2, 0.8, 0.5, 0.5, 1, 0])
    assert persons.age.value_counts(normalize=True, sort=False).tolist() == pytest.approx(
        [0.1, 0.1, 0.4, 0.4], abs=0.02
    )
    assert set(persons.car) == {"no"}


def test_a_rule_may_cut_through_a_band():
    persons = picked([0.5] * 6, never(["1"], "job"))
    assert set(persons.age[persons.job == "yes"]) == {"2", "3", "4"}
    assert set(persons.age[persons.job == "no"]) == {"1", "2", "3", "4"}


def test_the_unlikely_attribute_gives_way():
    rules = never(["1", "2"], "job"), never(["1", "2"], "car")
    persons = picked([0.1, 0.9, 0.001, 0.999, 0.001, 0.999], *rules)
    assert set(persons.age) == {"3", "4"}
    assert (persons.job == "yes").mean() > 0.995
