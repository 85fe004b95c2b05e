"""Matching a table's columns of labels to the sample's attributes and their categories."""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.labels import Match, cells_of, match_labels
from popsynth.core.names import named, normalize_name
from popsynth.core.pool import Pool, attribute_named, codes, weighted_shares
from popsynth.core.ranges import A_DATE, label_numbers, parse_range, span_a_life
from popsynth.core.schema import Attribute, shown
from popsynth.core.words import AGE, Words, sexes
from popsynth.errors import APPEND, Key, Problem, Remedy, listing
from popsynth.inputs.controls.bands import doubtful_bands
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.controls.raw import RawControl, unit_named
from popsynth.inputs.controls.source import Source
from popsynth.tables.words import HEADS, YEARS_OLD

Categories = Mapping[str, Mapping[str, list[str]]]
_SUGGESTED = 3
_MANNERS = {
    "spelling": "by spelling",
    "label": "by its codes' labels",
    "range": "as ranges",
    "chosen": "as the study asks",
}
_NO_VALUE = re.compile(r"-9*[789]|99+[789]")
_NEAR = 0.25
_ROLE_WORDS = {
    "age": Words(AGE.patterns + YEARS_OLD.patterns),
    "household_size": Words("persons? people personen personnes?"),
    "income": Words(r"\$ £ € income"),
    "vehicles": Words("cars? vehicles?"),
}


class Suggestion(NamedTuple):
    attribute: str
    distance: float
    """Total variation between the table's shares and the weighted sample's."""
    codes: dict[str, list[str]]
    """The categories that the labels would have to stand for, where that is itself a guess."""
    by_words: bool
    """Whether the labels are the attribute's own."""
    by_name: bool

    @property
    def is_safe(self) -> bool:
        return not self.codes and (self.by_words or (self.by_name and self.distance < _NEAR))


def match_dimension(raw: RawControl, name: str, pool: Pool, problems: list[Problem]) -> LabelColumn:
    """Find the attribute of the column `name`, and the categories of each of its labels."""
    source, column = raw.source, raw.labels[name]
    counts = np.bincount(codes(column), np.nan_to_num(raw.values))
    totals = dict(zip(column.cat.categories, counts.tolist(), strict=True))
    attribute = _attribute(raw, name, totals, pool, problems)
    if not attribute:
        return LabelColumn(name, totals, attribute)
    known, chosen = pool.categories(attribute), pool.schema[attribute].aliases
    matches = match_labels(list(totals), pool.schema[attribute])
    dimension = LabelColumn(name, totals, attribute, matches, cells_of(matches, known), chosen)
    problems += _unmatched(raw, dimension, pool)
    problems += _remarks(source, dimension, pool.schema[attribute])
    problems += doubtful_bands(source, dimension, pool)
    return dimension


def _attribute(
    raw: RawControl, name: str, totals: dict[str, float], pool: Pool, problems: list[Problem]
) -> str | None:
    """Choose a column's attribute: the study's, else the one of its name, else a safe guess."""
    source = raw.source
    stated = source.settings.attributes
    if (asked := stated.get(named(name, stated) or name)) == "":
        problems.append(source.note(f"As the study asks, the table is added up over {name}."))
        return ""
    attribute = attribute_named(pool, asked or name) or attribute_named(pool, asked or raw.variable)
    if attribute and (asked or match_labels(list(totals), pool.schema[attribute])):
        return attribute
    found = suggest(raw.variable or name, totals, pool)
    # Its name gives way only if the labels are all another attribute's own words.
    if attribute and not (found and found[0].by_words):
        return attribute
    if not asked and found and found[0].is_safe and not any(one.is_safe for one in found[1:]):
        problems.append(source.note(f"{name} was matched to the sample's {found[0].attribute}."))
        return found[0].attribute
    remedies = [_matching_to(source, name, one) for one in found[:_SUGGESTED]]
    labels = listing(map(shown, totals), most=4)
    cause = f'"{asked or name}" is not an attribute of the sample. Its labels are {labels}.'
    if name == HEADS and not asked:
        cause = f"Its columns {labels} do not say which attribute of the sample they count."
        remedies += _as_totals(source, list(totals))
    elif not found:
        summed = source.settings.attributes | {name: ""}
        remedies.append(source.setting("Add the table up over it", attributes=summed))
    likeliest = f"Its shares are most like those of {found[0].attribute}. " if found else ""
    remedy = f"{likeliest}Choose its attribute."
    remedies += _as_zones(raw, name)
    problems.append(source.problem(cause, remedy, *remedies, setting="controls.attributes"))
    return None


def _as_totals(source: Source, heads: list[str]) -> Iterator[Remedy]:
    """Offer to make a table of each column such as `households` or `population`."""
    units = {head: unit for head in heads if (unit := unit_named(head))}
    if units:
        first, *others = (
            {
                "name": f"{source.name} {head}",
                "counts": unit,
                "layout": source.settings.layout.updated({"values": [head]}),
            }
            for head, unit in units.items()
        )
        label = "Use each column as a total"
        if rest := [head for head in heads if head not in units]:
            label = f"Use the totals in {listing(units)}, and leave out {listing(rest, most=3)}"
        remedy = source.setting(label, **first)
        more = [source.settings.model_copy(update=own) for own in others]
        yield Remedy(remedy.label, {**remedy.edits, ("controls", APPEND): more})


def _as_zones(raw: RawControl, name: str) -> list[Remedy]:
    """Offer to take unknown labels as the zones, if the table has none."""
    if raw.zone or raw.source.settings.zone is not None:
        return []
    outcome = f"{len(raw.labels[name].cat.categories):,} zones, total {np.nansum(raw.values):,.0f}"
    return [replace(raw.source.setting("They are zones", zone=name), outcome=outcome)]


def _matching_to(source: Source, name: str, one: Suggestion) -> Remedy:
    edits: dict[Key, object] = {("controls", source.number, "attributes", name): one.attribute}
    edits |= {("categories", one.attribute, label): code for label, code in one.codes.items()}
    return Remedy(f"Match it to {one.attribute}{_spelt_out(one.codes, ': ')}", edits)


def _spelt_out(guess: Mapping[str, list[str]], lead: str) -> str:
    pairs = ", ".join(f"{shown(label)} is {listing(values)}" for label, values in guess.items())
    return pairs and lead + pairs


def _unmatched(raw: RawControl, dimension: LabelColumn, pool: Pool) -> Iterator[Problem]:
    source, name, attribute = raw.source, dimension.name, str(dimension.attribute)
    lacking = [label for label in dimension.totals if label not in dimension.matches]
    if unused := [label for label in lacking if not dimension.totals[label]]:
        cause = f"{name} {listing(map(shown, unused))} is not in the sample and counts nobody"
        yield source.note(f"{cause}, so it is left out.")
    if not (labels := [label for label in lacking if dimension.totals[label]]):
        return
    if dates := [label for label in labels if A_DATE.fullmatch(label)]:
        cause = (
            f"{name} is {listing(dates)}: a spreadsheet has turned a band such as 5-9 into a date."
        )
        remedy = 'Use the file as it was downloaded, or type the band as "5 to 9".'
        yield source.problem(cause, remedy, place=raw.place_of(name, dates[0]))
        return
    known = pool.categories(attribute)
    guess = sex_codes(labels, pool.schema[attribute]) or {
        label: close
        for label in labels[:10]
        if not parse_range(label) and (close := difflib.get_close_matches(label, known, 1))
    }
    remedies = _as_zones(raw, name)
    if guess:
        remedies.insert(0, Remedy(_spelt_out(guess, "Take it that "), dimension.choosing(guess)))
    if len(labels) < len(dimension.totals):
        remedies.append(source.leaving_out(f"Leave out {listing(labels, most=2)}", name, labels))
    quoted = listing(f'"{shown(label)}"' for label in labels)
    subject = "Its columns include" if name == HEADS else f"{name} is"
    yield source.problem(
        f"{subject} {quoted}, which the sample does not have. "
        f"The sample's {attribute} has {listing(map(pool.schema[attribute].label_of, known))}.",
        "Say which of those each label stands for.",
        *remedies,
        setting="categories",
        place=raw.place_of(name, labels[0]),
    )


def _remarks(source: Source, dimension: LabelColumn, attribute: Attribute) -> Iterator[Problem]:
    """Note how the labels were matched, and ask if a range takes in a code for no answer."""
    matches, known = dimension.matches, attribute.categories.tolist()
    for how, words in _MANNERS.items():
        if labels := [label for label, match in matches.items() if match.how == how]:
            pairs = (
                f"{shown(label)} ({'; '.join(summary(matches[label].values, known)) or 'nobody'})"
                for label in labels[:4]
            )
            more = f", among {len(labels)} labels" if len(labels) > 4 else ""
            yield source.note(f"Matched to {attribute.name} {words}: {listing(pairs)}{more}.")
    ranged = {value for m in matches.values() if m.how == "range" for value in m.values}
    inside = [value for value in known if value in ranged]
    odd = sorted(filter(_NO_VALUE.fullmatch, {*inside[:1], *inside[-1:]}))
    if not source.has_confirmed("real_value", dimension.qualified(odd)):
        cause = f"Its ranges take in {attribute.name} {listing(odd)}, which may mean no answer."
        missing = sorted({*attribute.missing, *odd})
        key = "sample", "columns", attribute.name, "missing"
        blank = Remedy("It means missing", {key: missing})
        real = source.confirming("It is a real value", "real_value", dimension.qualified(odd))
        yield source.problem(cause, "Does it?", blank, real, setting="sample.columns")
    if unknown := [entry for match in matches.values() for entry in match.unknown]:
        cause = f"The study matches labels to {listing(unknown)}, which {attribute.name} lacks."
        yield source.problem(cause, f"It has {listing(map(shown, known))}.", severity="warning")
    if pooled := [at for at, group in enumerate(dimension.groups) if len(group) > 1]:
        titles = listing(map(dimension.title, pooled))
        yield source.note(f"Labels for the same {attribute.name} were added up into {titles}.")


def summary(values: frozenset[str], known: list[str]) -> list[str]:
    """List categories as a planner would type them, with a long run of numbers as a range."""
    at = [position for position, category in enumerate(known) if category in values]
    if len(at) > 3 and at[-1] - at[0] == len(at) - 1:
        ends = pd.Index([known[at[0]], known[at[-1]]])
        if not np.isnan(label_numbers(ends)).any():
            return [" to ".join(ends)]
    return [shown(known[position]) for position in at]


def _is_named_for(name: str, attribute: Attribute) -> bool:
    shorter, longer = sorted((normalize_name(name), normalize_name(attribute.name)), key=len)
    is_age = attribute.role == "age" and AGE.within(name)
    return is_age or (len(shorter) >= 3 and shorter in longer)


def _name_their_subject(labels: list[str], attribute: Attribute) -> bool:
    """Tell whether most labels say what they measure, as `2 people` and `$10,000 or more` do."""
    words = _ROLE_WORDS.get(attribute.role or "")
    own = normalize_name(attribute.name)
    speaking = sum(
        bool(words and words.within(label))
        or (len(own) > 2 and normalize_name(label).startswith(own))
        for label in labels
    )
    return 2 * speaking > len(labels) or (attribute.role == "age" and span_a_life(labels))


def sex_codes(labels: list[str], attribute: Attribute) -> dict[str, list[str]]:
    """Suggest 1 for male and 2 for female, as in ISO 5218. It is offered, and never assumed."""
    words, is_unlabelled = sexes(labels), attribute.role == "sex" and not attribute.labels
    if words and is_unlabelled and {"1", "2"} <= {*attribute.categories}:
        return {words["male"]: ["1"], words["female"]: ["2"]}
    return {}


def suggest(name: str, totals: Mapping[str, float], pool: Pool) -> list[Suggestion]:
    """List the attributes that have most of the labels, likeliest first. `totals` are counts."""
    labels, found = list(totals), []
    for attribute in pool.attributes:
        own = pool.schema[attribute]
        guessed = sex_codes(labels, own)
        matches = match_labels(labels, replace(own, aliases=guessed))
        found_few = 2 * sum(bool(match.values) for match in matches.values()) <= len(labels)
        if found_few and not _are_words(matches):
            continue
        distance = _distance(totals, matches, weighted_shares(pool, attribute))
        by_name = _is_named_for(name, own) or _name_their_subject(labels, own)
        found.append(Suggestion(attribute, distance, guessed, _are_words(matches), by_name))
    return sorted(found, key=lambda one: (not one.by_words, one.distance - _NEAR * one.by_name))


def _are_words(matches: Mapping[str, Match]) -> bool:
    """Tell whether the labels matched as words. Codes such as 1, 2 and 3 fit many attributes."""
    literal = all(match.how in ("same", "spelling", "label") for match in matches.values())
    spans = [parse_range(label) for label in matches]
    return literal and sum(not span or span.high - span.low >= 1 for span in spans) > 1


def _distance(
    totals: Mapping[str, float], matches: Mapping[str, Match], shares: Mapping[str, float]
) -> float:
    whole = sum(totals.values()) or 1.0
    common = (
        min(
            sum(totals[label] for label in group) / whole,
            sum(shares[value] for value in matches[group[0]].values),
        )
        for group in cells_of(matches, list(shares))
    )
    return 1 - sum(common)
