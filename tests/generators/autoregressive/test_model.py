from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from popsynth.core.pool import numbers
from popsynth.errors import CancelledError
from popsynth.generators.autoregressive.model import Autoregressive
from popsynth.generators.rules import breaks_rules, rules_for
from popsynth.progress import Progress
from popsynth.study import Study
from popsynth.study.sections import GeneratorSettings
from tests.generators import town


def draw(model, count=5000, area=None, seed=0, **conditions):
    conditions = {name: frozenset(labels) for name, labels in conditions.items()}
    return model.draw(count, area=area, conditions=conditions, seed=seed, progress=Progress())


def fit(sample, progress=None, seed=0, **settings):
    return Autoregressive.fit(sample, GeneratorSettings(**settings), seed, progress or Progress())


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    pool = town.sample_of(town.study_of(tmp_path_factory.mktemp("town"), *town.tables()))
    areas = pd.Categorical(pool.households.area)
    return replace(pool, households=pool.households.drop(columns="area"), areas=areas)


@pytest.fixture(scope="module")
def model(sample):
    return fit(sample)


@pytest.fixture(scope="module")
def stored(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    model.save(folder)
    return folder


def test_households_are_new_possible_and_agree_with_their_members(model, sample):
    pool = draw(model)
    assert len(pool) == 5000
    town.assert_agrees_with_members(pool)
    assert not breaks_rules(rules_for(sample, GeneratorSettings()), pool).any()
    assert numbers(pool.persons.age)[pool.persons.degree == "yes"].min() == 21
    assert numbers(pool.persons.age)[pool.persons.work != "no"].min() == 16
    workers = pool.persons[pool.persons.work != "no"]
    assert len(workers.merge(sample.persons.drop_duplicates())) < 0.1 * len(workers)


def test_partners_are_of_an_age(model):
    pool = draw(model)
    first, ages = pool.starts[:-1][pool.sizes > 1], numbers(pool.persons.age)
    assert np.corrcoef(ages[first], ages[first + 1])[0, 1] > 0.9


def test_areas_keep_their_character(model):
    for area, renting in (("north", 0.8), ("south", 0.2)):
        pool = draw(model, area=area)
        assert set(pool.areas) == {area}
        assert (pool.households.tenure == "rent").mean() == pytest.approx(renting, abs=0.06)


def test_conditions_hold_for_the_household_and_one_member(model):
    pool = draw(model, 300, tenure=["own"], earners=["1"], age=["3", "4"], sex=["f"])
    girls = pool.persons.age.isin(["3", "4"]) & (pool.persons.sex == "f")
    assert len(pool) == 300
    assert town.per_household(pool, girls).min() == 1
    assert (set(pool.households.tenure), set(pool.households.earners)) == ({"own"}, {"1"})
    assert (pool.sizes >= 3).mean() > 0.95
    town.assert_agrees_with_members(pool)


def test_a_condition_on_a_later_attribute_shifts_the_earlier_ones():
    rows = [900, 100, 100, 900]
    sample = town.persons_pool(a=np.repeat(list("xxyy"), rows), b=np.repeat(list("pqpq"), rows))
    assert (draw(fit(sample), b=["q"]).persons.a == "y").mean() == pytest.approx(0.9, abs=0.03)


def test_a_stored_model_draws_the_same_and_takes_new_rules(model, stored, sample):
    again = Autoregressive.load(stored, sample, GeneratorSettings())
    pd.testing.assert_frame_equal(draw(again, 200).persons, draw(model, 200).persons)
    assert not draw(model, 200, seed=1).persons.equals(draw(model, 200).persons)

    strict = Study(rules={"add": [{"pay": ["50000.."], "sex": ["m"]}]})
    model = Autoregressive.load(stored, sample, strict.generator_settings)
    persons = draw(model).persons
    pay = numbers(persons.pay)
    assert 49_000 < pay[persons.sex == "m"].max() < 50_000 < pay[persons.sex == "f"].max()
    assert len(draw(model, sex=["m"], pay=[sample.categories("pay")[-1]])) == 0


def test_weights_count_and_the_seed_decides_the_model():
    sample = town.persons_pool([1, 9] * 150, a=["x", "y"] * 150, b=list("pqr") * 100)
    first, second = (draw(fit(sample, seed=3)).persons for _ in range(2))
    assert (first.a == "y").mean() == pytest.approx(0.9, abs=0.02)
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("prefix", ["j", "1"])
def test_hundreds_of_categories_keep_their_ties_even_as_numbers(prefix):
    rng = np.random.default_rng(0)
    job = rng.integers(300, size=6000)
    sex = np.where(rng.random(6000) < np.where(job % 2, 0.9, 0.1), "f", "m")
    persons = draw(fit(town.persons_pool(sex=sex, job=[f"{prefix}{each}" for each in job]))).persons
    odd = persons.job.astype(str).str[1:].astype(int) % 2 == 1
    assert persons.job.nunique() == 300
    assert (persons.sex[odd] == "f").mean() > 0.8


def test_held_out_rows_end_training_before_the_limit():
    rng, progress = np.random.default_rng(0), Progress()
    fit(town.persons_pool(**{name: rng.integers(5, size=300) for name in "abcde"}), progress)
    assert len(progress.curves) < 20
    assert progress.curves[0]["held_out_loss"] == pytest.approx(5 * np.log(5), rel=0.05)


@pytest.mark.parametrize("rows", [1, 2, 12])
def test_a_tiny_sample_still_gives_people(rows):
    sample = town.persons_pool(a=(["x", "y"] * 6)[:rows], b=["p"] * rows)
    assert set(draw(fit(sample), 50).persons.a) == set(sample.persons.a)


def test_one_household_is_enough(sample):
    one = sample.take(np.flatnonzero(sample.sizes == 3)[:1])
    assert list(draw(fit(one, training={"epochs": 3}), 4).sizes) == [3] * 4


def test_members_need_no_attributes(sample, tmp_path):
    bare = replace(sample, persons=sample.persons[[]])
    fit(bare, training={"epochs": 6}).save(tmp_path)
    pool = draw(Autoregressive.load(tmp_path, bare, GeneratorSettings()))
    assert len(pool.persons) / len(pool) == pytest.approx(sample.sizes.mean(), abs=0.1)


def test_training_can_be_cancelled_or_cut_short(sample):
    cancelled, stopped = Progress(), Progress()
    cancelled.cancel()
    with pytest.raises(CancelledError):
        fit(sample, cancelled)
    stopped.stop_early()
    town.assert_agrees_with_members(draw(fit(sample, stopped), 100))
    assert len(stopped.curves) <= 1


def test_people_in_group_quarters_stay_alone_beside_households_with_many_jobs(tmp_path):
    households, persons = town.tables(400)
    households["kind"] = np.where((households.heads == "1") & (households.index < 200), 2, 1)
    persons = persons[["household_id", "sex"]].assign(job=[f"j{n % 90}" for n in persons.index])
    settings = {"group_quarters": "kind == 2"}
    kept = households[["household_id", "kind", "heads"]]
    sample = town.sample_of(town.study_of(tmp_path, kept, persons, sample=settings))
    pool = draw(fit(sample))
    assert pool.is_household.mean() == pytest.approx(sample.is_household.mean(), abs=0.03)
    assert set(pool.sizes[~pool.is_household]) == {1}
    assert set(pool.households.kind[pool.is_household]) == {"1"}
