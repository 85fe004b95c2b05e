"""Which rows a model may learn from, and which it is then tested on."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.arrays import Bools
from popsynth.migration.checks import FEWEST_PLACES
from popsynth.migration.panel import Panel

_TESTED_YEARS = 2
# Calm and turbulent years alternate, so one or two would size the intervals badly.
_INNER_YEARS = 5
PLACES_TO_JUDGE = 30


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
    if _places_in(panel, fold.train) < FEWEST_PLACES:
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
