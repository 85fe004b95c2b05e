"""The job that trains a classifier to tell a run's rows from real ones."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from popsynth.core.schema import Unit
from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import Job
from popsynth.progress import Progress
from popsynth.study.references import ReferenceSettings

if TYPE_CHECKING:
    from popsynth.validation import Choice

KIND = "classifier"


def start(source: Job, choice: "Choice", unit: Unit) -> Job:
    """Queue a classifier of the run that `source` made, against a reference."""
    settings = _settings(source, choice, unit)
    return tasks.start(source.stored, KIND, title="Real or synthetic?", **settings)


def find(source: Job, choice: "Choice", unit: Unit) -> Job | None:
    return jobs.latest(source.stored, KIND, **_settings(source, choice, unit))


def run(job: Job, out: Path, progress: Progress) -> None:
    from popsynth.run import Run
    from popsynth.validation import Validation
    from popsynth.validation.classifier import train_classifier

    settings = job.record.settings
    choice = settings["reference"]
    if isinstance(choice, dict):
        choice = ReferenceSettings.model_validate(choice)
    validation = Validation(Run.open(job.named_in("run").output))
    train_classifier(validation.against(choice, settings["unit"]), progress).save(out)


def _settings(source: Job, choice: "Choice", unit: Unit) -> dict[str, Any]:
    reference = choice if isinstance(choice, str) else choice.model_dump(mode="json")
    return {"run": source.id, "reference": reference, "unit": unit}
