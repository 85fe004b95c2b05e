"""Stored files that were lost or cut short, and things deleted while still in use."""

import pytest

from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import QUEUE
from popsynth.dashboard.tasks import export
from popsynth.dashboard.tasks import synthesize as runs
from popsynth.dashboard.workspace import Workspace
from popsynth.errors import InputError
from popsynth.export.downloads import run_zip
from popsynth.pipeline import synthesize
from popsynth.run import Run
from tests.faults.village import contents, ended


def test_each_damaged_part_of_a_run_is_said_in_words(study, tmp_path):
    out = synthesize(study, tmp_path / "out").folder
    parts = [out / "run.json", *out.glob("private/*.*"), *out.glob("private/sample/*")]
    for part in parts:
        whole = part.read_bytes()
        for damaged in (None, whole[: len(whole) // 2 - 1] + b"\xff", b""):
            part.unlink() if damaged is None else part.write_bytes(damaged)
            with pytest.raises(InputError):  # noqa: PT012
                run = Run.open(out)
                pytest.fail(f"{part}: {run.study, run.fit, run.population}")
        part.write_bytes(whole)


def test_a_download_never_lacks_a_file(study, tmp_path):
    run = synthesize(study, tmp_path / "out")
    (run.folder / "persons.csv").unlink()
    with pytest.raises(InputError, match=r"no longer has persons\.csv"):
        run_zip(run, "csv")


def test_a_damaged_job_hides_no_other_and_costs_no_upload(stored):
    first, second = (runs.start(stored, stored.study.updated(seed=seed)) for seed in range(2))
    assert ended(first) == ended(second) == "done"
    (first.folder / "job.json").write_text("{")
    assert jobs.find(stored, first.id) is None
    QUEUE.delete(second)
    stored.update(controls=[])
    assert all(file.exists() for file in first.study.files)


def test_a_damaged_workspace_file_is_named(tmp_path):
    (tmp_path / "workspace.json").write_text("")
    with pytest.raises(InputError, match=r"workspace\.json: It is damaged"):
        Workspace(home=tmp_path)


def test_a_stale_tab_brings_nothing_deleted_back(stored):
    study = stored.study
    job = runs.start(stored, study)
    assert ended(job) == "done"
    QUEUE.delete(job)
    made = export.start(job, "excel")
    assert ended(made) == "failed"
    assert "not a finished run" in made.record.problems[0].cause
    QUEUE.delete_study(stored)
    for act in (
        lambda: tasks.start_again(job),
        lambda: runs.start(stored, study),
        lambda: stored.update(name="Back"),
    ):
        with pytest.raises(InputError, match="may have been deleted"):
            act()
    assert not contents(stored.folder.parent)
