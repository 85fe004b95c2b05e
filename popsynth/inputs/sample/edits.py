"""Changes to the sample's settings that keep the other settings in step."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from popsynth.core import expressions
from popsynth.core.expressions import Column
from popsynth.core.members import Derived
from popsynth.core.schema import ColumnSettings
from popsynth.errors import InputError, Problem
from popsynth.study.sections import SampleSettings

Value = TypeVar("Value")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")
_NAMES = ("weight", "person_weight", "household_id")
_CONDITIONS = ("keep_households", "keep_persons", "group_quarters")


def with_name(settings: SampleSettings, old: str, new: str) -> SampleSettings:
    """Rename the column now called `old`, in every setting. Its name in the file undoes that."""
    new = _required(new, "new name")

    def name(text: Any) -> Any:
        return new if text == old else text

    def condition(text: str | None) -> str | None:
        return text and expressions.renamed(text, lambda c: Column(c.table, name(c.name)))

    in_file = next((key for key, value in settings.rename.items() if value == old), old)
    changes: dict[str, Any] = {
        "rename": _without(settings.rename, in_file) | ({} if new == in_file else {in_file: new}),
        "attributes": settings.attributes and list(map(name, settings.attributes)),
        "merge": {name(key): value for key, value in settings.merge.items()},
        "columns": {name(key): value for key, value in settings.columns.items()},
        "bands": {name(key): value for key, value in settings.bands.items()},
        "compute": {name(key): condition(text) for key, text in settings.compute.items()},
        "derive": {
            key: Derived(how=rule.how, of=name(rule.of), where=condition(rule.where))
            for key, rule in settings.derive.items()
        },
    }
    changes |= {key: name(getattr(settings, key)) for key in _NAMES}
    changes |= {key: condition(getattr(settings, key)) for key in _CONDITIONS}
    return settings.model_copy(update=changes)


def with_merge(
    settings: SampleSettings, attribute: str, categories: Sequence[str], label: str
) -> SampleSettings:
    """Merge categories as they are now, which may be merges themselves."""
    label = _required(label, "merged category's name")
    if not categories:
        raise InputError(Problem("No category is chosen.", "Choose those to merge."))
    merges = dict(settings.merge.get(attribute, {}))
    originals = [old for category in categories for old in merges.pop(category, [category])]
    merges[label] = [*merges.get(label, []), *originals]
    if label in (labels := settings.columns.get(attribute, ColumnSettings()).labels):
        settings = with_column(settings, attribute, labels=_without(labels, label))
    return settings.model_copy(update={"merge": settings.merge | {attribute: merges}})


def without_merge(settings: SampleSettings, attribute: str, label: str) -> SampleSettings:
    rest = _without(settings.merge[attribute], label)
    merge = _without(settings.merge, attribute) | ({attribute: rest} if rest else {})
    return settings.model_copy(update={"merge": merge})


def with_bands(settings: SampleSettings, attribute: str, starts: Sequence[float]) -> SampleSettings:
    """Band an attribute, or undo that with no `starts`. Merges of its old categories go."""
    bands = _without(settings.bands, attribute) | ({attribute: sorted(starts)} if starts else {})
    return settings.model_copy(
        update={"bands": bands, "merge": _without(settings.merge, attribute)}
    )


def with_column(settings: SampleSettings, name: str, **changes: Any) -> SampleSettings:
    """Correct what an attribute means. A role is taken from the attribute that was given it."""
    columns = {
        other: own.model_copy(update={"role": None})
        if own.role and own.role == changes.get("role")
        else own
        for other, own in settings.columns.items()
    }
    stated = columns.get(name, ColumnSettings()).model_dump()
    columns[name] = ColumnSettings.checked(stated | changes)
    columns = {other: own for other, own in columns.items() if own != ColumnSettings()}
    return settings.model_copy(update={"columns": columns})


def band_starts(text: str) -> list[float]:
    """The numbers of a list as typed, such as `0, 18, 65`."""
    remedy = "List plain numbers with a comma and a space between them, such as 0, 18, 65."
    words = [word.strip(",") for word in text.replace(";", " ").split()]
    # With no space, commas part the numbers, unless they can be those of 12,500.
    if len(words) == 1 and not _THOUSANDS.fullmatch(words[0]) and ",00" not in text:
        words = words[0].split(",")
    elif len(words) > 1 or text.strip(", ").count(",") == 1:
        words = [word.replace(",", "") if _THOUSANDS.fullmatch(word) else word for word in words]
    try:
        starts = [float(word) for word in words if word]
    except ValueError:
        starts = []
    if not starts or not all(abs(start) < float("inf") for start in starts):
        raise InputError(Problem(f'"{text}" is not a list of numbers.', remedy))
    return starts


def with_derived(settings: SampleSettings, name: str, rule: Derived) -> SampleSettings:
    derive = settings.derive | {_required(name, "new attribute's name"): rule}
    return settings.model_copy(update={"derive": derive})


def with_computed(settings: SampleSettings, name: str, formula: str) -> SampleSettings:
    compute = {_required(name, "column's name"): _required(formula, "formula")}
    return settings.model_copy(update={"compute": settings.compute | compute})


def without_derived(settings: SampleSettings, name: str) -> SampleSettings:
    """Less a derived or a computed attribute."""
    attributes = settings.attributes and [kept for kept in settings.attributes if kept != name]
    changes: dict[str, Any] = {
        "derive": _without(settings.derive, name),
        "compute": _without(settings.compute, name),
        "attributes": attributes or None,
    }
    changes["columns"] = _without(settings.columns, name)
    return with_bands(settings, name, []).model_copy(update=changes)


def _without(mapping: Mapping[str, Value], key: str) -> dict[str, Value]:
    return {own: value for own, value in mapping.items() if own != key}


def _required(text: str, what: str) -> str:
    if not text.strip():
        raise InputError(Problem(f"The {what} is empty.", "Type one."))
    return text.strip()
