"""Tying a reference's labels to the sample's categories, which may be finer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.core.arrays import sum_by
from popsynth.core.labels import match_labels
from popsynth.core.pool import codes
from popsynth.core.ranges import label_numbers
from popsynth.core.schema import MISSING, Attribute, shown
from popsynth.errors import InputError, Problem, Remedy, listing, raise_errors
from popsynth.inputs.sample.shaping import merged
from popsynth.run import Run
from popsynth.study.references import ReferenceSettings
from popsynth.validation.comparison import MAX_BANDS, Comparison
from popsynth.validation.reference import Reference

Matches = dict[str, frozenset[str]]
_MAX_GUESSED = 8
_MAX_OFFERED = 4
_SAME_SIZE = 0.95
# A survey that would have had this many rows of a category does not lack it by chance.
_EXPECTED_ROWS = 10


def in_sample_bands(column: "pd.Series[str]", categories: list[str]) -> "pd.Series[str]":
    """Exact numbers, such as ages, put into the bands that the sample has instead."""
    labels = column.cat.categories.tolist()
    if not _is_numeric(labels) or _is_numeric(categories):
        return column
    bands = match_labels(categories, Attribute(str(column.name), "persons", column.cat.categories))
    return pd.Series(merged(column, {band: list(match.values) for band, match in bands.items()}))


def with_merges(reference: Reference, settings: ReferenceSettings, run: Run) -> Reference:
    """Match labels as for a control, apply the planner's merges, and ask about the rest."""
    file, problems = settings.file.name, list(reference.problems)
    raise_errors(_wrong_settings(reference, settings, run))
    comparison = Comparison(run, reference, reference.units[0])
    matches: dict[str, Matches] = {}
    left_out, unmatched, guessed = {}, {}, {}
    for name in comparison.attributes:
        labels, categories = reference.pool.categories(name), run.sample.categories(name)
        left = set(settings.leave_out.get(name, []))
        if not (_is_numeric(labels) and _is_numeric(categories)):
            found = match_labels(labels, run.sample.schema[name])
            own = {label: match.values for label, match in found.items()}
            if rest := _uncovered(categories, own):
                unmatched[name] = rest
            for label, more in settings.merge.get(name, {}).items():
                own = _with(own, label, more)
                problems.append(_note(f"As asked, {_taken_in(name, more, label)}.", file))
            rest = [category for category in _uncovered(categories, own) if category not in left]
            if reference.kind == "table" and rest:
                guessed[name] = _share(comparison, name, rest)
                own = _guessed(comparison, name, own, rest, problems, file)
                problems += _questions(comparison, name, rest, own, settings)
                left.update(_uncovered(rest, own))
            else:
                problems += _lacking(comparison, name, rest, file)
            if strange := [label for label in labels if label not in own and label != MISSING]:
                cause = f"Its {name} has {listing(strange)}, which the sample does not have."
                problems.append(Problem(cause, file=file, severity="warning"))
            matches[name] = own
        if left:
            left_out[name] = frozenset(left)
        if asked := settings.leave_out.get(name):
            problems.append(_note(f"As asked, it is {_left_out(name, asked)}.", file))
    reference = replace(reference, matches=matches, left_out=left_out, unmatched=unmatched)
    return replace(reference, guessed=guessed, problems=tuple(problems))


def choices_of(reference: Reference, name: str) -> dict[str, str | bool]:
    """How each category that has no label is counted.

    It is under a label (text), on its own (True) or left out (False).
    """
    labels = {each: label for label, values in reference.matches[name].items() for each in values}
    left = reference.left_out.get(name, ())
    return {each: each not in left and labels.get(each, True) for each in reference.unmatched[name]}


def with_choices(
    settings: ReferenceSettings, name: str, choices: Mapping[str, str | bool]
) -> ReferenceSettings:
    """The settings that record these choices, which are in the form of `choices_of`."""
    merges: dict[str, list[str]] = {}
    for category, label in choices.items():
        if isinstance(label, str):
            merges.setdefault(label, []).append(category)
    left = [category for category, label in choices.items() if label is False]
    changes = {
        "merge": settings.merge | {name: merges},
        "leave_out": settings.leave_out | {name: left},
    }
    return settings.model_copy(update=changes)


def _is_numeric(labels: Sequence[str]) -> bool:
    """Whether there are so many numbers that they are compared in bands, not matched by label."""
    return int(np.isfinite(label_numbers(pd.Index(labels))).sum()) > MAX_BANDS


def _uncovered(categories: Sequence[str], matches: Matches) -> list[str]:
    covered = frozenset().union(*matches.values())
    return [category for category in categories if category not in covered]


def _with(matches: Matches, label: str, more: Sequence[str]) -> Matches:
    """The matches, with these categories moved to this label."""
    others = {other: values.difference(more) for other, values in matches.items()}
    return others | {label: others.get(label, frozenset()).union(more)}


def _totals(comparison: Comparison, name: str) -> Mapping[str, float]:
    """The population's count in each of the sample's own categories."""
    pool = comparison.run.pool
    column, categories = pool.frame([name], comparison.unit)[name], pool.categories(name)
    weights = comparison.row_weights(pool, comparison.copies)
    return dict(zip(categories, np.bincount(codes(column), weights, len(categories)), strict=True))


def _share(comparison: Comparison, name: str, categories: list[str]) -> float:
    """The population's share in these categories, not counting missing values."""
    made, own = _totals(comparison, name), comparison.run.sample.schema[name]
    valued = {*categories} - {*own.categories[own.is_missing]}
    return float(sum(made[each] for each in valued) / max(sum(made.values()), 1))


def _guessed(
    comparison: Comparison,
    name: str,
    own: Matches,
    rest: list[str],
    problems: list[Problem],
    file: str,
) -> Matches:
    """Merge each category that a table lacks into the label whose count has room for it."""
    if len(rest) > _MAX_GUESSED:
        return own
    pool, made = comparison.reference.pool, _totals(comparison, name)
    labels = pool.categories(name)
    given = sum_by(codes(pool.frame([name], comparison.unit)[name]), pool.weights, len(labels))
    if not own:
        cause = f"None of its {name} labels ({listing(labels)}) is the sample's."
        remedy = f"Merge each of {listing(map(shown, rest))} into one of them."
        problems.append(Problem(cause, remedy, file))
        return own
    named = np.array([sum(made[each] for each in own.get(label, ())) for label in labels])
    both = (named > 0) & (given > 0)
    if both.any() and not _SAME_SIZE * named.sum() < given.sum() < sum(made.values()) / _SAME_SIZE:
        # The table is of a larger or smaller population, by what most of its labels say.
        given = given * np.quantile(named[both] / given[both], 0.5, method="higher")
    for category in sorted(rest, key=made.__getitem__, reverse=True):
        excess = {
            label: count - sum(made[each] for each in own.get(label, ()))
            for label, count in zip(labels, given, strict=True)
        }
        if excess[label := max(excess, key=excess.__getitem__)] > made[category] / 2 > 0:
            own = _with(own, label, [category])
    return own


def _questions(
    comparison: Comparison,
    name: str,
    rest: list[str],
    guessed: Matches,
    settings: ReferenceSettings,
) -> Iterator[Problem]:
    """Ask how a table counts the people whom it has no label for. The guess holds meanwhile."""
    made = _totals(comparison, name) if guessed else {}
    label_of = {category: label for label, values in guessed.items() for category in values}
    alike: dict[str | None, list[str]] = {}
    for category in filter(made.get, rest):
        alike.setdefault(label_of.get(category), []).append(category)
    labels = comparison.reference.pool.categories(name)

    def answer(categories: list[str], label: str | None) -> Remedy:
        if label is None:
            left = [*settings.leave_out.get(name, []), *categories]
            return Remedy("It does not cover them", {("references", "leave_out", name): left})
        more = [*settings.merge.get(name, {}).get(label, []), *categories]
        return Remedy(f"They are in {shown(label)}", {("references", "merge", name, label): more})

    for label, categories in alike.items():
        if label is None:
            cause, key = f"For want of a label, it is {_left_out(name, categories)}.", "leave_out"
        else:
            cause = f"For want of a label, {_taken_in(name, categories, label)}."
            key = "merge"
        choices = dict.fromkeys([label, *(labels if len(labels) <= _MAX_OFFERED else ()), None])
        yield Problem(
            cause,
            "That is a guess. Under which label does it count them, if any?",
            settings.file.name,
            severity="warning",
            setting=f"references.{key}",
            remedies=tuple(answer(categories, own) for own in choices),
        )


def _lacking(comparison: Comparison, name: str, rest: list[str], file: str) -> list[Problem]:
    """Warn of categories that a survey lacks, though it is large enough to have some."""
    totals = _totals(comparison, name) if rest else {}
    least = _EXPECTED_ROWS * sum(totals.values()) / len(comparison.reference.pool)
    if not (absent := [shown(category) for category in rest if totals[category] >= least]):
        return []
    cause = f"It has nobody whose {name} is {listing(absent)}."
    remedy = (
        "If it counts them under another label or does not cover them, merge or leave them out."
    )
    return [Problem(cause, remedy, file, severity="warning")]


def _wrong_settings(reference: Reference, settings: ReferenceSettings, run: Run) -> list[Problem]:
    problems = []
    for name in {**settings.merge, **settings.leave_out}:
        if name not in reference.pool.attributes:
            cause = f'It and the sample share no attribute "{name}" to merge.'
            remedy = f"They share {listing(reference.pool.attributes)}."
            raise InputError(Problem(cause, remedy, settings.file.name))
        merges = settings.merge.get(name, {})
        named = [
            each for more in (*merges.values(), settings.leave_out.get(name, [])) for each in more
        ]
        for whose, asked, pool in (
            ("Its", merges, reference.pool),
            ("The sample's", named, run.sample),
        ):
            if unknown := [each for each in asked if each not in pool.categories(name)]:
                cause = f"{whose} {name} has no {listing(unknown)} to merge."
                remedy = f"It has {listing(pool.categories(name))}."
                problems.append(Problem(cause, remedy, settings.file.name))
    return problems


def _taken_in(name: str, categories: Sequence[str], label: str) -> str:
    return f"the sample's {name} {listing(map(shown, categories))} is counted as {shown(label)}"


def _left_out(name: str, categories: Sequence[str]) -> str:
    return f"taken not to cover those whose {name} is {listing(map(shown, categories))}"


def _note(cause: str, file: str) -> Problem:
    return Problem(cause, file=file, severity="note")
