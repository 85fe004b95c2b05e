"""A question as what each candidate adds to each figure of the answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from popsynth.core import expressions
from popsynth.core.arrays import Bools, Floats, Ints, coded, group_rows
from popsynth.core.labels import categories_picked
from popsynth.core.pool import Pool, codes
from popsynth.core.schema import MISSING, NUMERIC, Unit
from popsynth.errors import InputError, Problem
from popsynth.scenarios.baseline import sizes_of
from popsynth.scenarios.selection import groups_of
from popsynth.study.questions import Question


@dataclass(frozen=True, eq=False)
class Tally:
    """Who counts toward each cell of an answer, as matrices of the pool's `unit` x cells."""

    pool: Pool
    unit: Unit
    attributes: frozenset[str]
    """All that decide what a candidate adds."""
    counted: csc_array
    """1 for those who are counted in the cell."""
    amounts: csc_array | None = None
    """What they add to a sum, where that is not 1."""
    among: csc_array | None = None
    """For a share or a mean, 1 for those by whose number it is divided."""
    deviation: float = 1.0
    """For a mean, the standard deviation of the amount among all who have one."""

    @classmethod
    def of_categories(cls, pool: Pool, unit: Unit, attribute: str, groups: Ints) -> Self:
        """Counts by one attribute. `groups` gives each of its categories a cell."""
        cells = groups[codes(pool.frame([attribute], unit)[attribute])]
        counted = _matrix(_everyone(pool, unit), cells, groups.max() + 1)
        return cls(pool, unit, frozenset([attribute]), counted)

    @property
    def width(self) -> int:
        return int(self.counted.shape[1])

    @property
    def top(self) -> csc_array:
        return self.counted if self.amounts is None else self.amounts

    @property
    def sizes(self) -> Floats:
        return sizes_of(self.pool, self.unit)

    def cells(self, which: slice) -> Self:
        parts = {name: getattr(self, name) for name in ("counted", "amounts", "among")}
        return replace(self, **{n: m[:, which] for n, m in parts.items() if m is not None})

    def of_candidates(self, matrix: csc_array) -> csr_array:
        """Candidates x cells: one of its matrices, added up over each one's members."""
        entries = matrix.tocoo()
        rows = self.pool.owners[entries.row] if self.unit == "persons" else entries.row
        return csr_array((entries.data, (rows, entries.col)), (len(self.pool), matrix.shape[1]))

    def of_persons(self, matrix: csc_array) -> csc_array:
        """Persons x cells: one of its matrices, with a household's amount on its first member."""
        entries = matrix.tocoo()
        rows = entries.row if self.unit == "persons" else self.pool.starts[entries.row]
        shape = len(self.pool.persons), matrix.shape[1]
        return csc_array((entries.data, (rows, entries.col)), shape)

    def dense(self) -> list[Floats]:
        """What each candidate adds to the figure's numerator, and to any denominator."""
        matrices = (own for own in (self.top, self.among) if own is not None)
        owners = self.pool.owners if self.unit == "persons" else np.arange(len(self.pool))
        shape = len(self.pool), self.width
        return [
            csc_array((own.data, owners[own.indices], own.indptr), shape).toarray("C")
            for own in matrices
        ]


def tallies(question: Question, pools: Sequence[Pool]) -> tuple[list[Tally], pd.DataFrame]:
    """The question on each pool, in shared cells, and each cell's values of `by`.

    There is a cell for each combination that somebody who is picked has.
    """
    unit = question.count
    for pool in pools:
        if unit not in ("persons", pool.unit):
            raise InputError(Problem(f"The run has no {unit} to count.", "Count persons."))
    picked = np.concatenate([_picked(pool, question) for pool in pools])
    names = dict.fromkeys(pools[0].attribute(name).name for name in question.by)
    keys = [_key(pools, name, question) for name in names]
    groups, first = group_rows(map(codes, keys), len(picked))
    present = np.unique(groups[picked]) if keys else np.zeros(1, np.int64)
    cell_of_group = np.full(len(first) + 1, -1)
    cell_of_group[present] = np.arange(len(present))
    labels = {str(key.name): key.take(first[present]).array for key in keys}

    ends = np.cumsum([len(_everyone(pool, unit)) for pool in pools])[:-1]
    parts = zip(pools, np.split(picked, ends), np.split(cell_of_group[groups], ends), strict=True)
    found = [_tally(question, *part, len(present)) for part in parts]
    return found, pd.DataFrame(labels, index=pd.RangeIndex(len(present)))


def attributes_of(question: Question, pool: Pool) -> frozenset[str]:
    """Return the attributes that the question reads. One that the pool lacks is an error."""
    read = [*question.who, *question.by, *expressions.columns(question.where or "True")]
    return frozenset(pool.attribute(name).name for name in filter(None, [*read, question.mean]))


def _tally(question: Question, pool: Pool, picked: Bools, cells: Ints, width: int) -> Tally:
    unit, mean = question.count, question.mean
    attributes = attributes_of(question, pool)
    if mean:
        values = _values(pool, mean, unit)
        counted = _matrix(known := picked & ~np.isnan(values), cells, width)
        amounts = _matrix(known, cells, width, values)
        deviation = float(np.nanstd(values)) if np.isfinite(values).any() else 1.0
        return Tally(pool, unit, attributes, counted, amounts, counted, deviation)
    everyone, among = _everyone(pool, unit), None
    if question.share == "group":
        among = _matrix(everyone & (cells >= 0), cells, width)
    elif question.share:
        whole = everyone if question.share == "all" else picked
        among = _matrix(whole, np.zeros_like(cells), 1)[:, np.zeros(width, int)]
    return Tally(pool, unit, attributes, _matrix(picked, cells, width), among=among)


def _matrix(rows: Bools, cells: Ints, width: int, values: Floats | None = None) -> csc_array:
    at = np.flatnonzero(rows)
    entries = np.ones(len(at)) if values is None else values[at]
    return csc_array((entries, (at, cells[at])), shape=(len(rows), width))


def _everyone(pool: Pool, unit: Unit) -> Bools:
    return np.ones(len(pool.persons), bool) if unit == "persons" else pool.is_household


def _picked(pool: Pool, question: Question) -> Bools:
    """Mark those who are picked. A household is, if one member meets every condition."""
    where = expressions.columns(question.where) if question.where else []
    is_personal = any(pool.attribute(name).unit == "persons" for name in [*question.who, *where])
    unit: Unit = "persons" if is_personal else question.count
    meets = _everyone(pool, unit).copy()
    for name, labels in question.who.items():
        picked = np.append(categories_picked(pool.attribute(name), labels), False)
        meets &= picked[codes(_column(pool, name, unit))]
    if question.where:
        frame = pd.DataFrame({n: _column(pool, n, unit) for n in where}, range(len(meets)))

        def spellings(column: "pd.Series[str]") -> list["pd.Index[str]"]:
            return pool.spellings(column.rename(pool.attribute(str(column.name)).name))

        meets &= expressions.evaluate(question.where, frame, spellings)
    if unit == question.count:
        return meets
    return pool.is_household & (np.bincount(pool.owners, meets, len(pool)) > 0)


def _key(pools: Sequence[Pool], name: str, question: Question) -> "pd.Series[str]":
    """Return an attribute of `by` for all the pools end to end, on shared categories."""
    groups = groups_of(pools[0], name) if question.banded else {}
    band = {category: label for label, members in groups.items() for category in members}
    labels: dict[str, int] = {label: at for at, label in enumerate(groups)}
    parts = []
    for pool in pools:
        column = _column(pool, name, question.count)
        own = [labels.setdefault(band.get(c, c), len(labels)) for c in column.cat.categories]
        parts.append(np.array(own)[codes(column)])
    return pd.Series(coded(np.concatenate(parts), labels), name=name)


def _column(pool: Pool, name: str, unit: Unit) -> "pd.Series[str]":
    """An attribute's value for each person, or for each household."""
    attribute = pool.attribute(name)
    if (unit, attribute.unit) == ("households", "persons"):
        cause = f"Households cannot be counted by {attribute.name}, which describes persons."
        raise InputError(Problem(cause, "Count persons, or derive a household attribute."))
    column = pool.frame([attribute.name], unit)[attribute.name]
    if unit == "persons" and attribute.name == size_without_residents(pool):
        if MISSING not in column.cat.categories:
            column = column.cat.add_categories([MISSING])
        return column.where(pool.is_household[pool.owners], MISSING)
    return column


def size_without_residents(pool: Pool) -> str | None:
    """The household size, if some people live in group quarters and so have none.

    Censuses code it as 1, which would count everyone in a nursing home as living alone.
    """
    size = pool.with_role("household_size")
    return size.name if size and pool.has_households and not pool.is_household.all() else None


def _values(pool: Pool, name: str, unit: Unit) -> Floats:
    if (attribute := pool.attribute(name)).type not in NUMERIC:
        cause = f"{attribute.name} is not a number, so it has no mean."
        raise InputError(Problem(cause, "Count by it instead."))
    return np.asarray(np.append(attribute.numbers, np.nan)[codes(_column(pool, name, unit))])
