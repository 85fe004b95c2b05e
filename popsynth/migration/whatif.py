"""Recomputes one place's forecast with changed indicators."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.names import named
from popsynth.errors import InputError, Problem, listing, raise_errors
from popsynth.migration.evaluation import Evaluation
from popsynth.migration.features import own_features
from popsynth.migration.names import CHOSEN
from popsynth.migration.shapley import background, explain

NOT_CAUSE = (
    "Association is not cause: this shows how places with such indicators have fared, "
    "not what changing them would do."
)


class WhatIf(NamedTuple):
    year: int
    """The year that is forecast."""
    forecast: float
    change: float
    """How far the changes moved the forecast."""
    low: float
    high: float
    base: float
    shap: "pd.Series[float]"
    """With `base`, these add up to the forecast."""
    values: "pd.Series[float]"
    features: pd.DataFrame
    notices: list[Problem]


def upcoming_rows(evaluation: Evaluation) -> dict[int, str]:
    """Map each place's last row to forecast to the place's label."""
    rows = evaluation.panel.rows
    last = rows[rows["upcoming"]].drop_duplicates("place", keep="last")
    return dict(zip(last.index, last["label"], strict=True))


def row_of(evaluation: Evaluation, place: str) -> int:
    places = evaluation.panel.rows["place"][list(upcoming_rows(evaluation))]
    for row, name in zip(places.index, places, strict=True):
        if name.casefold() == place.strip().casefold():
            return int(row)
    raise InputError(Problem(f'There is no place "{place}".', f"There are {listing(places)}."))


def indicator_ranges(evaluation: Evaluation, row: int, view: str) -> pd.DataFrame:
    """List a row's indicators with their training ranges, the most influential first."""
    table = _training_ranges(evaluation)
    table.insert(0, "value", evaluation.panel.indicators.loc[[row]].iloc[0])
    influence = pd.DataFrame(evaluation.shap[view]).abs().mean()[table.index]
    return table.loc[influence.sort_values(ascending=False, kind="stable").index]


def what_if(
    evaluation: Evaluation, row: int, changes: Mapping[str, float], *, view: str = CHOSEN
) -> WhatIf:
    panel, forecaster = evaluation.panel, evaluation.forecasters[view]
    place = panel.take(np.asarray(panel.rows["place"] == panel.rows["place"][row]))
    place = place.changed(row, _checked(evaluation, changes))
    own = own_features(place).loc[[row]]
    features = evaluation.features.loc[[row]].assign(**{str(name): own[name] for name in own})
    forecast = forecaster.forecast(features).iloc[0]
    base, shap, values = explain(forecaster.predict, features, background(evaluation.features))
    return WhatIf(
        int(panel.rows["year"][row]) + 1,
        forecast["forecast"],
        forecast["forecast"] - forecaster.predict(evaluation.features.loc[[row]])[0],
        forecast["low"],
        forecast["high"],
        float(base[0]),
        shap.iloc[0],
        values.iloc[0],
        features,
        list(_outside_range(_training_ranges(evaluation), place.indicators.loc[[row]].iloc[0])),
    )


def _checked(evaluation: Evaluation, changes: Mapping[str, float]) -> dict[str, float]:
    known = list(evaluation.panel.indicators.columns)
    spelt = {named(name, known) or name: value for name, value in changes.items()}
    problems = []
    for name, value in spelt.items():
        if name not in known:
            remedy = f"The indicators are {listing(known, most=30)}."
            problems.append(Problem(f'There is no indicator "{name}".', remedy))
        elif not math.isfinite(value) or (
            name == evaluation.panel.settings.population and value <= 0
        ):
            problems.append(Problem(f"{name} cannot be {value:g}.", "Give another value."))
    raise_errors(problems)
    return spelt


def _outside_range(ranges: pd.DataFrame, values: "pd.Series[float]") -> Iterator[Problem]:
    for name, least, most in ranges.itertuples():
        if values[name] < least or values[name] > most:
            yield Problem(
                f"{name} is {values[name]:,.10g}, outside the training range of "
                f"{least:,.10g} to {most:,.10g}.",
                "The forecast and its interval are untested there.",
                severity="warning",
            )


def _training_ranges(evaluation: Evaluation) -> pd.DataFrame:
    """Return the `min` and `max` of each indicator, over the rows that have a target."""
    panel = evaluation.panel
    seen = panel.indicators[panel.scored]
    return pd.DataFrame({"min": seen.min(), "max": seen.max()}).dropna()
