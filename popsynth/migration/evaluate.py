"""Tests every candidate model on a table, then fits and explains the chosen one."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace

import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.errors import InputError, Problem
from popsynth.extras import missing_extra
from popsynth.generators.sdv.process import sdv_process
from popsynth.migration.cross_validation import (
    CrossValidation,
    NestedFold,
    can_judge,
    fits_needed,
    place_folds,
    year_folds,
)
from popsynth.migration.evaluation import Evaluation
from popsynth.migration.features import SIZE
from popsynth.migration.models import CalibratedModel, Forecaster, Model, size_classes
from popsynth.migration.names import CHOSEN, DIRECTION, LEARNT, NAIVE
from popsynth.migration.panel import Panel
from popsynth.migration.paper.experiment import PaperModels
from popsynth.migration.reading import read_panel
from popsynth.migration.scores import score
from popsynth.migration.settings import Settings
from popsynth.migration.shapley import background, explain
from popsynth.progress import Progress

_ROWS_EXPLAINED = 240
_ROWS_AT_ONCE = 30


def evaluate(settings: Settings, *, progress: Progress | None = None) -> Evaluation:
    """Test every candidate on held-out places and years, and forecast with the winner.

    Parameters
    ----------
    settings
        The table, its columns, and how hard to try.
    progress
        For watching or cancelling from another thread.

    Returns
    -------
    Evaluation
        With the DataFrames `scores` and `forecasts`. Nothing is written before its `save`.

    Examples
    --------
    >>> from popsynth.migration.settings import Settings
    >>> target = "net migration next year"
    >>> result = evaluate(Settings(table="towns.csv", place="town", year="year", target=target))
    >>> result
    <Evaluation of towns.csv: 20 forecasts>
    """
    if settings.paper and (missing := missing_extra("sdv", "The paper's set of models")):
        raise InputError(missing)
    progress = progress or Progress()
    with progress.stage("read", "Reading the table"):
        panel = read_panel(settings)
    plan = {("place", n + 1): place_folds(panel, n) for n in range(settings.repeats)}
    if by_year := year_folds(panel):
        plan["year", 1] = by_year
    else:
        note = Problem("Too few places have early years to test on later ones.", severity="note")
        panel = replace(panel, problems=(*panel.problems, note))
    deciding = "year" if by_year and can_judge(panel, by_year[0].fold.test) else "place"
    with (
        progress.stage("train", "Training and testing the candidates"),
        sdv_process() if settings.paper else nullcontext() as sdv,
    ):
        paper = PaperModels(panel.settings, sdv, progress)
        validation = CrossValidation(panel, paper, 1 + sum(map(fits_needed, plan.values())))
        held_out = _held_out(validation, plan)
        models, features = validation.fit(panel.scored)
    with progress.stage("explain", "Explaining the forecasts"):
        scores = _scores(held_out)
        tested = held_out[(held_out["split"] == deciding) & (held_out["repeat"] == 1)]
        forecasters = _forecasters(validation, models, tested, scores[scores["split"] == deciding])
        features = features[~panel.rows["auxiliary"]]
        views = {name: forecaster.predict for name, forecaster in forecasters.items()}
        if classifier := models.get(f"{DIRECTION}_synthetic"):
            views[DIRECTION] = classifier.predict
        shap = _shap(panel, features, views, progress)
    return Evaluation(panel, deciding, held_out, scores, forecasters, features, shap, paper.quality)


def _held_out(
    validation: CrossValidation, plan: dict[tuple[str, int], list[NestedFold]]
) -> pd.DataFrame:
    parts = [
        validation.run(nested_folds).assign(split=split, repeat=repeat)
        for (split, repeat), nested_folds in plan.items()
    ]
    about = validation.panel.rows[["place", "year", "population", "target"]]
    about = about.astype({"place": "category"}).rename(columns={"target": "actual"})
    joined = pd.concat(parts, ignore_index=True).join(about, on="row")
    return joined.astype(dict.fromkeys(("split", "size", "model", "made_by"), "category"))


def _scores(held_out: pd.DataFrame) -> pd.DataFrame:
    parts = []
    for split, rows in held_out.groupby("split", observed=True):
        sizes = {"all": rows} | dict(list(rows.groupby("size", observed=True)))
        parts += [score(part).assign(split=split, size=size) for size, part in sizes.items()]
    scores = pd.concat(parts, ignore_index=True)
    return scores[["model", "split", *scores.columns.drop(["model", "split"])]]


def _forecasters(
    validation: CrossValidation,
    models: dict[str, Model],
    tested: pd.DataFrame,
    scores: pd.DataFrame,
) -> dict[str, Forecaster]:
    """Choose the final model as each fold did. A learnt one is used only if that showed skill."""
    candidates = tested[tested["model"] != CHOSEN].astype({"model": str})
    forecasts = candidates.pivot(index="row", columns="model", values="forecast")
    everywhere = validation.held_out_errors(forecasts)
    skill = scores[scores["model"] == CHOSEN].set_index("size")["skill"]
    entries: dict[str, dict[str, CalibratedModel]] = {CHOSEN: {}, LEARNT: {}}
    for size, rows in size_classes(everywhere.features[SIZE], validation.limit):
        errors = everywhere.of(rows)
        winner = errors.winner() if skill.get(size, False) else errors.naive_winner()
        for view, name in ((CHOSEN, winner), (LEARNT, errors.best_learnt())):
            calibration = errors.calibration(name)
            entries[view][size] = CalibratedModel(
                name=name, model=models[name], calibration=calibration
            )
    if any(entry.name not in NAIVE for entry in entries[CHOSEN].values()):
        del entries[LEARNT]
    return {view: Forecaster(entries=e, large_from=validation.limit) for view, e in entries.items()}


def _shap(
    panel: Panel,
    features: pd.DataFrame,
    views: Mapping[str, Callable[[pd.DataFrame], Floats]],
    progress: Progress,
) -> pd.DataFrame:
    """Compute SHAP values of the rows to forecast, and of past rows if those are few."""
    shuffled = panel.rows.loc[features.index].sample(frac=1, random_state=0)
    rows = shuffled.sort_values("upcoming", ascending=False, kind="stable").index[:_ROWS_EXPLAINED]
    others, parts = background(features), []
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        progress.update(first / len(rows))
        some = features.loc[rows[first : first + _ROWS_AT_ONCE]]
        found = {view: explain(predict, some, others).shap for view, predict in views.items()}
        parts.append(pd.concat(found, axis=1))
    return pd.concat(parts)
