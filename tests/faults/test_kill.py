"""A process that is killed at any moment loses nothing finished, and what it left is cleared up."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import QUEUE
from popsynth.dashboard.tasks import synthesize as runs
from popsynth.dashboard.workspace import Workspace
from popsynth.errors import PARTIAL
from popsynth.export.downloads import make_bundle, open_bundle
from popsynth.files import scratch
from popsynth.pipeline import synthesize
from popsynth.run import Run, write
from tests.faults.village import contents, ended

WAITS_IN_MID_WRITE = """
import time
from popsynth import cli
from popsynth.run import write
write.settings_of = lambda *_: (print("writing", flush=True), time.sleep(600))
cli.main()
"""
WAITS_IN_A_STAGE = """
import pathlib, sys, time
from popsynth.dashboard import jobs, tasks
from popsynth.progress import Progress
def wait(progress, _):
    if progress.label.startswith(sys.argv[2]):
        print("waiting", flush=True)
        time.sleep(600)
Progress.update = wait
tasks.start_again(job := jobs.Job(pathlib.Path(sys.argv[1])))
while job.active:
    time.sleep(0.05)
"""


@contextmanager
def wrecks_of(folder):
    """Copy the folder before each rename or removal, which is what a kill just then leaves."""
    wrecks = []

    def copying_first(step):
        def copy_and_step(*arguments, **options):
            wrecks.append(folder.with_name(f"{folder.name} wreck {len(wrecks)}"))
            shutil.copytree(folder, wrecks[-1])
            return step(*arguments, **options)

        return copy_and_step

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        yield wrecks


def unfinished(folder):
    return list(folder.rglob(".popsynth*"))


def finished(folder):
    return {name: data for name, data in contents(folder).items() if PARTIAL not in name}


def test_a_run_that_replaces_another_leaves_the_old_or_the_new(study, tmp_path):
    out = synthesize(study, tmp_path / "out").folder
    (out / "notes.txt").write_text("mine")
    old = contents(out)
    with wrecks_of(out) as wrecks:
        synthesize(study.updated(output_format="parquet"), out)
    new = contents(out)

    between = [wreck for wreck in wrecks if not (wreck / "run.json").exists()]
    synthesize(study, shutil.copytree(between[0], tmp_path / "run again"))
    assert not unfinished(tmp_path / "run again")
    for wreck in wrecks:
        Run.open(wreck)
    assert {(finished(w) == old, finished(w) == new) for w in wrecks} == {
        (True, False),
        (False, True),
    }


def test_a_workspace_is_whole_wherever_the_dashboard_dies(study, tmp_path):
    workspace = Workspace(home=tmp_path / "home")
    study = study.updated(method="autoregressive", training={"epochs": 1})
    (bundle := tmp_path / "bundle.zip").write_bytes(make_bundle(study))
    with wrecks_of(tmp_path / "home") as wrecks:
        stored = workspace.create(lambda to: open_bundle(bundle, bundle.name, to))
        job = runs.start(stored, stored.study)
        assert ended(job) == "done"
        people = (job.output / "persons.csv").read_bytes()
    with wrecks_of(shutil.copytree(tmp_path / "home", tmp_path / "later")) as deleting:
        QUEUE.delete_study(Workspace(home=tmp_path / "later").studies()[0])

    states = {}
    for wreck in (*wrecks, *deleting):
        (opened := Workspace(home=wreck)).sweep()
        assert not unfinished(wreck)
        assert bool(opened.studies()) == bool(list(wreck.rglob("persons.csv")))
        for stored in opened.studies():
            assert all(file.exists() for file in stored.study.files)
            for job in jobs.jobs_of(stored):
                states[job.status] = job
                assert job.output.exists() == (job.status == "done")
    assert set(states) == {"interrupted", "done"}
    tasks.start_again(states["interrupted"])
    for job in states.values():
        assert ended(job) == "done"
        assert (job.output / "persons.csv").read_bytes() == people


@pytest.mark.parametrize(
    ("method", "stage"),
    [("autoregressive", "Training"), ("resample", "Fitting"), ("resample", "Writing")],
)
def test_a_worker_that_is_killed_in_a_stage_can_be_started_again(stored, tmp_path, method, stage):
    earlier = runs.start(stored, stored.study)
    assert ended(earlier) == "done"
    before = contents(earlier.output)
    study = stored.study.updated(method=method, training={"epochs": 1})
    job = jobs.create(stored, runs.KIND, title="", lane="slow", study=study)
    with subprocess.Popen(
        [sys.executable, "-c", WAITS_IN_A_STAGE, job.folder, stage],
        stdout=subprocess.PIPE,
        text=True,
    ) as worker:
        try:
            assert worker.stdout.readline() == "waiting\n"
            Workspace(home=tmp_path / "home").sweep()  # as a second dashboard would on starting
            assert (job.status, bool(unfinished(job.folder))) == ("running", True)
        finally:
            worker.kill()
    assert (job.status, runs.finished(stored)) == ("interrupted", [earlier])
    tasks.start_again(job)
    assert ended(job) == "done"
    assert not unfinished(stored.folder)
    assert contents(earlier.output) == before


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_command_leaves_no_survey_records_past_the_next(study, tmp_path, how):
    words = ["synthesize", "--study", tmp_path / "village/study.toml", "--out", tmp_path / "out"]
    with subprocess.Popen(
        [sys.executable, "-c", WAITS_IN_MID_WRITE, *words], stdout=subprocess.PIPE, text=True
    ) as command:
        try:
            assert "writing\n" in command.stdout
            with scratch(tmp_path):
                assert list(tmp_path.glob(f"{PARTIAL}*/private/inputs/persons.csv"))
        finally:
            command.send_signal(how)
    assert not (tmp_path / "out").exists()
    assert bool(unfinished(tmp_path)) == (how == signal.SIGKILL)
    synthesize(study, tmp_path / "out")
    assert not unfinished(tmp_path)


def test_of_two_runs_into_one_folder_the_later_stays_whole(study, tmp_path, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        synthesize(study.updated(output_format="parquet"), tmp_path / "out")
        return write.settings_of(*arguments)

    monkeypatch.setattr(write, "settings_of", overtaken)
    out = synthesize(study, tmp_path / "out").folder
    assert sorted(path.name for path in out.iterdir()) == [
        "fit.csv", "households.csv", "persons.csv", "private", "run.json",
    ]  # fmt: skip
