import numpy as np
import pandas as pd
import pytest
import torch
from pydantic import TypeAdapter
from scipy import stats

from popsynth.demo.migration import simulated_panel
from popsynth.generators.adversarial.loop import Minibatch, Schedule
from popsynth.generators.sdv.process import sdv_process
from popsynth.migration.features import own_features
from popsynth.migration.models import Model
from popsynth.migration.paper import training_sets
from popsynth.migration.paper.augment import GuidedWgan
from popsynth.migration.paper.experiment import REGRESSORS, PaperModels, fit_classifier
from popsynth.migration.paper.training_sets import without_outliers
from popsynth.migration.reading import read_panel
from popsynth.progress import Progress


def plane(count, seed):
    a, b = np.random.default_rng(seed).uniform(-1, 1, (2, count))
    return pd.DataFrame({"a": 5_000 + 900 * a, "b": b / 100, "target": 40 + 300 * a - 100 * b})


def test_outliers_lie_beyond_three_interquartile_ranges():
    # The quartiles are 2 and 6, so the fences are -10 and 18.
    rows = pd.DataFrame({"a": [-10, 1, 2, 3, 4, 5, 6, 7, 18.5], "flag": [0, 1, *[0] * 7]})
    assert list(without_outliers(rows).index) == list(range(8))


@pytest.mark.parametrize("kind", REGRESSORS)
def test_each_regressor_learns_a_plane_and_survives_json(kind):
    adapter, unseen = TypeAdapter(Model), plane(100, 1)
    model = adapter.validate_json(adapter.dump_json(REGRESSORS[kind](plane(300, 0), 0)))
    error = np.abs(model.predict(unseen) - unseen["target"]).mean()
    assert error < (1e-6 if kind == "linear" else 0.25 * unseen["target"].std())


def test_the_classifier_learns_the_sign():
    model = fit_classifier(plane(200, 0), trials=2, seed=0, progress=Progress())
    unseen = plane(200, 1)
    assert ((model.predict(unseen) > 0) == (unseen["target"] > 0)).mean() > 0.9


def test_quality_by_hand():
    real, other = np.array([[0.0], [0], [1], [1]]), np.array([[0.0], [0], [0], [0]])
    halves = stats.entropy([0.5, 0.5], [0.75, 0.25], 2), stats.entropy([1, 0], [0.75, 0.25], 2)
    assert training_sets.jensen_shannon(real, other) == pytest.approx(np.mean(halves))
    rising = np.array([[1.0, 1], [2, 2], [3, 3]])
    assert training_sets.correlation_similarity(rising, rising * [1, -1]) == pytest.approx(0)
    assert training_sets.two_sample_p(np.array(0.598), 100) == pytest.approx(0.025, abs=1e-4)


def test_quality_tells_a_good_imitation_from_a_bad_one():
    real, drawn = plane(60, 0), plane(600, 1)
    good = training_sets.quality(real, drawn, 0)
    bad = training_sets.quality(real, drawn.assign(target=drawn["target"].abs() + 500), 0)
    assert min(good["c2st_p"], good["ks:target"], bad["ks:a"]) > 0.05
    assert max(bad["c2st_p"], bad["ks:target"]) < 0.001
    assert bad["total_variation"] == pytest.approx((real["target"] > 0).mean())


def test_the_guide_pulls_generated_targets_onto_the_regression():
    class Unguided(GuidedWgan):
        def batch(self):
            return Minibatch(*super().batch()[:2])

    rows = torch.tensor(stats.zscore(plane(200, 0)), dtype=torch.float32)
    misses = []
    for model in (GuidedWgan(rows, 0), Unguided(rows, 0)):
        model.fit_guide(50)
        model.train(Schedule(40, 1, 1e-3, 1e-3), Progress())
        made = model.draw(500).detach()
        misses.append(((made[:, 2] - 0.949 * made[:, 0] + 0.316 * made[:, 1]) ** 2).mean())
    assert misses[0] < misses[1] / 2


def test_the_four_training_sets(settings_for):
    towns = simulated_panel(12).query("2020 < year < 2025")
    towns = towns[["town", "year", "population", "net migration next year"]]
    panel = read_panel(settings_for(towns[:24], towns[24:], epochs=1, trials=1))
    known = panel.rows["target"].notna()
    features = own_features(panel)[known]
    with sdv_process() as sdv:
        paper = PaperModels(panel.settings, sdv, Progress())
        models = paper.fit(features, panel.rows[known], None)
    made = {name: model.predict(features) for name, model in models.items()}
    for kind in REGRESSORS:
        assert not np.allclose(made[f"{kind}_real"], made[f"{kind}_large"])
        assert not np.allclose(made[f"{kind}_real"], made[f"{kind}_synthetic"])
        np.testing.assert_array_equal(
            abs(made[f"{kind}_corrected"]), abs(made[f"{kind}_synthetic"])
        )
        np.testing.assert_array_equal(made[f"{kind}_corrected"] > 0, made["sign_synthetic"] > 0)
    assert paper.quality.groupby("task")["used"].sum().to_dict() == {"amount": 2, "direction": 1}
    assert set(paper.quality["generator"]) == {"ctgan", "tvae", "copulagan", "guided_wgan"}
