import errno
import threading
import time

import pytest

from popsynth.dashboard import jobs
from popsynth.dashboard.jobs import JobQueue
from popsynth.dashboard.workspace import Workspace
from popsynth.errors import InputError, Problem


@pytest.fixture
def stored(tmp_path):
    return Workspace(home=tmp_path).create()


@pytest.fixture
def queue():
    return JobQueue()


class Held:
    """A task that ignores cancelling, and writes once it is let go."""

    def __init__(self):
        self.began, self.go = threading.Event(), threading.Event()

    def __call__(self, job, out, progress):
        self.began.set()
        self.go.wait(60)
        out.mkdir(parents=True, exist_ok=True)
        (out / "result").write_text("held")


def quick(job, out, progress):
    (out / "result").write_text("quick")


def started(queue, stored, task, lane="slow", **settings):
    job = jobs.create(stored, "test", title="Test", lane=lane, study=stored.study, **settings)
    queue.submit(job, task)
    return job


def ended(job):
    deadline = time.monotonic() + 60
    while job.active and time.monotonic() < deadline:
        time.sleep(0.01)
    return job.status


def test_a_slow_job_holds_up_only_its_own_lane(queue, stored):
    held = Held()
    first, second = started(queue, stored, held), started(queue, stored, quick)
    assert held.began.wait(60)
    assert ended(started(queue, stored, quick, "quick")) == "done"
    assert (first.status, second.status, first.output.exists()) == ("running", "queued", False)
    held.go.set()
    assert ended(second) == "done"
    assert (first.output / "result").read_text() == "held"


def test_cancel_does_not_wait_and_the_old_attempt_cannot_spoil_the_new(queue, stored):
    held = Held()
    job = started(queue, stored, held)
    assert held.began.wait(60)
    queue.cancel(job)
    assert job.status == "cancelled"
    queue.submit(job, quick)
    held.go.set()
    assert ended(job) == "done"
    assert [path.read_text() for path in job.folder.rglob("result")] == ["quick"]


def test_a_waiting_job_that_is_cancelled_never_runs(queue, stored):
    held, never = Held(), Held()
    started(queue, stored, held)
    queue.cancel(started(queue, stored, never))
    held.go.set()
    assert ended(started(queue, stored, quick)) == "done"
    assert not never.began.is_set()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (InputError(Problem("Bad.", "Mend it.", "a.csv", "row 2")), "a.csv, row 2: Bad. Mend it."),
        (OSError(errno.ENOSPC, "No space left on device"), "The disk is full"),
        (MemoryError(), "out of memory"),
        (KeyError("x"), "fault of its own (KeyError"),
    ],
)
def test_a_failure_is_explained_and_leaves_no_output(queue, stored, error, message):
    def failing(job, out, progress):
        quick(job, out, progress)
        raise error

    job = started(queue, stored, failing)
    assert ended(job) == "failed"
    assert message in str(job.record.problems[0])
    assert not list(job.folder.rglob("result"))


def test_a_job_that_no_process_holds_is_interrupted(queue, stored):
    job = jobs.create(stored, "test", title="Test", lane="quick", study=stored.study)
    job.update(status="running")
    assert job.status == "interrupted"
    queue.submit(job, quick)
    assert ended(job) == "done"


def test_deleting_a_study_in_mid_job_leaves_nothing(queue, stored, tmp_path):
    held = Held()
    started(queue, stored, held)
    assert held.began.wait(60)
    queue.delete_study(stored)
    held.go.set()
    other = Workspace(home=tmp_path).create()
    assert ended(started(queue, other, quick)) == "done"
    assert list(stored.folder.parent.iterdir()) == [other.folder]


def test_a_job_keeps_its_study_and_is_found_by_its_settings(queue, stored):
    first, second = (started(queue, stored, quick, run=run) for run in "ab")
    stored.update(seed=5)
    assert first.study.seed == 0
    assert jobs.jobs_of(stored) == [second, first]
    assert jobs.jobs_of(stored, "test", run="a") == [first]
    assert jobs.find(stored, f"../jobs/{first.id}") is None


def test_deleting_a_run_deletes_what_was_made_from_it(queue, stored):
    run, other = (started(queue, stored, quick) for _ in range(2))
    assert ended(started(queue, stored, quick, run=run.id)) == "done"
    queue.delete(run)
    assert jobs.jobs_of(stored) == [other]
