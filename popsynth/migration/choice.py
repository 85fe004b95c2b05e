"""Which candidate makes the forecast: the simplest that no other clearly beats."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popsynth.arrays import Bools
from popsynth.migration.folds import PLACES_TO_JUDGE
from popsynth.migration.intervals import Calibration
from popsynth.migration.names import NAIVE, is_classifier
from popsynth.migration.panel import Panel
from popsynth.migration.scores import beats, difference

_PLACES_IN_A_CLASS = 20
_PLACES_TO_JUDGE_A_CLASS = 5


def size_limit(panel: Panel) -> float | None:
    """The population that parts small places from large, if the table has enough of each."""
    rows, limit = panel.rows[panel.scored], panel.settings.large_from
    places = rows["place"].groupby(rows["population"] >= limit).nunique()
    return limit if len(places) == 2 and places.min() >= _PLACES_IN_A_CLASS else None


def size_classes(
    population: "pd.Series[float]", limit: float | None
) -> Iterator[tuple[str, Bools]]:
    """The name and the rows of each class: `small` and `large`, or `all` without a limit."""
    if limit is None:
        yield "all", np.ones(len(population), bool)
    else:
        yield "small", population.to_numpy() < limit
        yield "large", population.to_numpy() >= limit


@dataclass(frozen=True, eq=False)
class Evidence:
    """Every candidate's absolute errors on rows that it was not trained on."""

    errors: pd.DataFrame
    places: "pd.Series[str]"
    features: pd.DataFrame

    def of(self, rows: Bools) -> "Evidence":
        """The evidence on one size class, or all of it where that class has too little."""
        if self.places[rows].nunique() < _PLACES_TO_JUDGE_A_CLASS:
            return self
        return Evidence(self.errors[rows], self.places[rows], self.features[rows])

    def calibration(self, model: str) -> Calibration:
        return Calibration.fit(self.features, self.errors[model].to_numpy())

    def winner(self) -> str:
        """The best learnt model that clearly beats the best naive one, or else a naive one."""
        naive, learnt = self._naive()[0], self._learnt()
        # The more candidates there are, the likelier that one of them leads by luck.
        confidence = 1 - 0.05 / len(learnt)
        clear = (model for model in learnt if self._beats(model, naive, confidence))
        return next(clear, None) or self.naive_winner()

    def naive_winner(self) -> str:
        """With few places the lowest error is mostly luck, so it has to beat zero clearly."""
        if self.places.nunique() >= PLACES_TO_JUDGE:
            return self._naive()[0]
        return next((model for model in self._naive() if self._beats(model, "zero", 0.9)), "zero")

    def best_learnt(self) -> str:
        return self._learnt()[0]

    def _naive(self) -> list[str]:
        return list(self.errors[list(NAIVE)].mean().sort_values(kind="stable").index)

    def _learnt(self) -> list[str]:
        ranked = self.errors.mean().sort_values(kind="stable").index
        return [model for model in ranked if model not in NAIVE and not is_classifier(model)]

    def _beats(self, model: str, other: str, confidence: float) -> bool:
        gaps = (self.errors[model] - self.errors[other]).to_numpy()
        gap = difference(gaps, self.places, confidence=confidence)
        return beats(gap, self.errors[other].mean())
