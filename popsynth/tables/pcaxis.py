"""Reads PC-Axis, the format of PxWeb."""

import itertools
import math
import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from popsynth.core.arrays import Ints
from popsynth.errors import InputError, Problem
from popsynth.tables.limits import check_size
from popsynth.tables.sheet import Sheet, SheetColumn
from popsynth.tables.text import read_text

_QUOTED = r'"[^"]*"'
_ENTRY = re.compile(rf'\s*([\w-]+)(\[[\w-]+\])?(?:\(((?:{_QUOTED}|[^")])*)\))?\s*=\s*')
_VALUE = re.compile(rf'(?:{_QUOTED}|[^";])*+')

Entries = dict[tuple[str, str], list[str]]
"""Values by keyword and variable: `entries["VALUES", "age"]`."""


def read_pcaxis(path: Path, file: str, encoding: str | None) -> Sheet:
    """Return one row for each cell, labelled in the file's first language."""
    entries, data = _entries(read_text(path, encoding))
    names = entries.get(("STUB", ""), []) + entries.get(("HEADING", ""), [])
    labels = {name: entries.get(("VALUES", name), []) for name in names}
    cells = math.prod(map(len, labels.values()))
    check_size(file, rows=cells)
    if any(keyword == "KEYS" for keyword, _ in entries):
        values = _keyed_values(data, entries, cells)
    else:
        values = data.replace('"', " ").replace(";", " ").replace(",", " ").split()
    if not names or len(values) != cells:
        cause = f"Its labels make {cells if names else 0:,} cells, and DATA holds {len(values):,}."
        raise InputError(Problem(cause, "Download it again, as a whole table or as CSV.", file))
    columns = []
    positions = np.unravel_index(np.arange(cells), [len(own) for own in labels.values()])
    for name, position in zip(names, positions, strict=True):
        columns.append(_column(name, labels[name], position))
        if len(codes := entries.get(("CODES", name), [])) == len(labels[name]):
            columns.append(_column(f"{name} code", codes, position))
    columns.append(SheetColumn.of(pa.array(["value", *values])))
    # ELIMINATION names the label that stands for all the others.
    declared = (label for name in names for label in entries.get(("ELIMINATION", name), []))
    totals = frozenset(declared) - {"YES", "NO"}
    title = " ".join(entries.get(("TITLE", ""), []) + entries.get(("UNITS", ""), []))
    return Sheet("", columns, records=True, title=title, totals=totals)


def _keyed_values(data: str, entries: Entries, cells: int) -> list[str]:
    """With KEYS, each row starts with its labels or codes, and rows of zeros are left out."""
    stub = entries["STUB", ""]
    keys = [entries[entries["KEYS", name][0], name] for name in stub]
    numbers = {key: number for number, key in enumerate(itertools.product(*keys))}
    values, width = ["0"] * cells, cells // len(numbers)
    tokens = [token.strip('"').strip() for token in re.findall(rf'{_QUOTED}|[^\s",;]+', data)]
    for at in range(0, len(tokens), len(stub) + width):
        key = tuple(tokens[at : at + len(stub)])
        if key not in numbers:
            raise ValueError(f"the row {', '.join(key)} is unknown or repeated")
        start = numbers.pop(key) * width
        values[start : start + width] = tokens[at + len(stub) : at + len(stub) + width]
    return values


def _entries(text: str) -> tuple[Entries, str]:
    """Return the keywords before DATA, and the text of DATA."""
    entries = {}
    at = 0
    while (entry := _ENTRY.match(text, at)) and entry[1] != "DATA":
        value = _VALUE.match(text, entry.end())
        assert value
        if not entry[2]:
            joined = re.sub(r'"\s*\n\s*"', "", value[0])  # A long text runs on over lines.
            labels = [label[1:-1].strip() for label in re.findall(_QUOTED, joined)]
            entries[entry[1], (entry[3] or "").strip('"').strip()] = labels or joined.split()
        at = value.end() + 1
    return entries, text[entry.end() :] if entry else ""


def _column(name: str, labels: list[str], position: Ints) -> SheetColumn:
    distinct = SheetColumn.of(pa.array([name, *labels]))
    return SheetColumn(distinct.codes[np.insert(position + 1, 0, 0)], distinct.labels)
