"""The model that was chosen for each size of place, with its conformal prediction intervals."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import BaseModel

from popsynth.core.arrays import Bools, Floats
from popsynth.migration.features import SIZE, SWING, YEARS
from popsynth.migration.models import Model
from popsynth.migration.scores import SIZE_POWER, conformal

_OWN_SHARE = 1 / 3


class Calibration(BaseModel):
    typical: float
    """The usual error of a place of size 1."""
    multiple: float

    @classmethod
    def fit(cls, features: pd.DataFrame, errors: Floats) -> "Calibration":
        """From absolute errors on rows that the model was not trained on."""
        typical = float(np.mean(errors / features[SIZE] ** SIZE_POWER)) or 1e-9
        ratios = errors / cls(typical=typical, multiple=1.0).reach(features)
        return cls(typical=typical, multiple=conformal(ratios))

    def reach(self, features: pd.DataFrame) -> Floats:
        """How far the interval extends on each side of the forecast."""
        usual = self.typical * features[SIZE] ** SIZE_POWER
        own = (features[SIZE] * features[SWING]).fillna(usual)
        # As for any forecast from a mean: its own error adds 1 / years to the variance.
        doubt = np.sqrt(1 + 1 / features[YEARS].clip(lower=1))
        return np.asarray(self.multiple * (usual + _OWN_SHARE * (own - usual)) * doubt)


class Entry(BaseModel):
    name: str
    model: Model
    calibration: Calibration


class Forecaster(BaseModel):
    entries: dict[str, Entry]
    """For `all` places, or for `small` and `large` ones."""
    large_from: float | None

    def predict(self, features: pd.DataFrame) -> Floats:
        forecast = np.empty(len(features))
        for size, rows in size_classes(features[SIZE], self.large_from):
            if rows.any():
                forecast[rows] = self.entries[size].model.predict(features[rows])
        return forecast

    def forecast(self, features: pd.DataFrame) -> pd.DataFrame:
        """Each row's forecast, low, high and model."""
        forecast, reach = self.predict(features), np.empty(len(features))
        names = np.empty(len(features), object)
        for size, rows in size_classes(features[SIZE], self.large_from):
            entry = self.entries[size]
            reach[rows], names[rows] = entry.calibration.reach(features[rows]), entry.name
        columns = {"forecast": forecast, "low": forecast - reach, "high": forecast + reach}
        return pd.DataFrame(columns, features.index).assign(model=names)


def size_classes(
    population: "pd.Series[float]", limit: float | None
) -> Iterator[tuple[str, Bools]]:
    """The name and the rows of each class: `small` and `large`, or `all` without a limit."""
    if limit is None:
        yield "all", np.ones(len(population), bool)
    else:
        yield "small", population.to_numpy() < limit
        yield "large", population.to_numpy() >= limit
