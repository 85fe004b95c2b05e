import numpy as np
import pytest

from popsynth.core.metrics.agreement import agreement


def test_limits_and_correlation_equal_hand_worked_values():
    # Differences 1, -1, 3, 1: mean 1, and squared deviations 0, 4, 4, 0 on 3 degrees of freedom.
    found = agreement(np.array([10.0, 20, 30, 40]), np.array([11.0, 19, 33, 41]))
    assert found.bias == 1
    assert (found.lower, found.upper) == pytest.approx((-2.200667, 4.200667))
    assert found.r_squared == pytest.approx(1 - 12 / 500)
    assert found.pearson == pytest.approx(520 / np.sqrt(500 * 548))


def test_no_spread_gives_no_correlation():
    found = agreement(np.array([5.0, 5]), np.array([4.0, 6]))
    assert np.isnan([found.pearson, found.r_squared]).all()
