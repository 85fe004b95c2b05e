import numpy as np
import pytest
from scipy.stats import binomtest

from popsynth.core.metrics.ratios import Noise


@pytest.mark.parametrize("seen", [0, 3, 40, 95])
def test_interval_is_the_exact_one_for_two_poisson_counts(seen):
    noise, ratio = Noise(np.array([40.0]), np.array([25.0])), np.array([seen / 40])
    exact = binomtest(seen, seen + 25).proportion_ci(0.99)
    expected = [share / (1 - share) * 25 / 40 for share in exact]
    assert np.concatenate(noise.interval(ratio, 0.01)) == pytest.approx(expected)
    tails = [binomtest(seen, seen + 25, 40 / 65, side).pvalue for side in ("less", "greater")]
    assert noise.p_values(ratio) == pytest.approx([min(2 * min(tails), 1)])
