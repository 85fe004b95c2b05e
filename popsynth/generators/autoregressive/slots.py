"""What the two networks see: one draws a household, and the other each member in turn."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.pool import Pool, codes
from popsynth.core.ranges import label_numbers
from popsynth.generators.autoregressive.network import Shape
from popsynth.generators.coding import (
    MAX_CATEGORIES,
    AttributeCodes,
    Coding,
    code_names,
    cross_table,
)

_POSITIONS = 6
_STILL_TO_COME = 4
_MAX_CARRIED_CODES = 64
_MAX_WITNESS_CODES = 30
_MIN_LOSS = 0.3
_MIN_TIE = 0.15
_MAX_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Slots:
    """A household's row is its area, its make-up and its attributes.

    A member's row is that, then its position, how many are still to come, the first member's
    attributes, the previous member's, and its own.
    """

    households: Coding
    persons: Coding
    areas: "pd.Index[str] | None"
    make_ups: Ints
    """The values of `make_up` that the sample has, rising."""

    @classmethod
    def of(cls, sample: Pool) -> Self:
        return cls(
            coding_of(sample.households, sample.weights, code_names(sample)),
            coding_of(sample.persons, sample.weights[sample.owners], code_names(sample)),
            None if sample.areas is None else sample.areas.categories,
            np.unique(make_up(sample)),
        )

    @cached_property
    def sizes(self) -> Ints:
        """The number of members for each code of make-up."""
        return np.abs(self.make_ups)

    @cached_property
    def is_household(self) -> Bools:
        return self.make_ups >= 0

    @cached_property
    def carried(self) -> Ints:
        """The person attributes that later members see: not those with hundreds of codes."""
        return np.flatnonzero(np.array(self.persons.sizes) <= _MAX_CARRIED_CODES)

    @cached_property
    def household_shape(self) -> Shape:
        areas = 1 if self.areas is None else len(self.areas)
        return Shape((areas,), (len(self.make_ups), *self.households.sizes))

    @cached_property
    def member_shape(self) -> Shape:
        home = self.household_shape
        context = [*home.context, *home.outputs]
        if self.sizes.max() > 1:
            # The extra code stands for a member who is not there.
            earlier = [self.persons.sizes[at] + 1 for at in self.carried]
            context += [_POSITIONS, _STILL_TO_COME, *earlier, *earlier]
        return Shape(tuple(context), tuple(self.persons.sizes))

    def household_rows(self, pool: Pool) -> Ints:
        areas = np.zeros(len(pool)) if pool.areas is None else pool.areas.codes
        given = np.column_stack([areas, np.searchsorted(self.make_ups, make_up(pool))])
        return np.hstack([given.astype(np.int16), self.households.encode(pool.households)])

    def member_rows(self, pool: Pool) -> Ints:
        homes, persons = self.household_rows(pool), self.persons.encode(pool.persons)
        rows = np.arange(len(persons))
        context = self.member_context(
            homes[pool.owners], persons, rows, rows - pool.starts[pool.owners], self.persons.sizes
        )
        return np.hstack([context, persons])

    def member_context(
        self, homes: Ints, persons: Ints, rows: Ints, positions: Ints, absent: list[int]
    ) -> Ints:
        """The context of some `rows` of `persons`, given each one's household row and position."""
        if self.sizes.max() <= 1:
            return homes
        to_come = self.sizes[homes[:, 1]] - positions - 1
        gone = np.array(absent, np.int16)
        columns = [
            homes,
            np.minimum(positions, _POSITIONS - 1)[:, None],
            np.minimum(to_come, _STILL_TO_COME - 1)[:, None],
            np.where(positions[:, None] > 0, persons[rows - positions], gone)[:, self.carried],
            np.where(positions[:, None] > 1, persons[rows - 1], gone)[:, self.carried],
        ]
        return np.hstack(columns, dtype=np.int16)


def make_up(pool: Pool) -> Ints:
    """Each candidate's number of members, negative where they have no household."""
    return np.where(pool.is_household, pool.sizes, -pool.sizes)


def coding_of(frame: pd.DataFrame, weights: Floats, unbanded: Collection[str] = ()) -> Coding:
    """The usual coding, but numbers stay unbanded if bands would lose their ties to the rest."""
    attributes = dict(Coding.of(frame, weights, unbanded=unbanded).attributes)
    rows = frame.iloc[:: len(frame) // _MAX_ROWS + 1]
    witnesses = [
        codes(rows[name])
        for name, attribute in attributes.items()
        if not attribute.is_banded and attribute.size <= _MAX_WITNESS_CODES
    ]
    for name, attribute in attributes.items():
        labels = attribute.dtype.categories
        if attribute.is_banded and len(labels) <= MAX_CATEGORIES and _are_whole(labels):
            values = codes(rows[name])
            # The commonest value is often "not applicable", whose ties would drown the rest.
            some = values != np.bincount(values).argmax()
            whole, kept = (
                sum(_tie(own[some], other[some]) for other in witnesses)
                for own in (values, attribute.code_of[values])
            )
            if whole - kept > max(_MIN_LOSS * whole, _MIN_TIE):
                attributes[name] = AttributeCodes.of(frame[name], weights, bands=MAX_CATEGORIES)
    return Coding(attributes)


def _are_whole(labels: "pd.Index[str]") -> bool:
    return not np.nansum(label_numbers(labels) % 1)


def _tie(first: Ints, second: Ints) -> float:
    """How much better the second is guessed from the first, by the Brier score.

    Each row is guessed from the others, so rare values gain nothing by chance.
    """
    shape = int(first.max(initial=0)) + 1, int(second.max(initial=0)) + 1
    table = cross_table(first, second, shape)
    rows = table.sum(axis=1)
    alike = (table * (table - 1)).sum(axis=1)[rows > 1] / (rows[rows > 1] - 1)
    if not len(alike):
        return 0.0
    return float(alike.sum() / rows[rows > 1].sum() - ((table.sum(axis=0) / rows.sum()) ** 2).sum())
