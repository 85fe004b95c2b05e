"""Settling what the sample's attributes mean, and checking what the planner has said of them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from popsynth.core.names import named
from popsynth.core.pool import Pool
from popsynth.core.schema import MISSING_LABELS, NUMERIC, Attribute, ColumnSettings, Unit, settle
from popsynth.errors import Problem, Remedy, listing
from popsynth.study.sections import SampleSettings
from popsynth.tables.frames import Frame

_SETTING = "sample.columns"


def declared_columns(
    pool: Pool, settings: SampleSettings, problems: list[Problem]
) -> dict[str, ColumnSettings]:
    """Key `settings.columns` by the sample's own names, adding DataFrames' category orders."""
    names, declared = [*pool.attributes, *settings.derive, *settings.compute], {}
    for name, column in settings.columns.items():
        declared[named(name, names) or name] = column
    if unknown := [name for name in declared if name not in names]:
        cause = f"The study describes {listing(unknown)}, which the sample does not have."
        rest = {n: own for n, own in settings.columns.items() if n not in unknown}
        removal = Remedy("Remove it", {("sample", "columns"): rest})
        remedy = "Correct or remove it."
        problems.append(
            Problem(cause, remedy, severity="warning", setting=_SETTING, remedies=(removal,))
        )
    for table in (settings.persons, settings.households):
        for old, order in table.orders.items() if isinstance(table, Frame) else ():
            name = settings.rename.get(old, old)
            if not (own := declared.get(name, ColumnSettings())).order:
                declared[name] = own.model_copy(update={"order": order})
    return {name: own for name, own in declared.items() if name in names}


def with_meanings(
    pool: Pool,
    declared: Mapping[str, ColumnSettings],
    settings: SampleSettings,
    problems: list[Problem],
) -> Pool:
    """Settle what the pool's attributes mean, and put their categories in any declared order."""
    frames: dict[Unit, pd.DataFrame] = {
        "persons": _in_order(pool.persons, declared),
        "households": _in_order(pool.households, declared),
    }
    meanings = settle(frames, declared)
    for name, attribute in meanings.items():
        # Bands and merges rename the numbers, and are no mistake.
        if name in declared and name not in {*settings.bands, *settings.merge}:
            problems += _not_numbers(attribute, declared[name])
    roles = {name: declared[name].role for name in meanings if name in declared}
    for role in dict.fromkeys(filter(None, roles.values())):
        if len(holders := [name for name in roles if roles[name] == role]) > 1:
            cause = f"{listing(holders)} each have the role {role}."
            problems.append(Problem(cause, "Leave it to one of them.", setting=_SETTING))
    return replace(
        pool, persons=frames["persons"], households=frames["households"], meanings=meanings
    )


def with_aliases(pool: Pool, categories: Mapping[str, Mapping[str, list[str]]]) -> Pool:
    """Attach the study's [categories] to the pool, so that they hold for every label matched."""
    meanings = {
        name: replace(own, aliases=categories.get(named(name, categories) or name, {}))
        for name, own in pool.schema.items()
    }
    return replace(pool, meanings=meanings)


def _in_order(frame: pd.DataFrame, declared: Mapping[str, ColumnSettings]) -> pd.DataFrame:
    """Reorder the categories as declared. Those that an order does not name come last."""
    frame = frame.copy(deep=False)
    for name in (name for name in frame.columns if name in declared and declared[name].order):
        known = frame[name].cat.categories
        code_of = {text: code for code, text in declared[name].labels.items() if text not in known}
        listed = dict.fromkeys(code_of.get(each, each) for each in declared[name].order)
        first = [category for category in listed if category in known]
        frame[name] = frame[name].cat.reorder_categories([*first, *known.drop(first)])
    return frame


def _not_numbers(attribute: Attribute, stated: ColumnSettings) -> Iterator[Problem]:
    if stated.type in NUMERIC and attribute.type not in NUMERIC:
        key = "sample", "columns", attribute.name
        words = [word for word in attribute.words if word not in MISSING_LABELS]
        yield Problem(
            f"{attribute.name} is declared a number, but it holds {listing(words, most=4)}.",
            "Declare those as missing, or give it another type.",
            setting=_SETTING,
            remedies=(
                Remedy("Take them as missing", {(*key, "missing"): [*stated.missing, *words]}),
                Remedy("Take it as categories", {(*key, "type"): "category"}),
            ),
        )
