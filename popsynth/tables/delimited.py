"""CSV and its relatives."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from popsynth.errors import InputError, Problem
from popsynth.tables.limits import check_size
from popsynth.tables.sheet import Column, Sheet, each_column, from_rows
from popsynth.tables.text import decode

_SEPARATORS = "\t;|,"
_HEAD_BYTES = 2**19
_WHOLE_FIELD = re.compile(r'[^\t;|,"]*|[-\d\s.,]+')


def read_delimited(path: Path, file: str) -> Sheet:
    with path.open("rb") as stream:
        # Separators are ASCII in every encoding, once UTF-16's zero bytes are out of the way.
        head = stream.read(_HEAD_BYTES).replace(b"\0", b"").decode("utf-8-sig", "replace")
    lines = [line[:2_000] for line in re.split(r"[\r\n]+", head[:60_000], maxsplit=100)[:100]]
    separator = max(_SEPARATORS, key=lambda candidate: _fitness(lines, candidate))
    padded = separator != "\t" and any(f'{separator} "' in line for line in lines)
    try:
        width = len(next(_rows(head, separator, padded), []))
        check_size(file, columns=width)
        if not padded and width > 1 and (columns := _regular(path, separator, width)):
            return Sheet("", columns, separator=separator)
        text = decode(path.read_bytes(), file)
        columns, widths = from_rows(_rows(text, separator, padded), file)
    except csv.Error:
        cause = "A field never ends: a quotation mark is not closed, or this is not a table."
        raise InputError(Problem(cause, "Save it again as CSV.", file)) from None
    return Sheet("", columns, widths, separator=separator)


def _fitness(lines: list[str], separator: str) -> float:
    """How many whole fields a separator finds in the lines of one length.

    Sniffers go by all the lines, so titles and decimal commas mislead them.
    """
    fields: defaultdict[int, float] = defaultdict(float)
    for line in lines:
        if separator in line:
            row = re.sub(r'"[^"]*"', "", line).split(separator)
            whole = sum(bool(_WHOLE_FIELD.fullmatch(field)) for field in row)
            # Labels often hold commas and semicolons, and hardly ever a tab.
            fields[len(row)] += (
                (len(row) > 1)
                * max(whole - (len(row) - whole) / 2, 0.6)
                * (10 if separator == "\t" else 1)
            )
    return max(fields.values(), default=0) + (separator == "," and not fields) / 2


def _rows(text: str, separator: str, padded: bool) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=padded)


def _regular(path: Path, separator: str, width: int) -> list[Column] | None:
    """The columns at pyarrow's speed, if the file is UTF-8 and its lines are of one length."""
    names = list(map(str, range(width)))
    try:
        with pa.OSFile(str(path)) as stream:
            arrays = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(column_names=names, block_size=2**22),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
                ),
            ).columns
    except pa.ArrowInvalid:
        return None
    return each_column(Column.of, arrays, len(arrays[0]))
