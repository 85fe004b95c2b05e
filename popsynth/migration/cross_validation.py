"""Nested cross-validation of the candidate models, and the rule that chooses among them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools
from popsynth.migration.features import SIZE, own_features, with_peers
from popsynth.migration.models import Calibration, Model, fit_naive, fit_pooled, size_classes
from popsynth.migration.names import CHOSEN, NAIVE, POOLED, is_classifier
from popsynth.migration.panel import Panel
from popsynth.migration.paper.experiment import PaperModels
from popsynth.migration.reading import MIN_PLACES
from popsynth.migration.scores import beats, difference

_MIN_PLACES_IN_CLASS = 20
_MIN_PLACES_TO_JUDGE_CLASS = 5
_TESTED_YEARS = 2
# Calm and turbulent years alternate, so one or two would size the intervals badly.
_INNER_YEARS = 5
_MIN_PLACES_TO_JUDGE = 30


def size_limit(panel: Panel) -> float | None:
    """Return the population that separates small places from large, if both are numerous."""
    rows, limit = panel.rows[panel.scored], panel.settings.large_from
    places = rows["place"].groupby(rows["population"] >= limit).nunique()
    return limit if len(places) == 2 and places.min() >= _MIN_PLACES_IN_CLASS else None


@dataclass(frozen=True, eq=False)
class HeldOutErrors:
    """Every candidate's absolute errors on rows that it was not trained on."""

    absolute: pd.DataFrame
    places: "pd.Series[str]"
    features: pd.DataFrame

    def of(self, rows: Bools) -> "HeldOutErrors":
        """Select the rows of one size class, or all rows if that class has too few places."""
        if self.places[rows].nunique() < _MIN_PLACES_TO_JUDGE_CLASS:
            return self
        return HeldOutErrors(self.absolute[rows], self.places[rows], self.features[rows])

    def calibration(self, model: str) -> Calibration:
        return Calibration.fit(self.features, self.absolute[model].to_numpy())

    def winner(self) -> str:
        """Choose the best learnt model that clearly beats the best naive one, else a naive one."""
        naive, learnt = self._naive()[0], self._learnt()
        # The more candidates there are, the likelier that one of them leads by luck.
        confidence = 1 - 0.05 / len(learnt)
        clear = (model for model in learnt if self._beats(model, naive, confidence))
        return next(clear, None) or self.naive_winner()

    def naive_winner(self) -> str:
        """Choose the best naive forecast. With few places, it must clearly beat zero."""
        if self.places.nunique() >= _MIN_PLACES_TO_JUDGE:
            return self._naive()[0]
        return next((model for model in self._naive() if self._beats(model, "zero", 0.9)), "zero")

    def best_learnt(self) -> str:
        return self._learnt()[0]

    def _naive(self) -> list[str]:
        return list(self.absolute[list(NAIVE)].mean().sort_values(kind="stable").index)

    def _learnt(self) -> list[str]:
        ranked = self.absolute.mean().sort_values(kind="stable").index
        return [model for model in ranked if model not in NAIVE and not is_classifier(model)]

    def _beats(self, model: str, other: str, confidence: float) -> bool:
        gaps = (self.absolute[model] - self.absolute[other]).to_numpy()
        gap = difference(gaps, self.places, confidence=confidence)
        return beats(gap, self.absolute[other].mean())


class Fold(NamedTuple):
    """Masks of the panel's training and test rows. Neither includes auxiliary rows."""

    train: Bools
    test: Bools


class NestedFold(NamedTuple):
    """An outer fold, and the inner folds that choose its model and calibrate its intervals."""

    fold: Fold
    inner: list[Fold]


def place_folds(panel: Panel, repeat: int) -> list[NestedFold]:
    """Hold out each fold of places in turn. The other folds serve as the inner ones."""
    folds = _deal_places(panel, panel.scored, repeat)
    return [
        NestedFold(fold, [Fold(fold.train & o.train, o.test) for o in folds if o is not fold])
        for fold in folds
    ]


def year_folds(panel: Panel) -> list[NestedFold]:
    """Hold out the last two years, or return nothing if too little is left to train on."""
    years = panel.rows["year"].to_numpy()
    first = np.unique(years[panel.scored])[-_TESTED_YEARS:][0]
    fold = Fold(panel.scored & (years < first), panel.scored & (years >= first))
    if _places_in(panel, fold.train) < MIN_PLACES:
        return []
    origins = (
        Fold(fold.train & (years < year), fold.train & (years == year))
        for year in np.unique(years[fold.train])[-_INNER_YEARS:]
    )
    inner = [each for each in origins if all(can_judge(panel, rows) for rows in each)]
    return [NestedFold(fold, inner or _deal_places(panel, fold.train, 0))]


def can_judge(panel: Panel, rows: Bools) -> bool:
    """Return whether these rows cover enough places to choose a model."""
    return _places_in(panel, rows) >= _MIN_PLACES_TO_JUDGE


def with_auxiliary(panel: Panel, train: Bools) -> Bools:
    """Add the auxiliary rows, except those of held-out places and of later years."""
    rows = panel.rows
    held_out = {*rows["place"][panel.scored].unique()} - {*rows["place"][train].unique()}
    usable = rows["target"].notna() & (rows["year"] <= rows["year"][train].max())
    return np.asarray(train | (rows["auxiliary"] & usable & ~rows["place"].isin(held_out)))


def _deal_places(panel: Panel, rows: Bools, repeat: int) -> list[Fold]:
    codes, places = pd.factorize(panel.rows["place"].where(rows))
    count = min(panel.settings.folds, len(places))
    dealt = np.random.default_rng([panel.settings.seed, repeat]).permutation(len(places)) % count
    return [Fold(rows & (dealt[codes] != k), rows & (dealt[codes] == k)) for k in range(count)]


def _places_in(panel: Panel, rows: Bools) -> int:
    return panel.rows["place"][rows].nunique()


def fits_needed(nested_folds: list[NestedFold]) -> int:
    return len({fold.train.tobytes() for own in nested_folds for fold in (own.fold, *own.inner)})


@dataclass(eq=False)
class CrossValidation:
    """Runs the folds of one panel. Folds with the same training rows share one fit."""

    panel: Panel
    paper: PaperModels
    planned_fits: int
    _fits: int = 0
    _forecasts: dict[bytes, pd.DataFrame] = field(default_factory=dict)

    @cached_property
    def own(self) -> pd.DataFrame:
        return own_features(self.panel)

    @cached_property
    def limit(self) -> float | None:
        return size_limit(self.panel)

    def fit(self, train: Bools) -> tuple[dict[str, Model], pd.DataFrame]:
        """Fit all candidates to `train` and the auxiliary rows. Also return all features."""
        training = with_auxiliary(self.panel, train)
        features = with_peers(self.panel, self.own, training)
        seen, rows = features[training], self.panel.rows[training]
        models = fit_naive(self.panel.rows[train])
        models[POOLED] = fit_pooled(seen, rows, self.panel.settings.seed)
        if len(self.panel.indicators.columns):
            models |= self.paper.fit(seen, rows, self.limit)
        self._fits += 1
        self.paper.progress.update(self._fits / self.planned_fits)
        return models, features

    def run(self, nested_folds: list[NestedFold]) -> pd.DataFrame:
        """Return each model's forecast of each test row, and its margin of error as `reach`."""
        parts = pd.concat([part for nested in nested_folds for part in self._run(nested)])
        self._forecasts.clear()
        # A fold with no large places to learn from has no model of them.
        tested = parts["model"].value_counts()
        return parts[parts["model"].isin(tested.index[tested == tested[CHOSEN]])]

    def held_out_errors(self, forecasts: pd.DataFrame) -> HeldOutErrors:
        """Compute the errors of held-out forecasts, given with a column for each model."""
        rows = self.panel.rows.loc[forecasts.index]
        errors = forecasts.dropna(axis=1).sub(rows["target"], axis=0).abs()
        return HeldOutErrors(errors, rows["place"], self.own.loc[forecasts.index])

    def _run(self, nested: NestedFold) -> Iterator[pd.DataFrame]:
        """Choose a model and calibrate on the inner folds, then test on the outer one."""
        inner = self.held_out_errors(pd.concat([self._forecast(fold) for fold in nested.inner]))
        forecasts = self._forecast(nested.fold)
        features = self.own[nested.fold.test]
        judged = dict(size_classes(inner.features[SIZE], self.limit))
        for size, rows in size_classes(features[SIZE], self.limit):
            errors = inner.of(judged[size])
            entered = {model: model for model in errors.absolute.columns if model in forecasts}
            for name, model in ({CHOSEN: errors.winner()} | entered).items():
                reach = errors.calibration(model).margin(features[rows])
                yield pd.DataFrame(
                    {
                        "row": forecasts.index[rows],
                        "size": size,
                        "model": name,
                        "made_by": model,
                        "forecast": forecasts[model].to_numpy()[rows],
                        "reach": np.nan if is_classifier(model) else reach,
                    }
                )

    def _forecast(self, fold: Fold) -> pd.DataFrame:
        key = fold.train.tobytes()
        if key not in self._forecasts:
            models, features = self.fit(fold.train)
            unseen = features[self.panel.scored & ~fold.train]
            forecasts = {name: model.predict(unseen) for name, model in models.items()}
            self._forecasts[key] = pd.DataFrame(forecasts, unseen.index)
        return self._forecasts[key].loc[self.panel.rows.index[fold.test]]
