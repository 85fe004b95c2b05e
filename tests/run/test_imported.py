import gzip
import json

import pandas as pd
import pytest
import shapely

from popsynth import InputError, Run, Study, synthesize
from popsynth.cli import main
from popsynth.export.formats import export
from popsynth.pipeline import import_population
from popsynth.scenarios.apply import apply_scenario
from popsynth.study.scenario import Scenario

HOUSEHOLDS = pd.DataFrame(
    {
        "HHID": [30, 0, 12, 7],
        "TAZ": [2, 10, 2, 10],
        "county": ["b", "a", "b", "a"],
        "income": [30_000, 90_000, 52_000, 8_000],
        "work_zone": [10, 2, 2, 2],
    }
)
PERSONS = pd.DataFrame(
    {
        "PERID": [5, 4, 91, 2, 8, 60],
        "household_id": [7, 30, 30, 0, 12, 12],
        "PNUM": [1, 2, 1, 1, 1, 2],
        "age": [70, 9, 40, 33, 51, 49],
        "sex": [1, 2, 2, 1, 1, 2],
        "pemploy": [3, 4, 1, 1, 2, 1],
    }
)
CROSSWALK = pd.DataFrame({"TAZ": ["010", "002", "003"], "county": ["a", "b", "b"], "state": "x"})


def imported(households=HOUSEHOLDS, persons=PERSONS, **given):
    return import_population(households=households, persons=persons, **given)


def homes(run):
    """Each person's household and zone."""
    rows = run.persons.set_index("person_id")
    return dict(zip(rows.index, zip(rows.household_id, rows.TAZ, strict=True), strict=True))


def test_everyone_keeps_their_id_and_zone_when_saved_and_repeated(tmp_path, capsys):
    HOUSEHOLDS.to_csv(tmp_path / "h.csv", index=False)
    PERSONS.to_csv(tmp_path / "p.csv", index=False)
    files = ["--households", tmp_path / "h.csv", "--persons", tmp_path / "p.csv"]
    with pytest.raises(SystemExit, match="0"):
        main(["import", *map(str, [*files, "--out", tmp_path / "run"])])
    assert "Imported 4 households and 6 persons in 2 zones" in capsys.readouterr().out
    run = Run.open(tmp_path / "run")
    expected = {
        91: (30, "2"),
        4: (30, "2"),
        8: (12, "2"),
        60: (12, "2"),
        2: (0, "10"),
        5: (7, "10"),
    }
    assert homes(run) == expected
    assert list(pd.read_csv(run.folder / "persons.csv").person_id) == list(expected)
    assert run.geography.levels == ["TAZ", "county"]
    assert list(run.households.work_zone) == ["10", "2", "2", "2"]
    assert synthesize(Study.load(run.private / "study.toml")).persons.equals(run.persons)


def test_a_crosswalk_adds_levels_and_empty_zones():
    run = imported(HOUSEHOLDS.rename(columns={"TAZ": "home_zone_id"}), crosswalk=CROSSWALK)
    assert run.record.zones == 3
    rows = run.households[["household_id", "TAZ", "county", "state"]].to_numpy().tolist()
    assert rows[1:3] == [[7, "010", "a", "x"], [30, "002", "b", "x"]]


def test_zones_may_be_finer_than_the_crosswalk_starts():
    run = imported(HOUSEHOLDS.assign(MAZ=[2, 10, 3, 10]), crosswalk=CROSSWALK)
    rows = run.households[["MAZ", "TAZ", "state"]].to_numpy().tolist()
    assert rows[:3] == [["2", "002", "x"], ["3", "002", "x"], ["10", "010", "x"]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            {"households": HOUSEHOLDS[1:].rename(columns={"HHID": "household_id"})},
            "row .* is not in",
        ),
        ({"households": HOUSEHOLDS.assign(TAZ=[2, None, 2, 10])}, "TAZ is empty for 1"),
        ({"crosswalk": CROSSWALK[1:]}, "TAZ 10, which the crosswalk does not have"),
        ({"crosswalk": CROSSWALK.assign(county=["b", "a", "a"])}, "different zones of county"),
        ({"zone_column": "MAZ"}, 'no column "MAZ"'),
        ({"person_id": "sex"}, "cannot be the person id"),
    ],
)
def test_nobody_is_dropped_or_moved_on_a_guess(given, message):
    with pytest.raises(InputError, match=message):
        imported(**given)


def test_weights_are_not_used_and_missing_person_ids_are_rows():
    run = imported(HOUSEHOLDS.assign(weight=20), PERSONS.drop(columns="PERID"))
    assert homes(run)[1] == (7, "10")
    assert len(run.households) == 4
    assert any("each row is counted once" in own.cause for own in run.record.problems)


@pytest.mark.parametrize("households", [HOUSEHOLDS, None])
def test_our_own_files_come_back_with_residents_and_newcomers_get_unused_ids(households):
    ids = {30: 100_000_003, 0: 100_000_004, 12: 200_000_003, 7: 200_000_004}
    persons = PERSONS.merge(HOUSEHOLDS[["HHID", "TAZ"]], left_on="household_id", right_on="HHID")
    persons = persons.drop(columns="HHID").replace({"household_id": ids})
    persons = pd.concat([persons, persons[:1].assign(PERID=3, household_id=None)])
    if households is not None:
        households = households.replace({"HHID": ids}).rename(columns={"HHID": "household_id"})
    run = imported(households, persons)
    assert run.persons.set_index("person_id").household_id.isna().to_dict() == {
        own: own == 3 for own in persons.PERID
    }
    more = pd.DataFrame({"TAZ": [2, 10], "households": [3, 3]})
    grown = synthesize(controls=[more], base=run, repopulate={"mode": "add"})
    assert len(grown.households) == grown.households.household_id.nunique() == 10
    assert grown.persons.person_id.is_unique
    assert set(run.persons.person_id) < set(grown.persons.person_id)


def test_changed_zones_and_scenarios_leave_the_others_as_they_were(tmp_path):
    run = imported()
    sizes = pd.DataFrame({"TAZ": [2], "households": [5]})
    redone = Run.open(synthesize(controls=[sizes], base=run, out=tmp_path / "redone").folder)
    assert list(redone.households.household_id) == [*range(100_000_003, 100_000_008), 0, 7]
    assert synthesize(redone.study).persons.equals(redone.persons)

    levers = [{"kind": "development", "zones": ["10"], "households": 3}]
    grown = apply_scenario(run, Scenario(levers=levers), tmp_path / "grown")
    assert homes(run).items() < homes(grown).items()
    assert grown.estimate(count="households", level="TAZ").estimate.tolist() == [2, 5]


def test_validation_and_estimates_vouch_for_nothing():
    run = imported()
    verdict = run.validate()
    assert verdict.grade == "fair"
    assert "Controls" not in [check.name for check in verdict.checks]
    assert "imported" in verdict.not_checked[0]
    for counts, grade in (([3, 3], "good"), ([0, 600], "poor")):
        ages = pd.DataFrame({"age": ["0-45", "46+"], "count": counts})
        assert run.validate([ages]).grade == grade
    estimate = run.estimate(where="age > 45")
    assert estimate.estimate.tolist() == [3]
    assert estimate[["low", "high"]].isna().all(axis=None)


def test_exports_keep_the_ids(tmp_path):
    export(imported(), "activitysim", tmp_path)
    written = pd.read_csv(tmp_path / "persons.csv").set_index("person_id").sort_index()
    own = PERSONS.set_index("PERID").sort_index()
    assert written[own.columns].to_dict() == own.to_dict()


def test_ids_may_be_any_text(tmp_path):
    ids = {30: "a<&>", 0: "007", 12: "7", 7: 'b"'}
    run = imported(HOUSEHOLDS.replace({"HHID": ids}), PERSONS.replace({"household_id": ids}))
    run = Run.open(run.save(tmp_path / "run", output_format="parquet").folder)
    assert list(pd.read_parquet(run.folder / "households.parquet").household_id) == [
        ids[own] for own in (30, 12, 0, 7)
    ]
    export(run, "activitysim", tmp_path / "model")
    written = pd.read_csv(tmp_path / "model/households.csv", index_col="run_household_id")
    assert written.loc["007", ["household_id", "income"]].tolist() == [200_000_001, 90_000]

    shape = shapely.box(10, 50, 11, 51).__geo_interface__
    features = [{"type": "Feature", "properties": {"TAZ": z}, "geometry": shape} for z in (2, 10)]
    (tmp_path / "map.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    export(run, "matsim", tmp_path, shapes=tmp_path / "map.geojson")
    text = gzip.decompress((tmp_path / "households.xml.gz").read_bytes()).decode()
    assert '<household id="a&lt;&amp;&gt;"><members><personId refId="91"/>' in text
    assert '<household id="b&quot;">' in text
