"""Whether a place gains or loses people: XGBoost, tuned by Optuna on five-fold F1."""

from typing import Any

import numpy as np
import optuna
import pandas as pd

from popsynth.migration.models import Trees
from popsynth.migration.paper.rows import TARGET, at_most, inputs_of
from popsynth.migration.scores import sign_f1
from popsynth.progress import Progress

_FOLDS = 5
_MOST_TUNING_ROWS = 1_000


def fit_classifier(rows: pd.DataFrame, *, trials: int, seed: int, progress: Progress) -> Trees:
    """A model of the chance of an inflow less one half, so that its sign is the direction."""
    tuning = at_most(rows, _MOST_TUNING_ROWS, seed)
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
