"""What a scenario keeps, and that its folder is a run like any other."""

import io
import json

import pandas as pd
import pytest

from popsynth.cli import main
from popsynth.errors import InputError
from popsynth.export.downloads import make_bundle, open_bundle
from popsynth.export.formats import export
from popsynth.export.report import write_report
from popsynth.pipeline import synthesize
from popsynth.run import Run
from popsynth.scenarios.apply import apply_scenario
from popsynth.study import Study
from popsynth.study.scenario import Scenario

FILES = ("households.csv", "persons.csv", "fit.csv")
AGEING = {"kind": "share", "attribute": "AGE", "categories": ["65+"], "percent": 30}
RIVERSIDE = {"name": "Riverside", "like": "Z20"}
HOMES = {"kind": "development", "zones": ["Riverside"], "households": 300}


def contents(run):
    return [(run.folder / name).read_bytes() for name in FILES]


def test_no_lever_gives_the_base_byte_for_byte(town, what_if):
    assert contents(what_if()) == contents(town)


def test_a_lever_on_one_zone_leaves_all_other_rows_alone(town, what_if, rows):
    run = what_if(AGEING | {"zones": ["Z07"]})
    for name in ("households", "persons"):
        before, after = (rows(each, name).query("zone != 'Z07'") for each in (town, run))
        assert before.to_numpy().tolist() == after.to_numpy().tolist()
    inside = rows(run, "persons").query("zone == 'Z07'")
    assert (inside["AGE"] == "65+").mean() == pytest.approx(0.3, abs=0.002)


def test_growth_keeps_every_household_and_wider_targets_follow(town, what_if, rows):
    run = what_if({"kind": "grow", "percent": 10})
    before, after = rows(town), rows(run)
    assert len(before.merge(after)) == len(before)
    was, is_now = before["zone"].value_counts(), after["zone"].value_counts()
    assert (is_now - 1.1 * was).abs().max() < 1
    targets = [each.fit.query("table == 'cars'")["target"].sum() for each in (town, run)]
    assert targets == [len(before), len(after)]


def test_the_lists_of_added_and_removed_are_the_difference(town, what_if, rows):
    run = what_if(AGEING)
    before, after = ({*map(tuple, rows(each).to_numpy())} for each in (town, run))
    assert {*map(tuple, rows(run, "added/households").to_numpy())} == after - before
    assert {*map(tuple, rows(run, "removed/households").to_numpy())} == before - after
    assert not {row[0] for row in after - before} & {row[0] for row in before}
    assert len(before & after) > 0.85 * len(before)


def test_a_retired_id_is_not_used_by_a_further_scenario(town, what_if, rows):
    smaller = what_if({"kind": "grow", "zones": ["Z01"], "number": -200})
    again = what_if({"kind": "grow", "zones": ["Z01"], "number": 200}, base=smaller)
    assert len(rows(again)) == len(rows(town))
    retired = {*rows(smaller, "removed/households")["household_id"]}
    assert len(retired) == 200
    assert not retired & {*rows(again)["household_id"]}


def test_the_file_and_the_bundle_both_run_again(town, what_if, tmp_path):
    (tmp_path / "forecast.csv").write_text("place,forecast\nCentre,300\nWest,-100\n")
    first = what_if(HOMES, new_zones=[RIVERSIDE])
    run = what_if({"kind": "migration", "file": tmp_path / "forecast.csv"}, base=first, seed=4)
    (tmp_path / "forecast.csv").unlink()

    levers = Scenario.load(run.folder / "scenario.toml", confined=True)
    assert contents(apply_scenario(first, levers, tmp_path / "again")) == contents(run)
    study = open_bundle(io.BytesIO(make_bundle(run.study)), "bundle.zip", tmp_path / "bundle")
    assert contents(synthesize(study, tmp_path / "from bundle")) == contents(run)


def test_the_report_and_exports_work_on_a_new_zone(what_if, tmp_path):
    run = what_if(HOMES, AGEING | {"zones": ["Z01", "Z02"]}, new_zones=[RIVERSIDE])
    report = write_report(run).read_text()
    assert "A new zone, Riverside, modelled on Z20" in report
    export(run, "activitysim", tmp_path / "activitysim")
    assert len(pd.read_csv(tmp_path / "activitysim/households.csv")) == run.record.households

    assert "no shape: Riverside" in report
    export(run, "geojson", tmp_path / "geojson")
    (file,) = (tmp_path / "geojson").glob("*.geojson")
    last = json.loads(file.read_text())["features"][-1]
    assert last["geometry"] is None
    assert (last["properties"]["zone"], last["properties"]["households"]) == ("Riverside", 300)
    with pytest.raises(InputError, match="Riverside"):
        export(run, "matsim", tmp_path / "matsim")


def test_the_command_line(town, tmp_path, rows, capsys):
    def run(*flags, out=tmp_path / "out"):
        with pytest.raises(SystemExit) as ended:
            main(["scenario", str(town.folder), *flags, "--out", str(out)])
        return ended.value.code

    assert run("--grow", "z01=10%", "--grow", "West=-50") == 0
    before, after = rows(town), rows(Run.open(tmp_path / "out"))
    assert len(after) - len(before) == round(0.1 * (before["zone"] == "Z01").sum()) - 50
    assert run("--grow", "Z01") == run("--grow", "Z999=1%") == run(out=town.folder) == 2
    assert "There is no zone Z999" in capsys.readouterr().err


def test_a_sample_of_persons_without_zones(tmp_path, what_if, rows):
    people = [f"{age},{'no' if age > 60 else 'yes'}" for age in range(20, 80)]
    (tmp_path / "persons.csv").write_text("\n".join(["age,works", *people * 3]))
    study = Study().updated(sample={"persons": tmp_path / "persons.csv"}, size=600)
    base = synthesize(study, tmp_path / "base")
    older = {"kind": "share", "attribute": "age", "categories": ["61+"], "percent": 50}
    made = rows(what_if({"kind": "grow", "number": 200}, older, base=base), "persons")
    assert made["works"].value_counts().to_dict() == {"yes": 400, "no": 400}


def test_survey_weights_are_refused(town, tmp_path, what_if):
    base = synthesize(town.study.updated(allocation={"weights_only": True}), tmp_path / "weights")
    with pytest.raises(InputError, match="made no population"):
        what_if(base=base)


def test_movers_keep_to_the_bounds_on_donor_use(tmp_path, what_if, rows):
    people = [f"{age},{weight}" for age in range(50, 80) for weight in (1, 10)]
    (tmp_path / "persons.csv").write_text("\n".join(["age,weight", *people]))
    study = Study().updated(sample={"persons": tmp_path / "persons.csv"}, size=330)
    bounds = {"min_copies": 2, "max_copies": 10}
    base = synthesize(study.updated(allocation=bounds), tmp_path / "base")
    for number in (200, -180):
        run = what_if({"kind": "grow", "number": number}, base=base)
        uses = rows(run, "persons")["sample_id"].value_counts()
        assert (len(uses), uses.sum()) == (60, 330 + number)
        assert uses.between(2, 10).all()
        assert all(problem.severity == "note" for problem in run.record.problems)
    with pytest.raises(InputError, match="allow 120 to 600"):
        what_if({"kind": "grow", "number": 300}, base=base)
    older = what_if(AGEING | {"attribute": "age", "percent": 95}, base=base)
    assert any("bounds" in problem.cause for problem in older.record.problems)


def test_a_scenario_of_a_swap_search_has_its_zone_scores(tmp_path, town, what_if):
    study = town.study.updated(method="fbs-co", controls=town.study.controls[2:])
    run = what_if(HOMES, new_zones=[RIVERSIDE], base=synthesize(study, tmp_path / "base"))
    assert pd.read_csv(run.folder / "rssz.csv")["zone"].iloc[-1] == "Riverside"
