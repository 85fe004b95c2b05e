"""What jobs do. A kind of job is a module here with `run(job, out, progress)`."""

import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

from popsynth.dashboard import jobs
from popsynth.dashboard.jobs import QUEUE, Job, Lane
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputWarning
from popsynth.progress import Progress
from popsynth.study import Study

# Pages show a run's warnings themselves.
warnings.filterwarnings("ignore", category=InputWarning)


def start(
    stored: StoredStudy,
    kind: str,
    *,
    title: str,
    lane: Lane = "quick",
    study: Study | None = None,
    **settings: Any,
) -> Job:
    """Queue a job. It keeps `settings` as JSON, and `study` or the study as it is now."""
    job = jobs.create(stored, kind, title=title, lane=lane, study=study or stored.study, **settings)
    start_again(job)
    return job


def start_again(job: Job) -> None:
    QUEUE.submit(job, _run)


def _run(job: Job, out: Path, progress: Progress) -> None:
    # Imported on the worker, so that no page waits for a task's libraries.
    import_module(f"{__name__}.{job.record.kind}").run(job, out, progress)
