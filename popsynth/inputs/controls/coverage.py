"""Sample categories that no label of a table covers.

The table may count everyone, so that nobody is in them, or it may be of a subset.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pandas as pd

from popsynth.core.controls import Cell, ControlTable
from popsynth.core.labels import Match
from popsynth.core.pool import Pool, weighted_shares
from popsynth.core.ranges import is_lone, label_numbers, parse_ranges, words_of
from popsynth.core.schema import MISSING_LABELS, shown
from popsynth.errors import Key, Problem, Remedy, listing
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.controls.matching import summary
from popsynth.inputs.controls.source import Source

REST = "(other)"
# A question that did not apply, such as work to children, leaves more of the sample empty.
_MAX_UNANSWERED = 0.02
_MAX_NAMED = 200
# A band that holds less than this many times its first number is no different from that number.
_WIDER = 1.25


def uncovered(dimension: LabelColumn, pool: Pool) -> list[str]:
    covered = frozenset().union(*(match.values for match in dimension.matches.values()))
    return [value for value in pool.categories(str(dimension.attribute)) if value not in covered]


def completed(
    source: Source, dimension: LabelColumn, pool: Pool, notes: list[Problem]
) -> LabelColumn:
    """If the table counts everyone, add a label with target 0 for the uncovered categories.

    Nobody is then made in those categories.
    """
    settings, name, rest = source.settings, str(dimension.attribute), uncovered(dimension, pool)
    if not rest or settings.covers_all is False:
        return dimension
    if settings.covers_all:
        cause = f"As the study asks, nobody has {name} {listing(map(shown, rest))}."
    else:
        shares = weighted_shares(pool, name)
        share = sum(shares[value] for value in rest)
        is_part = settings.where or source.measure or _has_left_out(source, dimension)
        if is_part or not {*rest} <= {*MISSING_LABELS} or not 0 < share < _MAX_UNANSWERED:
            return dimension
        cause = f"The {share:.1%} of the sample with no {name} are in no label, and are not drawn."
    notes.append(source.note(cause))
    matches = dimension.matches | {REST: Match(frozenset(rest), "chosen")}
    return replace(dimension, matches=matches, groups=[*dimension.groups, [REST]])


def check_coverage(
    source: Source, table: ControlTable, dimension: LabelColumn, pool: Pool, *, has_total: bool
) -> Iterator[Problem]:
    """Report uncovered categories: as an error if the population's size depends on them."""
    settings, name, rest = source.settings, str(dimension.attribute), uncovered(dimension, pool)
    if not rest or settings.covers_all is False:
        return
    if typos := _typos(rest, pool, name):
        yield _as_typos(source, name, typos)
        return
    sets = [*(frozenset([value]) for value in rest[:_MAX_NAMED]), frozenset(rest)]
    cells = tuple(Cell("", {}, {name: values}, table.cells[0].expression) for values in sets)
    *each, total = replace(table, cells=cells, sum_of=None).weighted_totals(pool)
    if not total:
        return
    if not (table.sum_of or _has_left_out(source, dimension)) and (
        bands := _bands(dimension, pool)
    ):
        yield _as_bands(source, dimension, bands, pool)
        return
    values = [value for value, weight in zip(rest, each, strict=False) if weight] or rest
    # Ranges such as "16-64" and "65+" plainly leave others out.
    by_range = any(m.how == "range" and len(m.values) > 1 for m in dimension.matches.values())
    is_subset = _has_left_out(source, dimension) or (
        by_range and not {*values} <= {*MISSING_LABELS}
    )
    yield source.problem(
        f"No label covers the sample's {name} {listing(map(shown, values))} ({total:,.0f} "
        f"{table.counts}, weighted), so the table neither limits them nor gives a total.",
        "Add them to a label, or say whether the table counts everyone.",
        source.setting("It counts everyone: make none of them", covers_all=True),
        source.setting("It is of a subset: make them as well", covers_all=False),
        setting="controls.covers_all",
        severity="warning" if has_total or table.sum_of or is_subset else "error",
    )


def _typos(rest: list[str], pool: Pool, name: str) -> dict[str, str]:
    """Find uncovered categories that are one letter off a far commoner covered one."""
    shares = weighted_shares(pool, name)
    covered = [own for own in shares if own not in rest][:_MAX_NAMED]
    return {
        odd: usual
        for odd in rest[:_MAX_NAMED]
        for usual in covered
        if 2 * shares[odd] < shares[usual] and _is_typo(odd.casefold(), usual.casefold())
    }


def _is_typo(one: str, other: str) -> bool:
    """Tell whether one letter was dropped, added, changed or swapped. `Class A` is no `Class B`."""
    start = _in_common(one, other)
    a, b = one[start:], other[start:]
    end = _in_common(a[::-1], b[::-1])
    a, b = a[: len(a) - end], b[: len(b) - end]
    word = re.findall(r"\S*$", other[:start])[0] + re.findall(r"^\S*", other[start:])[0]
    is_one = max(len(a), len(b)) == 1 or (len(a) == 2 and a == b[::-1])
    return is_one and len(word) > 3 and (a + b).isalpha()


def _in_common(one: str, other: str) -> int:
    """Count the first letters that they share."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _as_typos(source: Source, name: str, typos: dict[str, str]) -> Problem:
    merges: dict[Key, object] = {
        ("sample", "merge", name, usual): [usual, *(odd for odd in typos if typos[odd] == usual)]
        for usual in typos.values()
    }
    pairs = listing(f'"{odd}" for "{usual}"' for odd, usual in typos.items())
    return source.problem(
        f"The sample's {name} seems to have a typo, which no label covers: {pairs}.",
        "Correct the sample, or merge them.",
        Remedy("Merge them", merges),
        source.setting("It is a category of its own", covers_all=False),
        setting="sample.merge",
    )


def _bands(dimension: LabelColumn, pool: Pool) -> dict[str, frozenset[str]]:
    """Return the band that each single number starts, if the labels seem to be meant that way.

    They are if the counts are more like the sample's in those bands than at the numbers alone, or
    if only the last label has words, as "85 and over" has in a language not known here.
    """
    name, matches = str(dimension.attribute), dimension.matches
    spans = {n: span for n, span in parse_ranges(matches).items() if n in dimension.totals}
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
    source: Source, dimension: LabelColumn, bands: dict[str, frozenset[str]], pool: Pool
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


def _has_left_out(source: Source, dimension: LabelColumn) -> bool:
    """Tell whether the planner has left labels out, which makes it a table of a subset."""
    return bool(source.settings.leave_out.get(dimension.name))
