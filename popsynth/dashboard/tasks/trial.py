"""The job that makes a run again without some of the sample, for the Compare page."""

from functools import partial
from pathlib import Path

from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import Job
from popsynth.errors import InputError, Problem
from popsynth.progress import Progress

KIND = "trial"


def find(made: Job) -> Job | None:
    """The trial of a run's job, unless the run has been corrected since."""
    found = jobs.jobs_of(made.stored, KIND, run=made.id)
    return next(jobs.with_study(made.study, found), None)


def start(made: Job) -> Job:
    record = made.record
    return find(made) or tasks.start(
        made.stored, KIND, title=record.title, lane=record.lane, study=made.study, run=made.id
    )


def run(job: Job, out: Path, progress: Progress) -> None:
    from popsynth.run.run import saved_to
    from popsynth.validation.trials import make_trial

    made = job.named_in("run")
    if not made.active and made.status != "done":
        raise InputError(Problem("Its run had not finished.", "Start it again."))
    make = partial(make_trial, job.study, progress, job.stored.models)
    saved_to(out, job.study.files, make, progress)
