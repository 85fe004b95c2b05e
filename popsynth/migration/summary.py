"""Sentences and tables that summarize an evaluation, for the page and the command line."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.errors import listing
from popsynth.migration.evaluation import Evaluation
from popsynth.migration.features import source_label
from popsynth.migration.names import CHOSEN, GENERATORS, KS, NAIVE, TITLES
from popsynth.migration.scores import COVERAGE, MIN_GAIN
from popsynth.migration.shapley import source_values

_MAX_CORRELATED = 24
_POINTS = 50


class ForecastVerdict(NamedTuple):
    skill: bool
    text: str


def leaderboard(evaluation: Evaluation, split: str, size: str = "all") -> pd.DataFrame:
    scores = evaluation.all_scores
    board = scores[(scores["split"] == split) & (scores["size"] == size)]
    return board.assign(title=board["model"].map(TITLES)).set_index("model")


def splits(evaluation: Evaluation) -> dict[str, list[str]]:
    """List the size classes of each split, starting with the split that chose the model."""
    sizes = evaluation.all_scores.groupby("split")["size"].unique()
    order = sorted(sizes.index, key=lambda split: split != evaluation.deciding_split)
    return {split: list(sizes[split]) for split in order}


def verdict(evaluation: Evaluation, split: str, size: str = "all") -> ForecastVerdict:
    board = leaderboard(evaluation, split, size)
    chosen, unit = board.loc[[CHOSEN]].iloc[0], evaluation.unit
    naive = f"{board['mae'][chosen.best_naive]:{unit.fine}} ({NAIVE[chosen.best_naive].lower()})"
    opening = "The chosen model beats the naive forecasts."
    if not chosen.skill:
        opening = (
            "No skill shown: the chosen forecast does not clearly beat a simple guess, such as "
            f"last year's value, by {MIN_GAIN:.0%} or more."
        )
    interval = ""
    if chosen.difference_low < chosen.difference_high:
        low, high = chosen.difference_low, chosen.difference_high
        interval = f", 95% interval {low:+{unit.fine}} to {high:+{unit.fine}}"
    return ForecastVerdict(
        bool(chosen.skill),
        f"{opening} On {chosen.rows:,} held-out rows the chosen forecast misses by "
        f"{chosen.mae:{unit.fine}} {unit.name} on average, against {naive} for the best naive one: "
        f"a difference of {chosen.difference:+{unit.fine}}{interval}. "
        f"Its {COVERAGE:.0%} intervals held {chosen.coverage:.0%} of the true values.",
    )


def made_with(evaluation: Evaluation, view: str = CHOSEN) -> str:
    """Name the forecaster's model, or its model for each size of place."""
    forecaster = evaluation.forecasters[view]
    titles = {size: f'"{TITLES[entry.name]}"' for size, entry in forecaster.entries.items()}
    if len(set(titles.values())) == 1:
        return next(iter(titles.values()))
    limit = f"{forecaster.large_from:,.10g}"
    return listing([f"{titles['small']} below a population of {limit}", f"{titles['large']} above"])


def tested(evaluation: Evaluation, split: str, size: str, model: str) -> pd.DataFrame:
    """Return one model's held-out forecasts in the first repeat, with each place's label."""
    rows = evaluation.held_out
    kept = (rows["split"] == split) & (rows["model"] == model) & (rows["repeat"] == 1)
    rows = rows[kept if size == "all" else kept & (rows["size"] == size)]
    return rows.join(evaluation.panel.rows["label"], on="row")


def correlations(evaluation: Evaluation) -> pd.DataFrame:
    """Return Pearson's correlations among the target and the indicators closest to it."""
    panel, settings = evaluation.panel, evaluation.panel.settings
    target = (
        f"{settings.target} next year" if settings.target == settings.current else settings.target
    )
    named = {settings.current: panel.rows["current"]} if settings.current else {}
    matrix = panel.indicators.assign(**named, **{target: panel.rows["target"]})[panel.scored].corr()
    leading = matrix[target].abs().dropna().nlargest(_MAX_CORRELATED).index
    kept = [name for name in matrix.columns if name in leading]
    return matrix.loc[kept, kept]


def global_shap(evaluation: Evaluation, view: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return SHAP values and the values of their sources, the strongest source first."""
    shap = pd.DataFrame(evaluation.shap[view])
    order = shap.abs().mean().sort_values(ascending=False, kind="stable").index
    return shap[order], source_values(evaluation.features.loc[shap.index])[order]


def synthetic_quality(evaluation: Evaluation, task: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each generator's measures, and its Kolmogorov-Smirnov p-value for each column."""
    rows = evaluation.synthetic_quality
    rows = rows[rows["task"] == task].drop(columns="task").set_index("generator")
    rows = rows.rename(index=GENERATORS)
    per_column = rows.columns.str.startswith(KS)
    target = evaluation.panel.settings.target
    names = [source_label(name.removeprefix(KS)) or target for name in rows.columns[per_column]]
    return rows.loc[:, ~per_column], rows.loc[:, per_column].set_axis(names, axis=1)


def labelled_forecasts(evaluation: Evaluation) -> pd.DataFrame:
    forecasts = evaluation.forecasts
    return forecasts.assign(
        place=evaluation.panel.rows["label"], model=forecasts["model"].map(TITLES)
    )


def roc_curve(actual: Floats, forecast: Floats) -> tuple[Floats, Floats]:
    """Return the false and true positive rates of predicting an inflow, at each threshold."""
    rows = pd.DataFrame({"out": actual <= 0, "in": actual > 0})
    called = np.vstack([[0, 0], rows.groupby(-forecast).sum().cumsum()])
    shares = called / called[-1]
    return shares[:, 0], shares[:, 1]


def fitted_band(actual: Floats, forecast: Floats) -> pd.DataFrame:
    """Fit a least-squares line of forecast on actual, with its 95% confidence band."""
    from scipy.special import stdtrit

    count, centred = len(actual), actual - actual.mean()
    if count < 3 or not centred.any():
        return pd.DataFrame(columns=["actual", "line", "low", "high"])
    spread = (centred**2).sum()
    slope = (centred * forecast).sum() / spread
    error = np.sqrt(((forecast - forecast.mean() - slope * centred) ** 2).sum() / (count - 2))
    x = np.linspace(centred.min(), centred.max(), _POINTS)
    line = forecast.mean() + slope * x
    margin = stdtrit(count - 2, 0.975) * error * np.sqrt(1 / count + x**2 / spread)
    return pd.DataFrame(
        {"actual": x + actual.mean(), "line": line, "low": line - margin, "high": line + margin}
    )
