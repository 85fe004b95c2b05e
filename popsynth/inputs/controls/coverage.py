"""Sample categories that no label of a table covers.

The table may count everyone, so that nobody is in them, or it may be of a subset.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.core.controls import Cell, ControlTable
from popsynth.core.labels import Match
from popsynth.core.pool import Pool, weighted_shares
from popsynth.core.ranges import is_lone, label_numbers, parse_ranges, words_of
from popsynth.core.schema import MISSING_LABELS, shown
from popsynth.errors import Problem, Remedy, listing
from popsynth.inputs.controls.matching import Dimension, summary
from popsynth.inputs.controls.source import Source

REST = "(other)"
# A question that did not apply, such as work to children, leaves more of the sample empty.
_MAX_UNANSWERED = 0.02
_MAX_NAMED = 200
# A band that holds less than this many times its first number is no different from that number.
_WIDER = 1.25


def uncovered(dimension: Dimension, pool: Pool) -> list[str]:
    covered = frozenset().union(*(match.values for match in dimension.matches.values()))
    return [value for value in pool.categories(str(dimension.attribute)) if value not in covered]


def completed(source: Source, dimension: Dimension, pool: Pool, notes: list[Problem]) -> Dimension:
    """With one more label for the uncovered categories, if the table counts everyone.

    The file has no figure for that label, so its targets are 0.
    """
    settings, name, rest = source.settings, str(dimension.attribute), uncovered(dimension, pool)
    if not rest or settings.covers_all is False:
        return dimension
    if settings.covers_all:
        cause = f"As the study asks, nobody has {name} {listing(map(shown, rest))}."
    else:
        shares = weighted_shares(pool, name)
        share = sum(shares[value] for value in rest)
        is_part = (
            settings.where or settings.sum_of or settings.mean_of or _is_cut(source, dimension)
        )
        if is_part or not {*rest} <= {*MISSING_LABELS} or not 0 < share < _MAX_UNANSWERED:
            return dimension
        cause = f"The {share:.1%} of the sample with no {name} are in no label, and are not drawn."
    notes.append(source.note(cause))
    matches = dimension.matches | {REST: Match(frozenset(rest), "chosen")}
    return replace(dimension, matches=matches, groups=[*dimension.groups, [REST]])


def check_coverage(
    source: Source, table: ControlTable, dimension: Dimension, pool: Pool, *, has_total: bool
) -> Iterator[Problem]:
    """An error if no table counts everyone, since the population's size then hangs on it."""
    settings, name, rest = source.settings, str(dimension.attribute), uncovered(dimension, pool)
    if not rest or settings.covers_all is False:
        return
    sets = [*(frozenset([value]) for value in rest[:_MAX_NAMED]), frozenset(rest)]
    cells = tuple(Cell("", {}, {name: values}, table.cells[0].expression) for values in sets)
    *each, total = replace(table, cells=cells, sum_of=None).weighted_totals(pool)
    if not total:
        return
    if not (table.sum_of or _is_cut(source, dimension)) and (bands := _bands(dimension, pool)):
        yield _as_bands(source, dimension, bands, pool)
        return
    values = [value for value, weight in zip(rest, each, strict=False) if weight] or rest
    # Ranges such as "16-64" and "65+" plainly leave others out.
    by_range = any(m.how == "range" and len(m.values) > 1 for m in dimension.matches.values())
    is_subset = _is_cut(source, dimension) or (by_range and not {*values} <= {*MISSING_LABELS})
    yield source.problem(
        f"No label covers the sample's {name} {listing(map(shown, values))} ({total:,.0f} "
        f"{table.counts}, weighted), so the table neither limits them nor gives a total.",
        "Add them to a label, or say whether the table counts everyone.",
        source.setting("It counts everyone: make none of them", covers_all=True),
        source.setting("It is of a subset: make them as well", covers_all=False),
        setting="controls.covers_all",
        severity="warning" if has_total or table.sum_of or is_subset else "error",
    )


def _bands(dimension: Dimension, pool: Pool) -> dict[str, frozenset[str]]:
    """The band that each lone number would start, if the labels are likelier meant that way.

    They are if the counts are more like the sample's in those bands than at the numbers alone, or
    if only the last label has words, as "85 and over" has in a language not known here.
    """
    name, matches = str(dimension.attribute), dimension.matches
    spans = {
        label: span for label, span in parse_ranges(matches).items() if label in dimension.totals
    }
    rest = pd.Index(uncovered(dimension, pool))
    numbers, starts = label_numbers(rest), [span.low for span in spans.values()]
    bands = {}
    for label, span in spans.items():
        end = min((start for start in starts if start > span.low), default=math.inf)
        above = rest[(numbers > span.low) & (numbers < end)]
        if is_lone(span) and matches[label].how != "chosen" and len(above):
            bands[label] = matches[label].values | {*above}
    if not bands:
        return {}
    worded = [label for label in spans if words_of(label)]
    if len(spans) > 2 and worded == [max(spans, key=spans.__getitem__)] and worded[0] in bands:
        return bands
    shares, counts = weighted_shares(pool, name), np.array([dimension.totals[n] for n in spans])
    alone, banded = (
        np.array([1e-9 + sum(shares[v] for v in wider.get(n, matches[n].values)) for n in spans])
        for wider in ({}, bands)
    )
    gain = counts @ np.log(banded / banded.sum() * alone.sum() / alone)
    return bands if gain > 1e-6 and (banded > _WIDER * alone).any() else {}


def _as_bands(
    source: Source, dimension: Dimension, bands: dict[str, frozenset[str]], pool: Pool
) -> Problem:
    known = pool.categories(str(dimension.attribute))
    entries = {label: summary(values, known) for label, values in bands.items()}
    meanings = listing((f'"{n}" for {listing(own)}' for n, own in entries.items()), most=4)
    return source.problem(
        f"In {dimension.name}, a single number seems to be the start of a band: {meanings}.",
        'Write the labels as "5-17" and "65+". If they are single numbers, say that the table '
        "is of a subset.",
        Remedy("Take them as those bands", dimension.choosing(entries)),
        source.setting("They are single numbers", covers_all=False),
        setting="controls.covers_all",
    )


def _is_cut(source: Source, dimension: Dimension) -> bool:
    """Whether the planner has left labels out, which makes it a table of a subset."""
    return bool(source.settings.leave_out.get(dimension.name))
