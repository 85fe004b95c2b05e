"""Checks that the person file holds each household's members, all of them and each once."""

import numpy as np

from popsynth.arrays import Bools, Floats, Ints, group_rows, sum_by
from popsynth.pool import MISSING, codes
from popsynth.sample.file import SampleFile

MOST_MEMBERS = 99
MEMBER_NAMES = ("member", "SPORDER", "PERNUM", "PERNO", "PNUM", "person_num", "person_number")
PERSON_ID_NAMES = ("person_id", "per_id", "pid", "rb030")
SIZE_NAMES = ("size", "household_size", "hh_size", "hsize", "NP", "NUMPREC", "persons", "hx040")
# With no column of sizes to go by, fewer empty households at the file's end may be vacant homes.
_TELLING_RUN = 5
_MOST_LOST = 0.05
_MOST_VACANT = 0.25


def member_column(persons: SampleFile) -> str | None:
    """The column that numbers the members of each household."""
    found = filter(None, map(persons.find, MEMBER_NAMES))
    return next((name for name in found if (persons.numbers(name) >= 0).all()), None)


def report_repeats(persons: SampleFile, owners: Ints) -> None:
    """A person who is on two rows, as in a file pasted together or one with a row a trip."""

    def tells_apart(name: str) -> bool:
        """A code such as a party id has few values, and not the first in every household."""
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
        persons.report(
            cause, "Keep one row a person, or choose another household id.", rows=repeated
        )


def report_missing(households: SampleFile, persons: SampleFile, sizes: Ints, used: Bools) -> None:
    """Tell vacant homes from households whose persons are lost, as in a file that was cut off.

    `sizes` are the person rows of each household, and `used` marks those that the study keeps.
    """
    empty = used & (sizes == 0)
    at_end = np.arange(len(sizes)) > np.flatnonzero(sizes)[-1]
    name, stated = _stated_sizes(households, sizes)
    if name:
        lost = empty & (stated > 0)
        is_cut = (lost & at_end).any() or lost.sum() > _MOST_LOST * used.sum()
    else:
        lost = empty
        is_cut = lost.sum() >= _TELLING_RUN and at_end[lost].all()
    if is_cut:
        why = f"though their {name} is over 0" if name else "and all come last"
        cause = f"These households have no person in {persons.name}, {why}."
        remedy = f"If {persons.name} was cut off, get it again. If not, remove those households."
        households.report(cause, remedy, rows=lost)
        return
    cause = "Households with no person, such as vacant homes, are left out."
    if empty.sum() > _MOST_VACANT * used.sum():
        remedy = (
            f"That is {empty.sum() / used.sum():.0%} of them: check that {persons.name} is whole."
        )
        households.report(cause, remedy, "warning", rows=empty)
    else:
        households.report(cause, severity="note", rows=empty)
    cause = f"{persons.name} has fewer members of these households than their {name} says."
    remedy = "The population will lack those members too. Check that the file is whole."
    households.report(cause, remedy, "warning", rows=used & (stated > sizes))


def _stated_sizes(households: SampleFile, sizes: Ints) -> tuple[str | None, Floats]:
    """The column that gives each household's size, known by its name and by its values."""
    for name in filter(None, map(households.find, SIZE_NAMES)):
        stated = households.numbers(name)
        spare = (stated - sizes)[(sizes > 0) & ~np.isnan(stated)]
        # Large sizes may be capped. A dwelling's size is seldom that of its household.
        if len(spare) and (spare < 0).mean() < 0.1 and (spare == 0).mean() > 0.25:
            return name, stated
    return None, np.zeros(len(sizes))
