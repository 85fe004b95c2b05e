from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from popsynth.migration import features
from popsynth.migration.evaluation import as_csv
from popsynth.migration.models import Calibration
from popsynth.migration.scores import difference
from popsynth.migration.shapley import explain
from popsynth.migration.summary import fitted_band, roc_curve


def test_the_interval_counts_places_and_not_rows():
    gaps = np.array([3.0, -1, 4, 1, -5, 9])
    expected = stats.ttest_1samp(gaps, 0).confidence_interval()
    found = difference(gaps.repeat(7), pd.Series(list("abcdef")).repeat(7))
    assert (found.low, found.high) == pytest.approx(expected)


def test_the_conformal_rank():
    alike = pd.DataFrame({features.SIZE: 50.0, features.SWING: np.nan, features.YEARS: [0.0] * 10})
    # The ceiling of (10 + 1) x 0.8 is 9.
    assert Calibration.fit(alike, np.arange(1.0, 11)).margin(alike)[0] == pytest.approx(9)


def test_curves():
    rng = np.random.default_rng(0)
    actual = rng.normal(size=30)
    forecast = (actual + rng.normal(size=30)).round()
    expected = metrics.roc_curve(actual > 0, forecast, drop_intermediate=False)[:2]
    np.testing.assert_allclose(roc_curve(actual, forecast), expected)
    # At the left end, the band is the intercept's interval once that end is moved to zero.
    fit, end = stats.linregress(actual - actual.min(), forecast), fitted_band(actual, forecast)
    reach = stats.t.ppf(0.975, 28) * fit.intercept_stderr
    assert (end.low[0], end.high[0]) == pytest.approx(
        (fit.intercept - reach, fit.intercept + reach)
    )


def test_shap_values_are_shapleys_where_sources_interact_in_pairs():
    names = ["value:a", "value:b", features.EXPECTED]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=names)
    rows[features.SIZE] = np.arange(10.0, 16)
    row, others = rows[:1], rows[1:]

    def predict(f):
        return (f[features.SIZE] * (f[names[0]] * f[names[1]] + np.exp(f[names[2]]))).to_numpy()

    def worth(known):
        return predict(others.assign(**row.iloc[0][[*known, features.SIZE]])).mean()

    exact = dict.fromkeys(names, 0.0)
    for order in permutations(names):
        for turn, name in enumerate(order):
            exact[name] += (worth(order[: turn + 1]) - worth(order[:turn])) / 6
    found = explain(predict, row, others)
    assert list(found.shap.iloc[0]) == pytest.approx(list(exact.values()))
    assert found.base[0] == pytest.approx(worth([]))


def test_a_place_that_looks_like_a_formula_is_written_as_text():
    table = pd.DataFrame({"place": ["=1+1", "Ashby"], "forecast": [-2.5, 3]})
    assert as_csv(table) == "place,forecast\n'=1+1,-2.5\nAshby,3\n"
