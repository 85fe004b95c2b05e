"""Labels that a spreadsheet would run as formulas, if a CSV file held them as they are."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_MARK = "'"
_STARTS_FORMULA = r"^'*\s*[-+=@]"
# A sign alone, a number, or a band or code that starts with one: -1, -5 to 0, -9 (refused).
_ORDINARY = r"^'*\s*([-+=@]+|[-+][$€£]?\.?\d([\pL\d\s.,:%$€£<>–-]|[eE]\+)*( \([\pL\s]*\))?\+?)\s*$"


def are_formulas(texts: Any) -> Any:
    """For each string of an Arrow array. One that has the mark already counts, to keep it apart."""
    starts, ordinary = (
        pc.match_substring_regex(texts, own) for own in (_STARTS_FORMULA, _ORDINARY)
    )
    return pc.and_not(starts, ordinary)


def has_formulas(labels: Sequence[str]) -> bool:
    return bool(pc.any(are_formulas(pa.array(labels, pa.string()))).as_py())


def harmless(texts: Any) -> Any:
    """With an apostrophe before each formula, which makes a spreadsheet show it as text."""
    if not pc.any(found := are_formulas(texts)).as_py():
        return texts
    return pc.if_else(found, pc.utf8_replace_slice(texts, 0, 0, _MARK), texts)


def restored(texts: Any) -> Any:
    """The texts as they were before `harmless`."""
    marked = pc.and_(are_formulas(texts), pc.starts_with(texts, _MARK))
    return pc.if_else(marked, pc.utf8_slice_codeunits(texts, 1), texts)
