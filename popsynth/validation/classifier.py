"""A classifier that tells synthetic rows from real ones, and the attributes that it goes by."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from popsynth.core.arrays import Floats, Ints
from popsynth.core.metrics.fidelity import Records
from popsynth.core.pool import Pool
from popsynth.errors import InputError, Problem
from popsynth.progress import Progress
from popsynth.validation.comparison import Comparison

_MAX_ROWS = 30_000
_MIN_ROWS = 20
_TESTED = 0.3
_ROUNDS = 80
_BETTER_THAN_CHANCE = 0.52
_EXPLAINED = 600
_FILE = "classifier.json"


class ClassifierResult(BaseModel):
    format_version: Literal[1] = 1
    accuracy: float
    """On held-out rows, with real and synthetic weighing the same."""
    margin: float
    """Half the width of the accuracy's 95% interval."""
    shap: dict[str, list[float]]
    """By attribute, for some held-out rows, in log odds of being synthetic."""
    codes: dict[str, list[int]]
    labels: dict[str, list[str]]
    ordered: list[str] = []
    """The attributes whose labels run from low to high."""

    @property
    def summary(self) -> str:
        can = "can" if self.accuracy - self.margin > _BETTER_THAN_CHANCE else "can hardly"
        return f"Accuracy {self.accuracy:.1%} ± {self.margin:.1%}: it {can} tell them apart"

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Rows x attributes of SHAP values, and of categories."""
        values = {
            name: pd.Categorical.from_codes(
                coded, pd.Index(self.labels[name]), name in self.ordered
            )
            for name, coded in self.codes.items()
        }
        return pd.DataFrame(self.shap), pd.DataFrame(values)

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / _FILE).read_bytes())


@dataclass(frozen=True, eq=False)
class Split:
    """The classifier's rows, real ones first, and which of them are kept for its test."""

    codes: Ints
    weights: Floats
    is_synthetic: Ints
    donors: Ints
    """Rows that come from one household share a number, whichever side they are on."""
    is_tested: Ints


def split(comparison: Comparison) -> Split:
    """Split the rows into training and test, keeping each donor's copies together.

    Otherwise the classifier memorizes the copies, and scores below chance.
    """
    random, run = np.random.default_rng(0), comparison.run
    real, real_weights, real_donors = _rows(
        comparison, comparison.reference.pool, comparison.actual, random
    )
    made, made_weights, made_donors = _rows(comparison, run.pool, comparison.synthetic, random)
    if not comparison.reference.is_own_sample or run.pool.donors is None:
        made_donors = made_donors + real_donors.max() + 1
    donors = np.append(real_donors, made_donors)
    is_tested = (random.random(donors.max() + 1) < _TESTED).astype(int)
    is_synthetic = np.repeat([0, 1], [len(real), len(made)])
    parts, weights = 2 * is_tested[donors] + is_synthetic, np.append(real_weights, made_weights)
    if np.bincount(parts, minlength=4).min() < _MIN_ROWS:
        cause = "There are too few different rows to train a classifier on."
        raise InputError(Problem(cause, "Use the tables and plots instead."))
    weights *= len(weights) / 4 / np.bincount(parts, weights)[parts]
    coded = np.concatenate([real, made])
    return Split(coded, weights, is_synthetic, donors, is_tested[donors])


def train_classifier(comparison: Comparison, progress: Progress) -> ClassifierResult:
    import xgboost
    from shap import TreeExplainer

    rows = split(comparison)
    training, tested = (np.flatnonzero(rows.is_tested == each) for each in (0, 1))

    def matrix(chosen: Ints) -> xgboost.DMatrix:
        return xgboost.DMatrix(
            rows.codes[chosen],
            rows.is_synthetic[chosen],
            weight=rows.weights[chosen],
            feature_types=["c"] * rows.codes.shape[1],
            enable_categorical=True,
            nthread=1,
        )

    # One thread leaves a core for the pages.
    settings = {"objective": "binary:logistic", "max_depth": 4, "eta": 0.15, "nthread": 1}
    seen = matrix(training)
    model = xgboost.Booster(settings, [seen])
    with progress.stage("train", "Training the classifier"):
        for number in range(_ROUNDS):
            model.update(seen, number)
            progress.update(number / _ROUNDS)
    right = (model.predict(matrix(tested)) > 0.5) == rows.is_synthetic[tested]
    weights = rows.weights[tested] / rows.weights[tested].sum()
    accuracy = float(weights @ right)
    by_donor = np.bincount(rows.donors[tested], weights * (right - accuracy))
    explained = np.random.default_rng(0).choice(tested, _EXPLAINED, p=weights)
    shap = TreeExplainer(model).shap_values(matrix(explained))
    names = comparison.attributes
    return ClassifierResult(
        accuracy=accuracy,
        margin=1.96 * float(np.linalg.norm(by_donor)),
        shap=dict(zip(names, shap.T.tolist(), strict=True)),
        codes=dict(zip(names, rows.codes[explained].T.tolist(), strict=True)),
        labels={name: each.labels for name, each in comparison.groupings.items()},
        ordered=[name for name in names if comparison.run.sample.schema[name].type != "category"],
    )


def _rows(
    comparison: Comparison, pool: Pool, records: Records, random: np.random.Generator
) -> tuple[Ints, Floats, Ints]:
    """Codes, weights and donors of the counted rows, or of a weighted draw if they are many."""
    weights, chances = records.weights, records.weights / records.total
    if pool.donors is None:
        # A generated candidate or a table's cell stands for many people who only look alike.
        rows = random.choice(len(weights), min(round(records.total), _MAX_ROWS), p=chances)
        return records.codes[rows], np.ones(len(rows)), np.arange(len(rows))
    if np.count_nonzero(weights) > _MAX_ROWS:
        weights = random.multinomial(_MAX_ROWS, chances).astype(float)
    rows = np.flatnonzero(weights)
    donors = pool.donors.codes[comparison.owners(pool)[rows]].astype(np.int64)
    return records.codes[rows], weights[rows], donors
