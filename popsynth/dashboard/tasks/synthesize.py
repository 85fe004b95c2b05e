"""The job that makes a run."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError
from popsynth.generators.methods import IMPORTED, TABLES_ALONE, method_named
from popsynth.progress import Progress
from popsynth.study import Study

KIND = "synthesize"
_INPUTS = {"size", "sample", "preparation", "controls", "categories", "geography"}


def start(stored: StoredStudy, study: Study, *, title: str = "", **settings: Any) -> Job:
    """Queue a run of `study`. The setting `base` is the id of a run to build on."""
    lane: jobs.Lane = "slow" if method_named(study.method).generator else "quick"
    return tasks.start(
        stored, KIND, title=title or title_of(study), lane=lane, study=study, **settings
    )


def start_import(stored: StoredStudy, study: Study) -> Job:
    """Queue a run that is the study's sample as it is. Controls added later do not outdate it."""
    return start(stored, study.updated(method=IMPORTED.name), imported=True)


def has_import(stored: StoredStudy) -> bool:
    return any(job.record.settings.get("imported") for job in finished(stored))


def title_of(study: Study) -> str:
    if study.is_import:
        return IMPORTED.title
    if study.allocation.weights_only:
        return "Survey weighting"
    title = method_named(study.method).title if study.sample.persons else TABLES_ALONE
    return f"{title}, seed {study.seed}"


def finished(stored: StoredStudy) -> list[Job]:
    """The jobs whose `output` is a run folder, newest first."""
    return jobs.finished(stored, KIND)


def is_outdated(job: Job) -> bool:
    """Whether the sample or the controls have changed since it, or the run under it, was made."""
    settings = job.record.settings
    if settings.get("base"):
        return job.named_in("base").exists and is_outdated(job.named_in("base"))
    if settings.keys() - {"batch", "years"}:
        return False  # It has inputs of its own.
    inputs = _inputs_of_years if "years" in settings else _inputs
    with suppress(InputError):
        return inputs(job.study) != inputs(job.stored.study)
    return False


def _inputs_of_years(study: Study) -> tuple[object, ...]:
    """A run of target years has no zones, and its controls come from the later surveys."""
    from popsynth.validation.years import dated

    inputs, surveys = _inputs(study), dated(study.references).items()
    return (
        [inputs[key] for key in ("sample", "preparation", "categories")],
        {year: survey.model_dump(exclude={"title"}) for year, survey in surveys},
    )


def _inputs(study: Study) -> dict[str, Any]:
    """A stored file's path holds the digest of its content, so settings stand for files too."""
    harmless = {"sample": {"persons_only"}, "geography": {"shapes"}}
    return study.model_dump(include=_INPUTS, exclude=harmless)


def corrected(job: Job) -> Study:
    """The study as it is now, with the method and seed that the run is named for."""
    if job.record.settings.keys() - {"batch"}:
        return job.study
    then = job.study
    return job.stored.study.updated(
        method=then.method,
        seed=then.seed,
        sample={"persons_only": then.sample.persons_only},
        allocation={"weights_only": then.allocation.weights_only},
    )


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
