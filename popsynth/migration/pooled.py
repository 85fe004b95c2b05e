"""Our model: rates per head, each place's own history, and what all places have in common."""

import numpy as np
import pandas as pd

from popsynth.migration.features import EXPECTED, SIZE, YEARS
from popsynth.migration.models import Pooled, Trees

_PLACES_OF_DOUBT = 10
_AUXILIARY_WORTH = 0.1


def fit_pooled(features: pd.DataFrame, rows: pd.DataFrame, seed: int) -> Pooled:
    """Boost a correction to the history's rate, and shrink it where places are few."""
    own = ~rows["auxiliary"].to_numpy()
    size = features[SIZE].to_numpy()
    rates = rows["target"].to_numpy() / size
    scale = float(np.median(np.abs(rates[own])) or np.abs(rates).mean() or 1.0)
    # Errors count in people, so a large place weighs more, but no more than the table's own do.
    weights = np.minimum(size, np.quantile(size[own], 0.95)) ** 0.8
    weights /= weights[own].mean()
    correction = Trees.fit(
        # The length of the record would only tell the trees which year it is.
        features.drop(columns=[SIZE, YEARS]),
        (rates - features[EXPECTED].to_numpy()) / scale,
        rounds=200,
        weights=weights,
        objective="reg:pseudohubererror",
        huber_slope=0.5,
        base_score=0.0,
        eta=0.04,
        max_depth=5,
        min_child_weight=5,
        reg_lambda=20,
        subsample=0.7,
        colsample_bynode=0.4,
        seed=seed,
    )
    places = rows["place"][own].nunique() + _AUXILIARY_WORTH * rows["place"][~own].nunique()
    return Pooled(correction=correction, scale=scale * places / (places + _PLACES_OF_DOUBT))
