"""Finds the cells of a workbook whose format pads a number with zeros, as `000` shows 12 as 012.

The zeros are part of a code: without them, zones 012 and 12 would be one. calamine, which reads
the values, does not report formats.
"""

# ruff: noqa: S314 - ElementTree fetches nothing, and Expat bounds the growth of entities

import io
import itertools
import posixpath
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from popsynth.tables.sheet import column_number

_ZEROS = re.compile(r"(?:\[\$-\w+\])?(00+(?:\.0+)?)(?:;.*)?")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# Record types of the [MS-XLSB] specification.
_ROW, _NUMBER_CELLS, _FORMAT, _STYLE, _SHEET, _CELL_STYLES = 0, (2, 5, 9), 44, 47, 156, 617

_Cells = Iterator[tuple[str, int, int, str]]


def is_zipped(path: Path) -> bool:
    """`zipfile.is_zipfile` would be misled by the zipped theme that Excel puts in an .xls file."""
    with path.open("rb") as stream:
        return stream.read(2) == b"PK"


def padded_cells(path: Path) -> _Cells:
    """Yield the sheet, row, column and format, such as `0000.00`, of each padded cell."""
    if not is_zipped(path):
        yield from _in_xls(path)
        return
    readers = {"xl/styles.xml": _in_xlsx, "xl/styles.bin": _in_xlsb, "content.xml": _in_ods}
    with ZipFile(path) as book:
        for member in readers.keys() & book.namelist():
            yield from readers[member](book)


def _padded_styles(format_ids: Iterable[Any], formats: Mapping[Any, str]) -> dict[int, str]:
    """Return the format of each style that pads. Most workbooks have none, and are not searched."""
    found = (_ZEROS.fullmatch(formats.get(own, "")) for own in format_ids)
    return {style: zeros[1] for style, zeros in enumerate(found) if zeros}


def _in_xls(path: Path) -> _Cells:
    import xlrd

    options = {"formatting_info": True, "on_demand": True, "ignore_workbook_corruption": True}
    with xlrd.open_workbook(path, io.StringIO(), ragged_rows=True, **options) as book:
        formats = {key: own.format_str or "" for key, own in book.format_map.items()}
        styles = _padded_styles((style.format_key for style in book.xf_list), formats)
        for sheet in book.sheets() if styles else ():
            for row, cells in enumerate(sheet.get_rows()):
                for column, cell in enumerate(cells):
                    if cell.xf_index in styles:
                        yield sheet.name, row, column, styles[cell.xf_index]


def _in_xlsx(book: ZipFile) -> _Cells:
    root = ElementTree.fromstring(book.read("xl/styles.xml"))
    formats = {f.get("numFmtId"): f.get("formatCode", "") for f in root.iterfind("{*}numFmts/*")}
    if styles := _padded_styles(
        (s.get("numFmtId") for s in root.iterfind("{*}cellXfs/*")), formats
    ):
        for sheet in ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind("{*}sheets/*"):
            link = next(value for key, value in sheet.items() if key.endswith("}id"))
            for _, cell in ElementTree.iterparse(_linked(book, "workbook.xml", link)):
                if cell.tag.endswith("}row"):
                    cell.clear()
                elif zeros := styles.get(int(cell.get("s", -1))):
                    for letters, row in re.findall(r"([A-Z]+)(\d+)", cell.get("r", "")):
                        yield sheet.attrib["name"], int(row) - 1, column_number(letters), zeros


def _in_xlsb(book: ZipFile) -> _Cells:
    records = list(_records(book.open("xl/styles.bin")))
    formats = {data[:2]: data[6:].decode("utf-16-le") for kind, data in records if kind == _FORMAT}
    of_cells = itertools.dropwhile(lambda record: record[0] != _CELL_STYLES, records)
    styles = _padded_styles((data[2:4] for kind, data in of_cells if kind == _STYLE), formats)
    for kind, sheet in _records(book.open("xl/workbook.bin")) if styles else ():
        if kind == _SHEET and (length := struct.unpack_from("<i", sheet, 8)[0]) > 0:
            texts, row = sheet[12:].decode("utf-16-le"), 0  # The link, a length and the name.
            for own, data in _records(_linked(book, "workbook.bin", texts[:length])):
                place, style = (int.from_bytes(part, "little") for part in (data[:4], data[4:7]))
                if own == _ROW:
                    row = place
                elif own in _NUMBER_CELLS and style in styles:
                    yield texts[length + 2 :], row, place, styles[style]


def _records(stream: Any) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the data of each record in a part of an .xlsb file."""

    def number(shift: int = 0) -> int:  # Seven bits a byte. The eighth says that more follow.
        byte: int = stream.read(1)[0]
        return (byte & 127) << shift | (number(shift + 7) if byte > 127 else 0)

    while stream.peek(1):
        yield number(), stream.read(number())


def _linked(book: ZipFile, workbook: str, link: str) -> Any:
    """Open the part of the zip that holds a sheet's cells."""
    links = ElementTree.fromstring(book.read(f"xl/_rels/{workbook}.rels"))
    target = next(own.get("Target", "") for own in links if own.get("Id") == link)
    return book.open(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))


def _in_ods(book: ZipFile) -> _Cells:
    """An .ods file stores the text that each cell shows, and equal rows and cells only once."""
    if not re.search(rb">0\d", content := book.read("content.xml")):
        return
    sheet, rows = "", range(0)
    for event, node in ElementTree.iterparse(io.BytesIO(content), ("start", "end")):
        if (event, node.tag) == ("start", f"{_TABLE}table"):
            sheet, rows = node.get(f"{_TABLE}name", ""), range(0)
        elif (event, node.tag) == ("end", f"{_TABLE}table-row"):
            rows, columns = _next_range(rows, node, "rows"), range(0)
            for cell in node:
                columns = _next_range(columns, cell, "columns")
                if re.fullmatch(r"0\d+([.,]\d+)?", shown := cell.findtext("{*}p", "")):
                    zeros = re.sub(r"\d", "0", shown.replace(",", "."))
                    yield from ((sheet, row, column, zeros) for row in rows for column in columns)
            node.clear()


def _next_range(last: range, node: ElementTree.Element, what: str) -> range:
    return range(last.stop, last.stop + int(node.get(f"{_TABLE}number-{what}-repeated", 1)))
