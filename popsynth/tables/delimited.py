"""Reads CSV and other text with separators."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from popsynth.core.arrays import Ints
from popsynth.errors import InputError, Problem
from popsynth.tables.limits import check_size
from popsynth.tables.sheet import Sheet, SheetColumn, each_column, from_rows
from popsynth.tables.text import code_page_note, detect_encoding, undecodable

_SEPARATORS = "\t;|,"
_HEAD_BYTES = 2**19
_END_BYTES = 50_000
_WHOLE_FIELD = re.compile(r'[^\t;|,"]*|[-\d\s.,]+')
_Rows = list[list[str]]
_Grid = tuple[list[SheetColumn], Ints | None]
"""The columns, and each line's number of fields if those differ."""


def read_delimited(path: Path, file: str, encoding: str | None) -> Sheet:
    """Read with pyarrow or, if the lines differ in length, with the slower csv module."""
    found, notes = encoding or detect_encoding(path, file), list[Problem]()
    try:
        if found.startswith("utf-8"):
            stream = pa.OSFile(str(path))
        else:
            text = path.read_bytes().decode(found)
            stream = pa.BufferReader(text.encode())
            notes += [] if encoding else code_page_note(text, found, file)
            del text
        with stream:
            return replace(_read_utf8(stream, file), notes=notes)
    except UnicodeError:
        raise undecodable(file, found) from None
    except csv.Error:
        cause = "A field never ends: a quotation mark is not closed, or this is not a table."
        raise InputError(Problem(cause, "Close it, or save the file again.", file)) from None


def _read_utf8(stream: Any, file: str) -> Sheet:
    head = stream.read_at(_HEAD_BYTES, 0).decode("utf-8-sig", "replace")
    start = head[:50_000]
    separator = max(_SEPARATORS, key=lambda candidate: _fitness(start, candidate))
    padded = separator != "\t" and f'{separator} "' in re.sub(r'"[^"]*"', '"', start)
    first = next(_rows(head.encode(), separator, padded), [])
    check_size(file, columns=len(first))
    grid = None if padded else _by_arrow(stream, separator, first, file)
    size = stream.size()
    columns, widths = grid or from_rows(_rows(stream.read_at(size, 0), separator, padded), file)
    # Both readers let an open quotation mark swallow the rest of the file without an error.
    ends_in_lines = any(len(column[-1].strip().splitlines()) > 1 for column in columns)
    if ends_in_lines and b'"' not in stream.read_at(size, 0).rstrip(b"\0\r\n").splitlines()[-1]:
        raise csv.Error
    return Sheet("", columns, widths, separator=separator)


def _fitness(start: str, separator: str) -> float:
    """Score a separator by how many rows of one length it makes, and how clean their fields are.

    Sniffers expect every line to be a record, so titles and decimal commas mislead them.
    """
    scores: defaultdict[int, float] = defaultdict(float)
    rows = _rows(start.encode(), separator, padded=True)
    for row in islice(rows, 60 if separator in start else 0):
        if len(row) > 1:
            seen = row[:20]
            whole = sum(bool(_WHOLE_FIELD.fullmatch(field)) for field in seen) / len(seen)
            scores[len(row)] += 1 + whole + any(field.isdecimal() for field in seen) / 4
    # Labels often hold commas and semicolons, and hardly ever a tab.
    weight = 3 if separator == "\t" else 1
    return weight * max(scores.values(), default=0) + (separator == ",") / 10


def _rows(utf8: bytes, separator: str, padded: bool) -> Iterator[list[str]]:
    """Parse with the csv module. `padded` means that a space precedes quoted fields."""
    lines = io.TextIOWrapper(io.BytesIO(utf8), "utf-8-sig", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded)


def _by_arrow(stream: Any, separator: str, first: list[str], file: str) -> _Grid | None:
    """Read with pyarrow, or return None if lines in the middle of the file differ in length."""
    try:
        head, tail, span = _ends(stream, separator)
        width = len(head[-1] if span else first)
        if width < 2:
            return None
        types = _types(head, width)
        if span is None or ({*map(len, head + tail)} <= {width, 0} and head[0]):
            head, span = [], (0, stream.size())
        arrays = pyarrow.csv.read_csv(
            stream.get_stream(*span),
            pyarrow.csv.ReadOptions(column_names=list(types), block_size=2**22),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=types),
        ).columns
    except pa.ArrowInvalid:
        return None
    if not head:
        return each_column(SheetColumn.of, arrays, len(arrays[0])), None
    widths = np.r_[[*map(len, head)], np.full(len(arrays[0]), width), [*map(len, tail)]].astype(int)
    check_size(file, rows=len(widths), columns=widths.max(), cells=widths.max() * len(widths))

    def joined(at: int) -> SheetColumn:
        middle = arrays[at] if at < width else pa.chunked_array([pa.repeat("", len(arrays[0]))])
        before, after = (
            pa.array([row[at] if at < len(row) else "" for row in rows], middle.type)
            for rows in (head, tail)
        )
        return SheetColumn.of(pa.chunked_array([before, *middle.chunks, after]))

    return each_column(joined, range(widths.max()), len(widths)), widths


def _ends(stream: Any, separator: str) -> tuple[_Rows, _Rows, tuple[int, int] | None]:
    """Return the first and last rows, where titles and footers are, and the bytes between them.

    Those are a start and a length, or None if the file is short or a cut is inside a quoted field.
    """
    size = stream.size()
    first, last = (stream.read_at(_END_BYTES, at) for at in (0, max(size - _END_BYTES, 0)))
    first, last = first[: first.rfind(b"\n") + 1], last.partition(b"\n")[2]
    head = list(_rows(first, separator, padded=False))
    if size < 4 * _END_BYTES or any(not end or end.count(b'"') % 2 for end in (first, last)):
        return head, [], None
    tail = list(_rows(last, separator, padded=False))
    return head, tail, (len(first), size - len(first) - len(last))


def _types(rows: _Rows, width: int) -> dict[str, Any]:
    """Read columns as dictionaries, except ids and amounts, which would be hashed twice."""
    types = dict.fromkeys(map(str, range(width)), pa.dictionary(pa.int32(), pa.string()))
    for number, cells in enumerate(zip(*(row for row in rows if len(row) == width), strict=True)):
        if len(set(cells)) > 0.8 * len(cells):
            types[str(number)] = pa.string()
    return types
