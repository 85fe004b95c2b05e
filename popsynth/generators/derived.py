"""Finding attributes that follow from others, such as household size, and computing them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, coded, sum_by
from popsynth.core.members import Derived, derived, from_numbers
from popsynth.core.pool import Pool, codes, numbers
from popsynth.core.ranges import label_numbers
from popsynth.errors import InputError
from popsynth.generators.base import Conditions
from popsynth.generators.coding import cross_table, with_numbers
from popsynth.study.sections import DEFAULT_BANDS

_SUBSAMPLE = 1_000
_MIN_EVIDENCE = 10


@dataclass(frozen=True, eq=False)
class Statistic:
    """A number computed for each candidate or person, such as how many members work."""

    of: Callable[[Pool], Floats]
    source: str | None = None
    """The attribute whose categories it depends on, if there is one."""
    marks: Bools | None = None
    """The source's categories that it counts. If None, the statistic is the source's code."""
    by_value: bool = False
    """Whether it uses the members' numeric values, and so also works on stand-ins."""


@dataclass(frozen=True, eq=False)
class Link:
    """An attribute whose category follows from a statistic in every row of the sample."""

    attribute: str
    statistic: Statistic
    values: Floats
    """The statistic's values in the sample, rising."""
    categories: Ints
    """The attribute's code at each of those values."""
    is_amount: bool
    """Whether the attribute equals the statistic and has many values, as a sum of incomes has."""

    def look_up(self, values: Floats) -> tuple[Ints, Bools]:
        """Return the attribute's code for each value, and whether the sample supports that code.

        A new value is supported between two values of one category, or past an open end like `5+`.
        """
        above = np.searchsorted(self.values, values).clip(max=len(self.values) - 1)
        found = self.categories[above]
        seen = (self.values[above] == values) | (np.isnan(values) & np.isnan(self.values[above]))
        return found, seen | ((above > 0) & (self.categories[above - 1] == found)) | self.is_amount


def apply_links(pool: Pool, links: Iterable[Link], conditions: Conditions) -> tuple[Pool, Bools]:
    """Compute the linked attributes, and return the pool and a mask of its valid candidates.

    A candidate is invalid if the sample does not support a computed value, or the value fails a
    condition. Amounts are rounded up to one of the sample's values until `with_exact_sums`.
    """
    valid = np.ones(len(pool), bool)
    for link in links:
        found, sure = link.look_up(link.statistic.of(pool))
        if link.attribute in pool.households:
            drawn = pool.households[link.attribute]
            found = np.where(pool.is_household, found, codes(drawn))
            valid &= sure | ~pool.is_household
        else:
            drawn = pool.persons[link.attribute]
            valid[pool.owners[~sure]] = False
        pool = with_column(pool, link.attribute, coded(found, drawn.cat.categories))
        if link.attribute in conditions:
            meets = drawn.cat.categories.isin(conditions[link.attribute])[found]
            in_persons = link.attribute in pool.persons
            valid &= sum_by(pool.owners, meets, len(pool)) > 0 if in_persons else meets
    return pool, valid


def with_exact_sums(pool: Pool, sums: Mapping[str, Floats]) -> Pool:
    """Give households their exact sums, which are added to the sample's categories."""
    for name, values in sums.items():
        exact, drawn = from_numbers(values), pool.households[name]
        labels = with_numbers(drawn.cat.categories, exact.categories)
        own, other = (pd.Categorical(each, labels).codes for each in (exact, drawn))
        pool = with_column(pool, name, coded(np.where(pool.is_household, own, other), labels))
    return pool


def with_column(pool: Pool, attribute: str, column: pd.Categorical) -> Pool:
    households, persons = pool.households.copy(deep=False), pool.persons.copy(deep=False)
    (households if attribute in households else persons)[attribute] = column
    return replace(pool, households=households, persons=persons)


_found: WeakKeyDictionary[Pool, list[Link]] = WeakKeyDictionary()


def find_links(sample: Pool, declared: Mapping[str, Derived]) -> list[Link]:
    """Return the links that hold in every row of the sample, in the order to compute them."""
    if sample not in _found:
        links = _among_columns(sample, list(sample.persons.columns), [])
        if sample.has_households:
            housed = sample.take(np.flatnonzero(sample.is_household))
            from_members = _from_members(housed, declared)
            linked = [link.attribute for link in from_members]
            links += from_members + _among_columns(housed, list(housed.households.columns), linked)
        _found[sample] = links
    return _found[sample]


def _from_members(sample: Pool, declared: Mapping[str, Derived]) -> list[Link]:
    """Link household attributes to the members: declared ones and size first, then the rest."""
    names = list(sample.households.columns)
    stated = [(_as_declared(how), [name]) for name, how in declared.items() if name in names]
    links = _search(sample, [*stated, (Statistic(_size), names)], min_evidence=0)
    names = [name for name in names if all(link.attribute != name for link in links)]
    return links + _search(sample, _member_statistics(sample, names), _MIN_EVIDENCE)


def _member_statistics(sample: Pool, names: list[str]) -> Iterator[tuple[Statistic, list[str]]]:
    """Yield each statistic to try, with the household attributes that may follow from it."""
    for attribute in sample.persons.columns:
        yield Statistic(partial(_of_first_member, attribute), attribute), names
        if np.isfinite(label_numbers(sample.persons[attribute].cat.categories)).sum() > 1:
            for how in (np.add, np.fmax, np.fmin):
                yield Statistic(partial(_over_members, how, attribute), by_value=True), names
        for name in names:
            for marks in _countable(sample, name, attribute):
                yield Statistic(partial(_count, attribute, marks), attribute, marks), [name]


def _countable(sample: Pool, name: str, attribute: str) -> Iterator[Bools]:
    """Yield the sets of a person attribute's categories that a household attribute may count.

    The counted categories never occur in the households whose count is 0.
    """
    home, own = sample.households[name], sample.persons[attribute]
    if len(home.cat.categories) > DEFAULT_BANDS:
        return
    shape = len(home.cat.categories), len(own.cat.categories)
    table = cross_table(codes(home)[sample.owners], codes(own), shape)
    others = len(sample) - np.bincount(codes(home), minlength=len(table))
    values = label_numbers(own.cat.categories)
    for absent in (table == 0)[((table == 0) @ table.sum(axis=0) >= others) & (others > 0)]:
        # A rare number may be absent by chance, so a plain threshold is tried first.
        if len(present := values[~absent & np.isfinite(values)]):
            yield from (values < present.min(), values > present.max())
        yield absent


def _among_columns(sample: Pool, names: list[str], linked: list[str]) -> list[Link]:
    """Link attributes to the area, or to another attribute with at least as many categories."""
    ranked = sorted(names, key=lambda name: -len(sample.column(name).cat.categories))
    tries = [
        (Statistic(partial(_code, name), name), [n for n in ranked[rank + 1 :] if n not in linked])
        for rank, name in enumerate(ranked)
    ]
    if sample.areas is not None:
        by_area = Statistic(partial(_area, per_person=bool(names) and names[0] in sample.persons))
        tries.insert(0, (by_area, [name for name in names if name not in linked]))
    return _search(sample, tries, _MIN_EVIDENCE)


def _search(
    sample: Pool, tries: Iterable[tuple[Statistic, list[str]]], min_evidence: int
) -> list[Link]:
    """Link each attribute to the first statistic that determines it. A subsample goes first."""
    subsample = sample.take(np.arange(0, len(sample), max(len(sample) // _SUBSAMPLE, 1)))
    subsample_codes = {name: codes(subsample.column(name)) for name in sample.attributes}
    links: dict[str, Link] = {}
    for statistic, names in tries:
        order, tied = _in_order(statistic.of(subsample))
        for name in names:
            if name in links or not _is_determined(
                subsample_codes[name][order], tied, len(order) // 2
            ):
                continue
            column = sample.column(name)
            if len(column) - np.bincount(codes(column)).max() >= min_evidence and (
                link := _link(name, column, statistic, statistic.of(sample))
            ):
                links[name] = link
    return list(links.values())


def _link(name: str, column: "pd.Series[str]", statistic: Statistic, values: Floats) -> Link | None:
    """Return the link if the statistic determines the column in every row."""
    order, tied = _in_order(values)
    coded, first = codes(column)[order], np.append(True, ~tied)
    same = bool(np.allclose(numbers(column), values, rtol=1e-9, atol=1e-4, equal_nan=True))
    # A statistic that differs in nearly every row would determine any attribute.
    repeats = first.sum() <= len(first) / 10
    if not (same or _is_determined(coded, tied, len(coded) if repeats else 0)):
        return None
    is_amount = same and first.sum() > DEFAULT_BANDS
    return Link(name, statistic, values[order][first], coded[first], bool(is_amount))


def _in_order(values: Floats) -> tuple[Ints, Bools]:
    """Return the sorting order, and whether each sorted value equals the one before it."""
    order = np.argsort(values, kind="stable")
    rising = np.nan_to_num(values[order], nan=np.inf)
    return order, rising[1:] == rising[:-1]


def _is_determined(coded: Ints, tied: Bools, max_values: int) -> bool:
    """Return whether the codes, sorted by a statistic, follow from that statistic.

    Equal values must have equal codes. That proves little where values seldom repeat, so there must
    also be at most `max_values` values, or each code must cover one unbroken range of them.
    """
    changes = coded[1:] != coded[:-1]
    if (changes & tied).any():
        return False
    return bool((~tied).sum() < max_values or changes.sum() < np.count_nonzero(np.bincount(coded)))


def _code(name: str, pool: Pool) -> Floats:
    return codes(pool.column(name)).astype(float)


def _area(pool: Pool, *, per_person: bool) -> Floats:
    assert pool.areas is not None
    return np.repeat(pool.areas.codes, pool.sizes if per_person else 1).astype(float)


def _size(pool: Pool) -> Floats:
    return pool.sizes.astype(float)


def _of_first_member(name: str, pool: Pool) -> Floats:
    firsts = np.append(_code(name, pool), np.nan)[pool.starts[:-1]]
    return np.where(pool.sizes > 0, firsts, np.nan)


def _count(name: str, marks: Bools, pool: Pool) -> Floats:
    return sum_by(pool.owners, marks[codes(pool.persons[name])], len(pool))


def _over_members(how: np.ufunc, name: str, pool: Pool) -> Floats:
    values = numbers(pool.persons[name])
    totals = np.full(len(pool), 0.0 if how is np.add else np.nan)
    how.at(totals, pool.owners[np.isfinite(values)], values[np.isfinite(values)])
    return totals.round(6)


def _as_declared(how: Derived) -> Statistic:
    is_first = how.how == "first"
    return Statistic(partial(_declared, how), how.of if is_first else None, by_value=not is_first)


def _declared(how: Derived, pool: Pool) -> Floats:
    try:
        column = pd.Series(derived(pool, how))
    except InputError:
        # Its source has been banded or left out. The search may still find a link to the bands.
        return np.zeros(len(pool))
    if how.how != "first":
        return numbers(column)
    assert how.of is not None
    known = pool.persons[how.of].cat.categories
    return known.get_indexer(column.cat.categories)[codes(column)].astype(float)
