"""One of the sample's files, as it is narrowed down to the rows and columns that are used."""

import re
from collections.abc import Collection, Iterable, Mapping
from copy import copy
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from popsynth import expressions
from popsynth.arrays import Bools, Floats, Ints
from popsynth.errors import InputError, Problem, Severity, listing
from popsynth.pool import Unit, numbers
from popsynth.tables.read import read_table
from popsynth.tables.text import named, plain

_SHEET = r"(tbl)?\d*({})(data|file|table)?\d*(\.\w+)?"
_SHEETS = {
    "households": _SHEET.format("households?|hh|hhlds?"),
    "persons": _SHEET.format("persons?|pers?|people|individuals?|(household|hh)?members"),
}


class SampleFile:
    """`frame` keeps the file's row numbers as its index, so that a problem can name its rows."""

    def __init__(
        self,
        path: Path,
        unit: Unit,
        rename: Mapping[str, str],
        problems: list[Problem],
        columns: Collection[str] | None,
    ) -> None:
        self._table = read_table(path, columns, _SHEETS[unit])
        self.unit, self.problems = unit, problems
        self.frame = self._table.frame
        problems += self._table.problems
        found = {self.find(old.removeprefix(f"{unit}.")): new for old, new in rename.items()}
        self.frame = self.frame.rename(columns=found, copy=False)
        if repeated := list(self.frame.columns[self.frame.columns.duplicated()]):
            cause = f"After renaming, two columns are called {listing(repeated)}."
            raise InputError(Problem(cause, "Give each a name of its own.", self.name))

    def has_sheet_of(self, unit: Unit) -> bool:
        return any(re.fullmatch(_SHEETS[unit], plain(name)) for name in self._table.sheets)

    @property
    def name(self) -> str:
        return self._table.name

    def find(self, name: str) -> str | None:
        """The column of that name, whatever its letter case and spacing."""
        return named(name, self.frame.columns)

    def require(self, name: str, role: str) -> str:
        if (column := self.find(name)) is None:
            cause = f'There is no column "{name}" to use as {role}.'
            remedy = f"The file has {listing(self.frame.columns, most=20)}."
            raise InputError(Problem(cause, remedy, self.name))
        return column

    def numbers(self, column: str) -> Floats:
        return numbers(self.frame[column])

    def where(self, expression: str) -> Bools:
        """Which rows meet the condition."""
        try:
            return expressions.evaluate(expression, self.frame)
        except InputError as error:
            found = (Problem(p.cause, p.remedy, self.name, expression) for p in error.problems)
            raise InputError(*found) from None

    def keep(self, rows: Bools | Ints) -> None:
        if rows.dtype != bool:
            self.frame = self.frame.take(rows)
        elif not rows.all():
            self.frame = self.frame.take(np.flatnonzero(rows))

    def split_off(self, columns: list[str], rows: Ints) -> Self:
        """Move these columns, at these rows, to a source of their own."""
        other = copy(self)
        other.frame, self.frame = self.frame[columns].take(rows), self.frame.drop(columns=columns)
        return other

    def report(
        self, cause: str, remedy: str = "", severity: Severity = "error", rows: Bools | None = None
    ) -> None:
        """Add a problem, unless `rows` is given and holds none."""
        if rows is not None and not rows.any():
            return
        place = "" if rows is None else self._places(self.frame.index[rows])
        self.problems.append(Problem(cause, remedy, self.name, place, severity))

    def _places(self, rows: pd.Index) -> str:
        shown: Iterable[str] = map(self._table.place, rows[:3])
        return listing([*shown, *([f"{len(rows) - 3:,} more"] if len(rows) > 3 else [])])
