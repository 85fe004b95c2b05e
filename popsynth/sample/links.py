"""Ids, and which persons belong to which household."""

import re

import numpy as np
import pandas as pd

from popsynth.arrays import Ints
from popsynth.errors import InputError, Problem, listing
from popsynth.pool import MISSING, codes
from popsynth.sample.file import SampleFile

_ID = re.compile(
    r"(?i:(^|[^a-z])(id|no|nr|num|number|key)$|^id([^a-z]|$)|serial|seqn"
    r"|^(p|h|hh|per|person|house|household|resp|case)(id|no|nr|num)$|^[dhpr][bx]030$)|[a-z]I[Dd]$"
)


def is_unique(column: "pd.Series[str]") -> bool:
    many = len(column.cat.categories) >= len(column)
    return many and np.bincount(codes(column)).max(initial=0) <= 1


def looks_like_id(column: "pd.Series[str]") -> bool:
    """Named like an id with nearly a value a row, or text or row numbers that never repeat."""
    labels = column.cat.categories
    if _ID.search(str(column.name)):
        return len(labels) >= len(column) / 8 and len(labels) > min(20, len(column) - 1)
    if len(column) < 50 or not is_unique(column):
        return False
    values = pd.to_numeric(column.iloc[:50].astype(str), errors="coerce")
    return bool(values.isna().all() or (np.diff(values) == 1).all())


def guess_household_id(households: SampleFile, persons: SampleFile) -> str:
    if (named := households.find("household_id")) and persons.find(named):
        return named
    common = [name for name in households.frame.columns if persons.find(name)]
    found = [name for name in common if is_unique(households.frame[name])]
    found = [name for name in found if _ID.search(name)] or found
    if len(found) == 1:
        return found[0]
    keys = (str(persons.find(name)) for name in common if _ID.search(name))
    if not found and any(is_unique(persons.frame[name]) for name in keys):
        cause = f"It has several rows for an id that {persons.name} has once."
        raise InputError(Problem(cause, "The two files look swapped.", households.name))
    cause = (
        f"{listing(found)} could each link it to {persons.name}."
        if found
        else f"No column of it is also in {persons.name} with one row for each value."
    )
    remedy = "Choose the household id on the Sample page, or with --household-id."
    if not found:
        remedy += " If the two files name it differently, rename it in one."
    raise InputError(Problem(cause, remedy, households.name))


def link(households: SampleFile, persons: SampleFile, name: str) -> Ints:
    """Each person's row among the households, or -1. Ids that cannot link are reported."""
    own = households.frame[households.require(name, "the household id")]
    theirs = persons.frame[persons.require(name, "the household id")]
    blank = (own == MISSING).to_numpy()
    households.report(f"{name} is empty.", "Give every household an id.", rows=blank)
    repeated = own.duplicated().to_numpy() & ~blank
    if repeated.any():
        cause = f"{name} {own[repeated].iloc[0]} is on an earlier row too."
        households.report(cause, "Keep one row a household, or choose another id.", rows=repeated)

    labels, wanted = own.cat.categories, theirs.cat.categories
    found = labels.get_indexer(wanted)
    if (found < 0).any() and (loose := labels.map(_loosely)).is_unique:
        found = np.where(found < 0, loose.get_indexer(wanted.map(_loosely)), found)
    row_of_label = np.full(len(labels) + 1, -1)
    row_of_label[codes(own)] = np.arange(len(own))
    return row_of_label[found][codes(theirs)]


def _loosely(label: str) -> str:
    """An id without the letter case and leading zeros that a spreadsheet may have changed."""
    return label.casefold().lstrip("0") or label[:1]
