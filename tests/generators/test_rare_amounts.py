import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet

import popsynth
from popsynth import inputs
from popsynth.core.pool import Pool, numbers
from popsynth.generators.cells import extend_table
from popsynth.generators.derived import find_links
from popsynth.generators.methods import METHODS, Method
from popsynth.generators.rare_amounts import StandIns
from popsynth.generators.rules import rules_for
from popsynth.validation.impossible import impossible_people
from tests.generators import town

MARKER = 9_876_543


class Parrot:
    """The worst model for privacy: it gives back the sample's own records."""

    def __init__(self, sample):
        self.sample = sample

    @classmethod
    def fit(cls, sample, settings, seed, progress):
        return cls(sample)

    def draw(self, count, *, area, conditions, seed, progress):
        pool = self.sample.having(conditions)
        pool = pool.take(np.resize(np.arange(len(pool)), count))
        return Pool(pool.households, pool.persons, pool.sizes, np.ones(count), pool.is_household)

    def save(self, folder):
        pass


@pytest.fixture
def parrot(monkeypatch):
    method = Method("parrot", "Parrot", "", "parrot:Parrot", models_households=True)
    monkeypatch.setitem(METHODS, "parrot", method)
    monkeypatch.setattr(Method, "load_generator", lambda _: Parrot)
    return "parrot"


def incomes(count, seed=0):
    """As people report them: most to the hundred or the thousand, and many 0 or 50,000."""
    rng = np.random.default_rng(seed)
    steps = rng.choice([1, 100, 1000], count, p=[0.2, 0.5, 0.3])
    own = np.ceil(rng.lognormal(10.5, 0.7, count) / steps).astype(int) * steps
    return np.where(rng.random(count) < 0.3, rng.choice([0, 50_000], count), own)


def placed(controls=(), **columns):
    """Each respondent's values, as a model that copied the respondent would have them written."""
    study = popsynth.Study(
        sample={"persons": pd.DataFrame(columns), "weight": ""}, controls=list(controls)
    )
    loaded = inputs.load(study if controls else study.updated(size=10))
    sample = loaded.sample
    rules = rules_for(sample, study.generator_settings)
    persons = StandIns.of(loaded, rules, find_links(sample, {})).placed(sample).persons
    return pd.DataFrame({name: numbers(persons[name]) for name in persons})


def zeros(values):
    return np.array([len(text) - len(text.rstrip("0")) for text in values.astype(int).astype(str)])


def test_a_rare_amount_moves_a_little_and_stays_as_round_and_a_common_one_stays():
    real = pd.Series(incomes(3000))
    made, is_rare = placed(income=real).income, real.map(real.value_counts()) < 3
    assert (made == real)[real.isin([0, 50_000])].all()
    assert (made != real)[is_rare].all()
    assert made.max() <= real.nlargest(3).min()
    body = is_rare & real.between(*real[real > 0].quantile([0.01, 0.99]))
    assert (made / real)[body].between(0.8, 1.2).all()
    assert (zeros(made[body]) == zeros(real[body])).mean() > 0.97
    assert made.mean() == pytest.approx(real.mean(), rel=0.01)


def test_a_respondents_amount_appears_as_often_as_a_strangers():
    surveyed, others = pd.Series(incomes(4000, 1)), pd.Series(incomes(4000, 2))
    made = placed(income=surveyed).income
    unique = pd.concat([surveyed, others], keys=["in", "out"]).drop_duplicates(keep=False)
    assert unique["in"].isin(made).mean() == pytest.approx(
        unique["out"].isin(made).mean(), abs=0.04
    )


def test_one_amount_still_follows_from_another_and_so_does_its_band():
    monthly = np.random.default_rng(0).lognormal(8, 0.5, 800).round()
    made = placed(monthly=monthly, yearly=12 * monthly, band=np.digitize(monthly, [2345, 4001]))
    assert (made.monthly != monthly).mean() > 0.9
    assert (made.yearly == 12 * made.monthly).all()
    assert (made.band == np.digitize(made.monthly, [2345, 4001])).all()


def test_ages_stay_and_no_code_is_made_up():
    rng = np.random.default_rng(0)
    jobs = np.r_[rng.choice(np.arange(110, 9000, 230), 997), 4444, 5555, 5555]
    ages = np.r_[rng.integers(0, 80, 999), 104]
    made = placed(job=jobs, age=ages)
    assert (made.age == ages).all()
    assert set(made.job) == set(jobs[:997])


@pytest.mark.parametrize(("name", "width"), [("occ", 0), ("v7", 5)])
def test_codes_beside_a_word_are_known_by_their_name_or_their_zeros(name, width):
    jobs = np.arange(1000, 7000, 97)
    made = placed(**{name: [*(str(job).zfill(width) for job in jobs), "retired"]})[name]
    assert (made[:-1] == jobs).all()


@pytest.mark.parametrize("name", ["second_occ", "v7"])
def test_a_small_samples_codes_are_asked_about_before_training(parrot, name):
    rng = np.random.default_rng(0)
    persons = pd.DataFrame({name: rng.integers(1000, 9999, 60), "rent": rng.integers(400, 900, 60)})
    study = popsynth.Study(sample={"persons": persons, "weight": ""}, size=200, method=parrot)
    with pytest.raises(popsynth.InputError, match=f"{name}, such as .* codes or amounts") as error:
        popsynth.synthesize(study)
    (question,) = error.value.problems
    codes, amounts = (popsynth.synthesize(own.applied(study)).persons for own in question.remedies)
    assert set(codes[name].astype(int)) == set(persons[name])
    assert not set(amounts[name]) <= set(persons[name])


@pytest.mark.parametrize("others", [[0], [0, 100, 200], ["N"]])
def test_a_lone_amount_among_few_others_is_not_repeated(others):
    assert MARKER not in set(placed(benefit=[*others * 50, MARKER], sex=1).benefit)


def test_the_only_respondent_in_a_cell_is_drawn_in_to_its_edge():
    bands = pd.DataFrame({"zone": "a", "income": ["0-999999", "1000000+"], "count": [90, 10]})
    made = placed([bands], income=[*incomes(300), MARKER]).income
    assert 1_000_000 <= made.iloc[-1] <= 1_100_000


def test_controls_sums_and_rules_hold_and_no_file_has_the_marker(tmp_path, parrot):
    households, persons = town.tables(600)
    persons.loc[persons.pay.idxmax(), "pay"] = MARKER
    households["total"] = persons.groupby("household_id").pay.sum()
    persons["rent"] = np.where(persons.pay > 0, persons.pay + 7, "N")
    edges, counts = [0, 30_000, 60_000, np.inf], [900, 500, 700]
    bands = pd.DataFrame(
        {"zone": "a", "pay": ["0-29999", "30000-59999", "60000+"], "count": counts}
    )
    run = popsynth.synthesize(
        persons=persons, households=households, controls=[bands], method=parrot
    ).save(tmp_path / "run", output_format="parquet")
    made = run.persons
    assert list(np.histogram(made.pay, edges)[0]) == counts == list(run.fit.achieved)
    assert made.groupby("household_id").pay.sum().tolist() == run.households.total.tolist()
    assert made.pay[made.pay > 0].isin(persons.pay).mean() < 0.05
    assert made.pay.max() < 90_000
    assert impossible_people(run).count == 0
    stored = parquet.read_table(run.folder / "persons.parquet")["rent"].chunk(0).dictionary
    assert str(MARKER + 7) not in stored.to_pylist()
    assert any("Rare values of pay" in problem.cause for problem in run.record.problems)


def test_a_new_number_goes_by_the_label_and_is_in_doubt_only_without_one():
    persons = pd.DataFrame({"pay": [10, 20, 80, 90]})
    pool = town.persons_pool(pay=[15, 49, 50, 200])
    for labels, categories, cells, unsure in (
        (["0-49", "50+"], {}, [0, 0, 1, 1], [False] * 4),
        (["low", "high"], {"pay": {"low": ["10", "20"], "high": ["80", "90"]}}, [0], [0, 1, 1, 1]),
    ):
        table = pd.DataFrame({"zone": "a", "pay": labels, "count": 5})
        study = popsynth.Study(sample={"persons": persons}, controls=[table], categories=categories)
        loaded = inputs.load(study)
        counted, doubtful = extend_table(loaded.controls[0], loaded.sample, pool)
        assert list(doubtful) == list(unsure)
        assert counted.incidence(pool)[~doubtful].tolist() == np.eye(2)[cells].tolist()


def test_a_zone_made_again_counts_the_stand_ins_of_both_runs(parrot):
    def made(labels, **settings):
        table = pd.DataFrame(
            {"zone": list("aabb"), "income": labels * 2, "count": [30, 70, 60, 40]}
        )
        persons = pd.DataFrame({"income": incomes(600)})
        return popsynth.synthesize(persons=persons, controls=[table], method=parrot, **settings)

    base = made(["0-29999", "30000+"])
    run = made(["0-59999", "60000+"], base=base, repopulate={"zones": {"zone": ["b"]}})
    again = run.persons.query("zone == 'b'").income
    assert list(run.fit.achieved) == [60, 40] == [(again < 60_000).sum(), (again >= 60_000).sum()]
    assert run.validate().grade


def test_a_resident_of_group_quarters_never_has_a_households_tenure(parrot, monkeypatch):
    households, persons = town.tables(300)
    is_alone = (households.heads == "1") & (households.index < 100)
    households = households.assign(kind=is_alone + 1, total=households.total.mask(is_alone))
    copied = Parrot.draw

    def slipping(self, *arguments, **options):
        pool = copied(self, *arguments, **options)
        pool.households.loc[np.flatnonzero(~pool.is_household)[::2], "tenure"] = "own"
        return pool

    monkeypatch.setattr(Parrot, "draw", slipping)
    pool = popsynth.synthesize(
        persons=persons,
        households=households.assign(tenure=households.tenure.mask(is_alone)),
        sample={"group_quarters": "kind == 2"},
        size=600,
        method=parrot,
    ).pool
    assert set(pool.households.tenure[~pool.is_household]) == {""}
