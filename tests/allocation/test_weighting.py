import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

from popsynth.allocation.weighting import Weighting, rake
from popsynth.study.sections import AllocationSettings
from tests.allocation.toys import households, random_households, table, tabulate, zones


def test_raking_keeps_the_odds_ratio():
    pool = households([1] * 4, [4, 1, 1, 4], {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, {"c": [0] * 4})
    w = rake(pool, [table(pool, "a", [70, 30]), table(pool, "b", [40, 60])])
    assert (w[0] + w[1], w[0] + w[2], w.sum()) == pytest.approx((70, 40, 100), abs=1e-3)
    assert w[0] * w[3] / (w[1] * w[2]) == pytest.approx(16)


def test_two_levels_give_scipys_nearest_weights_in_relative_entropy():
    rng = np.random.default_rng(0)
    pool = random_households(rng, count=20)
    truth = rng.uniform(1, 9, (2, 20))
    size, age = (tabulate(pool, name, np.eye(20)).T for name in ("size", "age"))
    rows = np.vstack([np.kron(np.eye(2), size), np.hstack([age, age])])
    prior, wanted = np.tile(pool.weights, 2), rows @ truth.ravel()
    expected = minimize(
        lambda w: w @ np.log(w / prior),
        truth.ravel(),
        jac=lambda w: np.log(w / prior) + 1,
        bounds=[(1e-9, None)] * 40,
        constraints=LinearConstraint(rows, wanted, wanted),
        method="SLSQP",
        tol=1e-12,
    ).x.reshape(2, 20)

    controls = [table(pool, "size", truth @ size.T), table(pool, "age", wanted[-3:], [0, 0])]
    weighting = Weighting(pool, zones(2), controls)

    for zone, candidates, weights in weighting.by_zone():
        assert weights == pytest.approx(expected[zone, candidates], rel=1e-3)
    assert weighting.achieved[1][0] == pytest.approx(wanted[-3:], abs=1e-2)


def test_bounded_weights_still_meet_controls_that_allow_it():
    rng = np.random.default_rng(1)
    pool = random_households(rng, count=200)
    truth = pool.weights * np.where(pool.households["tenure"] == "own", 1.2, 0.85)
    truth *= np.where(pool.sizes == 1, 1.05, 0.95) * pool.weights.sum() / truth.sum()
    controls = [table(pool, name, tabulate(pool, name, truth)) for name in ("tenure", "age")]
    settings = AllocationSettings(min_factor=0.82, max_factor=1.25)
    weights = Weighting(pool, zones(1), controls, settings=settings).weights
    factors = weights / pool.weights * pool.weights.sum() / truth.sum()
    assert factors.min() == pytest.approx(0.82)
    assert factors.max() <= 1.25
    assert tabulate(pool, "age", weights) == pytest.approx(controls[1].targets[0], abs=0.02)
