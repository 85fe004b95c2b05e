import html
import re

import pandas as pd
import pytest

from popsynth.cli import main
from popsynth.cli.terminal import worded
from popsynth.errors import Problem
from popsynth.export.report import write_report
from popsynth.inputs.zone_shapes import zone_shapes
from popsynth.pipeline import synthesize
from popsynth.scenarios.apply import apply_scenario
from popsynth.study import Study
from popsynth.study.references import ReferenceSettings
from popsynth.study.scenario import Scenario
from popsynth.validation import Validation, method_scores, scores, years, zone_fit
from popsynth.validation.verdict import verdict
from tests.validation.town import IDLE, PART_TIME, WORKING, ZONES, counts, people


@pytest.fixture
def popsynth(capsys):
    def called(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        output = capsys.readouterr()
        assert ended.value.code == status, output.err
        return output.out + output.err

    return called


def test_validate_prints_the_figures_and_the_verdict(popsynth, run, files):
    flags = ["validate", run.folder, "--reference", files / "actual.csv", "--merge"]
    right = popsynth(*flags, f"WORK:{PART_TIME}={WORKING}")
    assert "compared with “actual.csv”: a table of counts" in right
    assert re.search(r"R squared +0\.9", right)
    assert "This population passes" in right
    assert "Do not rely on this population yet. Look at: actual.csv" in popsynth(
        *flags, f"WORK:{PART_TIME}={IDLE}"
    )
    assert "is not a merge" in popsynth(*flags, "WORK", status=2)
    assert "not a finished run" in popsynth("validate", files, status=2)


def test_the_report_lists_every_guess_and_holds_no_sample_row(popsynth, tmp_path):
    sample = people(2, 300).drop(columns="zone")
    sample.insert(0, "id", [f"respondent-{number}" for number in range(300)])
    sample.to_csv(tmp_path / "persons.csv", index=False)
    study = Study().updated(sample={"persons": tmp_path / "persons.csv"}, size=900)
    run = synthesize(study, tmp_path / "run")
    popsynth("report", run.folder)
    page = (run.folder / "report.html").read_text().split("<body>", 1)[1].rsplit("</head>")[-1]
    assert run.record.problems
    assert all(str(problem) in html.unescape(page) for problem in run.record.problems)
    assert run.record.inputs["persons.csv"] in page
    assert "respondent-" not in page
    assert not re.search(r'( = [^"<\n=]+){3}', page), "no cell of three attributes or more"
    assert "<b>working" not in page


def test_survey_weighting_gets_a_report_too(run, files, tmp_path):
    study = run.study.updated(allocation={"weights_only": True})
    path = write_report(
        synthesize(study, tmp_path / "run"), [ReferenceSettings(file=files / "truth.csv")]
    )
    assert "This population passes" in path.read_text()


def test_a_reference_that_cannot_be_used_does_not_stop_the_report(run, files, tmp_path):
    truth = pd.read_csv(files / "truth.csv")
    truth[truth.zone == ZONES[0]].to_csv(tmp_path / "part.csv", index=False)
    study = run.study.updated(
        allocation={"weights_only": True}, references=[{"file": tmp_path / "part.csv"}]
    )
    page = write_report(synthesize(study, tmp_path / "run")).read_text()
    assert "part.csv: It covers only some zones" in page


def test_a_small_surveys_own_error_is_not_held_against_the_population(run, tmp_path):
    survey = people(6, 80).drop(columns="zone")
    survey.to_csv(tmp_path / "fair.csv", index=False)
    survey.assign(SEX=["f"] * 70 + ["m"] * 10).to_csv(tmp_path / "unlike.csv", index=False)
    validation = Validation(run)
    fair, unlike = (
        validation.against(ReferenceSettings(file=tmp_path / name))
        for name in ("fair.csv", "unlike.csv")
    )
    assert scores.attribute_scores(fair).TVC.min() < 0.95
    grades = {check.name: check.grade for check in verdict(validation, [fair, unlike]).checks}
    assert (grades["fair.csv"], grades["unlike.csv"]) == ("good", "poor")


def test_a_scenario_is_not_judged_by_outside_references(run, files, tmp_path):
    grown = apply_scenario(run, Scenario(levers=[{"kind": "grow", "percent": 5}]), tmp_path / "run")
    for each, judged in ((run, True), (grown, False)):
        validation = Validation(each)
        outside = [validation.against(ReferenceSettings(file=files / "actual.csv"))]
        assert any(c.name == "actual.csv" for c in verdict(validation, outside).checks) == judged


def test_the_map_shows_each_zones_share(run, files):
    shapes = zone_shapes(files / "zones.geojson", run.geography)
    comparison = Validation(run).against()
    code = comparison.groupings["WORK"].labels.index(IDLE)
    persons = pd.read_csv(run.folder / "persons.csv")
    everywhere = run.geography.by_year()[""]
    expected = 100 * (persons.WORK == IDLE).groupby(persons.zone).mean()[list(shapes.zones)]
    assert zone_fit.category_shares(comparison, shapes, "WORK", code, everywhere) == pytest.approx(
        expected.tolist()
    )


def test_compare_runs_each_method(popsynth, run, files, tmp_path):
    output = popsynth(
        *("compare", "--study", run.private / "study.toml", "--out", tmp_path),
        *("--method", "resample", "--method", "fbs-co", "--reference", files / "actual.csv"),
    )
    assert re.search(r"resample +successful +12 +0\.000 ± 0\.000 +1\.000 ± 0\.000 +0\.9", output)
    assert re.search(r"fbs-co +unsuccessful +0", output)
    assert "nothing to compare" in popsynth("compare", "--method", "wgan", status=2)


def test_all_methods_make_persons_only_if_one_has_to(families):
    assert not method_scores.studies_for(families.study, ["resample", "fbs-co"])[
        0
    ].sample.persons_only
    usual = method_scores.studies_for(families.study, method_scores.usual_methods(families.study))
    assert not any(study.sample.persons_only for study in usual)
    weighting = families.study.updated(allocation={"weights_only": True})
    assert not method_scores.studies_for(weighting, ["resample"])[0].allocation.weights_only
    assert method_scores.studies_for(families.study, ["resample", "ctgan"])[0].sample.persons_only


def test_each_year_is_compared_with_its_own_survey(run, files, tmp_path):
    surveys = {year: people(year, size) for year, size in ((2030, 800), (2040, 500))}
    both = pd.concat(surveys, names=["year"]).reset_index("year")
    counts(both, "zone", "year", "AGE").to_csv(tmp_path / "ages.csv", index=False)
    both.drop(columns="zone").to_csv(tmp_path / "both.csv", index=False)
    for year, survey in surveys.items():
        survey.to_csv(tmp_path / f"survey {year}.csv", index=False)
    study = run.study.updated(controls=[{"file": tmp_path / "ages.csv"}])
    validation = Validation(synthesize(study, tmp_path / "run"))
    for names in (["both"], ["survey 2040", "survey 2030"]):
        found = years.by_year(
            validation, [ReferenceSettings(file=tmp_path / f"{n}.csv") for n in names]
        )
        assert {year: each.synthetic.total for year, each in found.items()} == {
            "2030": 800,
            "2040": 500,
        }
        table = years.year_attributes(found)
        assert table[table["Attribute"] == "AGE"]["TVC"].tolist() == pytest.approx([1, 1])
        distinct = [len(each.drop(columns="zone").drop_duplicates()) for each in surveys.values()]
        assert years.year_joints(found)["Combinations, actual"].tolist() == distinct
    assert "This run has the years" in str(
        validation.usable([ReferenceSettings(file=files / "actual.csv")])[1][0]
    )


def test_one_later_survey_is_enough_for_a_target_year(run, files, tmp_path):
    later = ReferenceSettings(file=files / "survey_2030.csv")
    table = years.survey_marginals({"2030": Validation(run).against(later)}, ["AGE", "SEX"])
    table.to_csv(tmp_path / "years.csv", index=False)
    study = years.study_of_years(run.study, tmp_path / "years.csv", "resample")
    found = years.by_year(Validation(synthesize(study, tmp_path / "run")), [later])
    assert {year: each.synthetic.total for year, each in found.items()} == {"2030": 1500}


@pytest.mark.parametrize("key", ["merge", "where"])
def test_a_question_about_a_reference_names_its_flag(key):
    assert f"The flag is --{key}." in worded(Problem("Whom?", setting=f"references.{key}"))
