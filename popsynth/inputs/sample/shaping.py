"""Computing, copying and dropping columns, and blanking, merging and banding their categories."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import coded
from popsynth.core.comparisons import Spellings
from popsynth.core.members import from_numbers, numbers_only, relabelled, spelt_number
from popsynth.core.names import caseless, named
from popsynth.core.pool import PERSONAL, Pool, codes
from popsynth.core.schema import MISSING, ColumnSettings
from popsynth.errors import InputError, Problem, blaming, listing
from popsynth.study.sections import SampleSettings

_MAX_RESPELT = 200
_DECIMALS = 6


def without(pool: Pool, names: Collection[str]) -> Pool:
    """Drop attributes from a pool. Unlike `DataFrame.drop`, this copies no column."""
    households, persons = (
        pd.DataFrame({n: frame[n] for n in frame if n not in names}, frame.index, copy=False)
        for frame in (pool.households, pool.persons)
    )
    return replace(pool, households=households, persons=persons)


def blanked(pool: Pool, missing: Mapping[str, Collection[str]]) -> Pool:
    """Replace these codes of each attribute by a missing value."""
    households, persons = pool.households.copy(deep=False), pool.persons.copy(deep=False)
    for frame in (households, persons):
        for name in (name for name in frame.columns if missing.get(name)):
            labels = frame[name].cat.categories
            kept = labels.where(~labels.isin(missing[name]), MISSING)
            frame[name] = relabelled(codes(frame[name]), kept.tolist())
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
    return relabelled(codes(column), [new_of.get(label, label) for label in labels])


def banded(column: "pd.Series[str]", starts: Sequence[float]) -> pd.Categorical:
    """Cut numbers into bands that begin at `starts`, with one more for anything below the first."""
    values, edges = numbers_only(column), np.unique(starts)
    whole = not np.nansum(values % 1) and not (edges % 1).any() and (edges >= 0).all()

    def label(low: float, end: float) -> str:
        if not whole:
            return f"{spelt_number(low)} to under {spelt_number(end)}"
        return spelt_number(low) + (f"-{spelt_number(end - 1)}" if end - low > 1 else "")

    inner = [label(*pair) for pair in pairwise(edges)]
    labels = [f"Under {spelt_number(edges[0])}", *inner, f"{spelt_number(edges[-1])}+", MISSING]
    bands = np.where(np.isnan(values), len(labels) - 1, np.searchsorted(edges, values, "right"))
    return coded(bands, labels)


def in_one_case(column: "pd.Series[str]") -> tuple[pd.Categorical, list[str]]:
    """Spell `male`, `Male` and `male.` the commonest way; also return the spellings given up."""
    labels = column.cat.categories
    if len(labels) > _MAX_RESPELT or (keys := labels.map(caseless)).is_unique:
        return pd.Categorical(column), []
    rarest_first = np.argsort(np.bincount(codes(column), minlength=len(labels)))
    spelling = dict(zip(keys[rarest_first], labels[rarest_first], strict=True))
    spelt = [spelling[key] for key in keys]
    return relabelled(codes(column), spelt), [label for label in labels if label not in spelt]


def spellings_under(settings: SampleSettings) -> Spellings:
    """Let conditions name a file's values as the page shows them: merged, banded or labelled."""

    def spellings(column: "pd.Series[str]") -> list["pd.Index[str]"]:
        name, raw = str(column.name), column.cat.categories
        stated = settings.columns.get(named(name, settings.columns) or name, ColumnSettings())
        answers = raw.where(~raw.isin(stated.missing), MISSING)
        shown = pd.Series(answers, name=name, dtype="category")
        if name in settings.bands:
            shown = pd.Series(banded(shown, settings.bands[name]))
        if name in settings.merge:
            new_of = {old: new for new, olds in settings.merge[name].items() for old in olds}
            steps = [pd.Index([new_of.get(own, own) for own in shown]), pd.Index(shown.astype(str))]
        elif name in settings.bands or stated.missing:
            steps = [pd.Index(shown.astype(str))]
        else:
            respelt, given_up = in_one_case(column)
            spelling = {caseless(own): own for own in respelt.categories} if given_up else {}
            steps = [raw.map(lambda own: spelling[caseless(own)])] if given_up else []
        if stated.labels:
            steps.insert(0, (steps or [raw])[0].map(lambda own: stated.labels.get(own, own)))
        return steps

    return spellings


def computed(
    frame: pd.DataFrame, formulas: Mapping[str, str], spellings: Spellings
) -> tuple[pd.DataFrame, list[str]]:
    """Add each column whose formula the frame can supply. Return the frame and their names."""
    done = []
    for name, formula in formulas.items():
        with blaming(place=f"computed column {name}"):
            if all(column in frame for column in expressions.columns(formula)):
                values = expressions.compute(formula, frame, spellings)
                frame = frame.copy(deep=False)
                frame[name] = from_numbers(values.round(_DECIMALS))
                done.append(name)
    return frame, done


def with_residents_attributes(pool: Pool, own: Collection[str], fixed: Collection[str]) -> Pool:
    """Give persons the household attributes of group quarters, whose residents have no household.

    The type of quarters becomes a person attribute, unless a condition has `fixed` it. Any other
    household attribute of `own` in which residents differ is copied as `person_NAME`.
    """
    if not pool.has_households or pool.is_household.all():
        return pool
    households, persons = pool.households.copy(deep=False), pool.persons.copy(deep=False)
    meanings, apart = dict(pool.meanings), ~pool.is_household
    for name in pool.households.columns:
        column, meaning = pool.households[name], pool.schema[name]
        if meaning.role == "group_quarters" and name not in fixed:
            persons[name] = households.pop(name).array.take(pool.owners)
        elif name in own and PERSONAL + name not in persons:
            used, positions = np.unique(codes(column)[apart], return_inverse=True)
            if (labels := column.cat.categories[used]).drop(MISSING, errors="ignore").size > 1:
                labels = labels.append(pd.Index([MISSING]).difference(labels))
                values = np.full(len(pool), labels.get_loc(MISSING))
                values[apart] = positions
                persons[PERSONAL + name] = coded(values[pool.owners], labels)
                meanings[PERSONAL + name] = replace(meaning, role=None)
    return replace(pool, households=households, persons=persons, meanings=meanings)
