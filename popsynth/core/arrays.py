"""Array types and the few index tricks that every layer needs."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
_DENSE = 4


def starts_of(lengths: Ints | Bools) -> Ints:
    """Where each of several back-to-back runs begins, with the end as a last entry."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`arange(start, start + length)` for each pair, joined."""
    offsets = starts_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def group_rows(columns: Iterable[Ints], rows: int) -> tuple[Ints, Ints]:
    """Number the distinct rows of non-negative integer columns, in sorted order.

    Returns each row's group and each group's first row.
    """
    key = np.zeros(rows, np.int64)
    span = 1
    for column in columns:
        size = int(column.max(initial=0)) + 1
        if span * size >= 2**62:
            key, seen = pd.factorize(key, sort=True)
            span = len(seen)
        key *= size
        key += column
        span *= size
    if span <= _DENSE * rows:
        # A table of every possible key is several times as fast as hashing.
        first = np.full(span, rows, np.int64)
        np.minimum.at(first, key, np.arange(rows))
        used = np.flatnonzero(first < rows)
        found, first[used] = first[used], np.arange(len(used))
        return first[key], found
    groups, seen = pd.factorize(key, sort=True)
    first = np.full(len(seen), rows, np.int64)
    np.minimum.at(first, groups, np.arange(rows))
    return groups, first


def groups_in_order(columns: Iterable[Ints], rows: int) -> tuple[Ints, Ints]:
    """As `group_rows`, but numbered in order of appearance."""
    groups, first = group_rows(columns, rows)
    order = np.argsort(first)
    return np.argsort(order)[groups], first[order]


def split_by(labels: Ints) -> list[Ints]:
    """The positions that hold each distinct label, in the labels' order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def linked(links: Sequence[Ints]) -> Ints:
    """Label the sets of rows joined by sharing a value (other than -1) in any of `links`."""
    labels = np.arange(len(links[0]))
    while True:
        before = labels.copy()
        for link in links:
            lowest = np.full(link.max() + 2, len(labels))
            np.minimum.at(lowest, link, labels)
            labels = np.where(link >= 0, lowest[link], labels)
        labels = labels[labels]
        if (labels == before).all():
            return labels


def sum_by(groups: Ints, values: NDArray[Any], count: int = 0) -> Floats:
    """`values` added up by group. NumPy's own types call a weighted `bincount` whole."""
    return np.bincount(groups, values, count).astype(float, copy=False)


def coded(codes: NDArray[Any], labels: Iterable[str]) -> pd.Categorical:
    """The categorical whose values are `labels[codes]`."""
    kind = pd.CategoricalDtype(labels if isinstance(labels, pd.Index) else list(labels))
    return pd.Categorical.from_codes(cast(Sequence[int], codes), dtype=kind)


def recoded(codes: Ints, new: Ints) -> Ints:
    """`new[codes]`, for which NumPy would first widen narrow codes to 64 bits."""
    return np.asarray(pa.array(new).take(codes))


def round_in_turn(values: Floats, rows: Ints) -> Floats:
    """Round so that the running sum, row by row in this order, is never off by over a half."""
    running = np.floor(np.nancumsum(values[rows]) + 0.500001)
    whole = np.empty_like(values)
    whole[rows] = np.diff(running, prepend=0).reshape(values.shape)
    return np.where(np.isnan(values), np.nan, whole)
