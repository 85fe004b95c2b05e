"""Nothing that is made to be passed on gives a confidential sample away."""

import io
import json
import os
import re
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plotly.offline import get_plotlyjs

import popsynth
from popsynth.cli import main
from popsynth.core.respondents import size_limit
from popsynth.errors import Problem
from popsynth.export.downloads import area_zip, changes_zip, files_in, run_zip
from popsynth.export.formats import TITLES, export
from popsynth.export.report import report_html, write_report
from popsynth.inputs.sample.edits import with_sample_file
from popsynth.scenarios.apply import apply_scenario
from popsynth.sharing.figures import for_others, screened_cells, screened_groups, screened_shares
from popsynth.sharing.folder import share
from popsynth.sharing.screening import Screen, screened_rows, screening_notes
from popsynth.study.references import ReferenceSettings
from popsynth.study.scenario import Scenario
from popsynth.tables.formulas import harmless, restored
from popsynth.validation import Validation
from popsynth.validation.cells import joint_cells
from tests.generators.test_rare_amounts import parrot  # noqa: F401 - a fixture
from tests.sharing.survey import FORMULA, MARKERS, texts_in

GROWTH = Scenario.checked({"name": "Growth", "levers": [{"kind": "grow", "percent": 50}]})


def passed_on(run, folder):
    """Every file that is made for someone else."""
    for kind in TITLES:
        export(run, kind, folder / kind)
    share(run, folder / "shared", allow_copies=True)
    files = {name: path.read_bytes() for name, path in files_in(folder).items()}
    files |= {f"{suffix}.zip": run_zip(run, suffix) for suffix in ("csv", "parquet")}
    files["area.zip"] = area_zip(run, "parquet", "area", "North")
    return files | {"report.html": write_report(run, risk=False).read_bytes()}


def markers_in(files):
    library = get_plotlyjs()
    return {
        (name, marker)
        for file in files.items()
        for name, text in texts_in(*file)
        for plain in [text.replace(library, "")]
        for marker in MARKERS
        if marker in plain and re.search(rf"(?<![\w.+/]){marker}(?!\d\d\d\d\d)", plain)
    }


def test_no_marker_leaves_by_a_trained_method_even_one_that_repeats_the_survey(
    study,
    parrot,  # noqa: F811
    tmp_path,
):
    run = popsynth.synthesize(study, tmp_path / "run", method=parrot)
    assert "Markerjob" in set(run.persons["work"])
    assert markers_in(passed_on(run, tmp_path / "out")) == set()

    # A lever's table is made of the survey's own categories and bands.
    levers = [
        *GROWTH.levers,
        {"kind": "pin", "attribute": "income"},
        {"kind": "share", "attribute": "work", "categories": ["Markerjob"], "percent": 1},
    ]
    later = apply_scenario(run, Scenario.checked({"levers": levers}), tmp_path / "later")
    assert "9876543" in " ".join(later.fit["control"])
    export(later, "excel", tmp_path / "x")
    files = {
        "later.zip": run_zip(later, "csv"),
        "r.html": write_report(later, risk=False).read_bytes(),
        "s.xlsx": (tmp_path / "x" / "summary.xlsx").read_bytes(),
    }
    assert {"z.zip/shifts.csv", "z.zip/added/persons.csv"} < {
        *dict(texts_in("z.zip", files["later.zip"]))
    }
    assert markers_in(files) == set()


def test_rare_values_of_every_kind_are_kept_back(study, parrot, tmp_path):  # noqa: F811
    """In a control's wider cell, in an ordered attribute, as an age, and in a reference survey."""
    people = pd.read_csv(study.sample.persons)
    people["grade"] = ["Markerhome", *np.resize(["low", "high"], len(people) - 1)]
    people.loc[7, "age"] = 117
    people.to_csv(tmp_path / "people.csv", index=False)
    wave = people.replace({"Markerjob": "Markerwave", "Markerhome": "low"})
    work = pd.DataFrame({"work": ["busy", "retired", "student"], "count": [1400, 1300, 1300]})
    run = popsynth.synthesize(
        study,
        method=parrot,
        controls=[work],
        categories={"work": {"busy": ["employed", "Markerjob"]}},
        sample={"persons": tmp_path / "people.csv", "columns": {"grade": {"type": "ordered"}}},
        references=[{"file": wave, "kind": "survey"}],
    )
    assert {"Markerjob", "Markerhome", 117} <= {*run.persons[["work", "grade", "age"]].stack()}
    assert "Markerwave" in " ".join(run.validate().not_checked)
    got = share(run, tmp_path / "a").folder
    assert not markers_in({name: path.read_bytes() for name, path in files_in(got).items()})
    assert popsynth.Run.open(got).persons["age"].max() == people["age"].nlargest(3).min()

    # What the planner merges is not lost first.
    got = share(run, tmp_path / "b", merge={"work": {"other": ["Markerjob", "student"]}}).folder
    others = run.persons["work"].isin(["Markerjob", "student"]).sum()
    assert (popsynth.Run.open(got).persons["work"] == "other").sum() == others


def test_one_large_household_is_one_respondent():
    homes = pd.DataFrame({"household_id": range(60), "home": ["hostel"] * 2 + ["flat"] * 58})
    people = pd.DataFrame({"household_id": [0] * 12 + [*range(60)], "sex": ["f", "m"] * 36})
    run = popsynth.synthesize(persons=people, households=homes, size=600)
    validation = for_others(Validation(run))
    comparison, groups = validation.against("sample"), validation.fairness().groups
    assert len(comparison.shares("home")) == 2
    assert list(screened_shares(comparison, "home").index) == ["flat"]
    assert len(screened_cells(joint_cells(comparison, 2)).cells) == 2
    rare = replace(groups, original=groups.original / 100)  # Only rare groups are listed.
    assert "home = (withheld)" in {*rare.table()["Group"]} - {*screened_groups(rare)["Group"]}


def test_the_same_search_finds_the_markers_of_a_public_sample(study, tmp_path):
    run = popsynth.synthesize(study, tmp_path / "run", sample={"public": True})
    files = {"a.zip": run_zip(run, "parquet"), "report.html": write_report(run).read_bytes()}
    found = markers_in(files)
    assert {"MARKERID", "Markerjob", "9876543", "-76543", "54321"} <= {own for _, own in found}
    assert ("report.html", "9876543") in found


def test_copies_leave_without_ids_and_with_a_warning_while_the_owner_keeps_them(copied, tmp_path):
    assert copied.households["sample_id"].str.startswith("MARKERID").all()
    assert os.name == "nt" or copied.private.stat().st_mode & 0o077 == 0
    files = passed_on(copied, tmp_path)
    for suffix in ("csv", "parquet"):
        base = popsynth.synthesize(copied.study, output_format=suffix)
        later = apply_scenario(base, GROWTH, tmp_path / suffix)
        files[f"changes {suffix}.zip"] = changes_zip(later)
    assert "MARKERID" not in {marker for _, marker in markers_in(files)}
    assert not markers_in({name: files[name] for name in ("report.html", "shared/risk.html")})
    record = json.loads(zipfile.ZipFile(io.BytesIO(files["csv.zip"])).read("run.json"))
    assert "copies of confidential survey records" in record["problems"][0]["cause"]
    assert "copies of confidential" in export(copied, "geojson", tmp_path / "again")[0].cause


def test_an_answer_written_to_a_file_shows_no_single_respondent(copied, tmp_path, capfd):
    asked = ["estimate", str(copied.folder), "--by", "work"]
    with pytest.raises(SystemExit):
        main(asked)
    assert "Markerjob" in capfd.readouterr().out
    with pytest.raises(SystemExit):
        main([*asked, "--out", str(tmp_path / "answer.csv")])
    table = pd.read_csv(tmp_path / "answer.csv")
    assert "Markerjob" not in set(table["work"])
    assert table["respondents"].min() >= 3
    assert table["estimate"].isna().any()


def test_the_report_plots_no_cell_of_one_or_two_respondents(copied):
    cells = joint_cells(for_others(Validation(copied)).against("sample"), 2)
    people = copied.sample.frame(["work", "sex"], "persons").value_counts()
    kept = set(screened_cells(cells).points["name"])
    assert "sex = male, work = student" in kept
    assert people["Markerjob"].max() <= 2
    assert not [name for name in kept if "withheld" in name]
    assert [name for name in cells.points["name"] if "withheld" in name]


def test_names_and_notes_lose_their_rare_values(copied):
    screen = Screen.of(copied)
    assert screen.label("income", "-76543 to 54321") == "lowest to about 54000"
    assert screen.label("income", "54321 to 9876543") == "about 54000 to highest"
    assert screen.label("work", "retired") == "retired"
    found = [
        Problem('Markerjob and "x y" earn 9,876,543.5 in row 7.', severity="warning"),
        Problem("The lowest income is -76543.", severity="note"),
        Problem('The weight is "income".', severity="note"),
    ]
    assert [own.cause for own in screen.problems(found)][:2] == [
        "… and … earn … in row ….",
        'The weight is "income".',
    ]


@pytest.mark.parametrize(
    ("columns", "settings", "is_confidential"),
    [
        ({}, {}, True),
        ({}, {"simulated": True}, False),
        ({}, {"simulated": True, "sample": {"public": False}}, True),
        ({"SERIALNO": ["a", "b"], "PWGTP": [1, 2]}, {}, False),
        ({"SERIALNO": ["a", "b"], "PWGTP": [1, 2]}, {"sample": {"public": False}}, True),
    ],
)
def test_a_sample_is_confidential_unless_there_is_a_reason(columns, settings, is_confidential):
    persons = pd.DataFrame({"AGEP": [30, 40]} | columns)
    run = popsynth.synthesize(persons=persons, size=5, **settings)
    assert run.is_confidential == is_confidential


def test_another_sample_is_confidential_again(study, tmp_path):
    public = study.updated(simulated=True, sample={"public": True})
    for unit in ("persons", "households"):
        other = with_sample_file(public, unit, tmp_path / "mine.csv")
        assert (other.simulated, other.sample.public) == (False, None)
    assert popsynth.synthesize(public, persons=pd.read_csv(study.sample.persons)).is_confidential


def test_a_formula_is_text_in_csv_with_a_note_and_ordinary_labels_are_untouched(copied):
    homes = pd.read_csv(copied.folder / "households.csv", dtype=str)["home"]
    assert {f"'{FORMULA}", "<5", "-1"} <= set(homes)
    assert FORMULA in set(copied.households["home"])
    assert any("labels of home have an apostrophe" in own.cause for own in copied.record.problems)
    ordinary = ["-1", "<5", "-", "+65", "-5 to 0", "-1.5e+10", "-5--1", "-9 (refused)", "a=b", "'x"]
    formulas = ["=1+1", "@SUM(A1)", "+A1", "-2+3", " =1", "\t=1", "-cmd|' /C x'!A0", "-1*SUM(A1)"]
    marked = harmless(pa.array(ordinary + formulas)).to_pylist()
    assert marked == ordinary + [f"'{own}" for own in formulas]


@given(st.lists(st.text("'=-+@1a (", max_size=5)))
def test_a_marked_label_can_be_restored(labels):
    assert restored(harmless(pa.array(labels, pa.string()))).to_pylist() == labels


@pytest.mark.parametrize(
    ("columns", "simulated", "is_shown"),
    [({}, False, False), ({}, True, True), ({"SERIALNO": "a", "PWGTP": 1}, False, True)],
)
def test_a_reference_survey_is_screened_beside_a_public_sample(columns, simulated, is_shown):
    people = pd.DataFrame({"work": ["busy", "idle"] * 50, "sex": ["f", "f", "m", "m"] * 25})
    wave = people.assign(work=["Markerwave", *people["work"][1:]], **columns)
    sample = {"persons": people, "public": True}
    run = popsynth.synthesize(sample=sample, size=200, simulated=simulated)
    references = [ReferenceSettings.checked({"file": wave, "kind": "survey"})]
    report = report_html(Validation(run), references).encode()
    assert bool(markers_in({"report.html": report})) == is_shown


def test_the_age_of_the_head_is_top_coded_with_the_members(parrot, tmp_path):  # noqa: F811
    people = pd.DataFrame({"household_id": range(90), "age": [*np.resize([30, 50, 70], 89), 117]})
    homes = pd.DataFrame({"household_id": range(90), "head": people["age"]})
    sample = {"persons": people, "households": homes, "columns": {"head": {"type": "integer"}}}
    run = popsynth.synthesize(sample=sample, method=parrot, size=900)
    assert run.households["head"].max() == 117
    shared = popsynth.Run.open(share(run, tmp_path / "shared").folder)
    assert shared.households["head"].max() == shared.persons["age"].max() == 70


def test_rare_counts_and_the_one_large_household_are_kept_back(parrot, tmp_path):  # noqa: F811
    sizes = [*np.resize([1, 2, 3], 89), 14]
    homes = pd.DataFrame({"household_id": range(90), "cars": [9, *np.resize([0, 1, 2], 89)]})
    homes["rooms"] = [4, 31, *np.resize([4, 5], 88)]
    people = pd.DataFrame({"household_id": np.repeat(range(90), sizes), "sex": "f"})
    sample = {"persons": people, "households": homes}
    run = popsynth.synthesize(sample=sample, method=parrot, size=900)
    assert run.households[["cars", "rooms"]].max().tolist() == [9, 31]
    shared = popsynth.Run.open(share(run, tmp_path / "shared").folder)
    assert (len(shared.households), shared.persons["member"].max()) == (900, 3)
    assert shared.households[["cars", "rooms"]].max().tolist() == [2, 5]
    # Nothing says that rooms holds no codes, so 31 does not become 5.
    assert shared.households["rooms"].isna().equals(run.households["rooms"] == 31)
    added = screened_rows(run, run.households.convert_dtypes())
    assert added[["cars", "rooms"]].max().tolist() == [2, 5]

    public = popsynth.synthesize(sample=sample | {"public": True}, method=parrot, size=900)
    assert public.persons["member"].max() == 14
    table = pd.DataFrame({"size": ["1-3", "4+"], "households": [80, 2]})
    sample["households"] = homes.assign(size=sizes)
    asked = popsynth.synthesize(sample=sample, method=parrot, controls=[table])
    assert asked.record.control_error == 0
    assert "may be recognized" in screening_notes(asked)[-1].cause


def test_persons_alone_do_not_tell_the_size_of_the_one_large_household(parrot, tmp_path):  # noqa: F811
    people = pd.DataFrame({"hhsize": [14, *np.resize([1, 2, 3], 89)], "sex": "f"})
    run = popsynth.synthesize(sample={"persons": people}, method=parrot, size=900)
    assert run.persons["hhsize"].max() == 14
    shared = popsynth.Run.open(share(run, tmp_path / "shared").folder).persons["hhsize"]
    assert (shared.max(), shared.isna().sum()) == (3, 0)


def test_copies_of_a_household_do_not_make_its_size_common():
    sizes = [14, 2, 3, 3, 1]
    people = pd.DataFrame({"household_id": np.repeat(range(5), sizes), "sex": "f"})
    sample = popsynth.synthesize(
        sample={"persons": people, "household_id": "household_id"}, size=5
    ).sample
    assert size_limit(sample.take(np.array([0, 0, 0, 1, 2, 3, 4]))) == 3


def test_a_public_samples_files_say_nothing_of_its_references(study, tmp_path):
    (wave := tmp_path / "Markerwave.csv").write_text("work\nretired\n")
    references = [{"file": wave, "title": "Wave", "where": "work != 'Secretjob'"}]
    public = study.updated(sample={"public": True}, references=references)
    run = popsynth.synthesize(public, tmp_path / "run")
    texts = [
        dict(texts_in("z.zip", run_zip(run, "csv")))["z.zip/run.json"],
        (share(run, tmp_path / "shared").folder / "run.json").read_text(),
        (run.folder / "run.json").read_text(),
    ]
    assert [len(re.findall("Markerwave|Secretjob", text)) for text in texts] == [0, 0, 3]
