"""Keeps a spreadsheet from running the labels in a CSV file as formulas."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_MARK = "'"
_STARTS_FORMULA = r"^'*\s*[-+=@]"
# A sign alone, a number, or a band or code that starts with one: -1, -5 to 0, -9 (refused).
_ORDINARY = r"^'*\s*([-+=@]+|[-+][$€£]?\.?\d([\pL\d\s.,:%$€£<>–-]|[eE]\+)*( \([\pL\s]*\))?\+?)\s*$"


def are_formulas(texts: Any) -> Any:
    """Mark the formulas in an Arrow array, escaped ones too, so that escaping can be undone."""
    starts = pc.match_substring_regex(texts, _STARTS_FORMULA)
    if not pc.any(starts).as_py():  # The other pattern is slow to compile.
        return starts
    return pc.and_not(starts, pc.match_substring_regex(texts, _ORDINARY))


def has_formulas(labels: Sequence[str]) -> bool:
    return bool(pc.any(are_formulas(pa.array(labels, pa.string()))).as_py())


def harmless(texts: Any) -> Any:
    """Put an apostrophe before each formula, which makes a spreadsheet show it as text."""
    if not pc.any(found := are_formulas(texts)).as_py():
        return texts
    return pc.if_else(found, pc.utf8_replace_slice(texts, 0, 0, _MARK), texts)


def restored(texts: Any) -> Any:
    """Undo `harmless`."""
    marked = pc.and_(are_formulas(texts), pc.starts_with(texts, _MARK))
    return pc.if_else(marked, pc.utf8_slice_codeunits(texts, 1), texts)
