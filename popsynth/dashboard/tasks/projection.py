"""The projection's settings that a study keeps, and the way from a projected year to a run."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from popsynth.dashboard.tasks.scenario import Shelf
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError, Remedy
from popsynth.files import scratch
from popsynth.projection.settings import ProjectionSettings
from popsynth.study.scenario import Scenario

if TYPE_CHECKING:
    from popsynth.projection.result import Projection

_ABOUT_HISTORY = (
    "first_year",
    "missing_years",
    "missing_zones",
    "missing_cells",
    "changed_bands",
    "jumps",
)
_ANSWERS = (*_ABOUT_HISTORY, "regional_as", "migration_as", "add_up", "year_of", "layouts")


def draft(stored: StoredStudy) -> ProjectionSettings:
    return stored.settings(ProjectionSettings)


def change(stored: StoredStudy, **changes: Any) -> None:
    """Save changes, and drop the answers that were about a table that has changed."""

    def edit(before: ProjectionSettings) -> ProjectionSettings:
        after = before.updated(**changes)
        if after.history != before.history:
            after = after.updated(**dict.fromkeys(_ABOUT_HISTORY))
        if (after.history, after.regional) != (before.history, before.regional):
            kept = {table.name for table in after.tables if table in before.tables}
            layouts = {name: own for name, own in after.layouts.items() if name in kept}
            dated = {name: year for name, year in after.year_of.items() if name in kept}
            after = after.updated(regional_as=None, add_up=(), layouts=layouts, year_of=dated)
        if after.migration != before.migration:
            after = after.updated(migration_as=changes.get("migration_as"))
        return after

    stored.change_settings(ProjectionSettings, edit)


def add_history(stored: StoredStudy, files: list[Path]) -> None:
    """Add tables to the history. Each replaces any table of the same name."""
    kept, names = [], {file.name for file in files}
    with suppress(InputError):
        kept = [own for own in draft(stored).history if own.name not in names]
    change(stored, history=[*kept, *dict.fromkeys(files)])


def answer(stored: StoredStudy, seen: ProjectionSettings, remedy: Remedy) -> None:
    """Apply an answer, unless another tab has changed the tables that it was about."""
    stored.change_settings(
        ProjectionSettings, lambda now: remedy.applied(now) if now.tables == seen.tables else now
    )


def without_answers(stored: StoredStudy) -> None:
    unset = ProjectionSettings()
    change(stored, **{name: getattr(unset, name) for name in _ANSWERS})


def has_answers(settings: ProjectionSettings) -> bool:
    return any(getattr(settings, name) for name in _ANSWERS)


def year_files(shelf: Shelf, projection: "Projection", year: int) -> dict[str, Path]:
    """Store one year's files with the run, so that its scenario outlives the tables."""
    from popsynth.projection.result import CELLS_FILE, RECORD_FILE

    with scratch() as folder:
        projection.write_cells(folder, [year])
        return {"file": shelf.keep(folder / CELLS_FILE), "record": shelf.keep(folder / RECORD_FILE)}


def scenario_of(files: dict[str, Path], year: int, variant: str, headship: float) -> Scenario:
    name = f"The year {year}" + ("" if variant == "middle" else f", {variant}")
    lever = {"kind": "projection", "year": year, "variant": variant, "headship": headship}
    return Scenario.checked({"name": name, "levers": [lever | files]})
