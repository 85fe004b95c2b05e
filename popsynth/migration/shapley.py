"""SHAP values for any forecaster, in people.

The chosen model may be trees, a network, a naive rule or a product of two models, so the values
come from permutations of the sources, which add up exactly whatever the model is. The shap
library's PermutationExplainer would not do: it compiles for seconds in each new process, which a
what-if cannot wait for, and it moves single features where a source's have to move together.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.migration.features import EXPECTED, SIZE, VALUE, source_label

_BACKGROUND_ROWS = 32
_CELLS_AT_ONCE = 1_000_000


class Explanation(NamedTuple):
    base: Floats
    """What the background places would be forecast, were they as large as this one."""
    shap: pd.DataFrame
    """Rows by sources. With `base`, a row adds up to its forecast."""
    values: pd.DataFrame
    """The value of each source: an indicator, or past migration in people a year."""


def background(features: pd.DataFrame) -> pd.DataFrame:
    """Pick reference rows, evenly spaced from the fastest shrinking to the fastest growing."""
    ordered = features.sort_values(EXPECTED, kind="stable")
    count = min(_BACKGROUND_ROWS, len(ordered))
    return ordered.iloc[((np.arange(count) + 0.5) * len(ordered) / count).astype(int)]


def explain(
    predict: Callable[[pd.DataFrame], Floats], features: pd.DataFrame, others: pd.DataFrame
) -> Explanation:
    """Estimate SHAP values by changing each of `others` into the row, one source at a time.

    Each random order of the sources is also run in reverse, which reduces the variance.
    """
    players = features.columns.drop(SIZE)
    codes, sources = pd.factorize(players.map(source_label))
    rng = np.random.default_rng(0)
    turns = rng.permuted(np.tile(np.arange(len(sources)), (len(others), 1)), axis=1)
    turns = np.concatenate([turns, len(sources) - 1 - turns])
    # paths x steps x features: whether the row's own value is in place yet.
    own = turns[:, None, codes] < np.arange(len(sources) + 1)[:, None]
    start = np.tile(others[players].to_numpy(), (2, 1))[:, None]
    chunk = max(_CELLS_AT_ONCE // own.size, 1)
    base, shap = [], []
    for first in range(0, len(features), chunk):
        rows = features.iloc[first : first + chunk]
        mixed = np.where(own, rows[players].to_numpy()[:, None, None], start)
        frame = pd.DataFrame(mixed.reshape(-1, len(players)), columns=players)
        frame[SIZE] = np.repeat(rows[SIZE].to_numpy(), len(frame) // len(rows))
        paths = predict(frame).reshape(mixed.shape[:3])
        base.append(paths[:, :, 0].mean(axis=1))
        shap.append(np.take_along_axis(np.diff(paths), turns[None], axis=2).mean(axis=1))
    return Explanation(
        np.concatenate(base),
        pd.DataFrame(np.concatenate(shap), features.index, sources),
        source_values(features)[sources],
    )


def source_values(features: pd.DataFrame) -> pd.DataFrame:
    rates = [name for name in features.columns if name == EXPECTED or name.startswith("peers:")]
    values = features.loc[:, features.columns.str.startswith(VALUE)]
    shown = pd.concat([features[rates].mul(features[SIZE], axis=0), values], axis=1)
    return shown.rename(columns=source_label)
