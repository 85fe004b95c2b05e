"""A shared folder: what it holds, and what its receiver can do with it."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

import popsynth
from popsynth.cli import main
from popsynth.errors import InputError
from popsynth.export.downloads import zipped
from popsynth.export.formats import TITLES, export
from popsynth.sharing.folder import share, unpack


@pytest.fixture(scope="module")
def shared(copied, tmp_path_factory):
    return share(copied, tmp_path_factory.mktemp("shared"), allow_copies=True).folder


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(own) for own in arguments])
    return stop.value.code


def test_the_receiver_has_the_same_people_and_fit_and_nothing_else(copied, shared):
    names = ["dictionary.csv", "fit.csv", "households.csv", "persons.csv"]
    names += ["report.html", "risk.html", "run.json"]
    assert sorted(own.name for own in shared.iterdir()) == names
    got = popsynth.Run.open(shared)
    pd.testing.assert_frame_equal(got.persons, copied.persons)
    pd.testing.assert_frame_equal(got.households, copied.households.drop(columns="sample_id"))
    pd.testing.assert_frame_equal(got.fit, copied.fit)
    assert got.schema.table()["role"].equals(copied.schema.table()["role"])
    dictionary = pd.read_csv(shared / "dictionary.csv")
    for file, rows in dictionary.groupby("file"):
        assert [*dict.fromkeys(rows["column"])] == [*pd.read_csv(shared / file, nrows=0)]


def test_the_receiver_explores_and_exports(copied, shared, tmp_path):
    got = popsynth.Run.open(shared)
    counted = got.estimate(where="age >= 65", level="area")
    assert (
        counted["estimate"].tolist()
        == copied.persons.query("age >= 65").groupby("area", observed=True).size().tolist()
    )
    assert counted["low"].isna().all()
    for kind in TITLES:
        export(got, kind, tmp_path / kind, shapes=copied.study.geography.shapes)
    export(copied, "matsim", tmp_path / "owner")
    theirs, ours = (tmp_path / own / "population.xml.gz" for own in ("matsim", "owner"))
    assert theirs.read_bytes() == ours.read_bytes()
    for needs_survey in ("validate", "report"):
        assert command(needs_survey, shared) == 2
    assert not got.changed_files()


def test_copies_are_refused_unless_allowed_and_other_files_are_never_handed_over(
    copied, tmp_path, capsys
):
    assert command("share", copied.folder, "--out", tmp_path / "out") == 2
    assert "--allow-copies" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="which would be passed on with it"):
        share(copied, copied.folder, allow_copies=True)


def test_coarsening_reaches_the_rows_the_fit_the_ids_and_the_risk(copied, shared, tmp_path, capsys):
    shutil.copytree(shared, out := tmp_path / "out")
    flags = ["--drop", "ZONE", "--drop", "income", "--bands", "age=40,65", "--allow-copies"]
    flags += ["--merge", "work:Markerjob=other", "--merge", "work:student=other"]
    assert command("share", copied.folder, "--out", out, *flags) == 0
    said = capsys.readouterr().out
    assert "Fully disclosing" in said
    assert "amounts repeated" not in said
    assert "student" in (shared / "report.html").read_text()
    assert not [own.name for own in out.iterdir() if "student" in own.read_text()]
    got, was = popsynth.Run.open(out), copied.persons
    assert [*got.households] == ["household_id", "area", "home"]
    bands = np.bincount(np.digitize(was["age"], [40, 65]))
    assert got.persons["age"].value_counts(sort=False).to_dict() == dict(
        zip(["Under 40", "40-64", "65+"], bands, strict=True)
    )
    assert (got.persons["work"] == "other").sum() == was["work"].isin(
        ["Markerjob", "student"]
    ).sum()
    assert got.fit[["zone", "target", "achieved"]].to_numpy().tolist() == [
        ["North", 1000, 1000],
        ["South", 1000, 1000],
    ]
    # In the owner's order, the first 500 households would be those of zone Z1.
    assert got.households["home"][:500].tolist() != copied.households["home"][:500].tolist()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"drop": ["height"]}, "no attribute or level height"),
        ({"drop": ["age", "sex", "work", "income", "home"]}, "no attribute to share"),
        ({"bands": {"sex": [1]}}, "no numbers in sex"),
        ({"merge": {"work": {"other": ["pilot"]}}}, "no category pilot"),
        ({"drop": ["work"], "sensitive": "work"}, "neither known nor inferred"),
    ],
)
def test_a_coarsening_that_cannot_be_is_refused(copied, asked, message, tmp_path):
    with pytest.raises(InputError, match=message):
        share(copied, tmp_path, allow_copies=True, **asked)


def test_years_and_lone_persons_survive_without_any_level(tmp_path):
    persons = pd.DataFrame({"age": [8, 35, 41, 77], "code": ["007", "NA", "", "a\nb"]})
    totals = pd.DataFrame(
        {"zone": ["01", "02"] * 2, "year": [2030] * 2 + [2040] * 2, "count": [9, 8, 7, 6]}
    )
    run = popsynth.synthesize(persons=persons, controls=[totals], sample={"public": True})
    whole = share(run, tmp_path / "whole")
    assert "too small" in whole.risk.cause
    pd.testing.assert_frame_equal(
        popsynth.Run.open(whole.folder).persons, run.persons.drop(columns="sample_id")
    )
    got = popsynth.Run.open(share(run, tmp_path / "coarse", drop=["zone"]).folder)
    assert len(got.in_year(2040).persons) == 13
    assert got.in_year(2030).fit[["zone", "target"]].to_numpy().tolist() == [["all", 17]]


def test_a_folder_that_was_changed_is_refused_by_name(copied, shared, tmp_path):
    shutil.copytree(shared, out := tmp_path / "out")
    (out / "persons.csv").write_text("person_id\n1\n")
    with pytest.raises(InputError, match=r"x\.zip: .* changed or gone: persons\.csv"):
        unpack(io.BytesIO(zipped(out)), "x.zip", tmp_path / "a")
    with pytest.raises(InputError, match="no shared population"):
        unpack(io.BytesIO(zipped(copied.folder)), "x.zip", tmp_path / "b")


def test_a_trial_that_lacks_an_attribute_of_the_run_is_not_measured(copied, tmp_path):
    fewer = {"attributes": ["age", "sex", "area"]}
    trial = popsynth.synthesize(copied.study, sample=fewer, preparation={"hold_out": 0.2})
    assert "other attributes" in share(copied, tmp_path, trial=trial, allow_copies=True).risk.cause
