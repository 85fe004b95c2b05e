"""A scenario or a target year against its base."""

import numpy as np
import pandas as pd
import pytest

import popsynth
from popsynth.errors import InputError
from popsynth.estimates.prepared import prepared
from popsynth.estimates.previews import shift_intervals
from popsynth.export.report import question_sections
from popsynth.scenarios.apply import apply_scenario
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.preview import preview
from popsynth.scenarios.shifts import Shifts
from popsynth.study import Study
from popsynth.study.scenario import Scenario

HOMES = Scenario(
    name="Homes",
    new_zones=[{"name": "New", "like": "Z01"}],
    levers=[
        {
            "kind": "development",
            "zones": ["New"],
            "households": 2000,
            "mix": {"tenure": {"rent": 80}},
        }
    ],
)


@pytest.fixture(scope="module")
def built(run):
    return apply_scenario(run, HOMES)


def test_what_a_lever_sets_is_certain_and_what_follows_is_not(run, built, tmp_path):
    homes = built.estimate(count="households", by="tenure", against=run)
    assert homes[["estimate", "low", "high"]].values.tolist() == [[400] * 3, [1600] * 3]
    old = built.estimate(where="age = '65+'", level="zone", against=run).set_index("zone")
    new = old.loc["New"]
    assert new.low < new.estimate == len(built.persons.query("zone == 'New' and age == '65+'"))
    arrived = built.persons.merge(built.households).query("zone == 'New' and age == '65+'")
    rests_on = built.estimate(where="age = '65+'", against=run).respondents[0]
    assert rests_on == new.respondents == len(arrived.drop_duplicates(["sample_id", "member"]))
    assert (new.base, new.beyond_doubt) == (0, True)
    assert not old.drop("New")[["estimate", "low", "high", "beyond_doubt"]].any(axis=None)
    # The ages of the base are controlled, so the scenario alone has just the newcomers' doubt.
    alone = built.estimate(where="age = '65+'", level="zone").set_index("zone")
    assert (alone.high - alone.low).equals(old.high - old.low)

    ours, theirs = (
        popsynth.Run.open(r.save(tmp_path / n).folder) for n, r in [("a", built), ("b", run)]
    )
    again = ours.estimate(where="age = '65+'", level="zone", against=theirs)
    assert again.set_index("zone").equals(old)


def test_a_change_is_surer_than_either_side_and_as_wide_as_new_surveys_make_it(region):
    ageing = Scenario(
        levers=[{"kind": "share", "attribute": "age", "categories": ["65+"], "points": 15}]
    )
    found = []
    for seed in range(3):
        base = region.run(seed=seed)
        older = apply_scenario(base, ageing)
        found.append(older.estimate(where="work = 'yes'", against=base))
    found, alone = pd.concat(found), older.estimate(where="work = 'yes'")
    assert found.beyond_doubt.all()
    assert (found.high - found.low).max() < (alone.high - alone.low)[0]
    assert found.low.max() < found.estimate.mean() < found.high.min()


def test_a_scenario_of_a_scenario_against_each_of_its_bases(run, built):
    more = Scenario(name="More", levers=[{"kind": "grow", "zones": ["Z02"], "number": 100}])
    both = apply_scenario(built, more)
    for base, changed in [(built, {"Z02"}), (run, {"Z02", "New"})]:
        found = both.estimate(where="work = 'yes'", level="zone", against=base)
        assert {*found.zone[found.high > found.low]} == changed
    fewer = built.estimate(count="households", against=both)
    assert fewer.estimate[0] == -100


def test_another_seed_is_no_clear_change(region, run):
    other = popsynth.synthesize(**region.study(), seed=5)
    found = other.estimate(by="work", level="zone", against=run)
    assert found.estimate.abs().sum() > 0
    assert found.beyond_doubt.mean() < 0.1


def test_a_target_year_against_another(region):
    ages = region.table("age")
    later = ages.assign(count=np.where(ages.age == "65+", ages["count"] + 100, ages["count"]))
    years = pd.concat([ages.assign(year=2020), later.assign(year=2040)])
    run = popsynth.synthesize(**region.study() | {"controls": [years]})
    found = run.estimate(by="age", level="district", against=2020)
    assert found.year.eq(2040).all()
    assert found.groupby("age", observed=True).high.unique().tolist() == [0, 500]
    workers = run.estimate(where="work = 'yes'", against=2020)
    assert workers.equals(
        run.in_year(2040).estimate(where="work = 'yes'", against=run.in_year(2020))
    )
    assert workers.low[0] < 0.1 * 4000 < workers.high[0]
    with pytest.raises(InputError, match="no year 2030"):
        run.estimate(against=2030)
    with pytest.raises(InputError, match="2040 alone"):
        run.in_year(2040).estimate(against=2020)


def test_the_preview_has_the_intervals_of_the_finished_scenario(run, built):
    view = preview(Baseline.of(run), HOMES)
    found = shift_intervals(prepared(run), Shifts(view, np.ones(41, bool)))
    made = built.estimate(against=run).iloc[0]
    assert found.totals.loc["households"].tolist() == pytest.approx([2000] * 3)
    assert found.totals.loc["persons"].tolist() == pytest.approx(
        made[["estimate", "low", "high"]].tolist(), rel=0.03
    )
    points = found.attributes.set_index(["attribute", "category"])
    assert points.loc[("tenure", "rent"), "low"] > 0
    assert points.loc[("heating", "gas"), "low"] < 0 < points.loc[("heating", "gas"), "high"]
    assert (points.high > points.low)["income"].all()


def test_the_report_of_a_scenario_gives_the_change_from_its_base(run, built, tmp_path):
    study = Study(questions=[{"title": "Old", "where": "age = '65+'"}])
    alone, change = question_sections(built, study)
    assert (alone.title, change.title) == ("Old", "Old: the change from the base")
    expected = built.estimate(where="age = '65+'", against=run.save(tmp_path / "base").folder)
    shown = change.blocks[-1].table[["Base", "Change in persons", "Low", "High"]]
    assert shown.values.tolist() == expected[["base", "estimate", "low", "high"]].values.tolist()
    assert len(list(question_sections(run, study))) == 1


def test_zones_that_were_not_made_again_have_no_change(region, run, tmp_path):
    base = run.save(tmp_path / "base")
    again = region.run(base=base, repopulate={"mode": "add", "zones": {"zone": ["Z01"]}})
    found = again.estimate(where="work = 'yes'", level="zone", against=base).set_index("zone")
    assert found.low["Z01"] < found.estimate["Z01"] < found.high["Z01"]
    assert not found.drop("Z01")[["estimate", "low", "high"]].any(axis=None)
