import runpy
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from popsynth.core.metrics import fidelity
from popsynth.core.metrics.fidelity import Records

SIZES = [7, 2, 3, 40, 9, 30, 5]


def drawn(seed, rows):
    """Weighted records, and the same with each row repeated. No side has a last category."""
    random = np.random.default_rng(seed)
    codes = np.column_stack([random.binomial(max(size - 2, 1), 0.3, rows) for size in SIZES])
    weights = random.integers(0, 4, rows)
    frame = pd.DataFrame(np.repeat(codes, weights, axis=0)).astype(str)
    return Records(codes, weights.astype(float), SIZES), frame


def test_srmse_and_coverage_equal_the_scorers(shared):
    scorer = runpy.run_path(shared / "tools" / "score.py")
    (actual, truth), (synthetic, made), (sample, seen) = (drawn(seed, 4000) for seed in range(3))
    columns = list(truth.columns)
    for k in (1, 2, 3, 7):
        expected = scorer["srmse"](truth, made, columns, k)
        assert fidelity.srmse(actual, synthetic, k) == pytest.approx(expected, rel=1e-12)
    expected = scorer["coverage"](truth, made, seen, columns)
    found = fidelity.coverage(actual, synthetic, sample)
    for name in ("precision", "recall", "unseen_recall"):
        assert 0 < getattr(found, name) == pytest.approx(expected[name], rel=1e-12)
    real, new, old = (set(frame.itertuples(index=False)) for frame in (truth, made, seen))
    assert found[3:] == (len(real), len(new), len(real & new - old))


def test_pairs_hold_every_two_way_table():
    records, _ = drawn(0, 500)
    starts = records.starts
    for a, b in combinations(range(len(SIZES)), 2):
        table = np.zeros((SIZES[a], SIZES[b]))
        np.add.at(table, (records.codes[:, a], records.codes[:, b]), records.weights)
        assert (records.pairs[starts[a] : starts[a + 1], starts[b] : starts[b + 1]] == table).all()


def test_sixty_attributes_need_no_table_of_all_combinations():
    codes = np.random.default_rng(0).integers(6, size=(200, 60))
    first, second = (Records(half, np.ones(100), [6] * 60) for half in np.split(codes, 2))
    assert fidelity.srmse(first, second, 60) == pytest.approx(np.sqrt(6.0**60 * 200 / 100**2))
    assert len(set(fidelity.attribute_sets(60, 3, 50))) == 50
