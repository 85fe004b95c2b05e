"""With no survey: a stand-in sample that has every combination of the tables' categories.

Its weights assume no tie between attributes, so the fit is the population of maximum entropy.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import Bools, Floats, sum_by
from popsynth.core.labels import match_labels
from popsynth.core.names import named, normalize_label, normalize_name
from popsynth.core.pool import codes
from popsynth.core.ranges import is_closed, is_lone, parse_ranges, span_a_life
from popsynth.core.schema import MISSING, Attribute
from popsynth.core.words import AGE, Words, role_named, sex_of, sexes
from popsynth.errors import InputError, Problem, Remedy, blaming, listing, raise_errors
from popsynth.inputs.controls.raw import RawControl, all_tables, unit_named
from popsynth.inputs.sample.read import Sample, read_sample
from popsynth.study.sections import SampleSettings
from popsynth.tables.frames import Frame
from popsynth.tables.marginals.sums import Sums

MAX_COMBINATIONS = 200_000
_UNNAMED = ("column", "row", "section", "sheet", "table")
_HOMES = Words("households? dwellings?")
_WEIGHT = "share of the tables"


@dataclass
class _Variable:
    """One attribute, with the columns that give it."""

    name: str
    columns: list[tuple[RawControl, str]] = field(default_factory=list)

    @property
    def labels(self) -> list[list[str]]:
        return [raw.labels[name].cat.categories.tolist() for raw, name in self.columns]

    def categories(self) -> list[str]:
        """Return the finest table's labels. If the tables' bands differ, cut at every end."""
        finest, spans = max(self.labels, key=len), [parse_ranges(own) for own in self.labels]
        are_bands = all(len(read) == len(own) for read, own in zip(spans, self.labels, strict=True))
        if not are_bands or len({*map(frozenset, self.labels)}) == 1:
            return finest
        ranges = [span for own in spans for span in own.values()]
        if all(map(is_lone, ranges)):
            return list({span: label for own in spans for label, span in own.items()}.values())
        whole = [(max(math.ceil(low), 0), _next_whole(high)) for low, high in ranges]
        pieces = pairwise(sorted({end for span in whole for end in span}))
        return [
            f"{low}+" if high == math.inf else f"{low}-{high - 1}" if high > low + 1 else str(low)
            for low, high in pieces
            if any(start <= low < end for start, end in whole)
        ]


def _next_whole(high: float) -> float:
    if high == math.inf:
        return high
    return math.floor(high) + 1 if is_closed(high) else math.ceil(high)


def stand_in(
    tables: Sequence[RawControl], settings: SampleSettings
) -> tuple[Sample, list[RawControl]]:
    """Return the stand-in sample, and the tables with their columns tied to its attributes."""
    raise_errors(filter(None, (_refusal(own) or _side_by_side(own) for own in tables)))
    variables = _variables(tables)
    if not variables:
        cause = "There is no sample, and no control has categories to make people from."
        raise InputError(Problem(cause, "Add either.", setting="sample.persons"))
    categories = {each.name: each.categories() for each in variables}
    if (count := math.prod(map(len, categories.values()))) > MAX_COMBINATIONS:
        cause = f"Its tables have {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}."
        raise InputError(Problem(cause, "Use fewer tables, or add a sample."))
    combined = pd.MultiIndex.from_product([*categories.values()], names=list(categories))
    frame = combined.to_frame(index=False).astype("category")
    counted = {table: _counted(table, variables, frame) for table in tables}
    weights = np.ones(len(frame))
    for each in variables:
        weights *= _shares(each, frame[each.name])
    for each in variables:
        # Those whom none of its tables counts, as children in a table of work by age, have none.
        is_asked = np.any([counted[table] for table, _ in each.columns], axis=0)
        frame[each.name] = frame[each.name].astype(str).where(is_asked, MISSING)
    rows = frame.astype(str).assign(**{_WEIGHT: weights}).groupby(list(frame), sort=False).sum()
    own = {"persons": Frame(rows, "the tables"), "weight": _WEIGHT, "attributes": list(frame)}
    sample = read_sample(settings.model_copy(update=own))
    problems = (_assumed(tables, variables),)
    sample = replace(sample, pool=replace(sample.pool, donors=None), problems=problems)
    return sample, [_tied(table, variables, is_part=not counted[table].all()) for table in tables]


def _refusal(table: RawControl) -> Problem | None:
    own = table.source.settings
    is_of_homes = _HOMES.within(f"{table.source.name} {table.about}") and not table.is_about_people
    unit = own.counts or table.unit or ("households" if is_of_homes else "persons")
    if unit == "households" or own.cells or table.source.measure:
        cause = "Without a sample, only persons can be made, and only from tables that count them."
        answers = [table.source.setting("It counts persons", counts="persons")] * bool(is_of_homes)
        return table.source.problem(cause, "Add a sample, or remove this table.", *answers)
    return None


def _side_by_side(table: RawControl) -> Problem | None:
    """Ask if the columns may be several tables, as shown by their words or by equal sums."""
    source = table.source
    name = max(table.labels, key=lambda own: table.labels[own].nunique(), default=None)
    if name is None or table.says_counts:
        return None
    name, heads = str(name), table.labels[name].cat.categories
    if homes := [head for head in heads if unit_named(head) == "households"]:
        less = source.leaving_out(f"Leave out {listing(homes)}", name, homes)
        return source.problem("Without a sample, only persons can be made.", "", less)
    counts = np.zeros((len(heads), len(table.rows)))
    np.add.at(counts, (codes(table.labels[name]), table.row), np.nan_to_num(table.values))
    nobody = np.zeros(len(heads), bool)
    runs = Sums(counts, nobody, ~nobody, subtotals=False).equal_runs(np.arange(len(heads)))
    if not runs or span_a_life(heads) or source.has_confirmed("one_table", heads):
        return None
    each = [Remedy(listing(heads[run], most=2), {("keep", name): [*heads[run]]}) for run in runs]
    return source.problem(
        f"Its columns make {len(runs)} sets with the same sum: {'; '.join(n.label for n in each)}.",
        "Say whether each set counts the same people.",
        all_tables(source, each),
        source.confirming("They are one table", "one_table", heads),
    )


def _variables(tables: Sequence[RawControl]) -> list[_Variable]:
    """Group the columns into attributes, by the same name, the same role or the same labels."""
    found: dict[str, _Variable] = {}
    owners: dict[object, str] = {}
    for table in tables:
        stated = table.source.settings.attributes
        for column in map(str, table.labels.columns):
            if (name := stated.get(named(column, stated) or "", column)) == "":
                continue
            labels = table.labels[column].cat.categories
            is_misnamed = name == column and AGE.within(name) and sexes(list(labels))
            if is_misnamed or name.rstrip(" 0123456789") in _UNNAMED:
                sheet = table.source.settings.layout.sheet
                role = "age" if span_a_life(labels) else "sex" if sexes(list(labels)) else ""
                name = role or table.variable or sheet or table.source.name
            keys: list[object] = [normalize_name(name), *(role_named(name) or ())[:1]]
            are_generic = labels.str.isdecimal().any() or "yes" in labels.str.lower()
            if len(labels) > 1 and not are_generic:
                keys.append(frozenset(sex_of(own) or normalize_label(own) for own in labels))
            taken = {n for n, each in found.items() if any(t is table for t, _ in each.columns)}
            name = next((owners[k] for k in keys if k in owners and owners[k] not in taken), name)
            name = f"{name} {column}" if name in taken else name
            owners = dict.fromkeys(keys, name) | owners
            found.setdefault(name, _Variable(name)).columns.append((table, column))
    return list(found.values())


def _counted(table: RawControl, variables: list[_Variable], frame: pd.DataFrame) -> Bools:
    """Mark the combinations that the table counts."""
    counted = np.ones(len(frame), bool)
    for each in variables:
        for name in (name for owner, name in each.columns if owner is table):
            labels = table.labels[name].cat.categories.tolist()
            matches = match_labels(labels, _attribute(frame[each.name]))
            if len(matches) == len(labels):
                counted &= frame[each.name].isin({v for m in matches.values() for v in m.values})
    if where := table.source.settings.where:
        with blaming(table.source.settings.file.name):
            counted &= expressions.evaluate(where, frame)
    return counted


def _attribute(column: "pd.Series[str]") -> Attribute:
    return Attribute(str(column.name), "persons", column.cat.categories)


def _shares(variable: _Variable, column: "pd.Series[str]") -> Floats:
    """Return the share of each row's category in the variable's first table."""
    table, name = variable.columns[0]
    totals = sum_by(codes(table.labels[name]), np.nan_to_num(table.values)) + 1
    shares = pd.Series(totals.mean(), column.cat.categories)
    matches = match_labels(variable.labels[0], _attribute(column))
    for label, total in zip(variable.labels[0], totals, strict=True):
        if label in matches and (values := list(matches[label].values)):
            shares[values] = total / len(values)
    return np.asarray(shares / shares.sum())[codes(column)]


def _tied(table: RawControl, variables: list[_Variable], *, is_part: bool) -> RawControl:
    settings = table.source.settings
    own = {name: each.name for each in variables for t, name in each.columns if t is table}
    covers_all = False if is_part and settings.covers_all is None else settings.covers_all
    edits = {"attributes": own | settings.attributes, "covers_all": covers_all}
    return replace(table, source=replace(table.source, settings=settings.model_copy(update=edits)))


def _assumed(tables: Sequence[RawControl], variables: list[_Variable]) -> Problem:
    pairs = [
        f"{one.name} and {other.name}"
        for one, other in combinations(variables, 2)
        if not {table for table, _ in one.columns} & {table for table, _ in other.columns}
    ]
    cause = "There is no sample, so the people are made from the tables alone."
    if not pairs:
        ties = " Ties among three attributes that no table has together are assumed absent."
        is_whole = any(len(table.labels.columns) >= len(variables) for table in tables)
        return Problem(cause + ties * (not is_whole), severity="note" if is_whole else "warning")
    unlinked = "; ".join(pairs[:12]) + "; and more" * (len(pairs) > 12)
    return Problem(
        f"{cause} No table links {unlinked}. In each zone these are assumed unrelated, but for "
        "what other attributes imply, so impossible combinations may occur.",
        "To keep a tie, add a table of both, or a sample.",
        severity="warning",
    )
