"""One of the sample's files, with its weight column."""

import re
from collections.abc import Collection, Iterable, Mapping
from copy import copy
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.names import named, normalize_name
from popsynth.core.pool import numbers
from popsynth.core.schema import MISSING_LABELS, Unit
from popsynth.errors import InputError, Problem, Remedy, Severity, blaming, listing
from popsynth.tables.frames import Frame
from popsynth.tables.limits import LARGEST
from popsynth.tables.read import read_table

_SHEET = r"(tbl)?\d*({})(data|file|table)?\d*(\.\w+)?"
_SHEETS = {
    "households": _SHEET.format("households?|hh|hhlds?"),
    "persons": _SHEET.format("persons?|pers?|people|individuals?|(household|hh)?members"),
}
# Common words for a weight, then the names that PUMS, IPUMS, NHANES, NHTS and EU-SILC use.
_WEIGHT = re.compile(
    r"weight|wgh?t|(^|[^a-z])wt|wt($|[^a-z])|gewicht|vikt|poids|pond(er|$)|^peso|expan|^(exp_?)?factor$"
    r"|^exp_?fac|^(rb050|pb040|db090)$",
    re.IGNORECASE,
)
_OF_A_BODY = re.compile(r"birth|body|over|under|loss|gain|kg|lbs?$|pounds|gram|^bwt", re.IGNORECASE)


class SampleFile:
    """`frame` keeps the file's row numbers as its index, so that a problem can name its rows."""

    def __init__(
        self,
        path: Path | Frame,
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
        return any(re.fullmatch(_SHEETS[unit], normalize_name(name)) for name in self._table.sheets)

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
        with blaming(self.name, expression):
            return expressions.evaluate(expression, self.frame)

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


def looks_like_weight(name: str) -> bool:
    return bool(_WEIGHT.search(name)) and not _OF_A_BODY.search(name)


def weight_columns(source: SampleFile) -> list[str]:
    """The columns that could be the weight, without its numbered replicates."""
    named = [name for name in source.frame.columns if looks_like_weight(name)]
    stems = [name.lower().rstrip("0123456789") for name in named]
    single = [n for n, s in zip(named, stems, strict=True) if stems.count(s) < 5 or s == n.lower()]
    return [name for name in single if (source.numbers(name) > 0).any()]


def guess_weight(source: SampleFile) -> str | None:
    """The weight column, if the file has one; an `InputError` asks where that is in doubt."""
    found = weight_columns(source)
    named = source.find("weight")
    doubt = f"{listing(found)} each look like the weight."
    if named is not None:
        values, others = source.numbers(named), [name for name in found if name != named]
        if source.find("height") and (others or np.nanmedian(values) < 400):
            doubt = f"{named} stands beside a height, so it may be what people weigh."
        elif others and (values == values[0]).all():
            doubt = f"{named} is the same in every row, and {listing(others)} may be the weight."
        elif others and np.isnan(values).any():
            doubt = f"{named} has gaps, and {listing(others)} may be the weight."
        else:
            return named
    elif len(found) < 2:
        return found[0] if found else None
    labels = {name: f"{name} is the weight" for name in found} | {"": "All rows weigh alike"}
    answers = tuple(Remedy(label, {("sample", "weight"): name}) for name, label in labels.items())
    remedy = f"Choose {listing([*found, 'none'], last='or')} as the weight."
    raise InputError(Problem(doubt, remedy, source.name, setting="sample.weight", remedies=answers))


def read_weights(source: SampleFile, column: str) -> Floats:
    """The weights, with 0 for one that is missing. A weight that is wrong is reported."""
    weights = source.numbers(column)
    blank = source.frame[column].isin(MISSING_LABELS).to_numpy()
    wrong = ~blank & ~((weights >= 0) & (weights <= LARGEST))
    if wrong.any():
        cause = f'{column} is "{source.frame[column][wrong].iloc[0]}", which cannot be a weight.'
        source.report(cause, f"A weight is a number from 0 to {LARGEST:,}.", rows=wrong)
    return np.where(blank | wrong, 0.0, weights)
