"""Turns a project's controls.csv into a study's control tables."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import numpy as np

from popsynth.core import expressions
from popsynth.core.arrays import Bools
from popsynth.core.expressions import Column
from popsynth.core.names import named
from popsynth.core.ranges import label_numbers
from popsynth.core.schema import Unit
from popsynth.errors import InputError, Problem, collecting, listing, raise_errors
from popsynth.populationsim.folder import SETTINGS
from popsynth.populationsim.seeds import Seeds
from popsynth.populationsim.settings import ProjectYaml
from popsynth.populationsim.sources import ProjectInput
from popsynth.study.sections import CellSettings, ControlSettings
from popsynth.tables.read import PlainTable, read_table

MAX_CONTROLS = 2_000
# PopulationSim meets the number of households whatever its importance, and has none below 1.
_TOTAL_IMPORTANCE = 1e9
_MIN_IMPORTANCE = 1.0
_COLUMNS = ("target", "geography", "seed_table", "importance", "control_field", "expression")


@dataclass(frozen=True)
class ProjectControl:
    """One row of controls.csv."""

    target: str
    level: str
    unit: Unit
    importance: float
    field: str
    expression: str
    file: str
    place: str


def read_controls(path: Path, settings: ProjectYaml) -> list[ProjectControl]:
    table = read_table(path)
    names = [table.column(name) for name in _COLUMNS]
    if absent := [name for name, own in zip(_COLUMNS, names, strict=True) if own is None]:
        cause = f"It has no column {listing(absent)}."
        raise InputError(Problem(cause, f"The columns are {listing(_COLUMNS)}.", table.name))
    if len(table.frame) > MAX_CONTROLS:
        cause = f"It has {len(table.frame):,} controls, and the limit is {MAX_CONTROLS:,}."
        raise InputError(Problem(cause, "Merge or remove some.", table.name))

    rows = table.frame[names].itertuples(index=False, name=None)
    importances = table.numbers(str(table.column("importance")))
    controls: dict[str, ProjectControl] = {}
    problems: list[Problem] = []
    for row, (values, importance) in enumerate(zip(rows, importances, strict=True)):
        with collecting(problems, file=table.name, place=table.place(row)):
            control = _control(table, row, values, importance, settings)
            if controls.setdefault(control.target, control) is not control:
                cause = f"{control.target} is also the target of {controls[control.target].place}."
                raise InputError(Problem(cause, "Give each control a name of its own."))
    raise_errors(problems)
    if settings.total_hh_control not in (None, *controls):
        cause = f"{table.name} has no target {settings.total_hh_control}."
        remedy = "Name the control that counts all households."
        raise InputError(Problem(cause, remedy, SETTINGS, "total_hh_control"))
    return list(controls.values())


def _control(
    table: PlainTable, row: int, values: tuple[str, ...], importance: float, settings: ProjectYaml
) -> ProjectControl:
    target, geography, seed_table, given_importance, column, expression = values
    if not (target and column):
        raise InputError(Problem("The target or the control_field is empty.", "Fill it in."))
    level = _one_of(geography, settings.geographies, "geography")
    unit = cast(Unit, _one_of(seed_table, list(expressions.TABLES), "seed_table"))
    if not 0 <= importance < np.inf:
        cause = f'The importance is "{given_importance}".'
        raise InputError(Problem(cause, "Give a positive number, such as 1000."))
    if other := [c for c in expressions.references(expression) if c.table not in (unit, None)]:
        cause = f"The expression reads {listing(other)}, but its seed_table is {unit}."
        raise InputError(Problem(cause, "Correct one of the two."))
    least = _TOTAL_IMPORTANCE if target == settings.total_hh_control else _MIN_IMPORTANCE
    importance = max(float(importance), least)
    return ProjectControl(
        target, level, unit, importance, column, expression, table.name, table.place(row)
    )


def _one_of(given: str, choices: list[str], what: str) -> str:
    if (found := named(given, choices)) is None:
        raise InputError(Problem(f'The {what} is "{given}".', f"Name one of {listing(choices)}."))
    return found


@dataclass
class _Group:
    """Controls of one level that sort the same people into different cells."""

    level: str
    unit: Unit
    columns: list[str]
    covered: Bools
    sum_of: str | None = None
    cells: list[CellSettings] = field(default_factory=list)

    def takes(self, other: "_Group") -> bool:
        """Tell whether the other counts different people by one of the same columns."""
        return (
            (self.level, self.unit) == (other.level, other.unit)
            and not (self.sum_of or other.sum_of)
            and not set(self.columns).isdisjoint(other.columns)
            and not (self.covered & other.covered).any()
        )


def control_tables(
    controls: list[ProjectControl], seeds: Seeds, data: dict[str, ProjectInput]
) -> list[ControlSettings]:
    """Make a table for each total, each sum, and each set of controls that do not overlap."""
    groups: list[_Group] = []
    problems: list[Problem] = []
    for control in controls:
        with collecting(problems, file=control.file, place=control.place):
            alone = _alone(control, seeds, data[control.level])
            seeds.attributes += alone.columns
            if group := next((group for group in groups if group.takes(alone)), None):
                group.columns = list(dict.fromkeys(group.columns + alone.columns))
                group.covered |= alone.covered
                group.cells += alone.cells
            else:
                groups.append(alone)
    raise_errors(problems)

    tables: dict[str, ControlSettings] = {}
    for group in groups:
        source = data[group.level]
        name = group.cells[0].label
        if len(group.cells) > 1:
            by_columns = f"{' x '.join(group.columns)} by {group.level}"
            name = f"{by_columns} ({name})" if by_columns in tables else by_columns
        tables[name] = ControlSettings(
            file=source.path,
            name=name,
            zone=source.column(group.level, SETTINGS, "geographies"),
            level=group.level,
            counts=group.unit,
            cells=group.cells,
            sum_of=group.sum_of,
        )
    return list(tables.values())


def _alone(control: ProjectControl, seeds: Seeds, data: ProjectInput) -> _Group:
    """Make a group of one control: a total, a sum, or the count of those who meet a condition."""
    expression = seeds.expression(control.expression, control.unit, control.file, control.place)
    frame, columns = seeds.frames[control.unit], expressions.columns(expression)
    cell = CellSettings(
        label=control.target,
        column=data.column(control.field, control.file, control.place),
        importance=control.importance,
    )
    total = _Group(control.level, control.unit, [], np.ones(len(frame), bool), cells=[cell])
    # PopulationSim adds up whatever an expression gives, so a bare column of numbers is a sum.
    if columns and expression.strip("() ") == str(Column(control.unit, columns[0])):
        values = label_numbers(frame[columns[0]].cat.categories)
        if (np.isfinite(values) & ~np.isin(values, (0, 1))).any():
            return replace(total, columns=columns, sum_of=columns[0])
    covered = expressions.evaluate(expression, frame, strict=False)
    # `WGTP > 0` says "everyone", and needs no attribute to do so.
    if covered.all():
        return total
    cells = [cell.model_copy(update={"expression": expression})]
    return replace(total, columns=columns, covered=covered, cells=cells)
