"""A plain table: one header, then a record a row."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from popsynth.arrays import Floats, Ints
from popsynth.errors import Problem, listing
from popsynth.tables import numbers
from popsynth.tables.body import find_body
from popsynth.tables.formats import read_sheets
from popsynth.tables.sheet import Column, Sheet, column_letters
from popsynth.tables.text import plain

_LABELS_SEEN = 500


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    """The file's name."""
    frame: pd.DataFrame
    """Categoricals of stripped text, in order of appearance, never null and "" where empty.

    A column of numbers has them in one spelling (1234.5), and codes are untouched.
    """
    names: tuple[str, ...]
    """Every column of the file, whether or not it was asked for."""
    problems: tuple[Problem, ...]
    """Notes and warnings on what was left out or guessed."""
    _sheet: Sheet
    _rows: Ints

    def place(self, row: int) -> str:
        """Where a row of `frame` is in the file: `row 14`."""
        return self._sheet.place(int(self._rows[row]))

    def column(self, name: str) -> str | None:
        """The column of that name, whatever its letter case and spacing."""
        if name in self.frame.columns:
            return name
        return next((own for own in self.frame.columns if plain(own) == plain(name)), None)

    def numbers(self, column: str) -> Floats:
        """A column's values, with NaN where a cell is not a number."""
        text = self.frame[column].cat
        return numbers.values(pa.array(text.categories, pa.string()))[text.codes.to_numpy()]


def read_table(path: Path | str, columns: Collection[str] | None = None) -> Table:
    """Read the table in a file of any of `formats.EXTENSIONS`, or raise `InputError`.

    `columns` keeps only those that the file has of these, whatever their case and spacing.
    """
    path = Path(path)
    sheet, problems = _main_sheet(read_sheets(path), path.name)
    sheet.columns[:] = [column.stripped() for column in sheet.columns]
    header, rows, notes = find_body(sheet, path.name)
    problems += notes
    kept = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows
    wanted = None if columns is None else set(map(plain, columns))
    names: dict[str, None] = {}
    body: dict[str, Column] = {}
    for number in range(len(sheet.columns)):
        whole = sheet.columns.pop(0)
        if not (name := " ".join(whole[header].split())):
            if not whole.filled()[kept].any():
                continue
            name = f"column {column_letters(number)}"
        if name in names:
            cause = f'Two columns are named "{name}"; the later one is read as'
            name = f"{name} {column_letters(number)}"
            problems.append(Problem(f'{cause} "{name}".', file=path.name, severity="warning"))
        names[name] = None
        if wanted is None or plain(name) in wanted:
            body[name] = whole.take(kept)
    problems += respell(body, sheet.separator, path.name)
    frame = pd.DataFrame({name: body.pop(name).categorical() for name in list(body)}, copy=False)
    return Table(path.name, frame, tuple(names), tuple(problems), sheet, rows)


def _main_sheet(sheets: list[Sheet], file: str) -> tuple[Sheet, list[Problem]]:
    """The first sheet that is not far smaller than the largest, as a sheet of notes is."""
    sizes = [len(sheet) * (len(sheet.columns) - 0.9) for sheet in sheets]
    first, *others = (s for s, size in zip(sheets, sizes, strict=True) if size >= max(sizes) / 4)
    if not others:
        return first, []
    cause = f'"{first.name}" was read, and not {listing(s.name for s in others)}.'
    return first, [Problem(cause, "To use another, save it as a file.", file, severity="warning")]


def respell(body: dict[str, Column], separator: str, file: str) -> list[Problem]:
    """Give the numbers of each numeric column one spelling, in place."""
    seen = {name: column.labels[:_LABELS_SEEN] for name, column in body.items()}
    # A third of the labels leaves room for "", "NA" and the like.
    numeric = {
        name: labels
        for name, labels in seen.items()
        if (len(body[name].labels) > _LABELS_SEEN or numbers.matches(labels, r"\d\D+\d|−\d").any())
        and np.mean(numbers.is_number(labels)) >= 1 / 3
    }
    shown = [numbers.shown_mark(labels) for labels in numeric.values()]
    problems = []
    for name, labels in numeric.items():
        mark = numbers.likely_mark(labels, shown, separator)
        if mark is None:
            example = labels.filter(numbers.doubtful(labels))[0].as_py()
            mark = "," if "," in example and separator == ";" else "."
            read = numbers.respelled(pa.array([example]), mark)[0].as_py()
            remedy = "If that is wrong, save the file without marks between thousands."
            cause = f"{example} is read as {read}."
            problems.append(Problem(cause, remedy, file, f"column {name}", "warning"))
        spelt = numbers.respelled(body[name].labels, mark)
        body[name] = body[name].relabelled(spelt)
    return problems
