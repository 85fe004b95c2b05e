"""CSV and its relatives."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from popsynth.errors import InputError, Problem
from popsynth.tables.limits import check_size
from popsynth.tables.sheet import Sheet, SheetColumn, each_column, from_rows
from popsynth.tables.text import decode, guessed

_SEPARATORS = "\t;|,"
_HEAD_BYTES = 2**19
_WHOLE_FIELD = re.compile(r'[^\t;|,"]*|[-\d\s.,]+')


def read_delimited(path: Path, file: str, encoding: str | None) -> Sheet:
    """pyarrow reads lines of one length. Only the csv module keeps titles and footers as rows."""
    with path.open("rb") as stream:
        # Separators are ASCII in every encoding, once UTF-16's zero bytes are out of the way.
        head = stream.read(_HEAD_BYTES).replace(b"\0", b"").decode("utf-8-sig", "replace")
    start = head[:50_000]
    separator = max(_SEPARATORS, key=lambda candidate: _fitness(start, candidate))
    padded = separator != "\t" and f'{separator} "' in re.sub(r'"[^"]*"', '"', start)
    notes: list[Problem] = []
    try:
        width = len(next(_rows(head.encode(), separator, padded), []))
        check_size(file, columns=width)
        types = _types(start, separator, width) if width > 1 and not padded else {}
        with pa.OSFile(str(path)) as stream:
            columns, widths = [] if encoding else _regular(stream, separator, types), None
        if not columns:
            text, found = decode(path.read_bytes(), file, encoding)
            data, notes = text.encode(), [] if encoding else guessed(text, found, file)
            del text
            if (
                encoding or len(data) != path.stat().st_size
            ):  # It was not UTF-8, which pyarrow needs.
                columns = _regular(pa.BufferReader(data), separator, types)
            if not columns:
                columns, widths = from_rows(_rows(data, separator, padded), file)
        _check_end(path, columns)
    except csv.Error:
        cause = "A field never ends: a quotation mark is not closed, or this is not a table."
        raise InputError(Problem(cause, "Close it, or save the file again.", file)) from None
    return Sheet("", columns, widths, separator=separator, notes=notes)


def _check_end(path: Path, columns: list[SheetColumn]) -> None:
    """Readers let an open quotation mark swallow the rest of the file without a word."""
    if any(len(column[-1].strip().splitlines()) > 1 for column in columns):
        last_line = path.read_bytes().rstrip(b"\0\r\n").splitlines()[-1]
        if b'"' not in last_line:
            raise csv.Error


def _fitness(start: str, separator: str) -> float:
    """How many rows of one length a separator makes; whole fields and numbers count for more.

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
    """`padded` is whether a space stands between separators and quoted fields."""
    lines = io.TextIOWrapper(io.BytesIO(utf8), "utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded)


def _types(start: str, separator: str, width: int) -> dict[str, Any]:
    """Dictionary-encoded text, but for ids and amounts, which that would only hash twice."""
    types = dict.fromkeys(map(str, range(width)), pa.dictionary(pa.int32(), pa.string()))
    first = [row for row in _rows(start.encode(), separator, padded=False) if len(row) == width]
    for number, cells in enumerate(zip(*first, strict=True)):
        if len(set(cells)) > 0.8 * len(cells):
            types[str(number)] = pa.string()
    return types


def _regular(stream: Any, separator: str, types: dict[str, Any]) -> list[SheetColumn]:
    """The columns, or none unless the stream is UTF-8 and each line has a field for each type."""
    if not types:
        return []
    try:
        arrays = pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(column_names=list(types), block_size=2**22),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=types),
        ).columns
    except pa.ArrowInvalid:
        return []
    return each_column(SheetColumn.of, arrays, len(arrays[0]))
