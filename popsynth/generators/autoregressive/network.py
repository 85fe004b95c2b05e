"""The masked networks (MADE, Germain et al. 2015), with one hidden layer and a linear skip."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from popsynth.core.arrays import Bools, Ints, starts_of
from popsynth.core.pool import Pool
from popsynth.generators.coding import Coding, adaptive_coding, code_names

_UNITS_PER_OUTPUT = 32
_MAX_UNITS = 288
_POSITIONS = 6
_STILL_TO_COME = 4
_MAX_CARRIED_CODES = 64


class Weights(NamedTuple):
    """A network's weights. A row's state is the hidden units' inputs, then every code's logit."""

    start: NDArray[np.float32]
    """The state before anything is known."""
    push: NDArray[np.float32]
    """Input codes x state: what knowing a code adds."""
    read: NDArray[np.float32]
    """Hidden units x output codes."""


@dataclass(frozen=True)
class Shape:
    """The number of codes in each column. Context is given, and outputs are drawn in order."""

    context: tuple[int, ...]
    outputs: tuple[int, ...]

    @cached_property
    def input_starts(self) -> Ints:
        """Each column's first input code, with the end as a last entry."""
        return starts_of(np.array([*self.context, *self.outputs]))

    @cached_property
    def unit_starts(self) -> Ints:
        """The first of the hidden units that are computed just before each output, and the end."""
        count = len(self.outputs)
        return np.arange(count + 1) * max(min(_UNITS_PER_OUTPUT, _MAX_UNITS // max(count, 1)), 4)

    @property
    def units(self) -> int:
        return int(self.unit_starts[-1])

    @cached_property
    def output_of(self) -> Ints:
        """Each output code's column among the outputs."""
        return np.repeat(np.arange(len(self.outputs)), np.array(self.outputs, int))

    def masks(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return the masks of `push` and `read`, so that no output depends on a later one."""
        settled = np.repeat(np.arange(len(self.outputs)), np.diff(self.unit_starts))
        known = np.concatenate([np.zeros(sum(self.context), int), self.output_of + 1])
        push = known[:, None] <= np.concatenate([settled, self.output_of])
        read = settled[:, None] <= self.output_of
        return push.astype(np.float32), read.astype(np.float32)


@dataclass(frozen=True, eq=False)
class NetworkLayout:
    """The columns of the two networks: one draws a household, and the other each member in turn.

    A household's row has its area, its make-up and its attributes. A member's row has those, its
    position, how many members follow, the first and the previous member's attributes, and its own.
    """

    households: Coding
    persons: Coding
    areas: "pd.Index[str] | None"
    make_ups: Ints
    """The values of `make_up` that the sample has, rising."""

    @classmethod
    def of(cls, sample: Pool) -> Self:
        return cls(
            adaptive_coding(sample.households, sample.weights, code_names(sample)),
            adaptive_coding(sample.persons, sample.weights[sample.owners], code_names(sample)),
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
        """The person attributes that later members depend on: all but those with many codes."""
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
        """Return the context of `rows` of `persons`, given their household rows and positions."""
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
    """Return each candidate's number of members, negated for those who have no household."""
    return np.where(pool.is_household, pool.sizes, -pool.sizes)
