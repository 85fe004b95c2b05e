"""The categories in which an attribute of the sample and of a reference can both be told."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.arrays import Floats, Ints, coded, split_by
from popsynth.generators.coding import Attribute
from popsynth.pool import MISSING, codes

MOST_BANDS = 24
MOST_CATEGORIES = 60
_LONGEST_NUMBER = 7


class Grouping(NamedTuple):
    labels: list[str]
    of_sample: Ints
    """The group of each of the sample's categories."""
    of_reference: Ints
    is_banded: bool


def grouping(
    column: "pd.Series[str]",
    weights: Floats,
    labels: list[str],
    matches: Mapping[str, frozenset[str]] | None,
) -> Grouping:
    """Group a sample column with a reference's labels, which match by name if not by `matches`.

    Numbers with many values are then banded, and the rarest of many words pooled.
    """
    categories = column.cat.categories
    if matches is None:
        names = categories.append(pd.Index(labels, dtype=object).difference(categories))
        ours, theirs = np.arange(len(categories)), names.get_indexer(pd.Index(labels))
    else:
        names, ours, theirs = _linked(categories, labels, matches)
    shared = pd.Series(coded(ours[codes(column)], names))
    coding = Attribute.of(shared, weights, MOST_BANDS, MOST_CATEGORIES)
    band = coding.code_of.astype(np.int8)
    titles = [_title(names[members]) for members in split_by(coding.code_of)]
    if len(set(titles)) < len(titles):
        titles = [f"{title} ({number})" for number, title in enumerate(titles, 1)]
    return Grouping(titles, band[ours], band[theirs], coding.is_banded)


def _linked(
    categories: pd.Index, labels: list[str], matches: Mapping[str, frozenset[str]]
) -> tuple[pd.Index, Ints, Ints]:
    """A label and its categories are one group, and so are labels that share a category."""
    ours = np.arange(len(categories))
    theirs = np.arange(len(labels)) + len(categories)
    for position, label in enumerate(labels):
        if len(joined := ours[categories.isin(matches.get(label, ()))]):
            theirs[position] = joined.min()
            for groups in (ours, theirs):
                groups[np.isin(groups, joined)] = joined.min()
    _, groups = np.unique(np.concatenate([ours, theirs]), return_inverse=True)
    ours, theirs = np.split(groups, [len(ours)])
    names: list[str] = []
    for group in range(groups.max() + 1):
        own, other = list(categories[ours == group]), np.array(labels, object)[theirs == group]
        name = other[0] if len(other) == 1 else " + ".join(own)
        names.append(f"{name} (reference)" if name in names else name)
    return pd.Index(names, dtype=object), ours, theirs


def _title(members: pd.Index) -> str:
    """What to call a group of labels: a band of numbers goes by its ends."""
    if len(members) == 1:
        return str(members[0])
    values = pd.to_numeric(members.to_series(), errors="coerce").to_numpy(float)
    if MISSING in members or not np.isfinite(values).all():
        return f"({len(members):,} rarer categories)"
    return " to ".join(_short(members[int(at)]) for at in (values.argmin(), values.argmax()))


def _short(number: str) -> str:
    if len(number) <= _LONGEST_NUMBER:
        return number
    return f"{float(number):.0f}" if abs(float(number)) >= 1000 else f"{float(number):.4g}"
