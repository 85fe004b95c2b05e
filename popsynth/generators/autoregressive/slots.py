"""What the two networks see: one draws a household, and the other each member in turn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Ints
from popsynth.core.pool import Pool
from popsynth.generators.autoregressive.network import Shape
from popsynth.generators.coding import (
    Coding,
    code_names,
    coding_of,
)

_POSITIONS = 6
_STILL_TO_COME = 4
_MAX_CARRIED_CODES = 64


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
