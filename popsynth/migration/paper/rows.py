"""The paper's training sets: complete rows of indicators, with the target last."""

import pandas as pd

from popsynth.migration.features import VALUE

TARGET = "target"
_FENCE = 3.0


def training_set(features: pd.DataFrame, target: "pd.Series[float]") -> pd.DataFrame:
    """Training rows without their outliers, and with means in the empty cells."""
    values = features.loc[:, features.columns.str.startswith(VALUE)]
    rows = without_outliers(values.assign(**{TARGET: target}))
    return rows.fillna(rows.mean().fillna(0.0))


def without_outliers(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop rows with a value more than three interquartile ranges outside the quartiles."""
    lower, upper = rows.quantile(0.25), rows.quantile(0.75)
    # A column that is mostly one value, such as a flag, has no range to measure by.
    reach = (_FENCE * (upper - lower)).where(upper > lower)
    outlying = ((rows < lower - reach) | (rows > upper + reach)).any(axis=1)
    return rows if (~outlying).sum() < 2 else rows[~outlying]


def inputs_of(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns=TARGET)


def centre_and_spread(rows: pd.DataFrame) -> "tuple[pd.Series[float], pd.Series[float]]":
    spread = rows.std(ddof=0)
    return rows.mean(), spread.where(spread > 1e-9 * rows.abs().max(), 1.0)


def at_most(rows: pd.DataFrame, most: int, seed: int) -> pd.DataFrame:
    return rows if len(rows) <= most else rows.sample(most, random_state=seed)
