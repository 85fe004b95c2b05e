"""The paper's models on its four training sets."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from popsynth.generators.sdv.process import SdvProcess
from popsynth.migration.models import BySize, Imputed, Model, SignCorrected
from popsynth.migration.names import DIRECTION
from popsynth.migration.paper.regressors import REGRESSORS
from popsynth.migration.paper.rows import inputs_of, training_set
from popsynth.migration.settings import Settings
from popsynth.progress import Progress

if TYPE_CHECKING:
    from popsynth.migration.paper.augment import Augmented


@dataclass
class PaperModels:
    """Fits them to one fold's rows. Without `sdv`, only the regressors on real rows."""

    settings: Settings
    sdv: SdvProcess | None
    progress: Progress
    quality: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Of the synthetic rows in the latest fit."""

    def fit(
        self, features: pd.DataFrame, rows: pd.DataFrame, large_from: float | None
    ) -> dict[str, Model]:
        """With `large_from`, larger places go to the models that were trained on large places."""
        large = rows["auxiliary"] | (rows["population"] >= (large_from or float("inf")))
        small = ~rows["auxiliary"] if large.all() else ~large
        real = training_set(features[small], rows["target"][small])
        trained = {"real": self.on_real(real)}
        if self.sdv:
            trained |= self.on_synthetic(self.augmented(real))
        if large.any():
            trained["large"] = self.on_real(training_set(features[large], rows["target"][large]))
        models: dict[str, Model] = {}
        for data, fitted in trained.items():
            for kind, model in fitted.items():
                if large_from and large.any() and data != "large":
                    model = BySize(small=model, large=trained["large"][kind], large_from=large_from)
                models[f"{kind}_{data}"] = model
        return models

    def on_real(self, rows: pd.DataFrame) -> dict[str, Model]:
        models = self._regressors(rows)
        return models | ({DIRECTION: self._classifier(rows)} if self.sdv else {})

    def augmented(self, rows: pd.DataFrame) -> "Augmented":
        from popsynth.migration.paper.augment import augment

        assert self.sdv
        epochs, seed = self.settings.epochs, self.settings.seed
        augmented = augment(rows, self.sdv, epochs=epochs, seed=seed, progress=self.progress)
        self.quality = augmented.quality
        return augmented

    def on_synthetic(self, augmented: "Augmented") -> dict[str, dict[str, Model]]:
        amounts = self._regressors(augmented.amount)
        direction = self._classifier(augmented.direction)
        return {
            "synthetic": amounts | {DIRECTION: direction},
            "corrected": {
                kind: SignCorrected(amount=amount, direction=direction)
                for kind, amount in amounts.items()
            },
        }

    def _regressors(self, rows: pd.DataFrame) -> dict[str, Model]:
        models: dict[str, Model] = {}
        for kind, fit in REGRESSORS.items():
            self.progress.check()
            models[kind] = _imputed(fit(rows, self.settings.seed), rows)
        return models

    def _classifier(self, rows: pd.DataFrame) -> Model:
        from popsynth.migration.paper.classifier import fit_classifier

        trials, seed = self.settings.trials, self.settings.seed
        return _imputed(
            fit_classifier(rows, trials=trials, seed=seed, progress=self.progress), rows
        )


def _imputed(model: Model, rows: pd.DataFrame) -> Model:
    return Imputed(model=model, fill=inputs_of(rows).mean().to_dict())
