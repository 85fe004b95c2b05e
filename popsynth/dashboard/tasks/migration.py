"""The job that evaluates migration forecasts, and the settings that a study keeps for it."""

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


def start(stored: StoredStudy, settings: Settings) -> Job:
    plain: dict[str, Any] = _relative(settings, stored).model_dump(mode="json")
    return tasks.start(stored, KIND, title=settings.table.name, lane="slow", **plain)


def latest(stored: StoredStudy) -> Job | None:
    return jobs.latest(stored, KIND)


def latest_finished(stored: StoredStudy) -> Job | None:
    return next(iter(jobs.finished(stored, KIND)), None)


def run(job: Job, out: Path, progress: Progress) -> None:
    from popsynth.migration.evaluate import evaluate

    settings = _absolute(Settings(**job.record.settings), job.stored)
    evaluate(settings, progress=progress).save(out)


def _relative(settings: Settings, stored: StoredStudy) -> Settings:
    """So that the workspace can be moved."""
    paths = {name: path.relative_to(stored.folder) for name, path in settings.files.items()}
    return settings.model_copy(update=paths)


def _absolute(settings: Settings, stored: StoredStudy) -> Settings:
    paths = {name: stored.folder / path for name, path in settings.files.items()}
    return settings.model_copy(update=paths)
