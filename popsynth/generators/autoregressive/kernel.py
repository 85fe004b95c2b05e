"""The compiled loop that draws rows from a masked network."""

from typing import NamedTuple

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.kernels import kernel

FORBIDDEN = -1e4
"""Added to a logit. Fast arithmetic knows no infinity."""


class Tables(NamedTuple):
    """A network's `Weights`, with where each output's hidden units and logits lie in the state."""

    start: Floats
    push: Floats
    read: Floats
    unit_starts: Ints
    logit_starts: Ints


@kernel(fastmath=True, inline="always")
def _add(out: Floats, addition: Floats, factor: np.float32) -> None:
    for i in range(len(out)):
        out[i] += factor * addition[i]


@kernel(fastmath=True, inline="always")
def _sum(first: Floats, second: Floats, out: Floats) -> None:
    """Not for adding in place: where `out` is also an input, the loop is not vectorised."""
    for i in range(len(out)):
        out[i] = first[i] + second[i]


@kernel(fastmath=True, error_model="numpy")
def _add_up_chances(logits: Floats, allowed: Bools, sums: Floats) -> float:
    """Fill `sums` with the allowed codes' running chances, and return the chance of any."""
    top = FORBIDDEN
    for logit in logits:
        top = max(top, logit)
    everything = running = 0.0
    for code in range(len(logits)):
        if logits[code] > FORBIDDEN / 2:
            chance = np.exp(max(logits[code] - np.float32(top), np.float32(-60)))
            everything += chance
            running += chance * allowed[code]
        sums[code] = running
    return running / everything if running else 0.0


@kernel(fastmath=True, error_model="numpy")
def draw_rows(
    tables: Tables, context: Ints, allowed: Bools, spots: Floats, weights: Floats, drawn: Ints
) -> None:
    """Draw a row for each context, and multiply its weight by the chance of `allowed` codes.

    A row's spot between 0 and 1 picks a code and is then stretched to fill that code's share, so
    evenly spaced spots give every combination its expected count to within one. Neighbours then
    begin alike, too, and the state after the codes that they share is worked out once.
    """
    start, push, read, unit_starts, logit_starts = tables
    outputs, units, one = drawn.shape[1], len(read), np.float32(1)
    first_output = len(push) - len(start)
    states = np.empty((outputs, len(start)), np.float32)
    sums, chances = np.empty(len(start)), np.empty(outputs)
    for row in range(len(drawn)):
        shared = row > 0
        for column in range(context.shape[1]):
            shared = shared and context[row, column] == context[row - 1, column]
        if not shared:
            states[0] = 0
            _add(states[0], start, one)
            for code in context[row]:
                _add(states[0], push[code], one)
        for output in range(outputs):
            state, low, high = states[output], logit_starts[output], logit_starts[output + 1]
            if not shared:
                if output:
                    before = states[output - 1]
                    known = push[first_output + logit_starts[output - 1] + drawn[row, output - 1]]
                    unit = unit_starts[output]
                    _sum(before[unit:units], known[unit:units], state[unit:units])
                    _sum(before[low:], known[low:], state[low:])
                for unit in range(unit_starts[output], unit_starts[output + 1]):
                    if state[unit] > 0:
                        _add(state[low:], read[unit, low - units :], state[unit])
                chances[output] = _add_up_chances(
                    state[low:high], allowed[low - units : high - units], sums[low:high]
                )
            spot, code, below = spots[row] * sums[high - 1], low, 0.0
            while sums[code] <= spot and sums[code] < sums[high - 1]:
                below = sums[code]
                code += 1
            if chances[output]:
                spots[row] = min((spot - below) / (sums[code] - below), 1.0)
            weights[row] *= chances[output]
            drawn[row, output] = code - low
            shared = shared and drawn[row - 1, output] == code - low
