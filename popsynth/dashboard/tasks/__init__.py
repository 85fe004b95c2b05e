"""What jobs do. A kind of job is a module here with `run(job, out, progress)`.

It may also have `corrected(job)`, the study to use when the job is started again.
"""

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
from popsynth.study.study import STUDY_FILE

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
    """Queue a job. It keeps `settings` as JSON, and `study` or the study as it is now.

    If the very same job is under way, as after a double click, that one is returned.
    """
    with stored.locked():
        study = study or stored.study
        under_way = (job for job in jobs.jobs_of(stored, kind) if job.active)
        for job in jobs.with_study(study, under_way):
            # The batch only says which click asked for it.
            if job.record.settings | {"batch": None} == settings | {"batch": None}:
                return job
        job = jobs.create(stored, kind, title=title, lane=lane, study=study, **settings)
        start_again(job)
    return job


def start_corrected(job: Job) -> None:
    """Start a job again, on the study as corrected since, if its kind has `corrected`."""
    if job.exists and not (job.active or job.output.exists()):
        task = import_module(f"{__name__}.{job.record.kind}")
        if corrected := getattr(task, "corrected", None):
            corrected(job).save(job.folder / STUDY_FILE)
    start_again(job)


def start_again(job: Job) -> None:
    QUEUE.submit(job, _run)


def _run(job: Job, out: Path, progress: Progress) -> None:
    # Imported on the worker, so that no page waits for a task's libraries.
    import_module(f"{__name__}.{job.record.kind}").run(job, out, progress)
