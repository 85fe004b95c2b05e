"""The forecasts that anyone could make, which a model has to beat."""

import pandas as pd

from popsynth.migration.features import LATEST, MEAN
from popsynth.migration.models import Model, Naive


def fit_naive(rows: pd.DataFrame) -> dict[str, Model]:
    # Without the two medians, learning that most places shrink would pass for skill.
    return {
        "zero": Naive(),
        "last_value": Naive(feature=LATEST),
        "own_mean": Naive(feature=MEAN),
        "typical_value": Naive(people=rows["target"].median()),
        "typical_rate": Naive(rate=(rows["target"] / rows["population"]).median()),
    }
