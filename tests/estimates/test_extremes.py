"""Figures that rest on nobody or on a few, and people who are in no household."""

import pandas as pd
import pytest

import popsynth
from popsynth.estimates import ask, wording
from popsynth.estimates.advice import least_sure
from popsynth.estimates.prepared import prepared
from popsynth.study.questions import Question


@pytest.fixture(scope="module")
def town():
    """No survey household is both rich and renting, and only one is rich and has a flat."""
    kinds = [("poor", "rent", "flat")] * 30 + [("poor", "own", "house")] * 30
    kinds += [("rich", "own", "house")] * 30 + [("rich", "own", "flat")]
    sample = pd.DataFrame(kinds, columns=["means", "tenure", "home"])
    sample["rooms"] = [*[2, 3, 4, 5, 6] * 18, 9]
    counts = {
        "means": {"poor": 600, "rich": 310},
        "tenure": {"own": 610, "rent": 300},
        "home": {"flat": 310, "house": 600},
    }
    controls = {
        name: pd.DataFrame({"zone": "A", name: list(own), "count": list(own.values())})
        for name, own in counts.items()
    }
    return popsynth.synthesize(persons=sample, controls=controls)


def test_separate_controls_do_not_say_that_nobody_has_both(town):
    (both,) = town.estimate(where="means = 'rich' and tenure = 'rent'").itertuples()
    assert (both.estimate, both.low) == (0, 0)
    assert both.high == pytest.approx(2.3 * 10, abs=1)
    (rich,) = town.estimate(where="means = 'rich'").itertuples()
    assert rich.low == rich.high == 310


def test_one_respondent_makes_no_mean_or_share_certain(town):
    rare = "means = 'rich' and home = 'flat'"
    (mean,) = town.estimate(where=rare, mean="rooms").itertuples()
    assert mean.low < 7 < mean.estimate == mean.high == 9
    (share,) = town.estimate(where=rare, by="tenure", share="picked").itertuples()
    assert share.low < 0.5 < share.estimate == 1


def test_a_mean_stays_within_what_was_picked(run):
    found = run.estimate(count="households", where="income >= 55000", mean="income", level="zone")
    assert found.low.min() == 55_000
    assert run.sample.schema["income"].numbers.max() not in found.high.tolist()


def test_a_missed_control_fixes_nothing():
    sample = pd.DataFrame({"sex": ["f", "m"] * 20, "age": ["old", "young"] * 20})
    controls = {
        "sex": pd.DataFrame({"zone": "A", "sex": ["f", "m"], "count": [1000, 1000]}),
        "age": pd.DataFrame({"zone": "A", "age": ["old", "young"], "count": [1060, 940]}),
    }
    run = popsynth.synthesize(persons=sample, controls=controls)
    missed = [
        table.name
        for table, achieved in zip(run.controls, run.achieved, strict=True)
        if abs(achieved - table.targets).max() > 20
    ]
    assert missed
    for name in missed:
        found = run.estimate(by=name)
        assert (found.low < found.high).all()
    assert least_sure(prepared(run), "zone").empty


def test_residents_of_group_quarters_do_not_live_alone():
    homes = pd.DataFrame({"household_id": range(1, 31), "size": [1, 1, 2] * 10})
    homes["kind"] = ["home", "nursing", "home"] * 10
    run = popsynth.synthesize(
        households=homes,
        persons=pd.DataFrame({"household_id": homes.household_id.repeat(homes["size"]), "age": 80}),
        sample={"group_quarters": "kind = 'nursing'"},
        controls=[pd.DataFrame({"zone": "A", "size": [1, 2], "count": [100, 100]})],
    )
    residents = run.persons.household_id.isna().sum()
    alone = ask(run, Question(who={"size": ["1"]}))
    assert residents > 0
    assert alone.table.estimate[0] == run.estimate(where="size < 2").estimate[0] == 100
    assert "group quarters" in wording.notes(alone)[0]
    assert run.estimate(by="size").estimate.tolist() == [100, 200, residents]
    assert run.estimate(mean="size").estimate[0] == pytest.approx(500 / 300)
