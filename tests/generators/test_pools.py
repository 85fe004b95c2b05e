from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from popsynth import inputs
from popsynth.core.controls import Cell
from popsynth.core.pool import Pool, numbers
from popsynth.generators import pools
from popsynth.generators.cells import conditions_of
from popsynth.generators.methods import method_named
from popsynth.generators.recommend import recommend
from popsynth.pipeline import synthesize
from popsynth.progress import Progress
from popsynth.validation import Validation
from tests.generators import town


class Unrelated:
    """A generator that knows no ties between attributes, and finds all categories as likely."""

    def __init__(self, sample):
        self.sample, self.asked = sample, {}

    def draw(self, count, *, area, conditions, seed, progress):
        self.asked.setdefault(area, count)
        rng = np.random.default_rng(seed)
        columns = {
            name: pd.Categorical(
                rng.choice(sorted(conditions.get(name, column.cat.categories)), count),
                dtype=column.dtype,
            )
            for name, column in self.sample.persons.items()
        }
        return Pool.of_persons(pd.DataFrame(columns))


@pytest.fixture
def by_area(tmp_path):
    households, persons = town.tables()
    persons = persons.merge(households[["household_id", "area", "weight"]])
    totals = pd.DataFrame({"area": ["north", "south"], "count": [30_000, 10_000]})
    return town.study_of(tmp_path, None, persons.drop(columns=["household_id", "pay"]), [totals])


def build(study, **method):
    loaded = inputs.load(study)
    generator, chosen = Unrelated(loaded.sample), replace(method_named("wgan"), **method)
    return (
        pools.generate_pool(
            generator, loaded, study.generator_settings, study.seed, chosen, Progress()
        )[0],
        loaded,
        generator.asked,
    )


def test_any_generators_pool_is_merged_cleared_and_tilted(by_area):
    pool, loaded, asked = build(by_area)
    assert asked == {"north": 30_000, "south": 10_000}
    assert not pool.persons.assign(place=pool.areas).duplicated().any()
    assert numbers(pool.persons.age)[pool.persons.work != "no"].min() == 16

    def shares(of):
        sums = pd.Series(of.weights).groupby([of.persons.work, of.persons.degree], observed=False)
        return sums.sum().to_numpy() / of.weights.sum()

    assert shares(pool) == pytest.approx(shares(loaded.sample), abs=0.003)


def test_any_generators_persons_agree_with_themselves(tmp_path):
    age = np.arange(300) % 90
    persons = pd.DataFrame({"age": age, "years": age, "group": np.where(age < 18, "young", "old")})
    study = town.study_of(tmp_path, None, persons, size=1000)
    made = build(study)[0].persons
    assert (numbers(made.years) == numbers(made.age)).all()
    assert ((made.group == "young") == (numbers(made.age) < 18)).all()
    young = build(study.updated(preparation={"region": {"group": ["young"]}}))[0].persons
    assert set(numbers(young.age)) == set(range(18))


def test_the_pool_is_capped_or_follows_the_sample(by_area, monkeypatch):
    _, loaded, asked = build(by_area, pool_per_record=2)
    assert sum(asked.values()) == pytest.approx(2 * len(loaded.sample), abs=2)
    monkeypatch.setattr(pools, "MAX_CANDIDATES", 4000)
    assert build(by_area)[2] == {"north": 3000, "south": 1000}


def test_the_papers_preset_keeps_the_generators_own_output(by_area):
    pool, _, _ = build(by_area.updated(training={"preset": "paper"}))
    assert np.average(pool.persons.work == "no", weights=pool.weights) == pytest.approx(1 / 3, 0.05)


def test_a_zone_gets_households_that_the_sample_never_saw(tmp_path):
    households, persons = town.tables()
    households = households[(households.heads != "3") | (households.tenure != "rent")]
    persons = persons[persons.household_id.isin(households.household_id)]
    cells = pd.MultiIndex.from_product(
        [["a", "b"], ["1", "2", "3", "4+"], ["own", "rent"]], names=["zone", "heads", "tenure"]
    )
    study = town.study_of(tmp_path, households, persons, [cells.to_frame().assign(count=40)])
    advice = recommend(inputs.load(study))
    assert advice.method.name == "autoregressive"
    assert "heads=3, tenure=rent, which the sample lacks" in advice.reasons[-1]

    run = synthesize(study, tmp_path / "run")
    homes, members = (pd.read_csv(run.folder / f"{name}.csv") for name in ("households", "persons"))
    assert set(homes.groupby(["zone", "heads", "tenure"]).size()) == {40}
    by_home, homes = members.groupby("household_id"), homes.set_index("household_id")
    assert set(by_home.size()[(homes.heads == "3") & (homes.tenure == "rent")]) == {3}
    assert homes.total.equals(by_home.pay.sum())
    assert "sample_id" not in homes

    barred = study.updated(rules={"add": [{"heads": ["3"], "tenure": ["rent"]}]})
    fit = synthesize(barred.updated(training={"epochs": 3}), tmp_path / "barred").fit
    assert list(fit.achieved[fit.control == "heads=3, tenure=rent"]) == [0, 0]


def test_a_control_given_as_an_expression_becomes_conditions():
    sample = town.persons_pool(age=[5, 20, 70], sex=list("fmf"))
    cell = Cell("old men", expression="(age > 18) & (sex == 'm')")
    assert conditions_of(cell, sample) == {"age": {"20", "70"}, "sex": {"m"}}
    assert conditions_of(Cell("nobody", expression="age > 99"), sample) == {}


@pytest.mark.parametrize(
    ("columns", "size", "method", "words"),
    [
        (["age", "pay"], 98_000, "autoregressive", "copy each sample person about 28 times"),
        (["age", "pay"], 2_000, "resample", "as large as the population"),
        (["sex", "work"], 98_000, "resample", "An estimated 0% of real persons"),
    ],
)
def test_a_model_is_recommended_where_copies_fall_short(tmp_path, columns, size, method, words):
    study = town.study_of(tmp_path, None, town.tables()[1][columns].head(3_500), size=size)
    advice = recommend(inputs.load(study))
    assert advice.method.name == method
    assert words in " ".join(advice.reasons)


def test_learnt_rules_never_leave_next_to_nobody_but_the_planners_always_hold(tmp_path):
    values = np.repeat(np.arange(12), 200)
    near = (values + np.arange(2400) % 4 // 2) % 12
    persons = pd.DataFrame({"a": values, "b": near, "c": np.arange(2400) % 2})
    rules = {"add": [{"a": ["3"], "c": ["1"]}]}
    pool, _, _ = build(town.study_of(tmp_path, None, persons, size=5000, rules=rules))
    assert 0.2 * 276 <= len(pool) < 276
    assert not ((pool.persons.a == "3") & (pool.persons.c == "1")).any()


def test_new_sums_count_toward_the_controls_and_can_be_validated(tmp_path):
    bands, counts = ["0-49999", "50000-99999", "100000+"], [500, 300, 200]
    control = pd.DataFrame({"zone": "a", "total": bands, "count": counts})
    study = town.study_of(tmp_path, *town.tables(600), [control], training={"epochs": 6})
    run = synthesize(study, tmp_path / "run")
    totals = pd.read_csv(run.folder / "households.csv").total
    assert list(np.histogram(totals, [0, 50_000, 100_000, np.inf])[0]) == counts
    assert not totals.isin(town.tables(600)[0].total).all()
    assert Validation(run).against("sample").synthetic.total == run.population.person_count
