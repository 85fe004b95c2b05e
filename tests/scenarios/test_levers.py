"""Each lever does what it says, counted in the written files."""

import re

import pandas as pd
import pytest

from benchmarks.scenarios import fill_in
from popsynth.errors import InputError
from popsynth.pipeline import synthesize
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.preview import preview
from popsynth.scenarios.shifts import Shifts
from popsynth.study import Study
from popsynth.study.scenario import Scenario


def share(attribute, category, **amount):
    return {"kind": "share", "attribute": attribute, "categories": [category], **amount}


def shares(frame, attribute):
    return frame[attribute].value_counts(normalize=True)


def warnings(run):
    return [problem.cause for problem in run.record.problems if problem.severity == "warning"]


@pytest.mark.parametrize("across_zones", [True, False])
def test_more_elderly_means_fewer_workers_and_smaller_households(town, what_if, rows, across_zones):
    run = what_if(share("age", "65 and over", percent=30), across_zones=across_zones)
    before, after = rows(town, "persons"), rows(run, "persons")
    assert shares(after, "AGE")["65+"] == pytest.approx(0.3, abs=0.0005)
    assert shares(after, "WORK")["full-time"] < shares(before, "WORK")["full-time"] - 0.02
    assert run.record.households == town.record.households
    assert len(after) < 0.96 * len(before)


def test_an_uncontrolled_share_shifts_by_points_as_the_preview_said(town, what_if, rows):
    lever = share("WORK", "full-time", points=5)
    before, after = rows(town, "persons"), rows(what_if(lever), "persons")
    change = shares(after, "WORK") - shares(before, "WORK")
    assert change["full-time"] == pytest.approx(0.05, abs=0.0005)

    view = preview(Baseline.of(town), Scenario.checked({"levers": [lever]}))
    said = Shifts(view, view.touched).attributes().set_index(["attribute", "category"])
    assert said.query("source == 'set'").index.tolist() == [("WORK", "full-time")]
    for name in ("AGE", "EDULEVEL"):
        assert (said.loc[name, "share"] - 100 * shares(after, name)).abs().max() < 0.2


def test_a_pinned_attribute_and_a_pinned_number_hold(town, what_if, rows):
    pins = {"kind": "pin", "attribute": "SIZE"}, {
        "kind": "cells", "table": "cars", "zones": ["West"], "values": {"CARS=0": 2000}
    }  # fmt: skip
    before, after = rows(town), rows(what_if(share("AGE", "65+", percent=25), *pins))
    moved = pd.crosstab(after["zone"], after["SIZE"]) - pd.crosstab(before["zone"], before["SIZE"])
    assert moved.abs().to_numpy().sum() <= 10
    assert len(after.query("district == 'West' and CARS == '0'")) == 2000


def test_a_development_adds_to_a_zone_and_moves_nobody(town, what_if, rows):
    mix = {"DWELLING": {"flat": 75}, "SIZE": {"1": 50, "2": 25}}
    run = what_if({"kind": "development", "zones": ["Z60"], "households": 800, "mix": mix})
    added = rows(run, "added/households")
    assert rows(run, "removed/households").empty
    assert (len(added), (added["DWELLING"] == "flat").sum()) == (800, 600)
    assert added["SIZE"].value_counts()[["1", "2"]].tolist() == [400, 200]


def test_a_new_version_of_a_control_takes_its_place_in_the_fit(town, what_if, rows, tmp_path):
    cars = pd.read_csv(town.private / "inputs/cars.csv")
    cars.loc[cars["CARS"] == "0", "count"] += 500
    cars.to_csv(tmp_path / "cars.csv", index=False)
    run = what_if({"kind": "table", "file": tmp_path / "cars.csv"})
    assert [table.name for table in run.controls] == [table.name for table in town.controls]
    asked = cars.set_index(["district", "CARS"])["count"]
    assert sorted(run.fit.query("table == 'cars'")["target"]) == sorted(asked)
    assert rows(run).value_counts(["district", "CARS"]).to_dict() == asked.to_dict()


def test_a_table_may_count_a_subset(what_if, rows, tmp_path):
    (tmp_path / "flats.csv").write_text("zone,DWELLING,count\nZ20,flat,1500\n")
    made = rows(what_if({"kind": "table", "file": tmp_path / "flats.csv"})).query("zone == 'Z20'")
    assert (made["DWELLING"] == "flat").sum() == 1500
    assert (made["DWELLING"] == "house").any()


def test_a_target_years_table_replaces_the_control(town, what_if, rows, tmp_path):
    given = pd.crosstab(*(rows(town, "persons")[c] for c in ("zone", "AGE"))).loc[["Z01", "Z02"]]
    later = (given * [1, 1, 1, 1.2, 1.3, 1.2, 1.5]).round().stack().rename("count").reset_index()
    years = pd.concat([later.assign(year=2030), later.assign(year=2040, count=1)])
    years.to_csv(tmp_path / "ages.csv", sep=";", index=False)
    lever = {"kind": "table", "file": tmp_path / "ages.csv"}
    run = what_if(lever | {"year": 2030})
    made = rows(run, "persons").groupby(["zone", "AGE"]).size()
    assert made.loc[["Z01", "Z02"]].tolist() == later["count"].tolist()
    assert len(rows(run, "added/households")) > 200
    with pytest.raises(InputError, match="years 2030 and 2040"):
        what_if(lever)


@pytest.mark.parametrize(("variant", "centre", "west"), [("low", 400, -600), ("high", 1600, 200)])
def test_a_forecast_moves_its_numbers_at_its_ages(
    town, what_if, rows, tmp_path, variant, centre, west
):
    file = tmp_path / "forecasts.csv"
    file.write_text(
        "Place;Year;Forecast;Low;High\nCentre;2024;500;200;800\nCentre;2023;9;9;9\n"
        + "West;2024;-100;-300;100\nElsewhere;2024;1;1;1\n"
    )
    ages = {"0-6": 10, "20-24": 30, "25-44": 60}
    run = what_if({"kind": "migration", "file": file, "variant": variant, "years": 2, "ages": ages})
    before, after = (
        pd.crosstab(p["district"], p["AGE"]) for p in (rows(r, "persons") for r in (town, run))
    )
    change = after - before
    assert change.sum(axis=1).to_dict() == pytest.approx(
        {"Centre": centre, "West": west, "North": 0, "South": 0, "East": 0}, abs=5
    )
    assert change.loc["Centre", "25-44"] == pytest.approx(0.6 * centre, rel=0.05)
    assert abs(change.loc["West", "65+"]) <= 10
    assert any("Elsewhere" in warning for warning in warnings(run))


def test_a_rate_is_not_taken_for_persons(town, what_if, rows, tmp_path):
    file = tmp_path / "forecast.csv"
    file.write_text("place,forecast\nWest,0.02\n")
    lever = {"kind": "migration", "file": file}
    with pytest.raises(InputError, match="may be a rate"):
        what_if(lever)
    runs = town, what_if(lever | {"unit": "fraction"})
    before, after = ((rows(run, "persons")["district"] == "West").sum() for run in runs)
    assert after == pytest.approx(1.02 * before, abs=5)


def test_a_forecast_beyond_all_reason_empties_its_place_or_is_refused(what_if, rows, tmp_path):
    file = tmp_path / "forecast.csv"
    file.write_text("place,forecast,high\nWest,-1000000,50\n")
    lever = {"kind": "migration", "file": file}
    assert "West" not in {*rows(what_if(lever))["district"]}
    with pytest.raises(InputError, match="the limit is"):
        what_if(lever | {"variant": "high", "unit": "percent", "years": 1e6})


def test_contradicting_levers_are_named_with_the_nearest_possible(what_if, rows):
    innocent = share("DWELLING", "flat", percent=50, zones=["West"])
    rivals = [share("AGE", age, percent=60, zones=["Centre"]) for age in ("65+", "25-44")]
    run = what_if(*rivals, innocent)
    first, _ = warnings(run)
    assert "“AGE 65+ at 60% in Centre” contradicts “AGE 25-44 at 60% in Centre”." in first
    nearest = float(re.search(r"has ([\d.]+)%", first)[1])
    made = 100 * shares(rows(run, "persons").query("district == 'Centre'"), "AGE")
    assert made["65+"] == pytest.approx(nearest, abs=0.2)
    assert made["65+"] + made["25-44"] > 85
    assert run.record.control_error > 1000


def test_all_wrong_levers_are_listed_at_once(what_if):
    with pytest.raises(InputError) as raised:
        what_if(
            share("AGE", "70+", percent=5),
            {"kind": "grow", "zones": ["Nowhere"], "percent": 5},
            {"kind": "grow", "number": 1e9},
            {"kind": "cells", "table": "cars", "values": {"CARS=9": 1}},
            {"kind": "development", "households": 9, "mix": {"SIZE": {"1": 70, "2": 70}}},
            new_zones=[{"name": "Z01", "like": "Z02"}],
        )
    places = {problem.place for problem in raised.value.problems}
    assert places == {"new zone 1", *(f"lever {number}" for number in range(1, 6))}
    with pytest.raises(InputError, match="either percent or number"):
        what_if({"kind": "grow"})


def test_a_zone_can_be_emptied_and_an_empty_one_filled(town, what_if, rows):
    (empty, *_) = {*town.geography.zones["zone"]} - {*rows(town)["zone"]}
    run = what_if(
        {"kind": "grow", "zones": ["Z01"], "number": -1e5},
        {"kind": "grow", "zones": [empty], "number": 50, "counts": "persons"},
    )
    persons = rows(run, "persons")["zone"].value_counts()
    assert ("Z01" in persons, persons[empty]) == (False, 50)
    assert "takes more than there are" in warnings(run)[0]


def test_other_zones_improve_the_fill_in_on_real_data(shared, tmp_path):
    mix, balanced, both = (
        row["mean"] for row in fill_in(shared / "cases/families", tmp_path, every=4)
    )
    assert both < 0.085 < balanced < mix


def test_other_zones_speak_for_one_zone_and_not_for_a_whole_region(town):
    def sizes(zones, across_zones):
        levers = [share("AGE", "65+", points=10, zones=zones)]
        scenario = Scenario.checked({"levers": levers, "across_zones": across_zones})
        view = preview(Baseline.of(town), scenario)
        shifts = Shifts(view, view.touched).attributes().set_index(["attribute", "category"])
        return shifts["points"]["SIZE"].to_numpy()

    assert sizes([], True) == pytest.approx(sizes([], False), abs=0.1)
    assert abs(sizes(["Z20"], True) - sizes(["Z20"], False)).max() > 0.5


def test_levers_as_people_type_them(town, what_if, rows):
    typed = {"kind": "Grow", "percent": "10 %", "counts": "Households", "zones": "Z01"}
    assert Scenario.checked({"levers": [typed]}).levers[0].model_dump(exclude_defaults=True) == {
        "kind": "grow", "percent": 10, "zones": ["Z01"]
    }  # fmt: skip
    added = rows(what_if(typed | {"zones": ["Z01", "west", "z01"]}), "added/households")
    assert {*added.query("zone != 'Z01'")["district"]} == {"West"}
    assert "Z01" in {*added["zone"]}


def test_a_file_of_districts_is_not_read_as_zones_of_the_same_numbers(tmp_path, what_if, rows):
    files = {
        "persons": "works\nyes\nno\n",
        "crosswalk": "zone,district\n1,1\n2,1\n3,2\n4,2\n",
        "work": "zone,works,count\n" + "".join(f"{z},yes,50\n{z},no,50\n" for z in "1234"),
        "later": "district,works,count\n1,yes,200\n1,no,100\n",
        "forecast": "place,forecast\n1,40\n2,-20\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    study = Study().updated(
        sample={"persons": tmp_path / "persons.csv"},
        controls=[{"file": tmp_path / "work.csv", "layout": {"scale": 1}}],
        geography={"crosswalk": tmp_path / "crosswalk.csv"},
    )
    base = synthesize(study, tmp_path / "base")
    for kind, name, sizes in (
        ("table", "later", [150, 150, 100, 100]),
        ("migration", "forecast", [120, 120, 90, 90]),
    ):
        run = what_if({"kind": kind, "file": tmp_path / f"{name}.csv"}, base=base)
        assert rows(run, "persons").groupby("zone").size().tolist() == sizes


def test_a_forecasts_faults_are_named_by_row(tmp_path, what_if):
    file = tmp_path / "forecast.csv"
    file.write_text("place,year,forecast\nWest,2030,1\nWEST,2030,2\n,2030,3\nEast,2030,many\n")
    with pytest.raises(InputError) as raised:
        what_if({"kind": "migration", "file": file})
    assert {problem.place for problem in raised.value.problems} == {"row 3", "row 4", "row 5"}
