"""The job that evaluates migration forecasts, and the settings that a study keeps for it."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError, Problem
from popsynth.files import write_whole
from popsynth.migration.settings import Settings
from popsynth.progress import Progress

KIND = "migration"
_DRAFT_FILE = "migration.json"
_EFFORT = {"folds", "repeats", "paper", "epochs", "trials", "seed"}


class _Draft(BaseModel):
    format_version: Literal[1] = 1
    settings: Settings


def draft(stored: StoredStudy) -> Settings | None:
    """The settings as the planner last left them."""
    try:
        kept = _Draft.model_validate_json((stored.folder / _DRAFT_FILE).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        cause = "The migration settings are damaged, or of a later format."
        raise InputError(Problem(cause, "Upload the table again.", _DRAFT_FILE)) from None
    return _absolute(kept.settings, stored)


def save_draft(stored: StoredStudy, settings: Settings) -> None:
    kept = _Draft(settings=_relative(settings, stored))
    with stored.locked():
        write_whole(stored.folder / _DRAFT_FILE, kept.model_dump_json(indent=1))


def use_table(stored: StoredStudy, table: Path) -> None:
    """Guess the table's columns afresh. Only the training settings are kept from before."""
    from popsynth.migration.panel import guess_settings

    settings = guess_settings(table)
    with suppress(InputError):  # A new table is also the remedy for damaged settings.
        if earlier := draft(stored):
            settings = settings.model_copy(update=earlier.model_dump(include=_EFFORT))
    save_draft(stored, settings)
    stored.drop_unused_files()


def start(stored: StoredStudy, settings: Settings) -> Job:
    plain: dict[str, Any] = _relative(settings, stored).model_dump(mode="json")
    return tasks.start(stored, KIND, title=settings.table.name, lane="slow", **plain)


def is_outdated(job: Job) -> bool:
    """Whether the table or a setting was changed after this job was started.

    A stored file's path holds a digest of its content, so the settings stand for the tables too.
    """
    return draft(job.stored) not in (None, _settings_of(job))


def unfinished(stored: StoredStudy) -> Job | None:
    """The newest job if it is at work, or if it stopped and its settings still stand."""
    job = jobs.latest(stored, KIND)
    if job is None or job.status == "done":
        return None
    return job if job.active or not is_outdated(job) else None


def latest_finished(stored: StoredStudy) -> Job | None:
    return next(iter(jobs.finished(stored, KIND)), None)


def forecasts_in_people(stored: StoredStudy) -> dict[str, Path]:
    """The finished forecasts by a numbered title, newest first. A rate is no number of movers."""
    from popsynth.migration.evaluation import Evaluation
    from popsynth.migration.unit import PEOPLE

    done, found = jobs.finished(stored, KIND), {}
    for at, job in enumerate(done):
        with suppress(InputError):  # The Migration page says what is wrong with it.
            if Evaluation.open(job.output).unit == PEOPLE:
                found[f"{len(done) - at}. {job.record.title}"] = job.output / "forecasts.csv"
    return found


def run(job: Job, out: Path, progress: Progress) -> None:
    from popsynth.migration.evaluate import evaluate

    evaluate(_settings_of(job), progress=progress).save(out)


def _settings_of(job: Job) -> Settings:
    return _absolute(Settings(**job.record.settings), job.stored)


def _relative(settings: Settings, stored: StoredStudy) -> Settings:
    """So that the workspace can be moved."""
    paths = {name: path.relative_to(stored.folder) for name, path in settings.files.items()}
    return settings.model_copy(update=paths)


def _absolute(settings: Settings, stored: StoredStudy) -> Settings:
    paths = {name: stored.folder / path for name, path in settings.files.items()}
    return settings.model_copy(update=paths)
