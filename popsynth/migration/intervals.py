"""Conformal prediction intervals, wider for larger and for more erratic places."""

import math

import numpy as np
import pandas as pd
from pydantic import BaseModel

from popsynth.arrays import Floats
from popsynth.migration.features import SIZE, SPREAD, YEARS

COVERAGE = 0.8
# Between independent movers (1/2) and shocks that strike a whole place at once (1).
_SIZE_POWER = 0.7
_YEARS_OF_DOUBT = 4


class Calibration(BaseModel):
    typical: float
    """The usual error of a place of size 1."""
    multiple: float

    @classmethod
    def fit(cls, features: pd.DataFrame, errors: Floats) -> "Calibration":
        """From absolute errors on rows that the model was not trained on."""
        typical = float(np.mean(errors / features[SIZE] ** _SIZE_POWER)) or 1e-9
        ratios = np.sort(errors / cls(typical=typical, multiple=1.0).reach(features))
        rank = min(math.ceil((len(ratios) + 1) * COVERAGE), len(ratios))
        return cls(typical=typical, multiple=ratios[rank - 1])

    def reach(self, features: pd.DataFrame) -> Floats:
        """How far the interval extends on each side of the forecast."""
        size, changes = features[SIZE], (features[YEARS] - 1).clip(lower=0)
        own = size * features[SPREAD].fillna(0.0)
        usual = self.typical * size**_SIZE_POWER
        blend = (changes * own + _YEARS_OF_DOUBT * usual) / (changes + _YEARS_OF_DOUBT)
        return np.asarray(self.multiple * blend)
