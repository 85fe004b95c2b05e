"""Finding ids, linking persons to their households, and checking that all members are there."""

import re
from itertools import product

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, group_rows, sum_by
from popsynth.core.names import normalize_name
from popsynth.core.pool import codes
from popsynth.core.schema import MISSING
from popsynth.core.words import SIZE_NAMES
from popsynth.errors import InputError, Problem, listing
from popsynth.inputs.sample.survey_file import SampleFile

_ID = re.compile(
    r"(?i:(^|[^a-z])(id|no|nr|num|number|key)$|^id([^a-z]|$)|serial|seqn"
    r"|^(p|h|hh|per|person|house|household|resp|case)(id|no|nr|num)$|^[dhpr][bx]030$)|[a-z]I[Dd]$"
)
HOUSEHOLD_ID_NAMES = (
    *map("".join, product(["household", "house", "hhld", "hh", "h"], ["id", "no", "nr", "num"])),
    *("household_number", "serialno", "serial", "db030", "hb030", "hx030", "rx030", "px030", "id"),
)
_MOSTLY = 0.9
MAX_MEMBERS = 99
MEMBER_NAMES = (
    *("member", "SPORDER", "PERNUM", "PERNO", "PNUM"),
    *map("_".join, product(["person", "member"], ["num", "number", "no", "nr"])),
)
PERSON_ID_NAMES = ("person_id", "per_id", "pid", "rb030")
# With no column of sizes to go by, fewer empty households at the file's end may be vacant homes.
_MIN_CUT_OFF = 5
_MAX_LOST = 0.05
_MAX_VACANT = 0.25


def is_unique(column: "pd.Series[str]") -> bool:
    many = len(column.cat.categories) >= len(column)
    return many and np.bincount(codes(column)).max(initial=0) <= 1


def looks_like_id(column: "pd.Series[str]") -> bool:
    """Tell an id by its name and many values, or by text or row numbers that never repeat."""
    labels = column.cat.categories
    if _ID.search(str(column.name)):
        return len(labels) >= len(column) / 8 and len(labels) > min(20, len(column) - 1)
    if len(column) < 50 or not is_unique(column):
        return False
    values = pd.to_numeric(column.iloc[:50].astype(str), errors="coerce")
    return bool(values.isna().all() or (np.diff(values) == 1).all())


def id_column(frame: pd.DataFrame) -> str | None:
    """Return the first column that looks like an id and tells every row apart."""
    return next((n for n in frame.columns if looks_like_id(frame[n]) and is_unique(frame[n])), None)


def household_id(households: SampleFile, persons: SampleFile, given: str | None) -> str:
    """Return the column that links the files. If its names differ, both get the persons'."""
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
    """Return the pairs of columns that could be the link, by their names and their values.

    A plain `id` in both files is seldom the link: each file has numbered its own rows.
    """
    asked = [given] if given and normalize_name(given) != "id" else []
    shared = (n for n in households.frame.columns if persons.find(n) and normalize_name(n) != "id")
    if any(
        normalize_name(name) == normalize_name(given or "household_id")
        or (not given and _ID.search(name) and is_unique(households.frame[name]))
        for name in shared
    ):
        return []
    ours, theirs = (
        list(dict.fromkeys(filter(None, map(file.find, [*asked, *HOUSEHOLD_ID_NAMES]))))
        for file in (households, persons)
    )
    # The persons' own `id` is the link only if they have no other, and it repeats.
    theirs = [n for n in theirs if normalize_name(n) != "id"] or [
        n for n in theirs if not is_unique(persons.frame[n])
    ]
    return [
        (own, name)
        for own, name in product(ours, theirs)
        if not households.find(name)
        and (not given or normalize_name(given) in (normalize_name(own), normalize_name(name)))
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
    remedy = "Choose the household id."
    if not found:
        remedy += " If the two files name it differently, rename it in one."
    raise InputError(Problem(cause, remedy, households.name, setting="sample.household_id"))


def link(households: SampleFile, persons: SampleFile, name: str) -> Ints:
    """Return each person's row among the households, or -1. Report blank and repeated ids."""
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
    if (found < 0).any() and (loose := labels.map(_normalize_id)).is_unique:
        found = np.where(found < 0, loose.get_indexer(wanted.map(_normalize_id)), found)
    row_of_label = np.full(len(labels) + 1, -1)
    row_of_label[codes(own)] = np.arange(len(own))
    return row_of_label[found][codes(theirs)]


def _normalize_id(label: str) -> str:
    """Drop the letter case and leading zeros that a spreadsheet may have changed."""
    return label.casefold().lstrip("0") or label[:1]


def member_column(persons: SampleFile) -> str | None:
    """Find the column that numbers the members of each household."""
    found = filter(None, map(persons.find, MEMBER_NAMES))
    return next((name for name in found if (persons.numbers(name) >= 0).all()), None)


def report_repeats(persons: SampleFile, owners: Ints) -> None:
    """Report a person on two rows, as in a file pasted together or one with a row a trip."""

    def tells_apart(name: str) -> bool:
        """Tell a person id from a code such as a party id, which has few values and may lack 1."""
        column = persons.frame[name]
        if 2 * len(column.cat.categories) > owners.max(initial=0) and name in ids:
            return True
        return bool(sum_by(owners, persons.numbers(name) == 1)[owners].all())

    ids = list(filter(None, map(persons.find, PERSON_ID_NAMES)))
    name = next(filter(tells_apart, filter(None, [*ids, member_column(persons)])), None)
    if name is None or len((column := persons.frame[name]).cat.categories) == len(column):
        return
    groups, first = group_rows([owners, codes(column)], len(owners))
    repeated = (first[groups] != np.arange(len(owners))) & (column != MISSING).to_numpy()
    if repeated.any():
        cause = f"{name} {column[repeated].iloc[0]} is on an earlier row of the same household too."
        remedy = "Keep one row a person, or choose another household id."
        persons.report(cause, remedy, rows=repeated)


def report_missing(households: SampleFile, persons: SampleFile, sizes: Ints, used: Bools) -> None:
    """Tell vacant homes from households whose persons are lost, as in a file that was cut off.

    `sizes` are the person rows of each household, and `used` marks those that the study keeps.
    """
    empty = used & (sizes == 0)
    at_end = np.arange(len(sizes)) > np.flatnonzero(sizes)[-1]
    name, stated = _stated_sizes(households, sizes)
    if name:
        lost = empty & (stated > 0)
        is_cut = (lost & at_end).any() or lost.sum() > _MAX_LOST * used.sum()
    else:
        lost = empty
        is_cut = lost.sum() >= _MIN_CUT_OFF and at_end[lost].all()
    if is_cut:
        why = f"though their {name} is over 0" if name else "and all come last"
        cause = f"These households have no person in {persons.name}, {why}."
        remedy = f"If {persons.name} was cut off, get it again. If not, remove those households."
        households.report(cause, remedy, rows=lost)
        return
    cause = "Households with no person, such as vacant homes, are left out."
    if empty.sum() > _MAX_VACANT * used.sum():
        share = empty.sum() / used.sum()
        remedy = f"That is {share:.0%} of them: check that {persons.name} is whole."
        households.report(cause, remedy, "warning", rows=empty)
    else:
        households.report(cause, severity="note", rows=empty)
    cause = f"{persons.name} has fewer members of these households than their {name} says."
    remedy = "The population will lack those members too. Check that the file is whole."
    households.report(cause, remedy, "warning", rows=used & (stated > sizes))


def _stated_sizes(households: SampleFile, sizes: Ints) -> tuple[str | None, Floats]:
    """Find the column that gives each household's size, by its name and its values."""
    for name in filter(None, map(households.find, SIZE_NAMES)):
        stated = households.numbers(name)
        spare = (stated - sizes)[(sizes > 0) & ~np.isnan(stated)]
        # Large sizes may be capped. A dwelling's size is seldom that of its household.
        if len(spare) and (spare < 0).mean() < 0.1 and (spare == 0).mean() > 0.25:
            return name, stated
    return None, np.zeros(len(sizes))
