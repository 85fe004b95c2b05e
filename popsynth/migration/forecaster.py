"""The model that was chosen for each size of place, with its intervals."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from popsynth.arrays import Floats
from popsynth.migration.choice import size_classes
from popsynth.migration.features import SIZE
from popsynth.migration.intervals import Calibration
from popsynth.migration.models import Model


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
