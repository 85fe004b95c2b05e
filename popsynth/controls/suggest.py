"""Which attribute a column of labels may mean, when its name does not say."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from popsynth.controls.matching import Match, cells_of, match_labels, sexes
from popsynth.controls.ranges import parse_range
from popsynth.pool import Pool, codes
from popsynth.tables.text import plain
from popsynth.tables.words import AGE, SEX, Words

_NEAR = 0.25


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


def _is_named(name: str, words: Words, start: str) -> bool:
    return words.within(name) or plain(name).startswith(start)


def _are_alike(one: str, other: str) -> bool:
    shorter, longer = sorted((plain(one), plain(other)), key=len)
    both_ages = _is_named(one, AGE, "age") and _is_named(other, AGE, "age")
    return both_ages or (len(shorter) >= 3 and shorter in longer)


def sex_codes(labels: list[str], attribute: str, pool: Pool) -> dict[str, list[str]]:
    """1 for male and 2 for female, as in ISO 5218 and nearly every survey."""
    named = sexes(labels)
    if named and _is_named(attribute, SEX, "sex") and {"1", "2"} <= {*pool.categories(attribute)}:
        return {named["male"]: ["1"], named["female"]: ["2"]}
    return {}


def weighted_shares(pool: Pool, attribute: str) -> dict[str, float]:
    if attribute in pool.persons:
        column, weights = pool.persons[attribute], pool.weights[pool.owners]
    else:
        column, weights = pool.households[attribute], pool.weights * pool.is_household
    totals = np.bincount(codes(column), weights, len(column.cat.categories))
    return dict(zip(column.cat.categories, (totals / totals.sum()).tolist(), strict=True))


def suggest(name: str, totals: Mapping[str, float], pool: Pool) -> list[Suggestion]:
    """Attributes that take most of the labels, likeliest first. `totals` are the labels' counts."""
    labels, found = list(totals), []
    for attribute in pool.attributes:
        guessed = sex_codes(labels, attribute, pool)
        matches = match_labels(labels, pool.categories(attribute), guessed)
        if 2 * sum(bool(match.values) for match in matches.values()) <= len(labels):
            continue
        found.append(
            Suggestion(
                attribute,
                _distance(totals, matches, weighted_shares(pool, attribute)),
                guessed,
                by_words=_are_words(matches),
                by_name=_are_alike(name, attribute),
            )
        )
    return sorted(found, key=lambda one: (not one.by_words, one.distance - _NEAR * one.by_name))


def _are_words(matches: Mapping[str, Match]) -> bool:
    """Codes such as 1, 2 and 3 are the labels of too many attributes to tell anything."""
    literal = all(match.how in ("same", "spelling") for match in matches.values())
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
