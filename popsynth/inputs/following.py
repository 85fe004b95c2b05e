"""Changes to the sample, which every setting that names its columns or categories follows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from popsynth import inputs
from popsynth.core import expressions
from popsynth.core.names import named
from popsynth.core.schema import Unit
from popsynth.errors import InputError
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.sample import edits
from popsynth.inputs.sample.read import read_sample
from popsynth.study import Study
from popsynth.study.sections import OutputSettings, RuleSettings, SampleSettings

Chosen = Mapping[str, list[str]]
"""Categories for each of some attributes."""
_UNKNOWN_SOURCE: dict[str, Any] = {"simulated": False, "sample": {"public": None}}


def with_another_sample(study: Study) -> Study:
    """That one sample was simulated, or public, says nothing of the one that takes its place."""
    has_one = study.sample.persons or study.sample.households
    return study.updated(**_UNKNOWN_SOURCE) if has_one else study


def with_sample_file(study: Study, unit: Unit, path: Path | None) -> Study:
    """A file that goes takes with it all that was said about the sample's columns.

    Only what was said about the persons alone outlives a household file.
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
    sample = edits.with_name(study.sample, old, new)

    def name(text: Any) -> Any:
        return new.strip() if text == old else text

    def condition(text: str | None) -> str | None:
        return text and expressions.renamed(text, lambda own: own._replace(name=name(own.name)))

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
    """A control's label that stood for one of the categories now stands for the merged one."""
    sample = edits.with_merge(study.sample, attribute, categories, label)
    matching = dict(study.categories.get(attribute, {}))
    for _, column in _matched(study, attribute):
        touched = {n: own for n, own in column.matches.items() if own.values & {*categories}}
        matching |= {name: sorted(own.values) for name, own in touched.items()}
    becomes = {old: [label.strip()] for old in categories}
    return _recoded(study, attribute, becomes, matching).updated(sample=sample)


def unmerged(study: Study, attribute: str, label: str) -> Study:
    """Labels that stood for the merged category are matched afresh."""
    becomes = {label: study.sample.merge[attribute][label]}
    matching = {
        n: own for n, own in study.categories.get(attribute, {}).items() if label not in own
    }
    sample = edits.without_merge(study.sample, attribute, label)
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
    """The controls' columns that count the attribute, each with its control's number."""
    review = inputs.review(study)
    for control in review.controls if review.study.controls == study.controls else ():
        own = (column for column in control.dimensions if column.attribute == attribute)
        yield from ((control.source.number, column) for column in own)
