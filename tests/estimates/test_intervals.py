"""Intervals against the truth, against textbook formulas, and against repeated surveys."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import popsynth
from popsynth.estimates import ask, wording
from popsynth.estimates.advice import least_sure
from popsynth.estimates.prepared import prepared
from popsynth.study.questions import Question

Z = norm.ppf(0.95)


def error(found):
    return ((found.high - found.low) / 2 / Z).to_numpy()


def coverage(run, region, name):
    truth = region.table(name).set_index(["zone", name])["count"]
    found = run.estimate(count="households", by=name, level="zone").astype({name: str})
    found = found.set_index(["zone", name]).loc[truth.index]
    return truth.between(found.low, found.high).mean()


def test_zones_are_covered_and_what_a_control_fixes_has_no_interval(run, region):
    # Tenure differs between zones just as much as the cars do that are left out to learn from.
    assert 0.8 <= coverage(region.run(controls=["cars"]), region, "tenure") <= 0.98
    for asked in ({"by": "age"}, {"count": "households", "by": "cars", "share": True}, {}):
        for level in ("zone", "district", None):
            fixed = run.estimate(level=level, **asked)
            assert fixed.low.equals(fixed.high)
    joint = run.estimate(where="age = '65+' and size = 1", level="zone")
    assert (joint.low < joint.estimate).all()


def test_areas_and_references_show_which_attribute_differs_more(run, region):
    assert coverage(run, region, "heating") < 0.7
    assert coverage(region.run(areas=True), region, "heating") >= 0.75
    some = region.table("heating").query("zone < 'Z20'")
    checked = region.run(references=[{"file": some, "title": "Half the zones"}])
    assert coverage(checked, region, "heating") >= 0.8
    assert coverage(checked, region, "tenure") == coverage(run, region, "tenure")
    found = ask(checked, Question(count="households", by=["heating"], level="zone"))
    assert "the reference “Half the zones”" in " ".join(wording.notes(found))
    advice = least_sure(prepared(checked), "zone").set_index("attribute").margin
    assert advice["heating"] > 2 * advice["tenure"]
    assert {*advice.index} == {"heating", "tenure", "income", "work"}


def test_with_no_table_to_learn_from_a_default_is_used_and_said(region):
    totals = region.households.groupby("zone").size().reset_index(name="households")
    run = popsynth.synthesize(**region.study() | {"controls": [totals]})
    found = ask(run, Question(count="households", who={"tenure": ["own"]}, level="zone"))
    assert "a default is used" in " ".join(wording.notes(found))
    # 300 households at even odds: a tilt of 0.45, two binomial draws, and a survey of 1,200.
    expected = np.sqrt((0.45 * 75) ** 2 + 2 * 75 + 300**2 * 0.25 / 1200)
    assert error(found.table) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("size", [None, 20_000])
def test_the_whole_area_has_the_textbook_error_of_a_weighted_cluster_sample(size):
    rng = np.random.default_rng(1)
    weights, sizes = rng.integers(20, 200, 600), rng.integers(1, 6, 600)
    home = np.repeat(np.arange(600), sizes)
    abroad = (rng.random(600) < 0.3)[home] & (rng.random(len(home)) < 0.9)
    persons = pd.DataFrame({"household_id": home, "born": np.where(abroad, "abroad", "here")})
    homes = pd.DataFrame({"household_id": range(600), "weight": weights, "rent": 400 + 9 * weights})
    sample = {"persons_only": True} if size is None else {}
    run = popsynth.synthesize(
        households=homes, persons=persons, size=size or 200_000, sample=sample
    )

    def textbook(amounts, among):
        ratio = weights @ amounts / (weights @ among)
        return np.sqrt(np.sum((weights * (amounts - ratio * among)) ** 2)) / (weights @ among)

    found = run.estimate(where="born = 'abroad'", share=True)
    assert error(found) == pytest.approx(textbook(np.bincount(home, abroad), sizes), rel=0.05)
    assert found.respondents[0] == abroad.sum()
    rents = textbook(homes.rent.to_numpy() * sizes, sizes)
    assert error(run.estimate(mean="rent")) == pytest.approx(rents, rel=0.05)


@pytest.mark.parametrize("method", ["jackknife", "bootstrap"])
def test_replicate_weights_give_the_error_of_the_surveys_own_design(method):
    rng = np.random.default_rng(2)
    town = np.repeat(np.arange(30), 20)
    rural = rng.random(600) < rng.beta(1, 1, 30)[town]
    if method == "jackknife":
        factors, scale = (1 - np.eye(30)) * 30 / 29, 29 / 30
    else:
        factors, scale = rng.multinomial(30, np.ones(30) / 30, 60).T, 1 / 60
    replicates = pd.DataFrame(100 * factors[town]).add_prefix("weight")
    persons = replicates.assign(weight=100, home=np.where(rural, "farm", "flat"))
    run = popsynth.synthesize(persons=persons, size=60_000)
    shares = rural @ replicates / replicates.sum()
    found = ask(run, Question(who={"home": ["farm"]}, share="all"))
    expected = np.sqrt(scale * np.sum((shares - rural.mean()) ** 2))
    assert expected > 2 * np.sqrt(0.25 / 600)
    assert error(found.table) == pytest.approx(expected, rel=0.03)
    assert "its replicate weights, weight0 to weight" in " ".join(wording.notes(found))


def test_nobody_in_the_survey_is_not_nobody_for_sure():
    persons = pd.DataFrame({"age": ["0-15", "16+"] * 50, "work": ["no", "yes"] * 50, "weight": 100})
    found = popsynth.synthesize(persons=persons, size=10_000).estimate(
        where="age = '0-15' and work = 'yes'"
    )
    # The chance of seeing none among 100 is a tenth where the share is 2.3%.
    assert found.values.tolist() == [[0, 0, pytest.approx(10_000 * (1 - 0.1**0.01), rel=0.02), 0]]


def test_survey_weighting_gives_its_weights_by_zone(region, run, tmp_path):
    region.run(allocation={"weights_only": True}).save(tmp_path / "run")
    weighted = popsynth.Run.open(tmp_path / "run")
    by_zone = pd.read_csv(tmp_path / "run/zone_weights.csv")
    whole = pd.read_csv(tmp_path / "run/weights.csv").set_index("sample_id").weight
    assert by_zone.groupby("sample_id").weight.sum().to_dict() == pytest.approx(whole.to_dict())
    rows = by_zone.merge(
        region.households[["household_id", "tenure"]].set_axis(["sample_id", "tenure"], axis=1)
    )
    owners = rows[rows.tenure == "own"].groupby("zone").weight.sum()
    asked = {"count": "households", "where": "tenure = 'own'", "level": "zone"}
    found = weighted.estimate(**asked)
    assert found.estimate.tolist() == pytest.approx(owners.tolist(), abs=0.51)
    assert error(found) == pytest.approx(error(run.estimate(**asked)), rel=0.25)


def test_a_trained_method_carries_the_surveys_error_without_training_again(region, run):
    # With so few attributes, many of the generated households are the same one.
    few = {"attributes": ["size", "cars", "tenure", "age"]}
    trained = region.run(method="autoregressive", training={"epochs": 3}, sample=few)
    asked = {"count": "households", "where": "tenure = 'own'", "share": True}
    found, copied = trained.estimate(**asked), run.estimate(**asked)
    assert error(found) == pytest.approx(error(copied), rel=0.2)
    assert found.respondents[0] == copied.respondents[0]


def test_with_no_survey_there_are_counts_and_no_intervals(region):
    run = popsynth.synthesize(controls=[region.table("age"), region.table("work")])
    found = ask(run, Question(who={"age": ["65+"], "work": ["yes"]}, level="zone"))
    assert found.table.estimate.sum() == len(run.persons.query("age == '65+' and work == 'yes'"))
    assert found.table[["low", "high", "respondents"]].isna().all(axis=None)
    assert "tables alone" in wording.notes(found)[0]
