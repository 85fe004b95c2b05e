"""The models' features, which use only what is known by the end of a row's year.

A feature is named `kind:source`. SHAP treats the features of one source as one.
"""

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools
from popsynth.migration.panel import Panel

SIZE = "size:"
"""The population that rates are multiplied by. An explanation holds it fixed."""
LATEST = "history:latest"
MEAN = "history:mean"
EXPECTED = "history:expected"
YEARS = "history:years"
SWING = "history:swing"
"""How far the rate has lately moved from one year to the next."""
VALUE = "value:"
HISTORY_LABEL = "Own past migration"

_FADE = 0.35
_SWING_FADE = 0.5
_INDICATOR_FADE = 0.2
_LASTING = 0.8
_PRIOR_YEARS = 1.5


def own_features(panel: Panel) -> pd.DataFrame:
    """Compute the features that come from a place's own rows. None of them is fitted."""
    places = panel.rows["place"]
    moving = panel.indicators[list(panel.varying)]
    parts = [
        panel.rows["population"].to_frame(SIZE),
        _history(panel.rows),
        panel.indicators.add_prefix(VALUE),
    ]
    if panel.varying:
        usual = moving.groupby(places).ewm(alpha=_INDICATOR_FADE).mean().droplevel(0)
        parts += [moving.groupby(places).diff().add_prefix("change:"), usual.add_prefix("usual:")]
    return pd.concat(parts, axis=1)


def with_peers(panel: Panel, own: pd.DataFrame, training: Bools) -> pd.DataFrame:
    """Add the mean past rate of each group's other places, using training places only."""
    rows, expected = panel.rows, own[EXPECTED]
    # Clip the rates, so that one boom town cannot dominate its group.
    limit = 5 * expected[training].abs().median()
    counts = rows["place"].isin(rows["place"][training]) & (own[YEARS] > 0)
    weights = np.sqrt(rows["population"]) * counts
    sums = pd.DataFrame({"rates": weights * expected.clip(-limit, limit), "weights": weights})
    peers = {}
    for name, groups in panel.groups.items():
        others = sums.groupby([groups, rows["year"]]).transform("sum") - sums
        peers[f"peers:{name}"] = others["rates"] / others["weights"].where(others["weights"] > 0)
    return own.assign(**peers)


def source_label(feature: str) -> str:
    """Return the name that the planner sees for a feature's source."""
    kind, _, source = feature.partition(":")
    return {"history": HISTORY_LABEL, "peers": f"Past migration in its {source}"}.get(kind, source)


def _history(rows: pd.DataFrame) -> pd.DataFrame:
    """Summarize each place's past rates per head. A target counts only from the next year."""
    keys = rows[["place", "year", "population"]]
    both = pd.concat(
        [keys.assign(moved=rows["current"]), keys.assign(moved=rows["target"], year=keys.year + 1)]
    )
    past = both.dropna().drop_duplicates(["place", "year"]).sort_values(["place", "year"])
    past = past.reset_index(drop=True)
    rates = (past["moved"] / past["population"]).groupby(past["place"])
    years = rates.cumcount() + 1
    fading = rates.ewm(alpha=_FADE).mean().droplevel(0)
    median = rates.expanding().median().droplevel(0)
    swings = rates.diff().abs().groupby(past["place"])
    summary = {
        LATEST: past["moved"],
        "history:before": rates.shift(),
        MEAN: rates.cumsum() / years,
        "history:fading": fading,
        "history:median": median,
        # Shrink toward zero, most for a short record: part of a past rate is chance.
        EXPECTED: (fading + median) / 2 * _LASTING * years / (years + _PRIOR_YEARS),
        SWING: swings.ewm(alpha=_SWING_FADE).mean().droplevel(0),
        YEARS: years,
    }
    wanted = rows[["place", "year"]].sort_values("year")
    known = past[["place", "year"]].assign(**summary).sort_values("year")
    found = pd.merge_asof(wanted, known, on="year", by="place").set_axis(wanted.index)
    found = found.loc[rows.index, list(summary)].astype(float)
    found[LATEST] /= rows["population"]
    return found.fillna({EXPECTED: 0.0, YEARS: 0.0})
