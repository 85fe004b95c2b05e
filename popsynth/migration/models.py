"""The forecasting models, and the forecaster that adds conformal prediction intervals."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from popsynth.core.arrays import Bools, Floats
from popsynth.migration.features import EXPECTED, LATEST, MEAN, SIZE, SWING, YEARS
from popsynth.migration.scores import SIZE_POWER, conformal

if TYPE_CHECKING:
    import xgboost
# The pooled model's correction is halved with this many places. An auxiliary place counts less.
_PRIOR_PLACES, _AUXILIARY_WEIGHT = 10, 0.1
# How much of an interval's width comes from the place's own swings, and not from its size.
_OWN_SHARE = 1 / 3


class Naive(BaseModel):
    """Forecasts a fixed number of people, a fixed rate per head, or the rate in one feature."""

    kind: Literal["naive"] = "naive"
    people: float = 0.0
    rate: float = 0.0
    feature: str | None = None

    def predict(self, features: pd.DataFrame) -> Floats:
        rate = features[self.feature].fillna(0.0) if self.feature else self.rate
        return np.asarray(self.people + features[SIZE] * rate)


class Trees(BaseModel):
    kind: Literal["trees"] = "trees"
    columns: list[str]
    booster: str
    """In XGBoost's own JSON format."""
    shift: float = 0.0

    @classmethod
    def fit(
        cls,
        inputs: pd.DataFrame,
        target: Floats,
        rounds: int,
        weights: Floats | None = None,
        **parameters: Any,
    ) -> "Trees":
        import xgboost

        rows = xgboost.QuantileDMatrix(
            inputs.to_numpy(np.float32), target, weight=weights, max_bin=64, nthread=1
        )
        booster = xgboost.train({"max_bin": 64, "nthread": 1} | parameters, rows, rounds)
        trees = cls(columns=list(inputs.columns), booster=booster.save_raw("json").decode())
        vars(trees)["_loaded"] = booster
        return trees

    @cached_property
    def _loaded(self) -> "xgboost.Booster":
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.booster.encode()))

    def predict(self, features: pd.DataFrame) -> Floats:
        inputs = features[self.columns].to_numpy(np.float32)
        return np.asarray(self._loaded.inplace_predict(inputs).astype(float) + self.shift)


class Pooled(BaseModel):
    """Forecasts the rate of a place's own history, plus a correction learnt from all places."""

    kind: Literal["pooled"] = "pooled"
    correction: Trees
    scale: float

    def predict(self, features: pd.DataFrame) -> Floats:
        rate = features[EXPECTED] + self.scale * self.correction.predict(features)
        return np.asarray(features[SIZE] * rate)


class Network(BaseModel):
    """Linear layers with ReLU between them, so that one layer alone is a linear regression."""

    kind: Literal["network"] = "network"
    columns: list[str]
    weights: list[list[list[float]]]
    biases: list[list[float]]

    def predict(self, features: pd.DataFrame) -> Floats:
        units = features[self.columns].to_numpy()
        for number, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            units = (np.maximum(units, 0) if number else units) @ np.array(weights) + bias
        return np.asarray(units[:, 0])


class Imputed(BaseModel):
    """Fills empty indicators with fixed values, for a model that needs them all."""

    kind: Literal["imputed"] = "imputed"
    model: "Model"
    fill: dict[str, float]

    def predict(self, features: pd.DataFrame) -> Floats:
        return self.model.predict(features[list(self.fill)].fillna(self.fill))


class SignCorrected(BaseModel):
    kind: Literal["sign_corrected"] = "sign_corrected"
    amount: "Model"
    direction: "Model"

    def predict(self, features: pd.DataFrame) -> Floats:
        amount = np.abs(self.amount.predict(features))
        return np.where(self.direction.predict(features) > 0, amount, -amount)


class BySize(BaseModel):
    kind: Literal["by_size"] = "by_size"
    small: "Model"
    large: "Model"
    large_from: float

    def predict(self, features: pd.DataFrame) -> Floats:
        large = features[SIZE].to_numpy() >= self.large_from
        forecast = np.empty(len(features))
        for model, rows in ((self.small, ~large), (self.large, large)):
            if rows.any():
                forecast[rows] = model.predict(features[rows])
        return forecast


Model = Annotated[
    Naive | Trees | Pooled | Network | Imputed | SignCorrected | BySize,
    Field(discriminator="kind"),
]


def fit_naive(rows: pd.DataFrame) -> dict[str, Model]:
    # Without the two medians, learning that most places shrink would pass for skill.
    return {
        "zero": Naive(),
        "last_value": Naive(feature=LATEST),
        "own_mean": Naive(feature=MEAN),
        "typical_value": Naive(people=rows["target"].median()),
        "typical_rate": Naive(rate=(rows["target"] / rows["population"]).median()),
    }


def fit_pooled(features: pd.DataFrame, rows: pd.DataFrame, seed: int) -> Pooled:
    """Fit boosted trees to the errors of the history's rate, and shrink them if places are few."""
    own = ~rows["auxiliary"].to_numpy()
    size = features[SIZE].to_numpy()
    rates = rows["target"].to_numpy() / size
    scale = float(np.median(np.abs(rates[own])) or np.abs(rates).mean() or 1.0)
    # Errors count in people, so large places weigh more. The cap restrains auxiliary ones.
    weights = np.minimum(size, np.quantile(size[own], 0.95)) ** 0.8
    weights /= weights[own].mean()
    correction = Trees.fit(
        # The length of the record would only tell the trees which year it is.
        features.drop(columns=[SIZE, YEARS]),
        (rates - features[EXPECTED].to_numpy()) / scale,
        rounds=200,
        weights=weights,
        objective="reg:pseudohubererror",
        huber_slope=0.5,
        base_score=0.0,
        eta=0.04,
        max_depth=5,
        min_child_weight=5,
        reg_lambda=20,
        subsample=0.7,
        colsample_bynode=0.4,
        seed=seed,
    )
    places = rows["place"][own].nunique() + _AUXILIARY_WEIGHT * rows["place"][~own].nunique()
    return Pooled(correction=correction, scale=scale * places / (places + _PRIOR_PLACES))


class Calibration(BaseModel):
    typical: float
    """The usual error of a place of size 1."""
    multiple: float

    @classmethod
    def fit(cls, features: pd.DataFrame, errors: Floats) -> "Calibration":
        """Calibrate on the absolute errors of rows that the model was not trained on."""
        typical = float(np.mean(errors / features[SIZE] ** SIZE_POWER)) or 1e-9
        ratios = errors / cls(typical=typical, multiple=1.0).margin(features)
        return cls(typical=typical, multiple=conformal(ratios))

    def margin(self, features: pd.DataFrame) -> Floats:
        """Return the half-width of each row's interval."""
        usual = self.typical * features[SIZE] ** SIZE_POWER
        own = (features[SIZE] * features[SWING]).fillna(usual)
        # As for any forecast from a mean: its own error adds 1 / years to the variance.
        inflation = np.sqrt(1 + 1 / features[YEARS].clip(lower=1))
        return np.asarray(self.multiple * (usual + _OWN_SHARE * (own - usual)) * inflation)


class CalibratedModel(BaseModel):
    name: str
    model: Model
    calibration: Calibration


class Forecaster(BaseModel):
    entries: dict[str, CalibratedModel]
    """For `all` places, or for `small` and `large` ones."""
    large_from: float | None

    def predict(self, features: pd.DataFrame) -> Floats:
        forecast = np.empty(len(features))
        for size, rows in size_classes(features[SIZE], self.large_from):
            if rows.any():
                forecast[rows] = self.entries[size].model.predict(features[rows])
        return forecast

    def forecast(self, features: pd.DataFrame) -> pd.DataFrame:
        """Return each row's `forecast`, `low`, `high` and `model`."""
        forecast, margin = self.predict(features), np.empty(len(features))
        names = np.empty(len(features), object)
        for size, rows in size_classes(features[SIZE], self.large_from):
            entry = self.entries[size]
            margin[rows], names[rows] = entry.calibration.margin(features[rows]), entry.name
        columns = {"forecast": forecast, "low": forecast - margin, "high": forecast + margin}
        return pd.DataFrame(columns, features.index).assign(model=names)


def size_classes(
    population: "pd.Series[float]", limit: float | None
) -> Iterator[tuple[str, Bools]]:
    """Yield the name and rows of each class: `small` and `large`, or `all` without a limit."""
    if limit is None:
        yield "all", np.ones(len(population), bool)
    else:
        yield "small", population.to_numpy() < limit
        yield "large", population.to_numpy() >= limit
