"""The order in which an attribute's categories are shown."""

import re

import numpy as np
import pandas as pd

from popsynth.core.arrays import Ints, coded, recoded
from popsynth.core.pool import codes
from popsynth.core.ranges import label_numbers
from popsynth.core.schema import MISSING

_FEW = 2000
_BELOW = re.compile(r"<|under|less|below|up to|unter|moins", re.IGNORECASE)


def in_display_order(column: "pd.Series[str]") -> pd.Categorical:
    """Only the categories in use: numbers and ranges rising, then words, then missing."""
    labels, old = column.cat.categories, codes(column)
    used = np.zeros(len(labels), bool)
    used[old[: 10 * _FEW]] = True  # The first rows nearly always hold every category.
    if not used.all():
        used[old] = True
    order: Ints = np.flatnonzero(used)
    if len(order) <= _FEW:
        order = np.array(sorted(order, key=lambda code: _display_key(labels[code])), np.int64)
    else:
        order = order[np.argsort(label_numbers(labels)[order], kind="stable")]
    if len(order) == len(labels) and (np.diff(order) > 0).all():
        return pd.Categorical(column)
    new = np.zeros(len(labels), old.dtype)
    new[order] = np.arange(len(order))
    return coded(recoded(old, new), labels[order])


def _display_key(label: str) -> tuple[int, float, bool, list[str]]:
    words = [
        part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", label.casefold())
    ]
    number = re.match(
        r"[^\w-]*(-?\d+(\.\d+)?(e[-+]?\d+)?)",
        _BELOW.sub("", label.replace(",", "")).replace(" than", ""),
    )
    if number is None:
        return 2 if label == MISSING else 1, 0.0, False, [*words, label]
    return 0, float(number[1]), not _BELOW.search(label), [*words, label]
