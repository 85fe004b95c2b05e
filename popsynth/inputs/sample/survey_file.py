"""One of the sample's files."""

import re
from collections.abc import Collection, Iterable
from copy import copy
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.comparisons import Spellings
from popsynth.core.names import named, normalize_name
from popsynth.core.pool import numbers
from popsynth.core.schema import Unit
from popsynth.errors import InputError, Problem, Severity, blaming, listing
from popsynth.study.sections import SampleSettings
from popsynth.tables.frames import Frame
from popsynth.tables.read import NOTES, AnswerKeys, read_table

_SHORT = r"(tbl)?\d*({})(data|file|table)?\d*(\.\w+)?"
_PEOPLE = ".*(person|people|individual|member).*"
SHEETS = {
    "households": rf"(?!{_PEOPLE}|{NOTES})(.*household.*|{_SHORT.format('hh|hhlds?')}|psamh.*)",
    "persons": rf"(?!{NOTES})({_PEOPLE}|{_SHORT.format('pers?')}|psamp.*)",
}


class SampleFile:
    """An open file. `frame` is indexed by the file's row numbers, so a problem can name them."""

    def __init__(
        self,
        path: Path | Frame,
        unit: Unit,
        settings: SampleSettings,
        problems: list[Problem],
        columns: Collection[str] | None,
    ) -> None:
        rename = settings.rename
        self._asking = AnswerKeys(unit, ("sample", "sheets", unit), ("sample", "decimal"))
        with blaming(path.name):
            self._table = read_table(
                path,
                columns,
                SHEETS[unit],
                sheet=settings.sheets.get(unit),
                encoding=settings.encoding,
                decimal=settings.decimal,
                asking=self._asking,
            )
        self.unit, self.problems = unit, problems
        self.name, self.sheet = self._table.name, self._table.sheet
        self.frame, self.sheets = self._table.frame, self._table.sheets
        self.spellings: Spellings | None = None
        """What the page calls its categories, which conditions may name."""
        if doubt := next(iter(self._table.doubts.values()), None):
            raise InputError(doubt)
        problems += self._table.problems
        found = {self.find(old.removeprefix(f"{unit}.")): new for old, new in rename.items()}
        self.frame = self.frame.rename(columns=found, copy=False)
        if repeated := list(self.frame.columns[self.frame.columns.duplicated()]):
            cause = f"After renaming, two columns are called {listing(repeated)}."
            raise InputError(Problem(cause, "Give each a name of its own.", self.name))

    def has_sheet_of(self, unit: Unit) -> bool:
        return any(re.fullmatch(SHEETS[unit], normalize_name(name)) for name in self._table.sheets)

    def which_sheet(self) -> Problem:
        return self._asking.which_sheet(list(self.sheets), self.name)

    def find(self, name: str) -> str | None:
        """Return the column of that name, whatever its letter case and spacing."""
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
        """Mark the rows that meet the condition."""
        with blaming(self.name, expression):
            return expressions.evaluate(expression, self.frame, self.spellings)

    def keep(self, rows: Bools) -> None:
        if not rows.all():
            self.frame = self.frame.take(np.flatnonzero(rows))

    def split_off(self, columns: list[str], rows: Ints) -> Self:
        """Move these columns, at these rows, to a file of their own."""
        other = copy(self)
        other.frame, self.frame = self.frame[columns].take(rows), self.frame.drop(columns=columns)
        return other

    def report(
        self,
        cause: str,
        remedy: str = "",
        severity: Severity = "error",
        rows: Bools | None = None,
        *,
        setting: str = "",
    ) -> None:
        """Add a problem, unless `rows` is given and holds none."""
        if rows is not None and not rows.any():
            return
        place = "" if rows is None else self._places(self.frame.index[rows])
        self.problems.append(Problem(cause, remedy, self.name, place, severity, setting))

    def _places(self, rows: pd.Index) -> str:
        shown: Iterable[str] = map(self._table.place, rows[:3])
        return listing([*shown, *([f"{len(rows) - 3:,} more"] if len(rows) > 3 else [])])
