"""The job that makes a run."""

from pathlib import Path
from typing import Any

from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.workspace import StoredStudy
from popsynth.generators.methods import TABLES_ALONE, method_named
from popsynth.progress import Progress
from popsynth.study import Study

KIND = "synthesize"


def start(stored: StoredStudy, study: Study, *, title: str = "", **settings: Any) -> Job:
    """Queue a run of `study`. The setting `base` is the id of a run to build on."""
    lane: jobs.Lane = "slow" if method_named(study.method).generator else "quick"
    return tasks.start(
        stored, KIND, title=title or title_of(study), lane=lane, study=study, **settings
    )


def title_of(study: Study) -> str:
    if study.allocation.weights_only:
        return "Survey weighting"
    title = method_named(study.method).title if study.sample.persons else TABLES_ALONE
    return f"{title}, seed {study.seed}"


def finished(stored: StoredStudy) -> list[Job]:
    """The jobs whose `output` is a run folder, newest first."""
    return jobs.finished(stored, KIND)


def run(job: Job, out: Path, progress: Progress) -> None:
    from popsynth.pipeline import synthesize
    from popsynth.run import Run

    settings = job.record.settings
    base = Run.open(job.named_in("base").output) if settings.get("base") else None
    if base and "scenario" in settings:
        from popsynth.scenarios.apply import apply_scenario

        apply_scenario(base, job.study.scenarios[-1], out, progress=progress)
    else:
        synthesize(job.study, out, progress=progress, models=job.stored.models, base=base)
