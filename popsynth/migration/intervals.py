"""Conformal prediction intervals, wider for large places, erratic ones and short records."""

import math

import numpy as np
import pandas as pd
from pydantic import BaseModel

from popsynth.arrays import Floats
from popsynth.migration.features import SIZE, SWING, YEARS

COVERAGE = 0.8
# Between independent movers (1/2) and shocks that strike a whole place at once (1).
_SIZE_POWER = 0.7
_OWN_SHARE = 1 / 3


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
        usual = self.typical * features[SIZE] ** _SIZE_POWER
        own = (features[SIZE] * features[SWING]).fillna(usual)
        # As for any forecast from a mean: its own error adds 1 / years to the variance.
        doubt = np.sqrt(1 + 1 / features[YEARS].clip(lower=1))
        return np.asarray(self.multiple * (usual + _OWN_SHARE * (own - usual)) * doubt)
