"""The planner's edits to the sample. Each also changes the settings that name what it edits."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from popsynth import inputs
from popsynth.core import expressions
from popsynth.core.members import Derived
from popsynth.core.names import named
from popsynth.core.schema import ColumnSettings, Unit
from popsynth.errors import InputError, Problem
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.sample.read import read_sample
from popsynth.study import Study
from popsynth.study.sections import OutputSettings, RuleSettings, SampleSettings

Value = TypeVar("Value")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")
_NAMES = ("weight", "person_weight", "household_id")
_CONDITIONS = ("keep_households", "keep_persons", "group_quarters")
Chosen = Mapping[str, list[str]]
"""Categories for each of some attributes."""
_UNKNOWN_SOURCE: dict[str, Any] = {"simulated": False, "sample": {"public": None}}


def with_another_sample(study: Study) -> Study:
    """Forget that the sample was simulated or public, since its replacement may not be."""
    has_one = study.sample.persons or study.sample.households
    return study.updated(**_UNKNOWN_SOURCE) if has_one else study


def with_sample_file(study: Study, unit: Unit, path: Path | None) -> Study:
    """Set or remove a file of the sample, and drop the settings about the old file's columns.

    If only the household file changes, the settings stay as long as the sample can still be read.
    """
    if path not in (None, getattr(study.sample, unit)):
        study = study.updated(**_UNKNOWN_SOURCE)
    if getattr(study.sample, unit) in (None, path):
        return study.updated(sample={unit: path})
    files = study.sample.model_dump(include={"persons", "households"}) | {unit: path}
    sheets = {own: sheet for own, sheet in study.sample.sheets.items() if own != unit}
    if unit == "households":
        with suppress(InputError):
            kept = study.updated(sample=files | {"sheets": sheets})
            names = read_sample(kept.sample).pool.attributes
            return kept.updated(
                categories={name: own for name, own in kept.categories.items() if name in names}
            )
    return study.updated(
        sample=SampleSettings(**files, sheets=sheets),
        categories={},
        controls=[own.model_dump() | {"attributes": {}} for own in study.controls],
        preparation={"region": {}},
        geography={"sample_column": None},
        rules=RuleSettings(learn=study.rules.learn),
        outputs=OutputSettings(crs=study.outputs.crs),
    )


def renamed(study: Study, old: str, new: str) -> Study:
    """Rename a column of the sample, in every section of the study."""
    sample = with_name(study.sample, old, new)
    name, condition = _renamers(old, new.strip())
    controls = [own.model_dump() for own in study.controls]
    for number, column in _matched(study, old):
        controls[number]["attributes"][column.name] = old
    for own in controls:
        own["attributes"] = {column: name(to) for column, to in own["attributes"].items()}
        own |= {key: name(own[key]) for key in ("sum_of", "mean_of")}
        own["where"] = condition(own["where"])
        own["cells"] = [c | {"expression": condition(c["expression"])} for c in own["cells"]]
    geography = inputs.review(study).geography
    area = study.geography.sample_column or (geography and geography.sample_area)
    model = study.outputs.activitysim.model_dump()
    model["columns"] = {key: name(own) for key, own in model["columns"].items()}
    for rule in (rule for rules in model["rules"].values() for rule in rules):
        rule["where"] = condition(rule["where"])
    asked = [
        dict(own)
        | {"by": [*map(name, own.by)], "mean": name(own.mean), "where": condition(own.where)}
        for own in study.questions
    ]
    study = study.updated(questions=asked)
    return _with_chosen(study, lambda own: {name(key): own[key] for key in own}).updated(
        sample=sample,
        controls=controls,
        categories={name(key): own for key, own in study.categories.items()},
        geography={"sample_column": name(old)} if area and named(area, [old]) else {},
        outputs={"activitysim": model},
    )


def merged(study: Study, attribute: str, categories: Sequence[str], label: str) -> Study:
    """Merge categories. A control's label for one of them then stands for the merged one."""
    sample = with_merge(study.sample, attribute, categories, label)
    matching = dict(study.categories.get(attribute, {}))
    for _, column in _matched(study, attribute):
        touched = {n: own for n, own in column.matches.items() if own.values & {*categories}}
        matching |= {name: sorted(own.values) for name, own in touched.items()}
    becomes = {old: [label.strip()] for old in categories}
    return _recoded(study, attribute, becomes, matching).updated(sample=sample)


def unmerged(study: Study, attribute: str, label: str) -> Study:
    """Undo a merge. Labels that stood for the merged category are matched afresh."""
    becomes = {label: study.sample.merge[attribute][label]}
    matching = {
        n: own for n, own in study.categories.get(attribute, {}).items() if label not in own
    }
    sample = without_merge(study.sample, attribute, label)
    return _recoded(study, attribute, becomes, matching).updated(sample=sample)


def _recoded(study: Study, attribute: str, becomes: Chosen, matching: Chosen) -> Study:
    def recoded(values: list[str]) -> list[str]:
        return list(dict.fromkeys(new for old in values for new in becomes.get(old, [old])))

    def change(own: Chosen) -> Chosen:
        return {
            name: recoded(values) if name == attribute else values for name, values in own.items()
        }

    categories = study.categories | {attribute: {n: recoded(own) for n, own in matching.items()}}
    return _with_chosen(study, change).updated(
        categories={name: own for name, own in categories.items() if own}
    )


def _with_chosen(study: Study, change: Callable[[Chosen], Chosen]) -> Study:
    rules = {key: list(map(change, getattr(study.rules, key))) for key in ("add", "lift")}
    questions = [dict(own) | {"who": change(own.who)} for own in study.questions]
    region = change(study.preparation.region)
    return study.updated(preparation={"region": region}, rules=rules, questions=questions)


def _matched(study: Study, attribute: str) -> Iterator[tuple[int, LabelColumn]]:
    """Yield the controls' columns that count the attribute, each with its control's number."""
    review = inputs.review(study)
    for control in review.controls if review.study.controls == study.controls else ():
        own = (column for column in control.dimensions if column.attribute == attribute)
        yield from ((control.source.number, column) for column in own)


def with_name(settings: SampleSettings, old: str, new: str) -> SampleSettings:
    """Rename a column in the sample's settings. Giving its name in the file undoes a rename."""
    new = _required(new, "new name")
    name, condition = _renamers(old, new)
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


def _renamers(old: str, new: str) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """Return a function that renames a column, and one that renames it within a condition."""

    def name(text: Any) -> Any:
        return new if text == old else text

    def condition(text: str | None) -> str | None:
        return text and expressions.renamed(text, lambda own: own._replace(name=name(own.name)))

    return name, condition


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
    """Band an attribute, or undo that with no `starts`. Its earlier merges are dropped."""
    bands = _without(settings.bands, attribute) | ({attribute: sorted(starts)} if starts else {})
    merge = _without(settings.merge, attribute)
    return settings.model_copy(update={"bands": bands, "merge": merge})


def with_column(settings: SampleSettings, name: str, **changes: Any) -> SampleSettings:
    """Correct what an attribute means. Any other attribute loses the role that this one gets."""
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
    """Read a typed list of numbers, such as `0, 18, 65`."""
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
    """Remove a derived or a computed attribute."""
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
