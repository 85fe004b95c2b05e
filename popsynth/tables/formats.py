"""Opens a table file of any format as sheets of text."""

import datetime
import gzip
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from popsynth.errors import InputError, Problem, is_out_of_space
from popsynth.files import scratch
from popsynth.tables.delimited import read_delimited
from popsynth.tables.frames import Frame
from popsynth.tables.limits import MAX_IN_WORKBOOK, check_size, too_large
from popsynth.tables.pcaxis import read_pcaxis
from popsynth.tables.records import STATISTICAL, read_arrow, read_parquet, read_statistical
from popsynth.tables.sheet import Sheet, from_rows
from popsynth.tables.text import unopened
from popsynth.tables.zero_padding import is_zipped, padded_cells

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_TABLES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".parquet", ".px", *WORKBOOKS, *STATISTICAL}
EXTENSIONS = sorted(suffix[1:] for suffix in {*_TABLES, ".zip", ".gz"})
"""The extensions that a file picker should accept."""


def read_sheets(path: Path | Frame, encoding: str | None = None) -> list[Sheet]:
    """Return a workbook's sheets, an archive's tables, or the one table of any other file."""
    if isinstance(path, Frame):
        sheets = [read_arrow(path.table, path.name)]
    else:
        with refusing_damage(path):
            check_size(path.name, bytes=path.stat().st_size)
            is_archive = path.suffix.lower() in (".zip", ".gz")
            sheets = _unpacked(path, encoding) if is_archive else _read(path, path.name, encoding)
    if not (sheets := [sheet for sheet in sheets if len(sheet)]):
        raise InputError(Problem("It is empty.", "Choose a file that holds a table.", path.name))
    for sheet in sheets:
        check_size(path.name, rows=len(sheet))
    return sheets if len(sheets) > 1 else [replace(sheets[0], name="")]


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into an `InputError`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise unopened(path, error) from None
    except Exception as error:
        if is_out_of_space(error):
            raise
        cause = f"It cannot be read as a {path.suffix} file ({str(error)[:200]})."
        remedy = "Download or save it again, without a password."
        raise InputError(Problem(cause, remedy, path.name)) from error


def _read(path: Path, file: str, encoding: str | None) -> list[Sheet]:
    """Read a file by its suffix. Messages call it `file`, which may be the name of its archive."""
    suffix = path.suffix.lower()
    if suffix in (".geojson", ".gpkg", ".shp"):
        remedy = "Give it as the zones' shapes, and a table such as a CSV file here."
        raise InputError(Problem("This is a file of shapes, not a table.", remedy, file))
    if suffix in WORKBOOKS:
        return _read_workbook(path, file)
    if suffix in STATISTICAL:
        return [read_statistical(path, file)]
    if suffix in (".parquet", ".pq"):
        return [read_parquet(path, file)]
    return [(read_pcaxis if suffix == ".px" else read_delimited)(path, file, encoding)]


def _unpacked(path: Path, encoding: str | None) -> list[Sheet]:
    with scratch() as folder:
        members = _unzip(path, folder) if path.suffix.lower() == ".zip" else _gunzip(path, folder)
        return [
            replace(sheet, name=f"{name} {sheet.name}".strip())
            for name, member in members.items()
            for sheet in _read(member, path.name, encoding)
        ]


def _unzip(path: Path, folder: Path) -> dict[str, Path]:
    members: dict[str, Path] = {}
    stems: dict[PurePosixPath, int] = {}  # A SAS file and its catalog must keep one stem.
    with zipfile.ZipFile(path) as archive:
        check_size(path.name, bytes=sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            name = PurePosixPath(member.filename)
            suffix = name.suffix.lower()
            if suffix in {*_TABLES, ".sas7bcat"} and not name.name.startswith("."):
                number = stems.setdefault(name.with_suffix(""), len(stems))
                given, member.filename = member.filename, f"{number}{suffix}"
                copy = Path(archive.extract(member, folder))
                members |= {given: copy} if suffix in _TABLES else {}
    return members


def _gunzip(path: Path, folder: Path) -> dict[str, Path]:
    copy = folder / f"table{Path(path.stem).suffix}"
    with gzip.open(path) as source, copy.open("wb") as target:
        while block := source.read(2**24):
            check_size(path.name, bytes=target.tell() + len(block))
            target.write(block)
    return {path.stem: copy}


def _read_workbook(path: Path, file: str) -> list[Sheet]:
    """Read the visible sheets."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if is_zipped(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_IN_WORKBOOK["bytes"]:
            raise too_large(file, size, MAX_IN_WORKBOOK["bytes"], "bytes")
    sheets, padded, is_excel = [], defaultdict(list), path.suffix.lower() != ".ods"
    with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        for name, *cell in padded_cells(path):
            padded[name].append(cell)
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                try:
                    sheet = book.get_sheet_by_name(about.name, load_merged_cells=is_excel)
                except CalamineError as error:
                    if cells := re.search(r"(\d+) cells requested", str(error)):
                        most = MAX_IN_WORKBOOK["cells"]
                        raise too_large(file, int(cells[1]), most, "cells") from None
                    raise
                rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                _pad(rows, padded[about.name])
                columns, _ = from_rows((list(map(cell_text, row)) for row in rows), file)
                merged = sheet.merged_cell_ranges if is_excel else ()
                sheets.append(Sheet(about.name, columns, merged=merged))
    return sheets


def _pad(rows: list[list[Any]], padded: list[Any]) -> None:
    """Replace each number that its format pads with zeros by the text that the cell shows."""
    for row, column, zeros in padded:
        if row < len(rows) and column < len(rows[row]):
            value, decimals = rows[row][column], len(zeros.partition(".")[2])
            if type(value) in (int, float) and 0 <= value == round(value, decimals):
                rows[row][column] = f"{value:0{len(zeros)}.{decimals}f}"


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        # Fifteen digits are all that a spreadsheet shows; the rest is the noise of its sums.
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(getattr(cell, "value", cell))
