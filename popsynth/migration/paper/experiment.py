"""The paper's sign classifier and four regressors, on its four training sets."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import optuna
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.generators.sdv.process import SdvProcess
from popsynth.migration.models import BySize, Imputed, Model, Network, SignCorrected, Trees
from popsynth.migration.names import DIRECTION
from popsynth.migration.paper.training_sets import (
    TARGET,
    at_most,
    centre_and_spread,
    inputs_of,
    training_set,
)
from popsynth.migration.scores import sign_f1
from popsynth.migration.settings import Settings
from popsynth.progress import Progress

_FOLDS = 5
_MAX_TUNING_ROWS = 1_000
_ROWS_A_TREE = 3_000
_BATCH = 200
_STEPS = 600
if TYPE_CHECKING:
    from popsynth.migration.paper.augment import Augmented


def fit_classifier(rows: pd.DataFrame, *, trials: int, seed: int, progress: Progress) -> Trees:
    """Tune a classifier whose output is the chance of an inflow less one half."""
    tuning = at_most(rows, _MAX_TUNING_ROWS, seed)
    folds = np.random.default_rng(seed).permutation(len(tuning)) % _FOLDS

    def cross_validated_f1(trial: optuna.Trial) -> float:
        progress.check()
        parameters = {
            "rounds": trial.suggest_int("rounds", 10, 80),
            "max_depth": trial.suggest_int("max_depth", 2, 6),
            "eta": trial.suggest_float("eta", 0.03, 0.5, log=True),
            "subsample": trial.suggest_float("subsample", 0.6, 1.0),
            "min_child_weight": trial.suggest_float("min_child_weight", 0.1, 10, log=True),
        }
        leaning = np.zeros(len(tuning))
        for fold in np.unique(folds):
            model = _fit(tuning[folds != fold], seed, parameters)
            leaning[folds == fold] = model.predict(tuning[folds == fold])
        return sign_f1(tuning[TARGET].to_numpy(), leaning)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(cross_validated_f1, n_trials=trials)
    return _fit(rows, seed, study.best_params)


def _fit(rows: pd.DataFrame, seed: int, parameters: dict[str, Any]) -> Trees:
    inflow = np.where(rows[TARGET] > 0, 1.0, 0.0)
    trees = Trees.fit(
        inputs_of(rows),
        inflow,
        objective="binary:logistic",
        base_score=0.5,
        seed=seed,
        **parameters,
    )
    trees.shift = -0.5
    return trees


def fit_linear(rows: pd.DataFrame, seed: int) -> Network:
    inputs, target = _standardised(rows)
    weights = np.linalg.lstsq(inputs, target[:, None], rcond=1e-8)[0]
    return _in_own_units(rows, [weights], [np.zeros(1)])


def fit_forest(rows: pd.DataFrame, seed: int) -> Trees:
    return Trees.fit(
        inputs_of(rows),
        rows[TARGET].to_numpy(),
        rounds=1,
        num_parallel_tree=60,
        eta=1.0,
        max_depth=8,
        reg_lambda=0,
        subsample=min(0.63, _ROWS_A_TREE / len(rows)),
        colsample_bynode=0.5,
        seed=seed,
    )


def fit_xgboost(rows: pd.DataFrame, seed: int) -> Trees:
    target = rows[TARGET].to_numpy()
    return Trees.fit(inputs_of(rows), target, rounds=100, eta=0.1, max_depth=4, seed=seed)


def fit_mlp(rows: pd.DataFrame, seed: int) -> Network:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    epochs = min(200, -(-_STEPS * _BATCH // len(rows)))
    network = MLPRegressor(
        hidden_layer_sizes=(64, 32), learning_rate_init=0.003, max_iter=epochs, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(*_standardised(rows))
    return _in_own_units(rows, network.coefs_, network.intercepts_)


REGRESSORS: dict[str, Callable[[pd.DataFrame, int], Network | Trees]] = {
    "linear": fit_linear,
    "forest": fit_forest,
    "xgboost": fit_xgboost,
    "mlp": fit_mlp,
}


def _standardised(rows: pd.DataFrame) -> tuple[Floats, Floats]:
    centre, spread = centre_and_spread(rows)
    scaled = ((rows - centre) / spread).to_numpy()
    return scaled[:, :-1], scaled[:, -1]


def _in_own_units(rows: pd.DataFrame, weights: list[Floats], biases: list[Floats]) -> Network:
    """Fold the scaling of the inputs into the first layer, and the target's into the last."""
    centre, spread = (part.to_numpy() for part in centre_and_spread(rows))
    weights[0] = weights[0] / spread[:-1, None]
    biases[0] = biases[0] - centre[:-1] @ weights[0]
    weights[-1] = weights[-1] * spread[-1]
    biases[-1] = biases[-1] * spread[-1] + centre[-1]
    return Network(
        columns=list(inputs_of(rows).columns),
        weights=[layer.tolist() for layer in weights],
        biases=[layer.tolist() for layer in biases],
    )


@dataclass
class PaperModels:
    """Fits the paper's models to one fold. Without `sdv`, it uses no synthetic rows."""

    settings: Settings
    sdv: SdvProcess | None
    progress: Progress
    quality: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The quality of the synthetic rows in the latest fit."""

    def fit(
        self, features: pd.DataFrame, rows: pd.DataFrame, large_from: float | None
    ) -> dict[str, Model]:
        """With `large_from`, larger places go to the models that were trained on large places."""
        large = rows["auxiliary"] | (rows["population"] >= (large_from or float("inf")))
        small = ~rows["auxiliary"] if large.all() else ~large
        real = training_set(features[small], rows["target"][small])
        trained = {"real": self.on_real(real)}
        if self.sdv:
            trained |= self.on_synthetic(self.augmented(real))
        if large.any():
            trained["large"] = self.on_real(training_set(features[large], rows["target"][large]))
        models: dict[str, Model] = {}
        for data, fitted in trained.items():
            for kind, model in fitted.items():
                if large_from and large.any() and data != "large":
                    model = BySize(small=model, large=trained["large"][kind], large_from=large_from)
                models[f"{kind}_{data}"] = model
        return models

    def on_real(self, rows: pd.DataFrame) -> dict[str, Model]:
        models = self._regressors(rows)
        return models | ({DIRECTION: self._classifier(rows)} if self.sdv else {})

    def augmented(self, rows: pd.DataFrame) -> "Augmented":
        from popsynth.migration.paper.augment import augment

        assert self.sdv
        epochs, seed = self.settings.epochs, self.settings.seed
        augmented = augment(rows, self.sdv, epochs=epochs, seed=seed, progress=self.progress)
        self.quality = augmented.quality
        return augmented

    def on_synthetic(self, augmented: "Augmented") -> dict[str, dict[str, Model]]:
        amounts = self._regressors(augmented.amount)
        direction = self._classifier(augmented.direction)
        return {
            "synthetic": amounts | {DIRECTION: direction},
            "corrected": {
                kind: SignCorrected(amount=amount, direction=direction)
                for kind, amount in amounts.items()
            },
        }

    def _regressors(self, rows: pd.DataFrame) -> dict[str, Model]:
        models: dict[str, Model] = {}
        for kind, fit in REGRESSORS.items():
            self.progress.check()
            models[kind] = _imputed(fit(rows, self.settings.seed), rows)
        return models

    def _classifier(self, rows: pd.DataFrame) -> Model:
        trials, seed = self.settings.trials, self.settings.seed
        return _imputed(
            fit_classifier(rows, trials=trials, seed=seed, progress=self.progress), rows
        )


def _imputed(model: Model, rows: pd.DataFrame) -> Model:
    return Imputed(model=model, fill=inputs_of(rows).mean().to_dict())
