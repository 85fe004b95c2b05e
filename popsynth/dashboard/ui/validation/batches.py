"""The runs that one click on the Compare page asks for."""

from collections.abc import Sequence

from popsynth.dashboard import jobs
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.workspace import StoredStudy, new_id
from popsynth.run import Run
from popsynth.study import Study


def latest(stored: StoredStudy, mark: str) -> list[Job]:
    """The jobs of the last click, newest first. They share the value of the setting `mark`."""
    marked = [job for job in jobs.jobs_of(stored, synthesize.KIND) if mark in job.record.settings]
    return [job for job in marked if job.record.settings[mark] == marked[0].record.settings[mark]]


def start_methods(stored: StoredStudy, studies: Sequence[Study]) -> list[Job]:
    """Queue a run of each study, except those that the last click is making or has made."""
    with stored.locked():
        last, batch = latest(stored, "batch"), new_id()
        chosen = [
            _reusable(each, last) or synthesize.start(stored, each, batch=batch) for each in studies
        ]
        if last and all(job.record.settings.get("batch") != batch for job in chosen):
            batch = last[0].record.settings["batch"]
        # The runs that were there already join the others, to be shown beside them.
        for job in chosen:
            job.update(settings=job.record.settings | {"batch": batch})
    return chosen


def start_years(stored: StoredStudy, study: Study, title: str) -> Job:
    with stored.locked():
        made = _reusable(study, latest(stored, "years"))
        return made or synthesize.start(stored, study, title=title, years=new_id())


def _reusable(study: Study, among: Sequence[Job]) -> Job | None:
    """A job that gives what a new run of the study would."""
    return next(filter(_is_whole, jobs.with_study(study, among)), None)


def _is_whole(job: Job) -> bool:
    """Whether it is under way, or ran to its end."""
    if job.status != "done":
        return job.active
    # After an early stop, another click asks for the whole training.
    return Run.open(job.output).study.training.stop == job.study.training.stop
