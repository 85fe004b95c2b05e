"""The job that evaluates migration forecasts, and the settings that a study keeps for it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError, Problem, Remedy
from popsynth.migration.settings import Settings
from popsynth.progress import Progress
from popsynth.study.document import Document

KIND = "migration"
_EARLIER_FILE = "migration.json"
_TRAINING = {"folds", "repeats", "paper", "epochs", "trials", "seed"}


class MigrationDraft(Document):
    """The settings as the planner last left them. There are none until a table is uploaded."""

    FILE: ClassVar[str] = "migration.toml"

    settings: Settings | None = None


def draft(stored: StoredStudy) -> Settings | None:
    """Load the study's migration settings, converting the JSON file of an earlier release."""
    with stored.locked():
        if (earlier := stored.folder / _EARLIER_FILE).exists():
            try:
                settings = Settings.checked(json.loads(earlier.read_bytes())["settings"])
            except (ValueError, KeyError, TypeError):
                cause, remedy = "The migration settings are damaged.", "Upload the table again."
                raise InputError(Problem(cause, remedy, _EARLIER_FILE)) from None
            path = stored.folder / MigrationDraft.FILE
            MigrationDraft(settings=_absolute(settings, stored)).save(path)
            earlier.unlink()
    return stored.settings(MigrationDraft).settings


def save_draft(stored: StoredStudy, settings: Settings) -> None:
    (stored.folder / _EARLIER_FILE).unlink(missing_ok=True)
    stored.change_settings(MigrationDraft, lambda _: MigrationDraft(settings=settings))


def use_table(stored: StoredStudy, paths: list[Path]) -> None:
    """Guess the new table's columns. Only the training options are kept from before."""
    from popsynth.migration.panel import guess_settings

    settings = guess_settings(paths[0])
    with suppress(InputError):  # A new table also mends damaged settings.
        if earlier := draft(stored):
            settings = settings.model_copy(update=earlier.model_dump(include=_TRAINING))
    save_draft(stored, settings)


def use_auxiliary(stored: StoredStudy, settings: Settings, path: Path | None) -> None:
    """Add a table of larger places and guess its target, or remove that table."""
    from popsynth.migration.panel import guess_column, table_of

    changes = {"auxiliary": path, "auxiliary_target": None, "auxiliary_sheet": None}
    settings = settings.model_copy(update=changes)
    try:
        target = path and guess_column(table_of(settings, auxiliary=True), "target")
    except InputError as error:
        if not error.problems[0].remedies:
            raise
        target = None
    save_draft(stored, settings.model_copy(update={"auxiliary_target": target}))


def answer(stored: StoredStudy, seen: Settings, remedy: Remedy) -> None:
    """Apply an answer. Another sheet has other columns, so those are guessed again."""
    from popsynth.migration.panel import guess_settings

    settings = remedy.applied(seen)
    if settings.sheet != seen.sheet:
        guessed = guess_settings(settings.table, sheet=settings.sheet, encoding=settings.encoding)
        columns = {"place", "year", "target", "population", "current", "exclude", "lag"}
        settings = settings.model_copy(update=guessed.model_dump(include=columns))
    save_draft(stored, settings)


def start(stored: StoredStudy, settings: Settings) -> Job:
    # Paths are relative, so that the workspace can be moved.
    paths = {name: path.relative_to(stored.folder) for name, path in settings.files.items()}
    plain = settings.model_copy(update=paths).model_dump(mode="json")
    return tasks.start(stored, KIND, title=settings.table.name, lane="slow", **plain)


def is_outdated(job: Job) -> bool:
    """Whether the table or a setting was changed after this job was started.

    A stored file's path holds a digest of its content, so the settings stand for the tables too.
    """
    return draft(job.stored) not in (None, _settings_of(job))


def unfinished(stored: StoredStudy) -> Job | None:
    """Return the newest job if it is running, or if it stopped and its settings are unchanged."""
    job = jobs.latest(stored, KIND)
    if job is None or job.status == "done":
        return None
    return job if job.active or not is_outdated(job) else None


def latest_finished(stored: StoredStudy) -> Job | None:
    return next(iter(jobs.finished(stored, KIND)), None)


def forecasts_in_people(stored: StoredStudy) -> dict[str, Path]:
    """List the finished forecasts by numbered title, newest first, leaving out rates."""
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


def _absolute(settings: Settings, stored: StoredStudy) -> Settings:
    paths = {name: stored.folder / path for name, path in settings.files.items()}
    return settings.model_copy(update=paths)
