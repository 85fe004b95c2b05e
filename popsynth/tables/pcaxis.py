"""PC-Axis, the format of PxWeb."""

import math
import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from popsynth.arrays import Ints
from popsynth.errors import InputError, Problem
from popsynth.tables.limits import check_size
from popsynth.tables.sheet import Column, Sheet
from popsynth.tables.text import read_text

_QUOTED = r'"[^"]*"'
_ENTRY = re.compile(rf'\s*([\w-]+)(\[[\w-]+\])?(?:\(((?:{_QUOTED}|[^")])*)\))?\s*=\s*')
_VALUE = re.compile(rf'(?:{_QUOTED}|[^";])*+')


def read_pcaxis(path: Path, file: str) -> Sheet:
    """One row a cell, in the file's first language."""
    entries, data = _entries(read_text(path))
    names = entries.get(("STUB", ""), []) + entries.get(("HEADING", ""), [])
    labels = {name: entries.get(("VALUES", name), []) for name in names}
    cells = math.prod(map(len, labels.values()))
    check_size(file, rows=cells)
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
    columns.append(Column.of(pa.array(["value", *values])))
    # ELIMINATION names the label that stands for all the others.
    totals = frozenset(label for name in names for label in entries.get(("ELIMINATION", name), []))
    title = " ".join(entries.get(("TITLE", ""), []) + entries.get(("UNITS", ""), []))
    return Sheet("", columns, records=True, title=title, totals=totals)


def _entries(text: str) -> tuple[dict[tuple[str, str], list[str]], str]:
    """Each keyword's quoted values, by keyword and variable; then the text of DATA."""
    entries = {}
    at = 0
    while (entry := _ENTRY.match(text, at)) and entry[1] != "DATA":
        value = _VALUE.match(text, entry.end())
        assert value
        if not entry[2]:
            joined = re.sub(r'"\s*\n\s*"', "", value[0])  # A long text runs on over lines.
            labels = [label[1:-1].strip() for label in re.findall(_QUOTED, joined)]
            entries[entry[1], (entry[3] or "").strip('"').strip()] = labels
        at = value.end() + 1
    return entries, text[entry.end() :] if entry else ""


def _column(name: str, labels: list[str], position: Ints) -> Column:
    distinct = Column.of(pa.array([name, *labels]))
    return Column(distinct.codes[np.insert(position + 1, 0, 0)], distinct.labels)
