"""Fidelity against risk, for several methods on one study."""

from collections.abc import Mapping

import pandas as pd

from popsynth.run import Run
from popsynth.validation import Validation, ranking_scores, trials
from popsynth.validation.disclosure.exposure import exposure_of
from popsynth.validation.disclosure.measures import Measures
from popsynth.validation.disclosure.risk import TITLES, assess, is_copied

AIDS = {
    "Error": "The SRMSE of three-way tables against the held-out records. Lower is better.",
    "Risk": "The largest excess over chance among the measures of disclosure, from 0 to 100. "
    "Validate lists them for each run. It is a measurement and no guarantee.",
}


def trade_off(runs: Mapping[str, Validation], tried: Mapping[str, Run]) -> pd.DataFrame:
    """Each run's error and risk, both from its trial and the same held-out respondents."""
    records = trials.held_out(runs)
    errors = ranking_scores.table_errors([trials.against(tried[title], records) for title in runs])
    rows = []
    for (title, validation), error in zip(runs.items(), errors, strict=True):
        run = validation.run
        risk = assess(Measures(exposure_of(run, tried[title])), copies=is_copied(run))
        rows.append((title, error.value, risk.points, risk.worst.margin, TITLES[risk.finding]))
    return pd.DataFrame(rows, columns=["Run", "Error", "Risk (points)", "Margin", "Finding"])
