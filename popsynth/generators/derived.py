"""Attributes that follow from others, such as a household's size, and so are worked out."""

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

_PROBE = 1_000
_MIN_EVIDENCE = 10


@dataclass(frozen=True, eq=False)
class Figure:
    """A number for each candidate or each person, such as how many members work."""

    of: Callable[[Pool], Floats]
    source: str | None = None
    """The attribute that it reads category by category, if any."""
    marks: Bools | None = None
    """The categories of the source that it counts. Without them, it is the source's code."""
    by_value: bool = False
    """Whether it reads the members' numbers, so that it takes any that the sample lacks."""

    def __call__(self, pool: Pool) -> Floats:
        return self.of(pool)


@dataclass(frozen=True, eq=False)
class Link:
    """An attribute whose category, in every row of the sample, follows from a figure."""

    attribute: str
    figure: Figure
    values: Floats
    """The figure's values in the sample, rising."""
    categories: Ints
    """The attribute's code at each."""
    is_amount: bool
    """Whether it is the figure itself and has many values, as a sum of incomes has."""

    def look_up(self, figures: Floats) -> tuple[Ints, Bools]:
        """Each figure's code, and whether the sample vouches for it.

        It does for a new value between two of one category, and past an open end such as `5+`.
        """
        above = np.searchsorted(self.values, figures).clip(max=len(self.values) - 1)
        found = self.categories[above]
        seen = (self.values[above] == figures) | (np.isnan(figures) & np.isnan(self.values[above]))
        return found, seen | ((above > 0) & (self.categories[above - 1] == found)) | self.is_amount


def agreeing(pool: Pool, links: Iterable[Link], conditions: Conditions) -> tuple[Pool, Bools]:
    """The pool with its linked attributes worked out, and which candidates are valid.

    One is not if the sample does not vouch for its new value, or that value fails a condition.
    An amount stays one of the sample's, the next one up, until `with_exact_sums`.
    """
    valid = np.ones(len(pool), bool)
    for link in links:
        found, sure = link.look_up(link.figure(pool))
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
    """Give households' amounts their own values, which become categories beside the sample's."""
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


def links_in(sample: Pool, declared: Mapping[str, Derived]) -> list[Link]:
    """The links that hold for every row of the sample, in the order in which to work them out."""
    if sample not in _found:
        links = _among_columns(sample, list(sample.persons.columns), [])
        if sample.has_households:
            housed = sample.take(np.flatnonzero(sample.is_household))
            from_members = _from_members(housed, declared)
            settled = [link.attribute for link in from_members]
            links += from_members + _among_columns(housed, list(housed.households.columns), settled)
        _found[sample] = links
    return _found[sample]


def _from_members(sample: Pool, declared: Mapping[str, Derived]) -> list[Link]:
    """Household attributes: first those declared and the size, then any that the data show."""
    names = list(sample.households.columns)
    stated = [(_as_declared(how), [name]) for name, how in declared.items()]
    sure = [(figure, some) for figure, some in stated if some[0] in names] + [
        (Figure(_size), names)
    ]
    links = _search(sample, sure, least_evidence=0)
    names = [name for name in names if all(link.attribute != name for link in links)]
    return links + _search(sample, _member_figures(sample, names), _MIN_EVIDENCE)


def _member_figures(sample: Pool, names: list[str]) -> Iterator[tuple[Figure, list[str]]]:
    """Each figure to try, with the household attributes that it might settle."""
    for attribute in sample.persons.columns:
        yield Figure(partial(_of_first_member, attribute), attribute), names
        if np.isfinite(label_numbers(sample.persons[attribute].cat.categories)).sum() > 1:
            for how in (np.add, np.fmax, np.fmin):
                yield Figure(partial(_over_members, how, attribute), by_value=True), names
        for name in names:
            for marks in _countable(sample, name, attribute):
                yield Figure(partial(_count, attribute, marks), attribute, marks), [name]


def _countable(sample: Pool, name: str, attribute: str) -> Iterator[Bools]:
    """Sets of a person attribute's categories that a household attribute might be counting.

    Those counted never occur in households of the category that stands for none.
    """
    home, own = sample.households[name], sample.persons[attribute]
    if len(home.cat.categories) > DEFAULT_BANDS:
        return
    shape = len(home.cat.categories), len(own.cat.categories)
    table = cross_table(codes(home)[sample.owners], codes(own), shape)
    others = len(sample) - np.bincount(codes(home), minlength=len(table))
    values = label_numbers(own.cat.categories)
    for absent in (table == 0)[((table == 0) @ table.sum(axis=0) >= others) & (others > 0)]:
        # Of numbers, a rare one may be absent by chance, so a plain threshold is tried first.
        if len(present := values[~absent & np.isfinite(values)]):
            yield from (values < present.min(), values > present.max())
        yield absent


def _among_columns(sample: Pool, names: list[str], settled: list[str]) -> list[Link]:
    """An attribute may follow from the area, or from one that has at least as many categories."""
    ranked = sorted(names, key=lambda name: -len(sample.column(name).cat.categories))
    tries = [
        (
            Figure(partial(_code, source), source),
            [n for n in ranked[rank + 1 :] if n not in settled],
        )
        for rank, source in enumerate(ranked)
    ]
    if sample.areas is not None:
        by_area = Figure(partial(_area, per_person=bool(names) and names[0] in sample.persons))
        tries.insert(0, (by_area, [name for name in names if name not in settled]))
    return _search(sample, tries, _MIN_EVIDENCE)


def _search(
    sample: Pool, tries: Iterable[tuple[Figure, list[str]]], least_evidence: int
) -> list[Link]:
    """Link each attribute to the first figure that settles it. A few rows rule most out."""
    probe = sample.take(np.arange(0, len(sample), max(len(sample) // _PROBE, 1)))
    probed = {name: codes(probe.column(name)) for name in sample.attributes}
    links: dict[str, Link] = {}
    for figure, names in tries:
        order, tied = _in_order(figure(probe))
        for name in names:
            if name in links or not _is_settled(probed[name][order], tied, len(order) // 2):
                continue
            column = sample.column(name)
            if len(column) - np.bincount(codes(column)).max() >= least_evidence and (
                link := _link(name, column, figure, figure(sample))
            ):
                links[name] = link
    return list(links.values())


def _link(name: str, column: "pd.Series[str]", figure: Figure, figures: Floats) -> Link | None:
    """The link, if the figures settle the column in every row."""
    order, tied = _in_order(figures)
    coded, first = codes(column)[order], np.append(True, ~tied)
    same = bool(np.allclose(numbers(column), figures, rtol=1e-9, atol=1e-4, equal_nan=True))
    # A figure with a value for nearly every row would settle anything, by copying the row.
    repeats = first.sum() <= len(first) / 10
    if not (same or _is_settled(coded, tied, len(coded) if repeats else 0)):
        return None
    is_amount = same and first.sum() > DEFAULT_BANDS
    return Link(name, figure, figures[order][first], coded[first], bool(is_amount))


def _in_order(figures: Floats) -> tuple[Ints, Bools]:
    """The rising order, and which figures in it equal the one before."""
    order = np.argsort(figures, kind="stable")
    rising = np.nan_to_num(figures[order], nan=np.inf)
    return order, rising[1:] == rising[:-1]


def _is_settled(coded: Ints, tied: Bools, most_values: int) -> bool:
    """Whether the codes, in the order of their figures, follow from those.

    Equal figures must have equal codes. That proves little where figures seldom repeat, so there
    must also be at most `most_values` figures, or each code must cover one unbroken range of them.
    """
    changes = coded[1:] != coded[:-1]
    if (changes & tied).any():
        return False
    return bool((~tied).sum() < most_values or changes.sum() < np.count_nonzero(np.bincount(coded)))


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


def _as_declared(how: Derived) -> Figure:
    is_first = how.how == "first"
    return Figure(partial(_declared, how), how.of if is_first else None, by_value=not is_first)


def _declared(how: Derived, pool: Pool) -> Floats:
    try:
        column = pd.Series(derived(pool, how))
    except InputError:
        # What it reads was banded or left out since. The search may find it among the bands.
        return np.zeros(len(pool))
    if how.how != "first":
        return numbers(column)
    assert how.of is not None
    known = pool.persons[how.of].cat.categories
    return known.get_indexer(column.cat.categories)[codes(column)].astype(float)
