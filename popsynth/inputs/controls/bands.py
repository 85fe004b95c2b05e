"""Questions on bands that match the sample but may be misread: overlaps, and wrong units."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from popsynth.core.labels import Match, match_labels
from popsynth.core.pool import Pool, weighted_shares
from popsynth.core.ranges import Range, parse_range, parse_ranges
from popsynth.core.schema import NUMERIC
from popsynth.core.words import Words
from popsynth.errors import Problem, Remedy, listing
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.controls.source import Source

_UNITS = {
    "They are in thousands": 1000,
    "The sample's are in thousands": 1 / 1000,
    "They are by month, and the sample's by year": 12,
    "They are by year, and the sample's by month": 1 / 12,
    "They are by week, and the sample's by year": 52,
}
_MONTHS = Words(r"\d*(months?|mths?|mos?|monate?n?|mois|mes|meses|mesi|maanden|månader|kk)")
_ALMOST_NONE = 0.05
_MIN_ROWS = 30
"""A smaller sample may well have nobody in a band."""


def doubtful_bands(source: Source, column: LabelColumn, pool: Pool) -> Iterator[Problem]:
    """Yield the first open question on a column's bands, since its answer may settle the rest."""
    for check in (_in_months, _overlap, _unlike_sample):
        if doubt := check(source, column, pool):
            yield doubt
            if doubt.severity == "error":
                return


def _in_months(source: Source, column: LabelColumn, pool: Pool) -> Problem | None:
    """Ask about ages in months, unless the sample says that its own are in months too."""
    attribute = pool.schema[str(column.attribute)]
    spans = {
        label: span
        for label in column.totals
        if _MONTHS.within(label) and (span := parse_range(label))
        if label not in column.matches or column.matches[label].how == "range"
    }
    if attribute.role != "age" or source.has_confirmed("months", column.qualified(spans)):
        return None
    if any(map(_MONTHS.within, [attribute.name, *attribute.words, *attribute.labels.values()])):
        return None
    return source.problem(
        f"{column.name} has ages in months: {listing(spans, most=3)}. "
        f"Is the sample's {attribute.name} in years or in months?",
        "",
        Remedy("In years", column.choosing(_whole_years(spans))),
        source.confirming("In months", "months", column.qualified(spans)),
    )


def _whole_years(spans: Mapping[str, Range]) -> dict[str, list[str]]:
    """Convert bands of months to years. Bands that share a year become one, and are added up."""
    runs: list[tuple[list[str], Range]] = []
    for label, span in sorted(spans.items(), key=lambda each: each[1]):
        labels, low = [label], max(span.low, 0) // 12
        high = max(float(np.ceil(round(span.high, 6) / 12)), low + 1)
        if runs and low < runs[-1][1].high:
            before, years = runs.pop()
            labels, low, high = [*before, label], years.low, max(high, years.high)
        runs.append((labels, Range(low, high)))
    return {label: [_written(years, 1)] for labels, years in runs for label in labels}


def _overlap(source: Source, column: LabelColumn, _: Pool) -> Problem | None:
    """Ask about labels that share categories. Once they are confirmed, only warn."""
    if not (overlapping := column.overlapping()):
        return None
    kept: set[str] = set()
    wider = []
    for group in sorted(overlapping, key=lambda group: len(column.values(group))):
        if kept & column.values(group):
            wider += column.groups[group]
        else:
            kept |= column.values(group)
    rest = sum(count for label, count in column.totals.items() if label not in wider)
    less = source.leaving_out(f"Leave out {listing(wider, most=2)}", column.name, wider)
    asked = column.qualified(label for label in wider if column.matches[label].how != "chosen")
    is_meant = source.has_confirmed("overlap", asked)
    each = [] if is_meant else [source.confirming("Each is a control of its own", "overlap", asked)]
    return source.problem(
        f"In {column.name}, {listing(map(column.title, overlapping))} overlap, so the table counts "
        "some people twice and gives no total.",
        "If one is a subtotal, leave it out.",
        replace(less, outcome=f"total {rest:,.0f}"),
        *each,
        severity="warning" if is_meant else "error",
    )


def _unlike_sample(source: Source, column: LabelColumn, pool: Pool) -> Problem | None:
    """Ask about ranges that hold much of the table and almost none of the sample."""
    settings, name = source.settings, str(column.attribute)
    ranged = [label for label, match in column.matches.items() if match.how == "range"]
    whole = sum(column.totals.values())
    if settings.where or source.measure or not (ranged and whole):
        return None
    shares = weighted_shares(pool, name)
    held = {label: sum(shares[value] for value in column.matches[label].values) for label in ranged}
    is_part = settings.covers_all is False or settings.leave_out.get(column.name)
    scale = (sum(held.values()) or 1) if is_part else 1
    scarce = [n for n in ranged if held[n] / scale < _ALMOST_NONE * column.totals[n] / whole]
    share = sum(column.totals[label] for label in scarce) / whole
    are_numbers = pool.schema[name].type in (*NUMERIC, "ordered")
    is_too_small = len(pool.column(name)) < _MIN_ROWS and are_numbers
    if share < 1 / 3 or is_too_small or source.has_confirmed("unit", column.qualified(scarce)):
        return None
    return source.problem(
        f"In {column.name}, {listing(scarce, most=4)} hold {share:.0%} of its count, and only "
        f"{sum(held[label] for label in scarce):.1%} of the sample by {name}.",
        "Check their unit.",
        *_in_other_units(column, pool, shares),
        source.confirming("They are right as they stand", "unit", column.qualified(scarce)),
    )


def _in_other_units(column: LabelColumn, pool: Pool, shares: Mapping[str, float]) -> list[Remedy]:
    """Offer the units that bring the table's shares near the sample's, nearest first."""
    spans, attribute = parse_ranges(column.totals), pool.schema[str(column.attribute)]
    counts = np.array([column.totals[label] for label in spans])
    found = []
    for title, factor in _UNITS.items():
        entries = {label: _written(span, factor) for label, span in spans.items()}
        matches = match_labels(list(entries.values()), attribute)
        nobody = Match(frozenset(), "range")
        held = [sum(shares[v] for v in matches.get(own, nobody).values) for own in entries.values()]
        if (common := np.minimum(held, counts / counts.sum()).sum()) > 0.5:
            edits = column.choosing({label: [entry] for label, entry in entries.items()})
            found.append((-common, Remedy(title, edits)))
    return [remedy for _, remedy in sorted(found, key=lambda each: each[0])]


def _written(span: Range, factor: float) -> str:
    low, high = (f"{round(end * factor, 3):.15g}" for end in span)
    if span.low == -math.inf:
        return f"under {high}"
    return f"{low}+" if span.high == math.inf else f"{low} to under {high}"
