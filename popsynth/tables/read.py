"""A plain table: one header, then a record a row."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from popsynth.core.arrays import Floats, Ints
from popsynth.core.names import named, normalize_name
from popsynth.core.ranges import label_numbers
from popsynth.errors import InputError, Problem, listing, located
from popsynth.tables import numbers
from popsynth.tables.body import find_body
from popsynth.tables.formats import read_sheets
from popsynth.tables.frames import Frame, as_input
from popsynth.tables.sheet import Sheet, SheetColumn, column_letters, each_column, stacked

_LABELS_SEEN = 500
NOTES = ".*(code|label|note|dictionary|variable|about|summary)"
"""How the name of a sheet goes that only describes the data."""


@dataclass(frozen=True, eq=False, repr=False)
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
    _marks: Mapping[str, numbers.Mark]
    sheets: tuple[str, ...] = ()
    """The names of all the file's sheets."""
    rivals: tuple[str, ...] = ()
    """The sheets that might as well have been read, if several might."""

    def __repr__(self) -> str:
        return f"<Table {self.name}: {len(self.frame):,} rows, {len(self.frame.columns):,} columns>"

    @property
    def sheet(self) -> str:
        return self._sheet.name

    def place(self, row: int) -> str:
        """Where a row of `frame` is in the file: `row 14`."""
        return self._sheet.place(int(self._rows[row]))

    def column(self, name: str) -> str | None:
        """The column of that name, whatever its letter case and spacing."""
        return named(name, self.frame.columns)

    def numbers(self, column: str) -> Floats:
        """A column's values, with NaN where a cell is not a number.

        `(123)` and `123-` are negative only here: as labels they may be a code and an open class.
        """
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
) -> Table:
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
        That of a text file. By default it is detected.

    Returns
    -------
    Table
        Its `frame` holds the cells as text, and `problems` what was skipped or guessed.

    Examples
    --------
    >>> read_table("crosswalk.csv")
    <Table crosswalk.csv: 90 rows, 2 columns>
    """
    path = as_input(path)
    sheets = read_sheets(path, encoding)
    titles = tuple(each.name for each in sheets)
    if sheet is None and isinstance(path, Path) and path.suffix.lower() == ".zip":
        sheets = _with_parts_joined(sheets)
    main, rivals, problems = _main_sheet(sheet_named(sheets, sheet), path.name, prefer)
    del sheets
    problems += located(main.notes, path.name)
    return replace(_table(main, path.name, columns, problems), sheets=titles, rivals=rivals)


def sheet_named(sheets: list[Sheet], name: str | None) -> list[Sheet]:
    """All the sheets, or the one that the planner has named."""
    names = [sheet.name for sheet in sheets]
    if name is None or len(sheets) == 1:
        return sheets
    if (found := named(name, names)) is None:
        raise InputError(Problem(f'It has no sheet "{name}".', f"Choose among {listing(names)}."))
    return [sheets[names.index(found)]]


def _with_parts_joined(sheets: list[Sheet]) -> list[Sheet]:
    """Files with one header, whose names differ only in numbers or a last letter, are one table."""
    tables: dict[object, list[Sheet]] = {}
    for sheet in sheets:
        stem = re.sub(r"\d+|[a-z](?=\.\w+$)", "", sheet.name.lower())
        header = tuple(column[0] for column in sheet.columns)
        tables.setdefault((stem, header) if sheet.widths is None else sheet, []).append(sheet)
    return [stacked(parts) if len(parts) > 1 else parts[0] for parts in tables.values()]


def _table(
    sheet: Sheet, file: str, columns: Collection[str] | None, problems: list[Problem]
) -> Table:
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
    marks, guesses = respell(body, sheet.separator, file)
    frame = pd.DataFrame(
        {name: own.categorical() for name, own in body.items()}, range(len(rows)), copy=False
    )
    return Table(file, frame, tuple(names), (*problems, *guesses), sheet, rows, marks)


def _names(
    sheet: Sheet, header: int, rows: Ints | slice, file: str, problems: list[Problem]
) -> dict[str, int]:
    """A name of its own for each column that holds anything."""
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


def _main_sheet(
    sheets: list[Sheet], file: str, prefer: str
) -> tuple[Sheet, tuple[str, ...], list[Problem]]:
    """The first sheet that is not far smaller than the largest, as a sheet of notes is."""
    among = [each for each in sheets if re.fullmatch(prefer, normalize_name(each.name))]
    among = among or [each for each in sheets if not re.match(NOTES, each.name.lower())] or sheets
    sizes = [len(sheet) * (len(sheet.columns) - 0.9) for sheet in among]
    first, *others = (s for s, size in zip(among, sizes, strict=True) if size >= max(sizes) / 4)
    if len(sheets) == 1:
        return first, (), []
    rest = listing(f'"{sheet.name}"' for sheet in sheets if sheet is not first)
    cause = f'"{first.name}" was read, and not {rest}.'
    said = Problem(cause, file=file, severity="warning" if others else "note")
    return first, tuple(sheet.name for sheet in [first, *others] if others), [said]


def respell(
    body: dict[str, SheetColumn], separator: str, file: str
) -> tuple[dict[str, numbers.Mark], list[Problem]]:
    """Respell in place. Returns the decimal mark that columns had, and warnings on any guess."""
    seen = {name: numbers.signed(column.labels[:_LABELS_SEEN]) for name, column in body.items()}
    # A third of the labels leaves room for "", "NA" and the like.
    numeric = {
        name: labels
        for name, labels in seen.items()
        if (len(body[name].labels) > _LABELS_SEEN or numbers.matches(labels, r"\d\D+\d|−\d").any())
        and np.mean(numbers.is_number(labels)) >= 1 / 3
    }
    shown = [numbers.shown_mark(labels) for labels in numeric.values()]
    marks, problems = {}, []
    for name, labels in numeric.items():
        mark = numbers.likely_mark(labels, shown, separator)
        if mark == separator == "," and "." in shown:
            continue  # Lists of codes, such as "1,3", in a file that has decimal points.
        if mark is None:
            example = labels.filter(numbers.doubtful(labels))[0].as_py()
            mark = "," if "," in example and separator == ";" else "."
            read = numbers.respelled(pa.array([example]), mark)[0].as_py()
            remedy = "If that is wrong, save the file without marks between thousands."
            cause = f"{example} is read as {read}."
            problems.append(Problem(cause, remedy, file, f"column {name}", "warning"))
        body[name] = body[name].relabelled(numbers.respelled(body[name].labels, mark))
        marks[name] = mark
    return marks, problems
