"""The planner's edits to the controls, as changes to the study."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from popsynth import inputs
from popsynth.core.names import normalize_label
from popsynth.core.pool import Pool, weighted_shares
from popsynth.core.schema import shown
from popsynth.errors import Key, Remedy
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.controls.matching import summary
from popsynth.inputs.controls.source import Source
from popsynth.study import Study

USE, LABEL, VALUES = "Use", "Label", "Sample values"
TABLE_SHARE, SAMPLE_SHARE = "Share of the table", "Share of the sample"
_OF_ONE_VERSION = {"area", "header_rows", "totals", "scale", "dash"}
"""Corrections that would hold for another version of the file with no error, and might be wrong."""


def with_control_files(study: Study, paths: Sequence[Path]) -> Study:
    """Add control files. One that has the name of an earlier file replaces it.

    The new file is read afresh, and keeps only the settings that name its columns and labels.
    """
    new, kept = {path.name: path for path in paths}, list[dict[str, Any]]()
    for control in study.controls:
        own = control.model_dump()
        if new.get(control.file.name, control.file) != control.file:
            layout = control.layout.model_dump(exclude=_OF_ONE_VERSION, exclude_defaults=True)
            own |= {"file": new[control.file.name], "layout": layout, "as_given": False}
            # Tables that only their place on the sheet told apart are to be found again.
            same = [c for c in kept if (c["file"], c["layout"]) == (own["file"], layout)]
            if same and control.layout.area:
                same[0]["name"] = None
                continue
        kept.append(own)
    added = [{"file": path} for path in paths if all(path != c["file"] for c in kept)]
    return study.updated(controls=[*kept, *added], size=None)


def without_control(study: Study, source: Source) -> Study:
    """Remove a table with its labels' matching, and stop scaling other tables to it."""
    if source.settings not in study.controls:
        return study
    controls = [control.model_dump() for control in study.controls]
    del controls[study.controls.index(source.settings)]
    freed = [c | {"scale_to": None} if c["scale_to"] == source.name else c for c in controls]
    labels = {
        raw.source.name: {
            normalize_label(label) for _, own in raw.labels.items() for label in own.cat.categories
        }
        for raw in (inputs.review(study).raw if study.categories else ())
    }
    gone = labels.pop(source.name, set()).difference(*labels.values())
    categories = {
        attribute: rest
        for attribute, chosen in study.categories.items()
        if (rest := {n: own for n, own in chosen.items() if normalize_label(n) not in gone})
    }
    return study.updated(controls=freed, categories=categories)


def matching_table(source: Source, dimension: LabelColumn, pool: Pool) -> pd.DataFrame:
    """Return a row for each label, with its shares of table and sample to show a wrong match."""
    shares = weighted_shares(pool, str(dimension.attribute))
    known, whole = list(shares), sum(dimension.totals.values()) or 1
    own, rows = pool.schema[str(dimension.attribute)], {}
    for label, total in dimension.totals.items():
        values = match.values if (match := dimension.matches.get(label)) else frozenset()
        share = sum(shares[value] for value in values) if match else None
        picked = summary(values, known)
        if own.labels:
            picked = [own.label_of(category) for category in known if category in values]
        rows[label] = (True, shown(label), picked, total / whole, share)
    for label in source.settings.leave_out.get(dimension.name, []):
        rows[label] = (False, shown(label), [], float("nan"), None)
    columns = [USE, LABEL, VALUES, TABLE_SHARE, SAMPLE_SHARE]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).astype({SAMPLE_SHARE: float})


def matching_edits(
    source: Source, dimension: LabelColumn, pool: Pool, before: pd.DataFrame, after: pd.DataFrame
) -> Remedy:
    """Turn the edited matching into settings. An emptied label is matched automatically again."""
    own = pool.schema[str(dimension.attribute)]
    known = {own.label_of(category): category for category in own.categories}
    chosen = dict(dimension.chosen)
    for label, picked in after[VALUES].items():
        if (texts := [] if picked is None else list(picked)) != before[VALUES][str(label)]:
            chosen[str(label)] = [entry for text in texts for entry in _entries(text, known)]
    left = source.settings.leave_out | {dimension.name: after.index[~after[USE]].tolist()}
    edits: dict[Key, object] = {
        ("categories", str(dimension.attribute)): {k: v for k, v in chosen.items() if v},
        ("controls", source.number, "leave_out"): {k: v for k, v in left.items() if v},
    }
    return Remedy("Save the matching", edits)


def _entries(text: str, known: dict[str, str]) -> list[str]:
    """Return a picked category, or split typed text at semicolons and commas outside a number."""
    parts = [text] if text in known else map(str.strip, re.split(r";|,(?!\d{3}\b)", text))
    return [known.get(part, part) for part in parts if part]
