import numpy as np
import pytest

from popsynth.core.metrics.rssz import absolute_error, cell_factors, rssz

# 5% critical values of chi-square, from a printed table.
ONE_DEGREE, TWO_DEGREES = 3.841459, 5.991465


def test_rssz_equals_hand_worked_values():
    targets = np.array([[10.0, 30, 60], [0, 0, 8], [0, 0, 0]])
    achieved = np.array([[13.0, 30, 57], [1, 0, 7], [0, 2, 0]])
    by_hand = [9 / (10 * 0.9) + 9 / (60 * 0.4), 1 + 1, 4]
    assert rssz(targets, achieved) == pytest.approx(np.array(by_hand) / TWO_DEGREES)
    assert absolute_error(targets, achieved).tolist() == [6, 2, 2]


def test_an_unknown_target_is_no_cell():
    targets, achieved = np.array([[20.0, np.nan, 20]]), np.array([[22.0, 99, 20]])
    assert rssz(targets, achieved) == pytest.approx([4 / 10 / ONE_DEGREE])
    assert cell_factors(targets)[0, 1] == 0
    assert absolute_error(targets, achieved).tolist() == [2]


def test_a_lone_total_has_one_degree_of_freedom():
    assert rssz(np.array([[50.0]]), np.array([[52.0]])) == pytest.approx([4 / ONE_DEGREE])
