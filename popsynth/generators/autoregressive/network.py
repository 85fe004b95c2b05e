"""The masked network (MADE, Germain et al. 2015) with one hidden layer and a linear skip."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from popsynth.core.arrays import Ints, starts_of

_UNITS_AN_OUTPUT = 32
_MAX_UNITS = 288


class Weights(NamedTuple):
    """The state of a row is the hidden units' inputs followed by every output code's logit."""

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
        """The first hidden unit that is settled just before each output is drawn, and the end."""
        count = len(self.outputs)
        return np.arange(count + 1) * max(min(_UNITS_AN_OUTPUT, _MAX_UNITS // max(count, 1)), 4)

    @property
    def units(self) -> int:
        return int(self.unit_starts[-1])

    @cached_property
    def output_of(self) -> Ints:
        """Each output code's column among the outputs."""
        return np.repeat(np.arange(len(self.outputs)), np.array(self.outputs, int))

    def masks(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Which entries of `push` and `read` may be other than 0: nothing looks ahead."""
        settled = np.repeat(np.arange(len(self.outputs)), np.diff(self.unit_starts))
        known = np.concatenate([np.zeros(sum(self.context), int), self.output_of + 1])
        push = known[:, None] <= np.concatenate([settled, self.output_of])
        read = settled[:, None] <= self.output_of
        return push.astype(np.float32), read.astype(np.float32)
