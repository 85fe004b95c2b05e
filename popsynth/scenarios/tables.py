"""A lever's control file, read as a study's is and placed on the run's zones."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from popsynth.arrays import Bools
from popsynth.controls.table import ControlTable
from popsynth.errors import InputError, Problem, listing, raise_errors
from popsynth.files import digest
from popsynth.geography import WHOLE
from popsynth.inputs import review
from popsynth.repopulate.zones import rows_of
from popsynth.scenarios.baseline import CHOSEN, Baseline
from popsynth.scenarios.zones import level_of_column, located
from popsynth.study import Study
from popsynth.study.controls import ControlSettings
from popsynth.study.scenario import Table

_YEAR_MARK = " / "
_Reading = tuple[tuple[ControlTable, ...], tuple[str, ...], tuple[Problem, ...]]
"""A file's tables, years and warnings."""


def read_controls(
    baseline: Baseline, lever: Table, zones: Bools
) -> tuple[list[ControlTable], list[Problem]]:
    """The file's tables, with the rows that reach these zones, and its warnings."""
    tables, years, problems = _reading(baseline.study, lever.file)
    year = _year(lever, years)
    return [_placed(baseline, table, year, zones) for table in tables], list(problems)


def years_in(baseline: Baseline, file: Path) -> tuple[str, ...]:
    return _reading(baseline.study, file)[1]


def _reading(study: Study, file: Path) -> _Reading:
    if not file.is_file():
        raise InputError(Problem("There is no such file.", "Check its path.", file.name))
    # A file named as one of the study's is read in the same way.
    alike = [
        settings.model_copy(update={"file": file, "year": None, "scale_to": None, "level": None})
        for settings in study.controls
        if settings.file.name == file.name
    ]
    alone = Study(
        sample=study.sample,
        categories=study.categories,
        controls=alike or [ControlSettings(file=file)],
    ).updated(geography={"sample_area": ""})
    return _read(alone.model_dump_json(), digest(file))


@lru_cache(maxsize=32)
def _read(settings: str, _digest: str) -> _Reading:
    """The digest is only part of the key, so that an edited file is read again."""
    study = Study.model_validate_json(settings)
    found, name = review(study, excerpt=True), study.controls[0].file.name
    raise_errors(found.problems)
    inputs = found.inputs
    assert inputs is not None
    years = tuple(sorted({year for figures in found.figures for year in figures.years}))
    warnings = tuple(p for p in inputs.problems if p.file == name and p.severity == "warning")
    return tuple(table for table in inputs.controls if not table.group_quarters), years, warnings


def _year(lever: Table, years: tuple[str, ...]) -> str | None:
    if lever.year is None and len(years) <= 1:
        return next(iter(years), None)
    if str(lever.year) not in years:
        cause = f"It has the years {listing(years, most=12)}." if years else "It has no years."
        remedy = "Choose one of them." if years else "Leave the year out."
        raise InputError(Problem(cause, remedy, lever.file.name))
    return str(lever.year)


def _placed(
    baseline: Baseline, table: ControlTable, year: str | None, zones: Bools
) -> ControlTable:
    """One year's rows of the table on the run's zones, less those that reach none of `zones`."""
    if absent := [name for name in table.attributes if name not in baseline.pool.attributes]:
        cause = f"It counts by {listing(absent)}, which the run does not have."
        raise InputError(Problem(cause, "Run the study with that attribute first.", table.name))
    labels = dict(enumerate(table.zones))
    if year:
        parts = {row: label.rpartition(_YEAR_MARK) for row, label in labels.items()}
        labels = {row: zone or WHOLE for row, (zone, _, its) in parts.items() if its == year}
    names, geography = tuple(labels.values()), baseline.geography
    if names == (WHOLE,):
        # A table without zones is for the chosen ones together.
        level, row_of_zone = WHOLE if zones.all() else CHOSEN, np.where(zones, 0, -1)
    else:
        own_level = level_of_column(geography, table.level.partition(_YEAR_MARK)[0], names)
        level, row_of_zone = located(geography, names, own_level)
    targets = table.targets[list(labels)]
    table = replace(table, level=level, zones=names, targets=targets, row_of_zone=row_of_zone)
    if not (table := rows_of(table, zones)).zones:
        raise InputError(Problem("It has none of the lever's zones.", "Choose others.", table.name))
    return table
