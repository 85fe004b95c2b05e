"""Several methods on one study, side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.core.metrics.fidelity import srmse
from popsynth.core.metrics.rssz import STATUSES
from popsynth.errors import raise_errors
from popsynth.generators.methods import method_named
from popsynth.study import Study
from popsynth.validation import scores
from popsynth.validation.cells import most_sets
from popsynth.validation.comparison import Comparison
from popsynth.validation.validation import Choice, Validation
from popsynth.validation.zone_fit import control_error, zone_fit

_STAGES = {"train": "Training", "generate": "Generating", "allocate": "Allocation"}
_MAX_ATTRIBUTES = 8
_THREE_WAY = "SRMSE, 3-way"


def usual_methods(study: Study) -> list[str]:
    """The methods to compare by default: the CT-GAN paper's, or three that make households."""
    usual = ["fbs-co", "ctgan", "hybrid"]
    if _has_households(study) or method_named("ctgan").missing:
        usual = ["resample", "fbs-co", "autoregressive"]
    return [name for name in usual if not method_named(name).missing]


def _has_households(study: Study) -> bool:
    sample = study.sample
    return bool(sample.households or sample.household_id) and not sample.persons_only


def studies_for(study: Study, methods: Sequence[str]) -> list[Study]:
    """The study under each method. If one models persons only, all do, so that they compare."""
    chosen = [method_named(name) for name in methods]
    raise_errors(filter(None, (method.missing for method in chosen)))
    if _has_households(study) and not all(method.models_households for method in chosen):
        study = study.updated(sample={"persons_only": True})
    study = study.updated(allocation={"weights_only": False})
    return [study.updated(method=method.name) for method in chosen]


def method_scores(runs: Mapping[str, Validation], choice: Choice) -> pd.DataFrame:
    """One row a measure and one column a run, with a fresh resample last."""
    columns: dict[str, pd.Series[float]] = {}
    sets = min(most_sets(validation.against(choice)) for validation in runs.values())
    for title, validation in runs.items():
        run, comparison = validation.run, validation.against(choice)
        own: dict[str, float] = {
            f"{label} time (s)": run.record.seconds[stage] for stage, label in _STAGES.items()
        }
        if run.has_controls:
            own["Control error (%)"] = 100 * control_error(run)
            own["Small groups flagged"] = validation.fairness().groups.flagged
        lowest = scores.attribute_scores(comparison)[["TVC", "TVC, resample"]].min()
        parts = [
            scores.measures({"Lowest TVC": lowest.tolist()}),
            _joint_scores(comparison, sets),
            scores.combination_scores(comparison),
        ]
        measured = pd.concat(parts).set_index("Measure")
        columns[title] = pd.concat([pd.Series(own, dtype=object), measured[scores.SIDES[0]]])
    columns[scores.SIDES[1]] = measured[scores.SIDES[1]]
    return pd.concat(columns, axis=1).rename_axis("Measure").reset_index()


def _joint_scores(comparison: Comparison, sets: int) -> pd.DataFrame:
    """Joint scores on `sets` three-way tables, so that every run is scored on as many."""
    table = scores.joint_scores(comparison)
    for row in table.index[table["Measure"].str.startswith(_THREE_WAY)]:
        if sets < most_sets(comparison):
            sides = comparison.synthetic, comparison.resample
            errors = [srmse(comparison.actual, side, 3, most_sets=sets) for side in sides]
            table.loc[row, scores.SIDES] = errors
        table.loc[row, "Measure"] = _THREE_WAY
    return table


def zones_by_status(runs: Mapping[str, Validation], choice: Choice) -> pd.DataFrame:
    """For each run and status: the zones, their mean RSSZ, and their mean TVC by attribute.

    TVC needs a reference with the smallest zones.
    """
    rows = []
    for title, validation in runs.items():
        zones = zone_fit(validation.run)[["Status", "RSSZ"]].assign(
            **_zone_tvcs(validation.against(choice))
        )
        for status in STATUSES:
            own = zones[zones["Status"] == status].drop(columns="Status")
            means = {name: _mean_and_spread(values.dropna()) for name, values in own.items()}
            rows.append({"Run": title, "Status": status, "Zones": len(own), **means})
    return pd.DataFrame(rows)


def _zone_tvcs(comparison: Comparison) -> dict[str, Floats]:
    zoning = comparison.reference.zoning
    if zoning is None or not comparison.has_zones:
        return {}
    if np.bincount(zoning.row_of_zone[zoning.row_of_zone >= 0]).max() > 1:
        return {}
    tvcs = {
        name: scores.zone_scores(comparison.by_zone(name))["TVC"]
        for name in comparison.attributes
        if name in comparison.uncontrolled_first[:_MAX_ATTRIBUTES]
    }
    return {
        f"TVC, {name}": np.append(tvc, np.nan)[zoning.row_of_zone] for name, tvc in tvcs.items()
    }


def _mean_and_spread(values: "pd.Series[float]") -> str:
    return f"{values.mean():.3f} ± {values.std(ddof=0):.3f}" if len(values) else "–"
