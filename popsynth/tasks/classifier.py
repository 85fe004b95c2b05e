"""The job that trains a classifier to tell a run's rows from real ones."""

from pathlib import Path
from typing import TYPE_CHECKING

from popsynth import jobs, tasks
from popsynth.jobs import Job
from popsynth.pool import Unit
from popsynth.progress import Progress
from popsynth.study.references import ReferenceSettings

if TYPE_CHECKING:
    from popsynth.validation import Choice

KIND = "classifier"


def start(made: Job, choice: "Choice", unit: Unit) -> Job:
    title = "Real or synthetic?"
    return tasks.start(
        made.stored, KIND, title=title, run=made.id, reference=_stored(choice), unit=unit
    )


def find(made: Job, choice: "Choice", unit: Unit) -> Job | None:
    found = jobs.jobs_of(made.stored, KIND, run=made.id, reference=_stored(choice), unit=unit)
    return next(iter(found), None)


def run(job: Job, out: Path, progress: Progress) -> None:
    from popsynth.run import Run
    from popsynth.validation import Validation
    from popsynth.validation.classifier import find_giveaways

    settings = job.record.settings
    choice = settings["reference"]
    if isinstance(choice, dict):
        choice = ReferenceSettings.model_validate(choice)
    validation = Validation(Run.open(Job(job.folder.with_name(settings["run"])).output))
    find_giveaways(validation.against(choice, settings["unit"]), progress).save(out)


def _stored(choice: "Choice") -> object:
    return choice if isinstance(choice, str) else choice.model_dump(mode="json")
