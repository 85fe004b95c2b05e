"""Household attributes that are worked out from the members, such as the number of workers."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import Floats, Ints, coded, sum_by
from popsynth.core.comparisons import Spellings
from popsynth.core.pool import Pool, numbers
from popsynth.core.schema import MISSING, MISSING_LABELS
from popsynth.core.settings import Section
from popsynth.errors import InputError, Problem, listing


class Derived(Section):
    """A household attribute worked out from the members."""

    how: Literal["count", "sum", "max", "min", "first"] = "count"
    of: str | None = None
    """The person attribute; `count` needs none."""
    where: str | None = None
    """Which members to look at, as an expression."""


def derived(pool: Pool, rule: Derived, spellings: Spellings | None = None) -> pd.Categorical:
    """A household attribute from the members. Where no member counts, a count or a sum is 0."""
    counted = np.ones(len(pool.persons), bool)
    if rule.where:
        frame = pool.frame(pool.attributes, "persons")
        counted = expressions.evaluate(rule.where, frame, spellings or pool.spellings)
    if rule.how == "count":
        return from_numbers(sum_by(pool.owners, counted, len(pool)))
    if rule.of not in pool.persons:
        cause = f'"{rule.how}" needs a person attribute, and "{rule.of or ""}" is not one.'
        raise InputError(Problem(cause, f"The persons have {listing(pool.persons.columns)}."))
    column = pool.persons[rule.of]
    if rule.how == "first":
        first = column[counted].astype(str).groupby(pool.owners[counted]).first()
        return pd.Categorical(first.reindex(range(len(pool)), fill_value=MISSING))
    values = pd.Series(np.where(counted, numbers_only(column), np.nan))
    return from_numbers(values.groupby(pool.owners).agg(rule.how).to_numpy())


def numbers_only(column: "pd.Series[str]") -> Floats:
    values = numbers(column)
    words = column[np.isnan(values) & ~column.isin(MISSING_LABELS)]
    if len(words):
        cause = f'{column.name} has "{words.iloc[0]}", which is not a number.'
        raise InputError(Problem(cause, "Merge its categories instead."))
    return values


def from_numbers(values: Floats) -> pd.Categorical:
    distinct, positions = np.unique(values, return_inverse=True)
    labels = [MISSING if np.isnan(value) else spelt_number(value) for value in distinct]
    return relabelled(positions, labels)


def relabelled(old: Ints, labels: Sequence[str]) -> pd.Categorical:
    new, distinct = pd.factorize(pd.Index(labels))
    return coded(new[old], distinct)


def spelt_number(number: float) -> str:
    return f"{number:.15g}"
