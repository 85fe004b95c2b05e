from functools import reduce
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popsynth.core.pool import Pool
from popsynth.errors import InputError
from popsynth.generators.rules import breaks_rules, in_force, rules_allowing, rules_for
from popsynth.generators.rules.in_force import as_pair
from popsynth.study import Study
from popsynth.study.sections import GeneratorSettings
from tests.generators import town


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    households, persons = town.tables()
    return town.sample_of(town.study_of(tmp_path_factory.mktemp("town"), households, persons))


def forbidden(sample, first, second, **settings):
    """Every pair of labels that some rule forbids."""
    pairs = set()
    for rule in rules_for(sample, GeneratorSettings(rules=settings)):
        sides = {str(s): np.array(sample.categories(s.attribute))[m] for s, m in rule.sides.items()}
        if sides.keys() == {first, second}:
            pairs |= set(product(sides[first], sides[second]))
    return pairs


def test_learns_the_exact_age_at_which_work_and_degrees_begin(sample):
    assert forbidden(sample, "age", "degree") == {(str(age), "yes") for age in range(21)}
    assert forbidden(sample, "age", "work") == set(product(map(str, range(16)), ["full", "part"]))


def test_unrelated_attributes_have_no_rule_and_the_sample_breaks_none(sample):
    assert not forbidden(sample, "sex", "age") | forbidden(sample, "tenure", "work")
    assert not breaks_rules(rules_for(sample, GeneratorSettings()), sample).any()


def test_learns_what_the_first_member_never_is_and_rules_between_members(sample):
    pairs = [as_pair(rule, sample) for rule in rules_for(sample, GeneratorSettings())]
    assert {"age of member 1": ["0..20"]} in pairs
    assert ("30", "70") in forbidden(sample, "age of member 1", "age of member 2")


def test_real_people_outside_the_sample_seldom_break_a_rule(sample):
    rules = rules_for(sample.take(np.arange(1000)), GeneratorSettings())
    assert breaks_rules(rules, sample.take(np.arange(1000, 1500))).mean() < 0.02


def test_the_thin_tail_of_a_distribution_is_not_forbidden():
    rng = np.random.default_rng(0)
    readings = 120 + 15 * rng.normal(size=(8000, 1)) + 5 * rng.normal(size=(8000, 8))
    pool = town.persons_pool(**{f"r{n}": readings[:, n].round().astype(int) for n in range(8)})
    rules = rules_for(pool.take(np.arange(4000)), GeneratorSettings())
    assert breaks_rules(rules, pool.take(np.arange(4000, 8000))).mean() < 0.005
    unrelated = Pool.of_persons(pool.persons.assign(r0=pool.persons.r0.array[::-1]))
    assert breaks_rules(rules, unrelated).mean() > 0.1


def test_real_people_of_a_wide_survey_seldom_break_a_rule(shared):
    file = shared / "data/surveys/NHANESraw.csv"
    sample = town.sample_of(Study(sample={"persons": file, "weight": "WTINT2YR"}))
    held_out = np.arange(len(sample)) % 5 == 0
    rules = rules_for(sample.take(np.flatnonzero(~held_out)), GeneratorSettings())
    assert breaks_rules(rules, sample.take(np.flatnonzero(held_out))).mean() < 0.015
    child = sample.take(np.flatnonzero(sample.persons.Age == "12")[:1])
    assert not breaks_rules(rules, child).any()
    child.persons.loc[0, "Work"] = "Working"
    about_age = [rule for rule in rules if {s.attribute for s in rule.sides} == {"Age", "Work"}]
    assert breaks_rules(about_age, child).all()


def test_too_many_categories_to_look_through_are_refused():
    pool = town.persons_pool(**{f"a{n}": [f"w{row}" for row in range(600)] for n in range(17)})
    with pytest.raises(InputError, match="10,200 categories in all, and a model takes 10,000"):
        rules_for(pool, GeneratorSettings())


def test_a_pair_too_rare_to_judge_is_no_rule():
    pool = town.persons_pool(a=["x"] * 97 + ["y"] * 3, b=["q"] * 3 + ["p"] * 97)
    assert rules_for(pool, GeneratorSettings()) == []


def test_lifting_part_of_a_rule_leaves_the_rest(sample):
    left = forbidden(sample, "age", "work", lift=[{"work": ["part"], "age": ["14..15"]}])
    assert forbidden(sample, "age", "work") - left == {("14", "part"), ("15", "part")}


def test_every_learnt_rule_can_be_lifted_through_the_study_file(sample, tmp_path):
    study = Study()
    pairs = [as_pair(rule, sample) for rule in rules_for(sample, study.generator_settings)]
    lifted = reduce(in_force.with_lifted, pairs, study.rules)
    study.model_copy(update={"rules": lifted}).save(tmp_path / "study.toml")
    assert rules_for(sample, Study.load(tmp_path / "study.toml").generator_settings) == []


def test_an_added_rule_catches_the_households_that_pandas_finds(sample):
    pair = {"tenure": ["rent"], "age": ["70.."]}
    rules = rules_for(sample, GeneratorSettings(rules={"learn": False, "add": [pair]}))
    old = town.per_household(sample, sample.persons.age.astype(int) >= 70) > 0
    assert (breaks_rules(rules, sample) == (old & (sample.households.tenure == "rent"))).all()
    assert as_pair(rules[0], sample) == {"tenure": ["rent"], "age": ["70..80"]}


def test_a_rule_on_numbered_members_skips_households_without_them(sample):
    pair = {"sex of member 1": ["f"], "sex of member 2": ["m"]}
    rules = rules_for(sample, GeneratorSettings(rules={"learn": False, "add": [pair]}))
    sexes = sample.persons.sex.astype(str).groupby(sample.owners).sum()
    assert (breaks_rules(rules, sample) == sexes.str.startswith("fm")).all()


@given(st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=144))
def test_any_number_of_rules_on_one_pair_of_attributes(pairs):
    a, b = zip(*product(range(12), repeat=2), strict=True)
    pool = town.persons_pool(a=a, b=b)
    for chosen in (pairs, set(zip(a, b, strict=True)) - pairs):
        added = [{"a": [x], "b": [y]} for x, y in chosen]
        broken = breaks_rules(rules_for(pool, GeneratorSettings(rules={"add": added})), pool)
        assert list(broken) == [pair in chosen for pair in zip(a, b, strict=True)]


def test_every_faulty_rule_is_named_at_once(sample):
    faulty = [
        {"aeg": ["1"], "sex": ["f"]},
        {"age": ["200..300"], "sex": ["f"]},
        {"age of member 2": ["30"], "sex": ["f"]},
    ]
    with pytest.raises(InputError) as caught:
        rules_for(
            sample, GeneratorSettings(rules={"add": faulty, "lift": [{"age": [], "sex": ["f"]}]})
        )
    assert [(p.place, p.cause[:25]) for p in caught.value.problems] == [
        ("rules.add 1", "The sample has no attribu"),
        ("rules.add 2", 'The sample has no age "20'),
        ("rules.add 3", "age of member 2 and sex m"),
        ("rules.lift 1", "The rule names no categor"),
    ]


def test_learnt_rules_yield_only_to_conditions_that_they_make_impossible(sample):
    own = {"age": ["10"], "work": ["part"]}
    rules = rules_for(sample, GeneratorSettings(rules={"add": [own]}))

    def left(*ages):
        conditions = {"age": frozenset(ages), "work": frozenset(["part"])}
        kept = [as_pair(rule, sample) for rule in rules_allowing(rules, conditions, sample)]
        return [pair for pair in kept if pair.keys() == own.keys()]

    assert len(left("15", "16")) == 2
    assert left("10") == [own]
