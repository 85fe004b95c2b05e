"""A job's folder: what was asked for, how it went, and what it made."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError

from popsynth.errors import Problem
from popsynth.files import atomic, write_whole
from popsynth.study.study import STUDY_FILE, Study
from popsynth.workspace import StoredStudy, is_id, new_id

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
        """Held by the process that has the job in its queue."""
        return FileLock(self.folder / "job.lock", thread_local=False)

    def update(self, **changes: Any) -> None:
        with FileLock(self.folder / "record.lock"):
            _write(self.folder, self.record.model_copy(update=changes))


def create(
    stored: StoredStudy, kind: str, *, title: str, lane: Lane, study: Study, **settings: Any
) -> Job:
    """Make a job's folder. `popsynth.tasks.start` also queues it."""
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


def _record_of(job: Job) -> JobRecord | None:
    try:
        return job.record
    except (OSError, ValidationError):
        return None  # Deleted, damaged or of a later format: it must not hide the others.


def _write(folder: Path, record: JobRecord) -> None:
    write_whole(folder / _RECORD_FILE, record.model_dump_json(indent=1))
