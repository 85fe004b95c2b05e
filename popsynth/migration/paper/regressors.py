"""The paper's four regressors, which forecast people from a row's indicators alone."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from popsynth.arrays import Floats
from popsynth.migration.models import Network, Trees
from popsynth.migration.paper.rows import TARGET, centre_and_spread, inputs_of

_ROWS_A_TREE = 3_000
_BATCH = 200
_STEPS = 600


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
