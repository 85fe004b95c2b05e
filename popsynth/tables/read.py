"""Reads a plain table, such as a sample or a crosswalk: one header, then one record a row."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from popsynth.core.arrays import Floats, Ints
from popsynth.core.names import named, normalize_name
from popsynth.core.ranges import label_numbers
from popsynth.errors import InputError, Key, Problem, Remedy, blaming, listing, located
from popsynth.tables import numbers
from popsynth.tables.body import find_body
from popsynth.tables.formats import read_sheets
from popsynth.tables.frames import Frame, as_input
from popsynth.tables.sheet import Sheet, SheetColumn, column_letters, each_column, stacked

_LABELS_SEEN = 500
_HEADER_WITHIN = 30
NOTES = ".*(code|label|note|dictionary|variable|about|summary)"
"""The pattern for the name of a sheet that only describes the data."""


class AnswerKeys(NamedTuple):
    """What a file holds, and the keys of the settings that answer questions about it."""

    holds: str = "table"
    sheet: Key = ()
    decimal: Key = ()

    def which_sheet(self, sheets: Collection[str], file: str) -> Problem:
        cause = f"Which of its sheets holds the {self.holds}?"
        otherwise = f"Save it as a file of its own: it may be {listing(sheets, last='or')}."
        return _question(cause, file, self.sheet, {name: name for name in sheets}, otherwise)

    def which_number(self, example: str, column: str, file: str) -> Problem:
        cause, answers = f"What number is {example}?", numbers.readings(example)
        otherwise = "Save the file as a workbook of numbers, or with no marks between thousands."
        asked = _question(cause, file, self.decimal, answers, otherwise)
        return replace(asked, place=f"column {column}")


def _question(
    cause: str, file: str, key: Key, answers: Mapping[str, str], otherwise: str
) -> Problem:
    if not key:
        return Problem(cause, otherwise, file)
    remedies = tuple(Remedy(label, {key: value}) for label, value in answers.items())
    setting = ".".join([part for part in key if isinstance(part, str)][:2])
    return Problem(cause, "", file, setting=setting, remedies=remedies)


@dataclass(frozen=True, eq=False, repr=False)
class PlainTable:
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
    doubts: Mapping[str, Problem]
    """A question for each column whose decimal mark is in doubt. It is left as written."""
    _sheet: Sheet
    _rows: Ints
    _marks: Mapping[str, numbers.Mark]
    sheets: tuple[str, ...] = ()
    """The names of all the file's sheets."""

    def __repr__(self) -> str:
        return "<PlainTable {}: {:,} rows, {:,} columns>".format(self.name, *self.frame.shape)

    @property
    def sheet(self) -> str:
        return self._sheet.name

    def place(self, row: int) -> str:
        """Return where a row of `frame` is in the file, such as `row 14`."""
        return self._sheet.place(int(self._rows[row]))

    def column(self, name: str) -> str | None:
        """Return the column of that name, whatever its letter case and spacing."""
        return named(name, self.frame.columns)

    def numbers(self, column: str) -> Floats:
        """Return a column's values, with NaN where a cell is not a number.

        `(123)` and `123-` are negative only here: as labels they may be a code and an open class.
        """
        if column in self.doubts:
            raise InputError(self.doubts[column])
        text = self.frame[column].cat
        labels = pa.array(text.categories, pa.string())
        values = label_numbers(labels)
        rest = numbers.signed(labels.filter(np.isnan(values)))
        mark = self._marks.get(column, ".")
        values[np.isnan(values)] = label_numbers(numbers.respelled(rest, mark))
        return values[text.codes.to_numpy()]


def read_table(
    path: Path | str | Frame,
    columns: Collection[str] | None = None,
    prefer: str = "",
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: numbers.Mark | None = None,
    fits: Callable[[set[str]], bool] | None = None,
    asking: AnswerKeys | None = None,
) -> PlainTable:
    """Read a file that has one header and a record a row, or raise `InputError`.

    Parameters
    ----------
    path
        A file of any of `formats.EXTENSIONS`.
    columns
        Keep only those that the file has of these, whatever their case and spacing.
    prefer
        A pattern for the normalized name of the sheet to read, if there is such a sheet.
    sheet
        The sheet, or the file in an archive, that has to be read.
    encoding
        A text file's encoding. By default it is detected.
    decimal
        The decimal mark of the columns that do not show their own.
    fits
        A test of whether a row of normalized names can be the header of the sheet to read.
    asking
        The settings that answer the file's questions.

    Returns
    -------
    PlainTable
        Its `frame` holds the cells as text, and `problems` says what was skipped or guessed.

    Examples
    --------
    >>> read_table("crosswalk.csv")
    <PlainTable crosswalk.csv: 90 rows, 2 columns>
    """
    path, asking = as_input(path), asking or AnswerKeys()
    sheets = read_sheets(path, encoding)
    titles = tuple(each.name for each in sheets)
    if sheet is None and isinstance(path, Path) and path.suffix.lower() == ".zip":
        sheets = _with_parts_joined(sheets)
    with blaming(path.name):
        sheets = sheet_named(sheets, sheet)
    main, *rivals = _likely_sheets(sheets, prefer, fits)
    if rivals:
        raise InputError(asking.which_sheet([own.name for own in (main, *rivals)], path.name))
    rest = listing(f'"{own.name}"' for own in sheets if own is not main)
    notes = [Problem(f'"{main.name}" was read, and not {rest}.', severity="note")] if rest else []
    del sheets
    problems = located([*notes, *main.notes], path.name)
    return replace(_table(main, path.name, columns, decimal, asking, problems), sheets=titles)


def sheet_named(sheets: list[Sheet], name: str | None) -> list[Sheet]:
    """Return only the sheet that the planner named, or all sheets if none was named."""
    names = [sheet.name for sheet in sheets]
    if name is None or len(sheets) == 1:
        return sheets
    if (found := named(name, names)) is None:
        raise InputError(Problem(f'It has no sheet "{name}".', f"Choose among {listing(names)}."))
    return [sheets[names.index(found)]]


def _with_parts_joined(sheets: list[Sheet]) -> list[Sheet]:
    """Stack the files that share a header and whose names differ only in numbers or a letter."""
    tables: dict[object, list[Sheet]] = {}
    for sheet in sheets:
        stem = re.sub(r"\d+|[a-z](?=\.\w+$)", "", sheet.name.lower())
        header = tuple(column[0] for column in sheet.columns)
        tables.setdefault((stem, header) if sheet.widths is None else sheet, []).append(sheet)
    return [stacked(parts) if len(parts) > 1 else parts[0] for parts in tables.values()]


def _table(
    sheet: Sheet,
    file: str,
    columns: Collection[str] | None,
    decimal: numbers.Mark | None,
    asking: AnswerKeys,
    problems: list[Problem],
) -> PlainTable:
    sheet.columns[:] = [column.stripped() for column in sheet.columns]
    header, rows, notes = find_body(sheet, file)
    problems += notes
    kept = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows
    wanted = None if columns is None else set(map(normalize_name, columns))
    names = _names(sheet, header, kept, file, problems)
    chosen = [name for name in names if wanted is None or normalize_name(name) in wanted]
    taken = each_column(lambda name: sheet.columns[names[name]].take(kept), chosen, len(rows))
    sheet.columns.clear()
    body = dict(zip(chosen, taken, strict=True))
    marks, examples = respell(body, sheet.separator, decimal)
    doubts = {name: asking.which_number(example, name, file) for name, example in examples.items()}
    frame = pd.DataFrame(
        {name: own.categorical() for name, own in body.items()}, range(len(rows)), copy=False
    )
    return PlainTable(file, frame, tuple(names), tuple(problems), doubts, sheet, rows, marks)


def _names(
    sheet: Sheet, header: int, rows: Ints | slice, file: str, problems: list[Problem]
) -> dict[str, int]:
    """Give a distinct name to each column that holds anything, and return each one's number."""
    names: dict[str, int] = {}
    for number, column in enumerate(sheet.columns):
        name, letters = " ".join(column[header].split()), column_letters(number)
        if name in names:
            cause = f'Two columns are named "{name}"; the later one is read as "{name} {letters}".'
            problems.append(Problem(cause, file=file, severity="warning"))
            name = f"{name} {letters}"
        if name or column.filled()[rows].any():
            names[name or f"column {letters}"] = number
    return names


def _likely_sheets(
    sheets: list[Sheet], prefer: str, fits: Callable[[set[str]], bool] | None
) -> list[Sheet]:
    """Return the sheets that may hold the table, judged by header, then name, then size."""
    if len(sheets) == 1:
        return sheets
    sheets = [own for own in sheets if fits and any(map(fits, _top_rows(own)))] or sheets
    among = [own for own in sheets if prefer and re.fullmatch(prefer, normalize_name(own.name))]
    among = among or [own for own in sheets if not re.match(NOTES, own.name.lower())] or sheets
    sizes = {own: len(own) * (len(own.columns) - 0.9) for own in among}
    largest = max(among, key=sizes.__getitem__)
    # A far smaller sheet holds notes, unless it has the same header.
    header = max(_top_rows(largest), key=len)
    return [own for own in among if sizes[own] >= sizes[largest] / 4 or header in _top_rows(own)]


def _top_rows(sheet: Sheet) -> list[set[str]]:
    rows = range(min(len(sheet), _HEADER_WITHIN))
    return [{normalize_name(column[row]) for column in sheet.columns} - {""} for row in rows]


def respell(
    body: dict[str, SheetColumn], separator: str, decimal: numbers.Mark | None = None
) -> tuple[dict[str, numbers.Mark], dict[str, str]]:
    """Write numbers one way, in place. Return each column's decimal mark, or a doubtful number."""
    seen = {name: numbers.signed(column.labels[:_LABELS_SEEN]) for name, column in body.items()}
    # A third of the labels leaves room for "", "NA" and the like.
    numeric = {
        name: labels
        for name, labels in seen.items()
        if (len(body[name].labels) > _LABELS_SEEN or numbers.matches(labels, r"\d\D+\d|−\d").any())
        and np.mean(numbers.is_number(labels)) >= 1 / 3
    }
    shown = [numbers.shown_mark(labels) for labels in numeric.values()]
    marks, doubts = {}, {}
    for name, labels in numeric.items():
        if numbers.shown_mark(labels) is None and numbers.matches(body[name].labels, "[.,]").any():
            labels = numbers.signed(body[name].labels)  # The evidence may lie further down.
        mark = numbers.shown_mark(labels) or decimal
        mark = mark or numbers.likely_mark(labels, shown, separator)
        if mark == separator == "," and "." in shown:
            continue  # Lists of codes, such as "1,3", in a file that has decimal points.
        if mark is None:
            doubts[name] = labels.filter(numbers.doubtful(labels))[0].as_py()
            continue
        body[name] = body[name].relabelled(numbers.respelled(body[name].labels, mark))
        marks[name] = mark
    return marks, doubts
