"""Which of the sample's categories each label of a control stands for."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.names import normalize_label, unaccented
from popsynth.core.ranges import Range, is_closed, label_numbers, parse_ranges

How = Literal["same", "spelling", "range", "chosen"]

_SEXES = {
    "male": "m male males man men männlich männer homme hommes masculin hombre hombres varones "
    "maschi mannen miehet män",
    "female": "f w female females woman women weiblich frauen femme femmes féminin mujer mujeres "
    "femmine vrouwen naiset kvinnor",
}
_SEX_OF = {word: sex for sex, words in _SEXES.items() for word in words.split()}


class Match(NamedTuple):
    values: frozenset[str]
    """Empty for a range in which the sample has nobody."""
    how: How
    unknown: tuple[str, ...] = ()
    """What the planner chose for it that the sample does not have."""


def sex_of(label: str) -> str | None:
    """`male` or `female`, if the label is a word for one."""
    return _SEX_OF.get(normalize_label(label))


def sexes(labels: Sequence[str]) -> dict[str, str]:
    """The label for each sex, if the labels name both."""
    found = {sex: label for label in labels if (sex := sex_of(label))}
    return found if len(found) == len(_SEXES) else {}


def match_labels(
    labels: Sequence[str], categories: Sequence[str], chosen: Mapping[str, Sequence[str]]
) -> dict[str, Match]:
    """The labels that could be matched. The planner's choice may itself hold labels and ranges."""
    found = _match(labels, categories)
    choices = {normalize_label(label): entries for label, entries in chosen.items()}
    known, matches = set(categories), dict(found)
    for label in labels:
        if (entries := choices.get(normalize_label(label))) is None:
            continue
        parts = [
            Match(frozenset([entry]), "same")
            if entry in known
            else found.get(entry) or _match([entry], categories).get(entry)
            for entry in entries
        ]
        matches.pop(label, None)
        if any(parts):
            values = frozenset().union(*(part.values for part in parts if part))
            unknown = (entry for entry, part in zip(entries, parts, strict=True) if not part)
            matches[label] = Match(values, "chosen", tuple(unknown))
    return matches


def _match(labels: Sequence[str], categories: Sequence[str]) -> dict[str, Match]:
    """By the same text, else by another spelling of it, else as ranges of numbers."""
    known = set(categories)
    matches = {label: Match(frozenset([label]), "same") for label in labels if label in known}
    if len(matches) == len(labels):
        return matches
    spellings: dict[str, list[str]] = {}
    for category in categories:
        spellings.setdefault(normalize_label(category), []).append(category)
    spellings = {unaccented(key): own for key, own in spellings.items()} | spellings
    if (theirs := sexes(labels)) and (ours := sexes(categories)):
        spellings |= {
            normalize_label(label): spellings[normalize_label(ours[sex])]
            for sex, label in theirs.items()
        }
    spelt = {
        label: Match(frozenset(own), "spelling")
        for label in labels
        if (
            own := spellings.get(normalize_label(label))
            or spellings.get(unaccented(normalize_label(label)))
        )
    }
    if len(spelt) == len(labels):
        return spelt | matches
    ranged = _by_range(parse_ranges(labels), categories)
    # Age bands laid over the codes 1 to 7 would put everyone in the first two.
    if len(ranged) > 1 and sum(map(bool, ranged.values())) * 2 < len(ranged):
        ranged = {}
    found = spelt | matches
    return found | {
        label: Match(values, "range")
        for label, values in ranged.items()
        if label not in found or values > found[label].values
    }


def _by_range(spans: dict[str, Range], categories: Sequence[str]) -> dict[str, frozenset[str]]:
    """The categories inside each range. They may be plain numbers, bands, or some of each."""
    if not spans:
        return {}
    names = np.array(categories, object)
    points = label_numbers(pd.Index(names))
    bands = {}
    if np.isnan(points).any():
        # Plain numbers are read too, for what they say about where the bands beside them end.
        few = len(names) < 1000
        read = parse_ranges(names if few else names[np.isnan(points)])
        bands = {name: read[name] for name in names[np.isnan(points)] if name in read}
    if not bands and np.isnan(points).all():
        return {}
    inside = {
        label: frozenset(names[(points >= span.low) & (points < span.high)])
        for label, span in spans.items()
    }
    return _with_bands(spans, bands, inside) if bands else inside


def _with_bands(
    spans: dict[str, Range], bands: dict[str, Range], inside: dict[str, frozenset[str]]
) -> dict[str, frozenset[str]]:
    """Add the sample's bands. Labels that cut through a band are pooled until they hold it whole.

    Pooled labels get the same categories, which makes them one cell.
    """
    grid = _grid([*spans.values(), *bands.values()])
    spans = {label: _on_grid(span, grid) for label, span in spans.items()}
    bands = {name: _on_grid(band, grid) for name, band in bands.items()}
    touched = {
        label: {name for name, band in bands.items() if band.overlaps(span)}
        for label, span in spans.items()
    }
    runs: list[list[str]] = []
    for label in sorted(spans, key=spans.__getitem__):
        last = runs[-1][-1] if runs else None
        if last and touched[last] & touched[label] and spans[last].high == spans[label].low:
            runs[-1].append(label)
        else:
            runs.append([label])
    found: dict[str, frozenset[str]] = {}
    for run in runs:
        low, high = spans[run[0]].low, spans[run[-1]].high
        held = set().union(*(touched[label] for label in run))
        # A band such as "under 5" starts at 0 for the purpose of a label such as "0-4".
        if all(low <= max(bands[name].low, 0) and bands[name].high <= high for name in held):
            found |= dict.fromkeys(run, frozenset(held).union(*(inside[label] for label in run)))
    return found


def _grid(spans: list[Range]) -> int:
    """The power of ten that makes every end a whole number."""
    ends = [round(end, 6) for span in spans for end in span if math.isfinite(end)]
    return next(int(10**n) for n in range(7) if all(round(end, n) == end for end in ends))


def _on_grid(span: Range, grid: int) -> Range:
    """In whole steps, so that "over 5" and "6 or more" are the same."""
    return Range(*(round(e * grid) + is_closed(e) if math.isfinite(e) else e for e in span))


def cells_of(matches: Mapping[str, Match], categories: Sequence[str]) -> list[list[str]]:
    """Labels in the sample's order, grouped where their counts have to be added up.

    Those are labels for the same categories, unless their ranges overlap, as 85+ and 85-89 do.
    """
    spans = parse_ranges(matches)
    rank = {category: at for at, category in enumerate(categories)}

    def order(label: str) -> tuple[float, ...]:
        if len(spans) == len(matches):
            return spans[label]
        return (min((rank[value] for value in matches[label].values), default=math.inf),)

    alike: dict[object, list[str]] = {}
    for label in sorted(matches, key=order):
        alike.setdefault(matches[label].values or label, []).append(label)
    groups = []
    for labels in alike.values():
        ranges = sorted(
            {normalize_label(label): spans[label] for label in labels if label in spans}.values()
        )
        overlap = any(a.overlaps(b) for a, b in pairwise(ranges))
        groups += [[label] for label in labels] if overlap else [labels]
    return groups
