"""Ids, and which persons belong to which household."""

import re
from itertools import product

import numpy as np
import pandas as pd

from popsynth.arrays import Ints
from popsynth.errors import InputError, Problem, listing
from popsynth.pool import MISSING, codes
from popsynth.sample.file import SampleFile
from popsynth.tables.text import plain

_ID = re.compile(
    r"(?i:(^|[^a-z])(id|no|nr|num|number|key)$|^id([^a-z]|$)|serial|seqn"
    r"|^(p|h|hh|per|person|house|household|resp|case)(id|no|nr|num)$|^[dhpr][bx]030$)|[a-z]I[Dd]$"
)
HOUSEHOLD_ID_NAMES = (
    *map("".join, product(["household", "house", "hhld", "hh", "h"], ["id", "no", "nr", "num"])),
    *("household_number", "serialno", "serial", "db030", "hb030", "hx030", "rx030", "px030", "id"),
)
_MOSTLY = 0.9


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


def household_id(households: SampleFile, persons: SampleFile, given: str | None) -> str:
    """The link's name. Where the files name it differently, the households get the persons'."""
    pairs = _differently_named(households, persons, given)
    if len(pairs) > 1:
        cause = (
            f"{listing(f'{a} with {b}' for a, b in pairs)} could each link it to {persons.name}."
        )
        remedy = "Give the household id the same name in both files."
        raise InputError(Problem(cause, remedy, households.name))
    if pairs:
        ((own, name),) = pairs
        households.frame = households.frame.assign(**{name: households.frame[own]})
        cause = f"Its {own} is the {name} of {persons.name}, and links households and persons."
        households.report(cause, severity="note")
        return name
    name = given or _in_common(households, persons)
    if given is None:
        households.report(f"{name} links households and persons.", severity="note")
    return name


def _differently_named(
    households: SampleFile, persons: SampleFile, given: str | None
) -> list[tuple[str, str]]:
    """The pairs of columns that could be the link, by their names and by their values.

    A plain `id` in both files is seldom the link: each file has numbered its own rows.
    """
    asked = [given] if given and plain(given) != "id" else []
    shared = (n for n in households.frame.columns if persons.find(n) and plain(n) != "id")
    if any(
        plain(name) == plain(given or "household_id")
        or (not given and _ID.search(name) and is_unique(households.frame[name]))
        for name in shared
    ):
        return []
    ours, theirs = (
        list(dict.fromkeys(filter(None, map(file.find, [*asked, *HOUSEHOLD_ID_NAMES]))))
        for file in (households, persons)
    )
    # The persons' own `id` is the link only if they have no other, and it repeats.
    theirs = [n for n in theirs if plain(n) != "id"] or [
        n for n in theirs if not is_unique(persons.frame[n])
    ]
    return [
        (own, name)
        for own, name in product(ours, theirs)
        if not households.find(name)
        and (not given or plain(given) in (plain(own), plain(name)))
        and is_unique(households.frame[own])
        and (_rows(households.frame[own], persons.frame[name]) >= 0).mean() > _MOSTLY
    ]


def _in_common(households: SampleFile, persons: SampleFile) -> str:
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
    return _rows(own, theirs)


def _rows(own: "pd.Series[str]", theirs: "pd.Series[str]") -> Ints:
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
