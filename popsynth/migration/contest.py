"""Testing every candidate on held-out rows, and choosing the simplest that none clearly beats."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools
from popsynth.migration.features import SIZE, own_features, with_peers
from popsynth.migration.forecaster import Calibration, size_classes
from popsynth.migration.models import Model, fit_naive, fit_pooled
from popsynth.migration.names import CHOSEN, NAIVE, POOLED, is_classifier
from popsynth.migration.panel import Panel
from popsynth.migration.paper.experiment import PaperModels
from popsynth.migration.reading import MIN_PLACES
from popsynth.migration.scores import beats, difference

_PLACES_IN_A_CLASS = 20
_PLACES_TO_JUDGE_A_CLASS = 5
_TESTED_YEARS = 2
# Calm and turbulent years alternate, so one or two would size the intervals badly.
_INNER_YEARS = 5
PLACES_TO_JUDGE = 30


def size_limit(panel: Panel) -> float | None:
    """The population that parts small places from large, if the table has enough of each."""
    rows, limit = panel.rows[panel.scored], panel.settings.large_from
    places = rows["place"].groupby(rows["population"] >= limit).nunique()
    return limit if len(places) == 2 and places.min() >= _PLACES_IN_A_CLASS else None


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


class Fold(NamedTuple):
    """Both are masks over the panel, and hold rows of the main table only."""

    train: Bools
    test: Bools


class Trial(NamedTuple):
    """A test, and the folds inside its training rows that choose a model and size its interval."""

    fold: Fold
    inner: list[Fold]


def place_trials(panel: Panel, repeat: int) -> list[Trial]:
    """Hold out each fold of places. Two trials share the fit that leaves out both their folds."""
    folds = _place_folds(panel, panel.scored, repeat)
    return [
        Trial(fold, [Fold(fold.train & o.train, o.test) for o in folds if o is not fold])
        for fold in folds
    ]


def year_trials(panel: Panel) -> list[Trial]:
    """Hold out the last two years, if enough is left to learn from."""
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
    return [Trial(fold, inner or _place_folds(panel, fold.train, 0))]


def can_judge(panel: Panel, rows: Bools) -> bool:
    """Whether a few years' rows cover enough places to choose a model by."""
    return _places_in(panel, rows) >= PLACES_TO_JUDGE


def with_auxiliary(panel: Panel, train: Bools) -> Bools:
    """Add the auxiliary rows, except those of held-out places and of later years."""
    rows = panel.rows
    held_out = {*rows["place"][panel.scored].unique()} - {*rows["place"][train].unique()}
    usable = rows["target"].notna() & (rows["year"] <= rows["year"][train].max())
    return np.asarray(train | (rows["auxiliary"] & usable & ~rows["place"].isin(held_out)))


def _place_folds(panel: Panel, rows: Bools, repeat: int) -> list[Fold]:
    codes, places = pd.factorize(panel.rows["place"].where(rows))
    count = min(panel.settings.folds, len(places))
    dealt = np.random.default_rng([panel.settings.seed, repeat]).permutation(len(places)) % count
    return [Fold(rows & (dealt[codes] != k), rows & (dealt[codes] == k)) for k in range(count)]


def _places_in(panel: Panel, rows: Bools) -> int:
    return panel.rows["place"][rows].nunique()


def fits_needed(trials: list[Trial]) -> int:
    return len({fold.train.tobytes() for trial in trials for fold in (trial.fold, *trial.inner)})


@dataclass(eq=False)
class Contest:
    """Runs the trials of one panel. Folds with the same training rows share one fit."""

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
        """All candidates, trained on `train` and the auxiliary rows, and every row's features."""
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

    def run(self, trials: list[Trial]) -> pd.DataFrame:
        """A row for each tested row and model: the forecast and its interval's reach."""
        parts = pd.concat([part for trial in trials for part in self._run(trial)])
        self._forecasts.clear()
        # A fold with no large places to learn from has no model of them.
        tested = parts["model"].value_counts()
        return parts[parts["model"].isin(tested.index[tested == tested[CHOSEN]])]

    def evidence(self, forecasts: pd.DataFrame) -> Evidence:
        """The errors of held-out forecasts, which have a column for each model."""
        rows = self.panel.rows.loc[forecasts.index]
        errors = forecasts.dropna(axis=1).sub(rows["target"], axis=0).abs()
        return Evidence(errors, rows["place"], self.own.loc[forecasts.index])

    def _run(self, trial: Trial) -> Iterator[pd.DataFrame]:
        """The inner folds choose the winner and size the intervals; the outer one tests them."""
        inner = self.evidence(pd.concat([self._forecast(fold) for fold in trial.inner]))
        forecasts = self._forecast(trial.fold)
        features = self.own[trial.fold.test]
        judged = dict(size_classes(inner.features[SIZE], self.limit))
        for size, rows in size_classes(features[SIZE], self.limit):
            evidence = inner.of(judged[size])
            entered = {model: model for model in evidence.errors.columns if model in forecasts}
            for name, model in ({CHOSEN: evidence.winner()} | entered).items():
                reach = evidence.calibration(model).reach(features[rows])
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
