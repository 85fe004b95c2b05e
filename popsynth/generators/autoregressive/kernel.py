"""The compiled loop that draws rows from a masked network."""

from typing import NamedTuple

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.kernels import kernel

FORBIDDEN = -1e4
"""The logit of a forbidden code. It is finite because `fastmath` assumes no infinities."""


class NetworkArrays(NamedTuple):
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
    """Add into another array. The loop is not vectorised if `out` is also an input."""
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
    arrays: NetworkArrays,
    context: Ints,
    allowed: Bools,
    uniforms: Floats,
    weights: Floats,
    drawn: Ints,
) -> None:
    """Draw a row for each context, and multiply its weight by the chance of `allowed` codes.

    Each row has one uniform number. It picks a code by the inverse CDF, and is then rescaled within
    that code's share to pick the next. So evenly spaced numbers give every combination its expected
    count to within one. Neighbouring rows also start with the same codes, whose state is reused.
    """
    start, push, read, unit_starts, logit_starts = arrays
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
            point, code, below = uniforms[row] * sums[high - 1], low, 0.0
            while sums[code] <= point and sums[code] < sums[high - 1]:
                below = sums[code]
                code += 1
            if chances[output]:
                uniforms[row] = min((point - below) / (sums[code] - below), 1.0)
            weights[row] *= chances[output]
            drawn[row, output] = code - low
            shared = shared and drawn[row - 1, output] == code - low
