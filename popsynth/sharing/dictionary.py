"""What a shared folder's columns mean: as a table for people, and as an outline for popsynth."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from popsynth.core.schema import NUMERIC, Attribute, ColumnSettings, Unit
from popsynth.run import Run
from popsynth.run.record import FittedTable, Outline

_HEADS = ["file", "column", "type", "role", "value", "meaning"]
_NUMBERS = {"integer": "A whole number.", "amount": "An amount."}
_MANY_NUMBERS = 200


def dictionary(run: Run) -> pd.DataFrame:
    """Return the data dictionary, with a row for each column and for each category."""
    pool, geography = run.pool, run.geography
    ids: dict[str, dict[str, str]] = {"persons": {"person_id": "The person's number."}}
    if pool.has_households:
        ids = {"households": {"household_id": "The household's number."}} | ids
        ids["persons"]["household_id"] = "As in households.csv. Empty in group quarters."
        ids["persons"]["member"] = "1, 2, ... within the household."
    places = dict.fromkeys(geography.column_names, ("year", "The target year."))
    places |= dict.fromkeys(geography.levels, ("zone", "The zone of the home."))
    rows = []
    for unit, own_ids in ids.items():
        file = f"{unit}.csv"
        rows += [(file, name, "id", "", "", meaning) for name, meaning in own_ids.items()]
        rows += [(file, name, kind, "", "", meaning) for name, (kind, meaning) in places.items()]
        rows += [
            (file, own.name, own.type, own.role or "", *entry)
            for own in pool.schema.values()
            if own.unit == unit
            for entry in _entries(own)
        ]
    return pd.DataFrame(rows, columns=_HEADS)


def outline(run: Run) -> Outline:
    columns: dict[Unit, dict[str, ColumnSettings]] = {"persons": {}, "households": {}}
    for name, own in run.pool.schema.items():
        listed = _listed(own)
        columns[own.unit][name] = ColumnSettings(
            type=own.type,
            role=own.role or "",
            labels={code: own.labels[code] for code in listed if code in own.labels},
            missing=[code for code in listed if code in own.missing],
            order=[] if _has_numbers(own) else listed,
        )
    geography = run.geography
    return Outline(
        columns=columns,
        zones={str(name): own.tolist() for name, own in geography.columns.items()},
        year=None if geography.years is None else str(geography.years.name),
        tables=[
            FittedTable(
                name=table.name,
                level=table.level,
                counts=table.counts,
                sum_of=table.sum_of,
                controls={cell.label: cell.title for cell in table.cells},
            )
            for table in run.controls
        ],
    )


def _entries(attribute: Attribute) -> Iterator[tuple[str, str]]:
    if _has_numbers(attribute):
        yield "(a number)", _NUMBERS.get(attribute.type, "A number.")
    for value in _listed(attribute):
        is_missing = not value or value in attribute.missing
        yield value or "(empty)", attribute.labels.get(value, "Missing." * is_missing)


def _has_numbers(attribute: Attribute) -> bool:
    is_many = np.isfinite(attribute.numbers).sum() > _MANY_NUMBERS and not attribute.is_code
    return attribute.type in NUMERIC or bool(is_many)


def _listed(attribute: Attribute) -> list[str]:
    """Return the categories to list, which leaves out plain numbers."""
    categories = attribute.categories
    if not _has_numbers(attribute):
        return list(categories)
    has_meaning = attribute.is_missing | categories.isin(list(attribute.labels))
    return list(categories[np.isnan(attribute.numbers) | has_meaning])
