"""Questions on a table whose title says that it counts other people than it would be taken to."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from popsynth.core import expressions
from popsynth.core.pool import Pool
from popsynth.core.ranges import is_closed, parse_range
from popsynth.core.schema import NUMERIC, Unit
from popsynth.core.words import TOTAL, bare_words
from popsynth.errors import Problem
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.controls.raw import RawControl, unit_named

_AT_HOME = re.compile(r"\bin (private )?households\b")
_AGES = re.compile(
    r"\b(aged?|ages) (?P<aged>(under |over )?\d+( years)?(\+|-\d+| to \d+| (and|or) [a-z]+)?)"
    r"|\b(?P<years>(under )?\d+( to \d+)? years( (and|or) (over|older))?)"
)
_MAX_CATEGORIES = 50


def doubtful_title(
    raw: RawControl, columns: Sequence[LabelColumn], unit: Unit, pool: Pool
) -> Iterator[Problem]:
    """Ask if the title names another unit than the table would count, or only some people."""
    source, settings = raw.source, raw.source.settings
    if settings.cells or source.measure:
        return
    for line in raw.title.splitlines():
        subject, by, _ = line.casefold().partition(" by ")
        words = bare_words(_AT_HOME.sub("", subject)).split()
        units = {own for own in map(unit_named, words) if own}
        says = f'Its title says "{line[:80]}"'
        if by and pool.has_households and not settings.counts and units and unit not in units:
            answers = (source.setting(f"It counts {n}", counts=n) for n in (*units, unit))
            yield source.problem(f"{says}, and its attributes are those of {unit}.", "", *answers)
            return
        is_answered = settings.where or source.has_confirmed("everyone", [line])
        if is_answered or unit != "persons" or not units:
            continue
        if condition := next(_universes(line, words, columns, pool), None):
            yield source.problem(
                f"{says}, so it may not count everyone.",
                "Say whom it counts.",
                source.setting(f"Only those with {condition}", where=condition),
                source.confirming("It counts everyone", "everyone", [line]),
            )
            return


def _universes(
    line: str, words: list[str], columns: Sequence[LabelColumn], pool: Pool
) -> Iterator[str]:
    """Yield each condition in the title that would leave out someone whom the table counts."""
    used = {str(column.attribute): column for column in columns}
    for name in (name for name in pool.attributes if name not in used):
        for condition in _conditions(name, line, words, pool):
            frame = pool.frame([name, *used], "persons")
            outside = ~expressions.evaluate(condition, frame)
            for other, column in used.items():
                values = {value for match in column.matches.values() for value in match.values}
                outside = outside & np.asarray(frame[other].isin(values))
            if outside.any():
                yield condition


def _conditions(name: str, line: str, words: list[str], pool: Pool) -> Iterator[str]:
    own, column = pool.schema[name], name if name.isidentifier() else f"`{name}`"
    found = _AGES.search(line.casefold())
    if own.role == "age" and own.type in NUMERIC and found:
        if span := parse_range(found["aged"] or found["years"]):
            ends = {">" if is_closed(span.low) else ">=": span.low}
            ends["<=" if is_closed(span.high) else "<"] = span.high
            yield " and ".join(
                f"{column} {sign} {round(end, 6):g}"
                for sign, end in ends.items()
                if math.isfinite(end)
            )
    elif own.type not in NUMERIC and len(own.categories) <= _MAX_CATEGORIES:
        # A word just before the unit narrows it: employed persons, female population.
        before = next((words[:at] for at, word in enumerate(words) if unit_named(word)), [])
        for category in own.categories:
            label = bare_words(own.label_of(category)).split()
            if label and before[-len(label) :] == label and not TOTAL.are(label[0]):
                yield f"{column} == {category!r}"
