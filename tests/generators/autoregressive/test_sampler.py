from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from popsynth.generators.autoregressive.drawing import DrawnColumn, Sampler
from popsynth.generators.autoregressive.network import Shape, Weights

SHAPE = Shape((2,), (3, 2, 4))
ROWS = list(product(range(3), range(2), range(4)))


@pytest.fixture
def weights():
    rng = np.random.default_rng(0)
    push, read = (np.float32(mask * rng.normal(0, 0.4, mask.shape)) for mask in SHAPE.masks())
    return Weights(np.float32(rng.normal(size=push.shape[1])), push, read)


def chance(weights, row):
    """By one pass of the whole network, as in training."""
    state = weights.start + weights.push[SHAPE.input_starts[:-1] + row].sum(axis=0)
    logits = state[SHAPE.units :] + np.maximum(state[: SHAPE.units], 0) @ weights.read
    return np.prod([softmax(logits[SHAPE.output_of == at])[row[1 + at]] for at in range(3)])


def test_the_masks_make_chances_add_up_to_one(weights):
    assert sum(chance(weights, (1, *row)) for row in ROWS) == pytest.approx(1)


def test_evenly_spaced_spots_give_each_combination_its_count_to_within_one(weights):
    columns = [DrawnColumn(np.arange(size)) for size in (2, 3, 2, 4)]
    context, spots = np.repeat([[0], [1]], 5000, axis=0), np.tile(np.arange(0.5, 5000) / 5000, 2)
    drawn = Sampler(SHAPE, weights, columns, []).draw(context, {}, spots, np.ones(10_000))
    rows = np.hstack([context, drawn])
    for row in product(range(2), range(3), range(2), range(4)):
        assert (rows == row).all(axis=1).sum() == pytest.approx(5000 * chance(weights, row), abs=1)
