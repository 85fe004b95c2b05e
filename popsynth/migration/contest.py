"""Fitting every candidate in every fold, so that no forecast has seen its own answer."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from popsynth.arrays import Bools
from popsynth.migration.choice import Evidence, size_classes, size_limit
from popsynth.migration.features import SIZE, own_features, with_peers
from popsynth.migration.folds import Fold, Trial, with_auxiliary
from popsynth.migration.models import Model
from popsynth.migration.naive import fit_naive
from popsynth.migration.names import CHOSEN, POOLED, is_classifier
from popsynth.migration.panel import Panel
from popsynth.migration.paper.pipeline import PaperModels
from popsynth.migration.pooled import fit_pooled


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
