"""Kinds of study, methods and what follows a run, where they meet."""

import gzip
import io
import json
import re

import pandas as pd
import pytest

from popsynth.errors import InputError
from popsynth.export.downloads import make_bundle, open_bundle
from popsynth.export.formats import export
from popsynth.pipeline import synthesize
from popsynth.run import Run
from popsynth.scenarios.apply import apply_scenario
from popsynth.study import Study
from popsynth.study.scenario import Scenario
from popsynth.validation import Validation
from popsynth.validation.verdict import verdict
from popsynth.validation.zone_fit import zone_fit
from tests.combinations.studies import ZONES, audit, rows, write_studies
from tests.populationsim.projects import run_project, write_project, write_repopulation

PAIRS = [
    ("persons", "resample"),
    ("households", "fbs-co"),
    ("quarters", "resample"),
    ("quarters", "autoregressive"),
    ("crossing", "fbs-co"),
    ("years", "resample"),
    ("years", "ctgan"),
    ("sums", "resample"),
    ("blocks", "resample"),
    ("contradicting", "resample"),
]


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    return write_studies(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="module")
def years(studies, tmp_path_factory):
    return synthesize(studies["years"], tmp_path_factory.mktemp("years"))


@pytest.fixture(scope="module")
def plain(studies, tmp_path_factory):
    return synthesize(studies["households"], tmp_path_factory.mktemp("plain"))


def pulled(run, out, *levers):
    return apply_scenario(run, Scenario(levers=levers), out)


def gained(base, run, *levels):
    before, after = (rows(each.folder, "persons").value_counts([*levels]) for each in (base, run))
    change = after.sub(before, fill_value=0)
    return change[change != 0].to_dict()


@pytest.mark.parametrize(("kind", "method"), PAIRS)
def test_all_that_follows_a_run_agrees_with_its_files(kind, method, studies, tmp_path):
    study = studies[kind].updated(method=method, sample={"persons_only": method == "ctgan"})
    synthesize(study, tmp_path / "first", workers=1)
    base = Run.open((tmp_path / "first").rename(tmp_path / "moved"))
    audit(base.folder)
    same = pulled(base, tmp_path / "same")
    for name in ("persons", "fit"):
        assert rows(same.folder, name).equals(rows(base.folder, name))

    grown = pulled(base, tmp_path / "grown", {"kind": "grow", "zones": ["02"], "percent": 20})
    older = {"kind": "share", "attribute": "AGE", "categories": ["65+"], "percent": 40}
    run = pulled(grown, tmp_path / "older", older | {"zones": ["02"]})
    audit(run.folder)
    before, persons = rows(base.folder, "persons"), rows(run.folder, "persons")
    assert persons.query("zone != '02'").to_csv(index=False) == (
        before.query("zone != '02'").to_csv(index=False)
    )
    assert "Controls" in [check.name for check in verdict(Validation(run)).checks]

    for name in ("activitysim", "matsim", "geojson"):
        export(run, name, out := tmp_path / "exports")
    for year, own in persons.groupby(persons.get("year", lambda _: "")):
        dated = f"_{year}" if year else ""
        assert list(rows(out, f"persons{dated}").person_id) == list(own.person_id)
        xml = gzip.decompress((out / f"population{dated}.xml.gz").read_bytes()).decode()
        assert re.findall(r'<person id="(\d+)"', xml) == list(own.person_id)
        features = json.loads((out / f"zones{dated}.geojson").read_text())["features"]
        mapped = {each["id"]: each["properties"]["persons"] for each in features}
        assert mapped == own.zone.value_counts().to_dict()
        assert None not in [each["properties"]["control_error"] for each in features]

    (tmp_path / "bundle").mkdir()
    bundled = open_bundle(io.BytesIO(make_bundle(run.study)), "bundle.zip", tmp_path / "bundle")
    assert rows(synthesize(bundled, tmp_path / "again", workers=3).folder, "persons").equals(
        persons
    )


def test_the_workbook_has_a_row_for_each_year_and_zone(years, tmp_path):
    export(years, "excel", tmp_path)
    sheet = pd.read_excel(tmp_path / "summary.xlsx", "By zone", dtype={"year": str, "zone": str})
    counted = rows(years.folder, "persons").value_counts(["year", "zone"])
    assert sheet.set_index(["year", "zone"]).persons.to_dict() == counted.to_dict()


def test_a_year_is_no_home_zone(studies, tmp_path):
    (file := tmp_path / "totals.csv").write_text("year,SEX,count\n2030,f,5\n2030,m,4\n2040,f,6\n")
    study = Study(sample=studies["persons"].sample, controls=[{"file": file}])
    run = synthesize(study, tmp_path / "run")
    export(run, "activitysim", tmp_path / "out")
    assert list(rows(tmp_path / "out", "households_2040").home_zone_id) == ["1"] * 6


def test_every_target_year_gets_the_whole_lever(years, tmp_path):
    (forecast := tmp_path / "forecast.csv").write_text("place,forecast\n03,-20\n")
    levers = [
        {"kind": "grow", "zones": ["02"], "number": 50, "counts": "persons"},
        {"kind": "migration", "file": forecast},
    ]
    run = pulled(years, tmp_path / "run", *levers)
    audit(run.folder)
    changes = {("02", "2030"): 50, ("02", "2040"): 50, ("03", "2030"): -20, ("03", "2040"): -20}
    assert gained(years, run, "zone", "year") == changes


@pytest.mark.parametrize(("year", "changed"), [(2040, ["2040"]), (2050, ["2030", "2040"])])
def test_a_table_is_for_its_own_year_or_else_for_each(year, changed, years, tmp_path):
    file = tmp_path / "sexes.csv"
    file.write_text(f"year,zone,SEX,count\n{year},02,f,110\n{year},02,m,120\n2060,02,f,1\n")
    run = pulled(years, tmp_path / "run", {"kind": "table", "file": file, "year": year})
    assert sorted(gained(years, run, "zone", "year")) == [("02", each) for each in changed]
    sizes = rows(run.folder, "persons").query("zone == '02'").year.value_counts()
    assert set(sizes[changed]) == {230}


def test_district_2_is_not_zone_02(plain, tmp_path):
    lever = {"kind": "grow", "zones": ["2"], "number": 20, "counts": "persons"}
    assert gained(plain, pulled(plain, tmp_path / "a", lever), "zone") == {("03",): 20}
    (file := tmp_path / "forecast.csv").write_text("place,forecast\n02,20\n")
    lever = {"kind": "migration", "file": file}
    assert gained(plain, pulled(plain, tmp_path / "b", lever), "zone") == {("02",): 20}


def test_a_zone_that_a_scenario_empties_has_no_population(plain, tmp_path):
    lever = {"kind": "grow", "percent": -100}
    run = pulled(plain, tmp_path / "one", lever | {"zones": ["01"]})
    assert list(zone_fit(run).Status) == ["no population", *["successful"] * 5]
    with pytest.raises(InputError, match="Nobody lives"):
        Validation(pulled(plain, tmp_path / "all", lever)).against()


def test_those_added_to_a_zone_take_its_share_of_a_wider_control(studies, plain, tmp_path):
    study = studies["households"].updated(repopulate={"mode": "add", "zones": {"zone": ["02"]}})
    run = synthesize(study, tmp_path / "run", base=plain)
    cars, sizes = (run.fit[run.fit.table == name] for name in ("cars", "sizes"))
    assert cars.target.sum() == pytest.approx(sizes.target.sum(), rel=0.15)
    assert "2 of 2 inhabited zones" in verdict(Validation(run)).table().to_string()
    audit(pulled(run, tmp_path / "fewer", {"kind": "grow", "percent": -80}).folder)


def test_a_base_of_another_kind_is_named_as_such(studies, plain, tmp_path):
    with pytest.raises(InputError, match="Only the study has target years"):
        synthesize(studies["years"], tmp_path / "run", base=plain)
    with pytest.raises(InputError, match="is of households, and this study makes persons"):
        synthesize(studies["persons"], tmp_path / "run", base=plain)


def test_a_lever_names_a_county_as_a_control_may(studies, tmp_path):
    """The crosswalk has its code in two columns."""
    crosswalk = ZONES[["zone"]].assign(STATEFP="49", COUNTYFP=ZONES.district.str.zfill(3))
    crosswalk.to_csv(file := tmp_path / "crosswalk.csv", index=False)
    base = synthesize(studies["persons"].updated(geography={"crosswalk": file}), tmp_path / "base")
    (forecast := tmp_path / "forecast.csv").write_text("place,forecast\n1001,7\n49002,20\n")
    (table := tmp_path / "table.csv").write_text("county,SEX,count\n49004,f,90\n49004,m,95\n")
    levers = [
        {"kind": "grow", "zones": ["49001"], "number": 10},
        {"kind": "migration", "file": forecast},
        {"kind": "table", "file": table},
    ]
    had = rows(base.folder, "persons").COUNTYFP.value_counts()
    changes = {("001",): 10, ("002",): 20, ("004",): 185 - had["004"]}
    assert gained(base, pulled(base, tmp_path / "run", *levers), "COUNTYFP") == changes
    doubled = base.study.updated(repopulate={"mode": "add", "zones": {"COUNTYFP": ["49004"]}})
    run = synthesize(doubled, tmp_path / "doubled", base=base)
    assert gained(base, run, "COUNTYFP") == {("004",): had["004"]}


def test_a_project_on_a_scenario_does_not_pull_its_levers_again(tmp_path):
    first = run_project(write_project(tmp_path / "project"))
    base = pulled(first, tmp_path / "grown", {"kind": "grow", "zones": ["1"], "percent": 50})
    run = run_project(write_repopulation(tmp_path / "more", "append"), base)
    assert sorted(gained(base, run, "TAZ")) == [("2",), ("7",)]


def test_a_project_that_makes_no_households_names_the_files_that_it_lacks(tmp_path):
    run = run_project(write_project(tmp_path / "project", NO_INTEGERIZATION_EVER=True))
    assert any("hh.csv and pp.csv cannot be made" in each.cause for each in run.record.problems)


@pytest.mark.parametrize(("ages", "factor"), [("more_ages", 1), ("ages", 0.8)])
def test_a_zone_made_anew_does_not_make_up_for_tables_that_disagree(
    ages, factor, studies, tmp_path
):
    """The town's sizes hold too few people, or are of too few households."""
    folder = studies["households"].sample.persons.parent
    sizes = pd.read_csv(folder / "sizes.csv", dtype={"zone": str})
    (sizes.groupby("SIZE")["count"].sum() * factor).to_csv(tmp_path / "sizes.csv")
    sizes.groupby("zone")["count"].sum().rename("households").to_csv(tmp_path / "totals.csv")
    files = [folder / f"{ages}.csv", tmp_path / "sizes.csv", tmp_path / "totals.csv"]
    study = studies["households"].updated(controls=[{"file": file} for file in files])
    base = synthesize(study, tmp_path / "base")
    study = study.updated(seed=1, repopulate={"zones": {"zone": ["02"]}})
    run = synthesize(study, tmp_path / "run", base=base)
    before, after = (rows(each.folder, "households").SIZE.value_counts() for each in (base, run))
    assert (after - before).abs().max() <= 2


def test_weights_are_for_one_year_and_for_no_scenario(studies, tmp_path):
    weighting = {"allocation": {"weights_only": True}}
    with pytest.raises(InputError, match="years 2030 and 2040"):
        synthesize(studies["years"].updated(**weighting), tmp_path / "run")
    with pytest.raises(InputError, match="no households for the study's scenarios"):
        synthesize(studies["persons"].updated(scenarios=[{}], **weighting), tmp_path / "run")


def test_a_scenario_is_not_applied_to_its_own_result(plain, tmp_path):
    run = pulled(plain, tmp_path / "grown", {"kind": "grow", "percent": 10})
    with pytest.raises(InputError, match="act on it twice"):
        synthesize(run.study, tmp_path / "run", base=run)


def test_a_run_on_a_base_is_made_again_with_it_or_from_its_study(studies, plain, tmp_path):
    run = synthesize(studies["households"], tmp_path / "run", base=plain)
    with pytest.raises(InputError, match="Give that run as the base"):
        synthesize(run.study.updated(base=None), tmp_path / "again")
    for base in (plain, None):
        again = synthesize(run.study, tmp_path / "again", base=base)
        assert rows(again.folder, "persons").equals(rows(run.folder, "persons"))
