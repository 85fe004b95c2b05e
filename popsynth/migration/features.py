"""What a model sees of a row: only what is known by the end of the row's year.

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
_YEARS_OF_DOUBT = 1.5


def own_features(panel: Panel) -> pd.DataFrame:
    """The features that rest on a place's own rows. Nothing in them is fitted."""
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
    """Add how each group's other places have fared. Only places in training count as peers."""
    rows, expected = panel.rows, own[EXPECTED]
    # One boom town should not speak for its whole group.
    reach = 5 * expected[training].abs().median()
    counts = rows["place"].isin(rows["place"][training]) & (own[YEARS] > 0)
    weights = np.sqrt(rows["population"]) * counts
    sums = pd.DataFrame({"rates": weights * expected.clip(-reach, reach), "weights": weights})
    peers = {}
    for name, groups in panel.groups.items():
        others = sums.groupby([groups, rows["year"]]).transform("sum") - sums
        peers[f"peers:{name}"] = others["rates"] / others["weights"].where(others["weights"] > 0)
    return own.assign(**peers)


def source_label(feature: str) -> str:
    """What the planner calls the source of a feature."""
    kind, _, source = feature.partition(":")
    return {"history": HISTORY_LABEL, "peers": f"Past migration in its {source}"}.get(kind, source)


def _history(rows: pd.DataFrame) -> pd.DataFrame:
    """Rates per head up to each row's year. A row's target is known only a year later."""
    told = rows[["place", "year", "population"]]
    both = pd.concat(
        [told.assign(moved=rows["current"]), told.assign(moved=rows["target"], year=told.year + 1)]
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
        # Part of a place's rate is passing luck, the more so in a short record.
        EXPECTED: (fading + median) / 2 * _LASTING * years / (years + _YEARS_OF_DOUBT),
        SWING: swings.ewm(alpha=_SWING_FADE).mean().droplevel(0),
        YEARS: years,
    }
    wanted = rows[["place", "year"]].sort_values("year")
    known = past[["place", "year"]].assign(**summary).sort_values("year")
    found = pd.merge_asof(wanted, known, on="year", by="place").set_axis(wanted.index)
    found = found.loc[rows.index, list(summary)].astype(float)
    found[LATEST] /= rows["population"]
    return found.fillna({EXPECTED: 0.0, YEARS: 0.0})
