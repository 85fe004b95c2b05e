"""Work that runs in the background and is found again after a reload or a restart."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError

from popsynth.dashboard.workspace import StoredStudy, is_id, new_id
from popsynth.errors import InputError, Problem, explain
from popsynth.files import atomic, discard, move, remove, scratch, write_whole
from popsynth.progress import Progress
from popsynth.study.study import STUDY_FILE, Study

if TYPE_CHECKING:
    from popsynth.run import Run

Lane = Literal["quick", "slow", "what-if"]
Status = Literal["queued", "running", "done", "failed", "cancelled", "interrupted"]
ACTIVE = ("queued", "running")
_RECORD_FILE = "job.json"


class JobRecord(BaseModel):
    """What job.json holds."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    format_version: Literal[1] = 1
    kind: str
    title: str
    lane: Lane
    settings: dict[str, Any] = {}
    created: datetime
    status: Status = "queued"
    error: str = ""
    """The class name of the exception that made the job fail."""
    problems: tuple[Problem, ...] = ()
    curves: list[dict[str, float]] = []
    seconds: float = 0.0


@dataclass(frozen=True)
class Job:
    """A job's folder. Every property reads the disk, so that all tabs see the same thing."""

    folder: Path

    @classmethod
    def of(cls, run: "Run") -> "Job":
        """The job that made a run of the workspace."""
        return cls(run.folder.parent)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def stored(self) -> StoredStudy:
        return StoredStudy(self.folder.parents[1])

    @property
    def exists(self) -> bool:
        return (self.folder / _RECORD_FILE).is_file()

    @property
    def record(self) -> JobRecord:
        return JobRecord.model_validate_json((self.folder / _RECORD_FILE).read_bytes())

    @property
    def study(self) -> Study:
        """The study as it was when the job was made."""
        return Study.load(self.folder / STUDY_FILE)

    @property
    def output(self) -> Path:
        """What the job made. The folder exists only once it is complete."""
        return self.folder / "output"

    @property
    def status(self) -> Status:
        if (status := self.record.status) not in ACTIVE:
            return status
        # The system frees a dead server's locks, which tells a cut-off job from a live one.
        try:
            with self.lock().acquire(blocking=False):
                status = self.record.status  # It may have ended since it was read.
        except Timeout:
            return status
        if status not in ACTIVE:
            return status
        return "done" if self.output.exists() else "interrupted"

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    def named_in(self, setting: str) -> "Job":
        """The study's other job whose id is one of this job's settings, such as its `run`."""
        return Job(self.folder.with_name(self.record.settings[setting]))

    def lock(self) -> FileLock:
        """The lock that is held by the process which has the job in its queue."""
        return FileLock(self.folder / "job.lock", thread_local=False)

    def update(self, **changes: Any) -> None:
        with FileLock(self.folder / "record.lock"):
            _write(self.folder, self.record.model_copy(update=changes))


def create(
    stored: StoredStudy, kind: str, *, title: str, lane: Lane, study: Study, **settings: Any
) -> Job:
    """Make a job's folder. `tasks.start` also queues it."""
    job = Job(stored.folder / "jobs" / new_id())
    now = datetime.now(UTC)
    with stored.locked(), atomic(job.folder) as folder:
        study.save(folder / STUDY_FILE)
        _write(folder, JobRecord(kind=kind, title=title, lane=lane, settings=settings, created=now))
    return job


def find(stored: StoredStudy, job_id: str) -> Job | None:
    job = Job(stored.folder / "jobs" / job_id)
    return job if is_id(job_id) and _record_of(job) else None


def jobs_of(stored: StoredStudy, kind: str | None = None, **settings: Any) -> list[Job]:
    """A study's jobs, newest first; only those of this kind and with these settings, if given."""
    found = []
    for job in map(Job, stored.folder.glob("jobs/*")):
        record = _record_of(job) if is_id(job.id) else None
        if record and kind in (None, record.kind) and settings.items() <= record.settings.items():
            found.append((record.created, job))
    return [job for _, job in sorted(found, key=lambda pair: pair[0], reverse=True)]


def latest(stored: StoredStudy, kind: str, **settings: Any) -> Job | None:
    return next(iter(jobs_of(stored, kind, **settings)), None)


def finished(stored: StoredStudy, kind: str) -> list[Job]:
    """The jobs of this kind whose `output` is there, newest first."""
    return [job for job in jobs_of(stored, kind) if job.output.exists()]


def with_study(study: Study, among: Iterable[Job]) -> Iterator[Job]:
    """Those of the jobs that were given exactly this study."""
    wanted = study.model_dump()
    return (job for job in among if job.study.model_dump() == wanted)


def _record_of(job: Job) -> JobRecord | None:
    try:
        return job.record
    except (OSError, ValidationError):
        return None  # Deleted, damaged or of a later format: it must not hide the others.


def _write(folder: Path, record: JobRecord) -> None:
    write_whole(folder / _RECORD_FILE, record.model_dump_json(indent=1))


Task = Callable[[Job, Path, Progress], object]
"""Writes a job's result into an empty folder."""
_WORKERS: dict[Lane, int] = {"quick": 2, "slow": 1, "what-if": 2}


@dataclass(eq=False)
class _Attempt:
    """One try at a job. Starting a job again makes another."""

    job: Job
    task: Task
    lane: Lane
    lock: FileLock
    progress: Progress = field(default_factory=Progress)


class JobQueue:
    """Runs jobs on threads.

    Cancelling takes an attempt off the list and does not wait for its thread. Whatever that thread
    goes on to write or to raise is thrown away.
    """

    def __init__(self) -> None:
        self._attempts: dict[Job, _Attempt] = {}
        self._lanes: dict[Lane, SimpleQueue[_Attempt]] = {}
        self._mutex = threading.RLock()

    def submit(self, job: Job, task: Task) -> None:
        """Queue a new job, or one that was cancelled, failed or was cut off."""
        with self._mutex:
            if job in self._attempts or job.output.exists():
                return
            if not job.exists:
                raise InputError(Problem("That job is not here. It may have been deleted."))
            attempt = _Attempt(job, task, job.record.lane, job.lock())
            try:
                attempt.lock.acquire(timeout=1)
            except Timeout:
                return  # Another server on this workspace has just started it.
            try:
                job.update(status="queued", error="", problems=(), curves=[])
            except OSError:
                attempt.lock.release()
                raise
            self._attempts[job] = attempt
            self._lane(attempt.lane).put(attempt)

    def progress(self, job: Job) -> Progress | None:
        """The job's progress, or None unless it is waiting or running in this process."""
        attempt = self._attempts.get(job)
        return attempt.progress if attempt else None

    def cancel(self, job: Job) -> None:
        if attempt := self._attempts.get(job):
            attempt.progress.cancel()
            self._finish(attempt, status="cancelled")

    def delete(self, job: Job) -> None:
        """Delete a job, its exports and classifiers, and the files that only they needed."""
        for doomed in (*jobs_of(job.stored, run=job.id), job):
            self.cancel(doomed)
            discard(doomed.folder)
        job.stored.drop_unused_files()
        # A training that is under way, or may be started again, has no run yet to show its model.
        trainings = (other for other in jobs_of(job.stored) if other.record.lane == "slow")
        if all(other.output.exists() for other in trainings):
            job.stored.drop_unused_models()

    def delete_study(self, stored: StoredStudy) -> None:
        for job in jobs_of(stored):
            self.cancel(job)
        stored.delete()

    def _lane(self, lane: Lane) -> SimpleQueue[_Attempt]:
        if lane not in self._lanes:
            self._lanes[lane] = SimpleQueue()
            for _ in range(_WORKERS[lane]):
                # Daemons, so that closing the dashboard does not wait for a training to end.
                threading.Thread(target=self._work, args=[lane], daemon=True).start()
        return self._lanes[lane]

    def _work(self, lane: Lane) -> None:
        while True:
            try:
                self._run(self._lanes[lane].get())
            except Exception:
                # Even the record could not be written. The job shows as interrupted.
                logging.getLogger(__name__).exception("A job's state could not be saved")

    def _run(self, attempt: _Attempt) -> None:
        job, began = attempt.job, time.perf_counter()
        try:
            with self._mutex:
                attempt.progress.check()
                job.update(status="running")
            attempt.progress.label = "Starting"
            with scratch(job.folder) as out:
                attempt.task(job, out, attempt.progress)
                with self._mutex:
                    attempt.progress.check()
                    move(out, job.output)
                    self._finish(attempt, status="done", seconds=time.perf_counter() - began)
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the planner is told
            if self._attempts.get(job) is attempt:
                problems = explain(error)
                self._finish(
                    attempt, status="failed", error=type(error).__name__, problems=problems
                )
        # A task that was still writing may have brought a deleted folder back.
        if not job.exists:
            remove(job.folder if job.stored.exists else job.stored.folder)

    def _finish(self, attempt: _Attempt, **outcome: Any) -> None:
        with self._mutex:
            if self._attempts.get(attempt.job) is attempt:
                try:
                    attempt.job.update(curves=list(attempt.progress.curves), **outcome)
                finally:
                    del self._attempts[attempt.job]
                    attempt.lock.release()


QUEUE = JobQueue()
