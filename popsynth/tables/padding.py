"""The zeros that an Excel cell's format shows around its number, as `000` shows 12 as 012.

They are part of a code: without them, zones 012 and 0012 would be one.
"""

# ruff: noqa: S314 - ElementTree fetches nothing, and Expat bounds the growth of entities

import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from popsynth.tables.sheet import column_number

_ZEROS = re.compile(r"(?:\[\$-\w+\])?(00+(?:\.0+)?)(?:;.*)?")
_PLACE = re.compile(r"([A-Z]+)(\d+)")


def pad(rows: list[list[Any]], path: Path, sheet: str) -> None:
    """Replace each number of an .xlsx sheet that has a format of zeros with the text shown."""
    with zipfile.ZipFile(path) as book:
        for row, column, zeros in _formatted(book, sheet):
            if row < len(rows) and column < len(rows[row]):
                value, decimals = rows[row][column], len(zeros.partition(".")[2])
                if type(value) in (int, float) and 0 <= value == round(value, decimals):
                    rows[row][column] = f"{value:0{len(zeros)}.{decimals}f}"


def _formatted(book: zipfile.ZipFile, sheet: str) -> Iterator[tuple[int, int, str]]:
    """The row, column and format of each such cell. Most workbooks have no such format."""
    if not {"xl/styles.xml", "xl/workbook.xml"} <= {*book.namelist()}:
        return
    styles = ElementTree.fromstring(book.read("xl/styles.xml"))
    formats = {
        own.get("numFmtId"): found[1]
        for own in styles.iterfind("{*}numFmts/{*}numFmt")
        if (found := _ZEROS.fullmatch(own.get("formatCode", "")))
    }
    by_style = {
        str(number): formats[own.get("numFmtId")]
        for number, own in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if own.get("numFmtId") in formats
    }
    if not by_style:
        return
    with book.open(_member(book, sheet)) as stream:
        for _, cell in ElementTree.iterparse(stream):
            if cell.tag.endswith("}row"):
                cell.clear()
            elif cell.get("s") in by_style and (at := _PLACE.fullmatch(cell.get("r", ""))):
                yield int(at[2]) - 1, column_number(at[1]), by_style[cell.attrib["s"]]


def _member(book: zipfile.ZipFile, sheet: str) -> str:
    """The file in the archive that holds a sheet's cells."""
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    about = next(own for own in sheets if own.get("name") == sheet)
    link = next(value for key, value in about.items() if key.endswith("}id"))
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = next(own.get("Target", "") for own in links if own.get("Id") == link)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")
