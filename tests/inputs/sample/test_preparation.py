import numpy as np
import pytest

from popsynth.core.pool import numbers
from popsynth.errors import InputError
from popsynth.inputs.sample.preparation import missing_shares, prepare, region_of
from popsynth.study.sections import PreparationSettings
from tests.allocation.toys import households
from tests.generators.town import persons_pool

BOTH = pytest.mark.parametrize("how", ["iterative", "nearest"])


def gappy():
    return persons_pool(age=list("1234"), job=["a", "", "b", "b"], pay=["", "", "", "9"])


def test_missing_is_a_category_by_default():
    pool = gappy()
    assert prepare(pool, PreparationSettings()) == (pool, [])
    assert missing_shares(pool).to_dict() == {"age": 0, "job": 0.25, "pay": 0.75}


def test_attributes_over_the_limit_are_dropped_unless_needed():
    settings = PreparationSettings(drop_above=0.25)
    pool, (note,) = prepare(gappy(), settings)
    assert pool.attributes == ["age", "job"]
    assert note.cause == "Left out for being over 25% missing: pay."
    assert prepare(gappy(), settings, ["pay"])[0].attributes == ["age", "job", "pay"]
    with pytest.raises(InputError, match="Every attribute"):
        prepare(persons_pool(job=["", "a"]), settings)


@BOTH
def test_imputed_values_are_real_and_follow_the_other_attributes(how):
    rng = np.random.default_rng(0)
    age = rng.integers(0, 80, 3000)
    truth = {"stage": np.where(age < 18, "child", "adult"), "pay": age * 10}
    truth["coin"] = rng.choice(["heads", "tails"], 3000, p=[0.7, 0.3])
    gaps = {name: rng.random(3000) < 0.3 for name in truth}
    pool = persons_pool(age=age, **{n: np.where(gaps[n], "", truth[n].astype(str)) for n in truth})
    filled = prepare(pool, PreparationSettings(missing=how))[0].persons

    for name, gap in gaps.items():
        assert set(filled[name].cat.categories) == set(pool.categories(name)) - {""}
        assert (filled[name][~gap] == truth[name][~gap].astype(str)).all()
    assert (filled.stage == truth["stage"])[gaps["stage"]].mean() > 0.93
    assert np.abs(numbers(filled.pay) - truth["pay"])[gaps["pay"]].mean() < 40
    assert (filled.coin[gaps["coin"]] == "heads").mean() == pytest.approx(0.7, abs=0.07)


@BOTH
def test_rows_that_look_alike_share_out_the_known_values(how):
    pool = persons_pool(job=["a"] * 300 + ["b"] * 100 + [""] * 1000, empty=[""] * 1400)
    filled = prepare(pool, PreparationSettings(missing=how))[0].persons
    assert (filled.job[400:] == "a").mean() == pytest.approx(0.75, abs=0.06)
    assert set(filled["empty"]) == {""}


@BOTH
def test_those_without_a_household_get_no_household_values(how):
    housed = np.array([True, True, False])
    pool = households(
        [1, 2, 1],
        [1] * 3,
        {"tenure": ["own", "", ""]},
        {"job": ["a", "", "a", ""]},
        is_household=housed,
    )
    filled = prepare(pool, PreparationSettings(missing=how))[0]
    assert list(filled.households.tenure) == ["own", "own", ""]
    assert filled.persons.to_dict("list") == {"job": ["a"] * 4}


def test_a_region_keeps_whole_households():
    pool = households([2, 1], [1, 2], {"state": ["n", "s"]}, {"job": list("abc")})
    north = pool.having(region_of(pool, {"State": ["N"]}))
    assert list(north.persons.job) == ["a", "b"]


@pytest.mark.parametrize(
    ("region", "words"),
    [
        ({"state": ["n"]}, 'no attribute "state"'),
        ({"job": ["c"]}, 'no job "c"'),
        ({"job": ["a"], "age": ["4"]}, "Nobody in the sample"),
    ],
)
def test_a_region_that_is_not_there(region, words):
    with pytest.raises(InputError, match=words):
        region_of(gappy(), region)
