"""Deriving, merging, banding and ordering the sample's categories."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import Floats, Ints, coded, sum_by
from popsynth.core.expressions import MISSING_LABELS
from popsynth.core.names import caseless
from popsynth.core.pool import MISSING, Pool, codes, numbers
from popsynth.core.ranges import label_numbers
from popsynth.errors import InputError, Problem, listing
from popsynth.study.sections import Derived
from popsynth.tables.sheet import recoded

_FEW = 2000
_BELOW = re.compile(r"<|under|less|below|up to|unter|moins", re.IGNORECASE)


def derived(pool: Pool, rule: Derived) -> pd.Categorical:
    """A household attribute from the members. Where no member counts, a count or a sum is 0."""
    counted = np.ones(len(pool.persons), bool)
    if rule.where:
        counted = expressions.evaluate(rule.where, pool.frame(pool.attributes, "persons"))
    if rule.how == "count":
        return from_numbers(sum_by(pool.owners, counted, len(pool)))
    if rule.of not in pool.persons:
        cause = f'"{rule.how}" needs a person attribute, and "{rule.of or ""}" is not one.'
        raise InputError(Problem(cause, f"The persons have {listing(pool.persons.columns)}."))
    column = pool.persons[rule.of]
    if rule.how == "first":
        first = column[counted].astype(str).groupby(pool.owners[counted]).first()
        return pd.Categorical(first.reindex(range(len(pool)), fill_value=MISSING))
    values = pd.Series(np.where(counted, _numbers_only(column), np.nan))
    return from_numbers(values.groupby(pool.owners).agg(rule.how).to_numpy())


def without(pool: Pool, names: Collection[str]) -> Pool:
    """The pool without these attributes. Unlike `DataFrame.drop`, it copies no column."""
    households, persons = (
        pd.DataFrame({n: frame[n] for n in frame if n not in names}, frame.index, copy=False)
        for frame in (pool.households, pool.persons)
    )
    return replace(pool, households=households, persons=persons)


def merged(column: "pd.Series[str]", merges: Mapping[str, Sequence[str]]) -> pd.Categorical:
    new_of = {old: new for new, olds in merges.items() for old in olds}
    labels = column.cat.categories
    if twice := [old for new, olds in merges.items() for old in olds if new_of[old] != new]:
        cause = f"{column.name} {listing(twice)} is merged into two categories."
        raise InputError(Problem(cause, "Leave it in one."))
    if unknown := [old for old in new_of if old not in labels]:
        cause = f"{column.name} has no category {listing(unknown)} to merge."
        raise InputError(Problem(cause, f"It has {listing(labels)}."))
    return _relabelled(codes(column), [new_of.get(label, label) for label in labels])


def banded(column: "pd.Series[str]", starts: Sequence[float]) -> pd.Categorical:
    """Bands that each begin at one of `starts`, with one more for anything below the first."""
    values, edges = _numbers_only(column), np.unique(starts)
    whole = not np.nansum(values % 1) and not (edges % 1).any() and (edges >= 0).all()

    def label(low: float, end: float) -> str:
        if not whole:
            return f"{_spelt(low)} to under {_spelt(end)}"
        return _spelt(low) if end - low == 1 else f"{_spelt(low)}-{_spelt(end - 1)}"

    inner = [label(*pair) for pair in pairwise(edges)]
    labels = [f"Under {_spelt(edges[0])}", *inner, f"{_spelt(edges[-1])}+", MISSING]
    bands = np.where(np.isnan(values), len(labels) - 1, np.searchsorted(edges, values, "right"))
    return coded(bands, labels)


def in_one_case(column: "pd.Series[str]") -> tuple[pd.Categorical, list[str]]:
    """Spell `male`, `Male` and `male.` the commonest way; also return the spellings given up."""
    labels = column.cat.categories
    if len(labels) > _FEW // 10:
        return pd.Categorical(column), []
    if (keys := labels.map(caseless)).is_unique:
        return pd.Categorical(column), []
    rarest_first = np.argsort(np.bincount(codes(column), minlength=len(labels)))
    spelling = dict(zip(keys[rarest_first], labels[rarest_first], strict=True))
    spelt = [spelling[key] for key in keys]
    return _relabelled(codes(column), spelt), [label for label in labels if label not in spelt]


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


def _numbers_only(column: "pd.Series[str]") -> Floats:
    values = numbers(column)
    words = column[np.isnan(values) & ~column.isin(MISSING_LABELS)]
    if len(words):
        cause = f'{column.name} has "{words.iloc[0]}", which is not a number.'
        raise InputError(Problem(cause, "Merge its categories instead."))
    return values


def from_numbers(values: Floats) -> pd.Categorical:
    distinct, positions = np.unique(values, return_inverse=True)
    labels = [MISSING if np.isnan(value) else _spelt(value) for value in distinct]
    return _relabelled(positions, labels)


def _relabelled(old: Ints, labels: Sequence[str]) -> pd.Categorical:
    new, distinct = pd.factorize(pd.Index(labels))
    return coded(new[old], distinct)


def _spelt(number: float) -> str:
    return f"{number:.15g}"
