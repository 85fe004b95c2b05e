"""Matching the labels of a control, a lever or a reference to an attribute's categories."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools
from popsynth.core.names import normalize_label, unaccented
from popsynth.core.ranges import Range, is_closed, label_numbers, parse_ranges
from popsynth.core.schema import MISSING, Attribute, shown
from popsynth.core.words import sex_of, sexes
from popsynth.errors import InputError, Problem, listing

How = Literal["same", "spelling", "label", "range", "chosen"]
RANGE = ".."
"""Between the ends of a range that the planner types, as in `20..64`."""
_MAX_LISTED = 24
_IS_CODE = re.compile(r"[^\W\d]+[ -]?\d+")


class Match(NamedTuple):
    values: frozenset[str]
    """Empty for a range in which the sample has nobody."""
    how: How
    unknown: tuple[str, ...] = ()
    """Categories that the planner chose for the label, but that the sample lacks."""


def match_labels(labels: Sequence[str], attribute: Attribute) -> dict[str, Match]:
    """Return the categories of each label that can be matched. The planner's aliases come first."""
    found = _match_attribute(labels, attribute)
    choices = {normalize_label(label): entries for label, entries in attribute.aliases.items()}
    matches = dict(found)
    for label in labels:
        if (entries := choices.get(normalize_label(label))) is None:
            continue
        parts = [
            Match(frozenset([entry]), "same")
            if entry in attribute.categories
            else found.get(entry) or _match_attribute([entry], attribute).get(entry)
            for entry in entries
        ]
        matches.pop(label, None)
        if any(parts):
            values = frozenset().union(*(part.values for part in parts if part))
            unknown = (entry for entry, part in zip(entries, parts, strict=True) if not part)
            matches[label] = Match(values, "chosen", tuple(unknown))
    return matches


def categories_meant(label: str, attribute: Attribute) -> list[str]:
    """Return the categories of a label that the planner typed, or raise an `InputError`."""
    if not (match := match_labels([label], attribute).get(label)) or not match.values:
        known = listing(map(attribute.label_of, attribute.categories), most=_MAX_LISTED)
        cause = f'The sample has no {attribute.name} "{label}".'
        raise InputError(Problem(cause, f"It has {known}."))
    return [category for category in attribute.categories if category in match.values]


def range_of(label: str) -> tuple[float, float] | None:
    """Return the two ends of a range such as `20..64` or `75..`. Both ends are in the range."""
    low, dots, high = (part.strip() for part in label.partition(RANGE))
    if not (dots and (low or high)):
        return None
    if np.isnan(ends := label_numbers([low or "0", high or "0"]).tolist()).any():
        return None
    return ends[0] if low else -math.inf, ends[1] if high else math.inf


def categories_picked(attribute: Attribute, labels: Sequence[str]) -> Bools:
    """Mark the categories that these labels and ranges stand for, or raise an `InputError`."""
    picked = attribute.categories.isin(labels)
    for label in (label for label in labels if label not in attribute.categories):
        if ends := range_of(label):
            picked |= _within(attribute, label, *ends)
        else:
            picked |= attribute.categories.isin(categories_meant(label, attribute))
    return picked


def _within(attribute: Attribute, label: str, low: float, high: float) -> Bools:
    """Mark the numbers and the bands inside a range. A range that cuts a band is an error."""
    inside = (attribute.numbers >= low) & (attribute.numbers <= high)
    bands = {name: span for name in attribute.words if (span := attribute.ranges.get(name))}
    if not bands and np.isnan(attribute.numbers).all():
        raise InputError(Problem(f'{attribute.name} has no numbers for the range "{label}".'))
    for name, band in bands.items():
        # "Under 5" starts at 0 and ends at 4.
        first = band.low if math.isfinite(band.low) else min(0.0, band.high - 1)
        is_whole = first % 1 == band.high % 1 == 0
        last = band.high - 1 if is_whole else math.nextafter(band.high, -math.inf)
        if low <= first and last <= high:
            inside[attribute.categories.get_loc(name)] = True
        elif low <= last and first <= high:
            cause = f'The range "{label}" takes only part of the {attribute.name} band "{name}".'
            raise InputError(Problem(cause, "Start and end it where bands do."))
    return inside


def _match_attribute(labels: Sequence[str], attribute: Attribute) -> dict[str, Match]:
    """Match labels to the categories. If those are codes with labels, try their labels first."""
    categories = attribute.categories.tolist()
    matches = _match(labels, categories, is_sex=attribute.role == "sex")
    if attribute.labels and not {*labels} <= {*categories}:
        names = [attribute.labels.get(category, category) for category in categories]
        matches = {label: match for label, match in matches.items() if match.how == "same"}
        for label, match in _match(labels, names, is_sex=attribute.role == "sex").items():
            meant = (c for c, name in zip(categories, names, strict=True) if name in match.values)
            matches[label] = Match(frozenset(meant), "range" if match.how == "range" else "label")
    groups = {normalize_label(name): codes for name, codes in attribute.groups.items()}
    for label in (label for label in labels if label not in matches):
        if codes := frozenset(groups.get(normalize_label(label), ())).intersection(categories):
            matches[label] = Match(codes, "label")
    if MISSING in attribute.categories:
        blanked = {*attribute.missing, shown(MISSING)}.intersection(labels).difference(categories)
        matches |= dict.fromkeys(blanked, Match(frozenset([MISSING]), "chosen"))
    return matches


def _match(labels: Sequence[str], categories: Sequence[str], *, is_sex: bool) -> dict[str, Match]:
    """Match by the same text, else by another spelling of it, else as ranges of numbers."""
    known = set(categories)
    matches = {label: Match(frozenset([label]), "same") for label in labels if label in known}
    if len(matches) == len(labels):
        return matches
    spellings: dict[str, list[str]] = {}
    for category in categories:
        spellings.setdefault(normalize_label(category), []).append(category)
    spellings = {unaccented(key): own for key, own in spellings.items()} | spellings
    if (is_sex or sexes(labels)) and (ours := sexes(categories)):
        worded = ((normalize_label(label), sex) for label in labels if (sex := sex_of(label)))
        spellings = {key: spellings[normalize_label(ours[sex])] for key, sex in worded} | spellings
    spelt = {
        label: Match(frozenset(own), "spelling")
        for label, key in zip(labels, map(normalize_label, labels), strict=True)
        if (own := spellings.get(key) or spellings.get(unaccented(key)))
    }
    if len(spelt) == len(labels):
        return spelt | matches
    ranged = _by_range(parse_ranges(labels), categories)
    # Age bands laid over the codes 1 to 7 would put everyone in the first two.
    if len(ranged) > 1 and sum(map(bool, ranged.values())) * 2 < len(ranged):
        ranged = {}
    # B3 is not a number that the sample happens to lack, if the sample has B1 and B2.
    if all(_IS_CODE.fullmatch(category) for category in categories if category):
        ranged = {label: values for label, values in ranged.items() if values}
    found = spelt | matches
    return found | {
        label: Match(values, "range")
        for label, values in ranged.items()
        if label not in found or values > found[label].values
    }


def _by_range(spans: dict[str, Range], categories: Sequence[str]) -> dict[str, frozenset[str]]:
    """Return the categories inside each range. They may be numbers, bands or some of each."""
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
    """Return the power of ten that makes every end a whole number."""
    ends = [round(end, 6) for span in spans for end in span if math.isfinite(end)]
    return next(int(10**n) for n in range(7) if all(round(end, n) == end for end in ends))


def _on_grid(span: Range, grid: int) -> Range:
    """Express a range in steps of the grid, so that "over 5" and "6 or more" are the same."""
    return Range(*(round(e * grid) + is_closed(e) if math.isfinite(e) else e for e in span))


def cells_of(matches: Mapping[str, Match], categories: Sequence[str]) -> list[list[str]]:
    """Group the labels into cells, in the sample's order.

    Labels for the same categories make one cell, unless their ranges overlap as 85+ and 85-89 do.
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
