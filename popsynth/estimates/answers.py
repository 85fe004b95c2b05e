"""Answering a question of a run: the rows, what is set against what, and the table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from popsynth.core.arrays import Bools, Floats, Ints
from popsynth.core.geography import Geography, typed_years
from popsynth.core.pool import Pool
from popsynth.errors import InputError, Problem, listing
from popsynth.estimates.intervals import (
    MANY_RESPONDENTS,
    LayerInRows,
    Side,
    bounds,
    figures,
    projected,
)
from popsynth.estimates.layers import Domains, summing
from popsynth.estimates.prepared import Prepared
from popsynth.estimates.questions import level_of, on_run
from popsynth.estimates.tallies import Tally, attributes_of, tallies
from popsynth.study.questions import Question

MAX_ROWS = 10_000_000
MAX_CELLS = 5_000
USABLE_RESPONDENTS = 10
MAX_MARGIN = 0.5
"""Half an interval's width over its estimate. At 90%, that is a relative standard error of 30%."""
FIGURES = ("estimate", "low", "high", "respondents", "base", "beyond_doubt")


class Against(NamedTuple):
    """The run and year that an answer gives the change from."""

    prepared: Prepared
    year: str | None = None
    """Unset means the same year, or its only one."""


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    question: Question
    """With the run's own spelling of the level and of `by`."""
    table: pd.DataFrame
    """What `Run.estimate` gives."""
    records: Floats
    """For each row, the fewest households that any of its figures rests on."""
    prepared: Prepared
    against: Against | None

    @property
    def has_intervals(self) -> bool:
        return _have_surveys(self.prepared, self.against)

    @property
    def is_fixed(self) -> Bools:
        """The rows that follow from the controls, or from a scenario's levers."""
        return (self.table["low"] == self.table["high"]).to_numpy()

    @property
    def too_unsure(self) -> Bools:
        """The rows that should not be used. A change is usable if it is beyond doubt."""
        table = self.table
        if not self.has_intervals:
            return np.zeros(len(table), bool)
        is_weak = table["respondents"] < USABLE_RESPONDENTS
        if self.against:
            is_weak = ~table["beyond_doubt"].isin([True])
        else:
            is_weak |= table["high"] - table["low"] > 2 * MAX_MARGIN * table["estimate"].abs()
        return np.asarray(is_weak & ~self.is_fixed & table["estimate"].notna())


class _Year(NamedTuple):
    """One year's rows of an answer."""

    year: str
    zones: "pd.Index[str]"
    rows: list[Ints]
    """For the run and any other, each smallest zone's place in `zones`, or -1."""
    their_year: str


def answer(prepared: Prepared, question: Question, against: Against | None = None) -> Answer:
    """Answer with a row for each zone, target year and combination of `by` that occurs."""
    run = prepared.run
    question = on_run(question, run)
    if taken := [name for name in [*question.by, question.level] if name in FIGURES]:
        cause = f"The answer has a column {taken[0]} of its own."
        raise InputError(Problem(cause, "Rename it in the study."))
    sides = [prepared, *([against.prepared] if against else [])]
    has_intervals = _have_surveys(prepared, against)
    pools = [run.pool if prepared.shares_pool(side) else side.run.pool for side in sides]
    pools += [run.sample] if has_intervals else []
    distinct = list(dict.fromkeys(pools))
    found, cells = tallies(question, distinct)
    own = [found[distinct.index(pool)] for pool in pools]

    years = list(_years(prepared, question.level, against))
    if (size := sum(len(year.zones) for year in years) * len(cells)) > MAX_ROWS or (
        has_intervals and len(cells) > MAX_CELLS
    ):
        cause = f"That makes {size:,} rows, in {len(cells):,} combinations of categories."
        remedy = (
            f"The limits are {MAX_ROWS:,} and {MAX_CELLS:,}. Choose a wider level, or fewer values."
        )
        raise InputError(Problem(cause, remedy))
    measure = _with_intervals if has_intervals and len(cells) else _counted
    parts = [measure(sides, own, question, year) for year in years]
    columns = {name: np.concatenate([part[name].ravel() for part in parts]) for name in parts[0]}
    keys = _keys(years, cells, question.level, run.pool, run.geography)
    order = keys.index.to_numpy().argsort(kind="stable")
    records = columns.pop("records")[order]
    table = pd.concat([keys.reset_index(drop=True), _finished(columns, question)], axis=1)
    return Answer(question, table.take(order).reset_index(drop=True), records, prepared, against)


def _have_surveys(prepared: Prepared, against: Against | None) -> bool:
    return prepared.run.has_survey and (against is None or against.prepared.run.has_survey)


def _years(prepared: Prepared, level: str | None, against: Against | None) -> Iterator[_Year]:
    run = prepared.run
    years = [year for year in run.geography.by_year() if year == (run.year or year)]
    if against and against.prepared is prepared and against.year:
        years = [year for year in years if year != against.year] or years
    for year in years:
        zones, rows = _zones(run.geography, level, year, pd.Index([], dtype=object))
        if against is None:
            yield _Year(year, zones, [rows], "")
            continue
        other = against.prepared.run
        theirs = _their_year(year or "".join(run.geography.year_labels), against)
        zones, others = _zones(other.geography, level_of(level, other.geography), theirs, zones)
        yield _Year(year, zones, [rows, others], theirs)


def _their_year(year: str, against: Against) -> str:
    run = against.prepared.run
    years, asked = run.geography.by_year(), against.year or run.year
    if len(years) == 1 and (not against.year or against.year in run.geography.year_labels):
        return ""
    if (asked or year) not in years:
        cause = f"The run to compare with has no year {asked or year}".strip() + "."
        raise InputError(Problem(cause, f"It has {listing(run.geography.year_labels) or 'none'}."))
    if run.year and asked != run.year:
        cause = f"This is the year {run.year} alone, so it cannot be set against {asked}."
        raise InputError(Problem(cause, "Ask the whole run."))
    return asked or year


def _zones(
    geography: Geography, level: str | None, year: str, known: "pd.Index[str]"
) -> tuple["pd.Index[str]", Ints]:
    """Return the `known` zones and this year's others, and each smallest zone's position."""
    rows, labels = geography.rows_by([level])
    inside, names = geography.by_year()[year], pd.Index(labels, dtype=object)
    own = names[np.unique(rows[inside])]
    zones = known.append(own[~own.isin(known)])
    return zones, np.where(inside, zones.get_indexer(names)[rows], -1)


def _counted(
    sides: Sequence[Prepared], found: Sequence[Tally], _: Question, year: _Year
) -> dict[str, Floats]:
    values, records = [], []
    for side, tally, rows in zip(sides, found, year.rows, strict=False):
        weights = summing(rows, len(year.zones)).tocsr() @ side.weights
        top = (weights @ tally.of_candidates(tally.top)).toarray()
        if tally.among is not None:
            bottom = (weights @ tally.of_candidates(tally.among)).toarray()
            top = top / np.where(bottom > 0, bottom, np.nan)
        values.append(top)
        records.append((weights @ (tally.of_candidates(tally.counted) > 0)).toarray())
    unknown = dict.fromkeys(["low", "high", "respondents"], values[0] * np.nan)
    return _estimates(values) | unknown | {"records": _fewest(records)}


def _fewest(counts: Sequence[Floats]) -> Floats:
    """Return the smaller side's count, ignoring a side that has nobody, such as a new zone."""
    least = np.where(np.array(counts) > 0, counts, np.inf).min(axis=0)
    return np.where(np.isinf(least), 0, least)


def _estimates(values: Sequence[Floats]) -> dict[str, Floats]:
    if len(values) == 1:
        return {"estimate": values[0]}
    return {"estimate": values[0] - values[1], "base": values[1]}


def _with_intervals(
    sides: Sequence[Prepared], found: Sequence[Tally], question: Question, year: _Year
) -> dict[str, Floats]:
    main, of_sample = sides[0], found[-1]
    cuts = _cuts(sides, question.level, year)
    own = [Side(*pair) for pair in zip(cuts, found, strict=False)]
    values, variance = figures(own, of_sample, main.spread)
    if len(own) == 2 and year.year == year.their_year and main.shares_pool(sides[1]):
        variance[_has_same_people(sides, year)] = 0
    errors = [side.projection for side in sides]
    if not (len(errors) == 2 and errors[0] and errors[1] and errors[0].same_as(errors[1])):
        for error, side, rows, own_values in zip(errors, own, year.rows, values, strict=True):
            variance += projected(error, side, rows, own_values) if error else 0
    columns = _estimates(values)
    # Against its own base, a scenario's change is just the households that it added and removed.
    moved = None
    if len(own) == 2 and {*cuts[1]} < {*cuts[0]}:
        moved = Side([cut for cut in cuts[0] if cut not in cuts[1]], found[0])
    limits = _limits(main, own[0], question) if len(own) == 1 else (_least(moved, question), np.inf)
    low, high = bounds(columns["estimate"], variance, *limits)
    if len(own) == 2 and year.year == year.their_year and main.shares_targets(sides[1]):
        # Two runs of the same controls differ in what those fix only by their misses.
        low, high = np.where(variance > 0, [low, high], [np.minimum(low, 0), np.maximum(high, 0)])
    counts = [_respondents(side, of_sample, main) for side in filter(None, [*own, moved])]
    respondents = counts[-1][0] if moved else _fewest([count for count, _ in counts])
    records = _fewest([count for _, count in counts])
    return columns | {"low": low, "high": high, "respondents": respondents, "records": records}


def _has_same_people(sides: Sequence[Prepared], year: _Year) -> Bools:
    """Mark the rows where two runs have the same people, such as unchanged zones."""
    ours, theirs = (
        summing(rows, len(year.zones)).tocsr() @ side.weights
        for side, rows in zip(sides, year.rows, strict=True)
    )
    return np.asarray(abs(ours - theirs).sum(axis=1) == 0)


def _cuts(sides: Sequence[Prepared], level: str | None, year: _Year) -> list[list[LayerInRows]]:
    """Return each side's layers. A layer that both share is one object, so its error cancels."""
    main = sides[0]
    if len(sides) == 1:
        return [main.cuts(level, year.year, year.rows[0])]
    other = sides[1]
    if year.their_year == year.year and (shared := main.layers_with(other)):
        base = main.cuts(level, year.year, year.rows[0])[0]
        made = {own: replace(base, layer=own) for layers in shared for own in layers}
        return [[(made | {base.layer: base})[own] for own in layers] for layers in shared]
    alike = main.area_names.equals(other.area_names)
    areas = [side.areas * alike for side in sides]
    inside = [
        s.run.geography.by_year()[y]
        for s, y in zip(sides, (year.year, year.their_year), strict=True)
    ]
    domains = Domains.shared(list(zip(year.rows, areas, inside, strict=True)))
    layers = (
        main.layers,
        other.layers_on(main.run.pool) if main.shares_pool(other) else other.layers,
    )
    return [
        [LayerInRows(layer, own_domains, own_areas, main.spread) for layer in own]
        for own, own_domains, own_areas in zip(layers, domains, areas, strict=True)
    ]


def _limits(
    main: Prepared, side: Side, question: Question
) -> tuple[float | Floats, float | Floats]:
    """Return a figure's lowest and highest possible values, such as 0 and its row's total."""
    if question.mean:
        return _range_of_amounts(side.tally, question)
    if question.share or main.projection:
        return 0, 1 if question.share else np.inf
    sizes, domains = side.tally.sizes, side.cuts[0].domains
    totals = np.zeros(domains.count)
    for part in (part for cut in side.cuts for part in cut.parts):
        is_open = part.regression.residuals(sizes[:, None]).any()
        totals += domains.to_rows @ (part.weights @ sizes) + np.where(
            part.rows & is_open, np.inf, 0
        )
    return 0, totals[:, None]


def _range_of_amounts(tally: Tally, question: Question) -> tuple[Floats, Floats]:
    """Return each cell's range of the amount, which is narrower if people are picked by it."""
    assert question.mean
    assert tally.amounts is not None
    numbers = pd.Series(tally.pool.schema[question.mean].numbers)
    ends = np.tile([numbers.min(), numbers.max()], (tally.width, 1))
    if question.mean in attributes_of(question.model_copy(update={"mean": None}), tally.pool):
        for cell, own in enumerate(np.split(tally.amounts.data, tally.amounts.indptr[1:-1])):
            if len(own) >= MANY_RESPONDENTS:
                ends[cell] = own.min(), own.max()
    # Two digits, rounded outward, so that no bound is one respondent's exact amount.
    step = 10 ** (np.floor(np.log10(np.where(ends == 0, 1, np.abs(ends)))) - 1)
    steps = (ends / step).round(9)
    return (np.floor(steps) * step)[:, 0].round(9), (np.ceil(steps) * step)[:, 1].round(9)


def _least(moved: Side | None, question: Question) -> float | Floats:
    """Return the lowest possible change: 0 for a count in a row that nobody left."""
    if moved is None or question.mean or question.share:
        return -np.inf
    left = sum((part.weights < 0).sum(axis=1) for cut in moved.cuts for part in cut.parts)
    return np.where(moved.cuts[0].domains.to_rows @ left > 0, -np.inf, 0)[:, None]


def _respondents(side: Side, of_sample: Tally, main: Prepared) -> tuple[Floats, Floats]:
    """Return how many respondents, and how many survey households, each figure rests on."""
    domains = side.cuts[0].domains
    counted = of_sample.of_candidates(of_sample.counted)
    if side.tally.pool is of_sample.pool:
        first, *others = (part.weights for cut in side.cuts for part in cut.parts)
        weights = sum(others, first)
        # A candidate is in one sample area, so in at most one piece of a row.
        used = csr_array(
            (np.abs(weights.data) > 1e-9, weights.indices, weights.indptr), weights.shape
        )
        both = domains.to_rows @ (used.astype(float) @ hstack([counted, counted > 0], "csr"))
        respondents, records = np.hsplit(both.toarray(), 2)
        return respondents, records
    by_area, areas = (
        main.survey.by_area,
        domains.to_rows @ csr_array(summing(domains.area_of_piece, len(main.area_names)).T),
    )
    return (areas @ (by_area @ counted)).toarray(), (areas @ (by_area @ (counted > 0))).toarray()


def _keys(
    years: Sequence[_Year], cells: pd.DataFrame, level: str | None, pool: Pool, geography: Geography
) -> pd.DataFrame:
    """The columns that say what each row is. The index numbers the zones."""
    zones = np.concatenate([year.zones for year in years])
    row, cell = np.divmod(np.arange(len(zones) * len(cells)), max(len(cells), 1))
    keys: dict[str, Any] = {level: zones[row]} if level else {}
    if geography.years is not None:
        labels = [year.year or geography.year_labels[0] for year in years]
        each = np.repeat(labels, [len(year.zones) for year in years]).astype(object)
        keys[str(geography.years.name)] = typed_years(pd.Series(each[row]))
    for name, column in cells.items():
        attribute = pool.schema[str(name)].holding(str(name), "persons", column.cat.categories)
        keys[str(name)] = attribute.typed(column.take(cell))
    return pd.DataFrame(keys, index=pd.RangeIndex(len(row))).set_axis(pd.factorize(zones)[0][row])


def _finished(columns: dict[str, Floats], question: Question) -> pd.DataFrame:
    """Make the table of figures, with whole counts and `beyond_doubt` for a change."""
    table = pd.DataFrame({name: columns[name] for name in FIGURES if name in columns})
    is_count = not (question.mean or question.share)
    for name, column in table.items():
        if (is_count or name == "respondents") and column.notna().all():
            table[name] = column.round().astype(np.int64)
    if "base" in table:
        noise = 1e-9 * table["base"].abs()
        doubtless = (table["low"] > noise) | (table["high"] < -noise)
        table["beyond_doubt"] = doubtless if table["low"].notna().any() else pd.NA
    return table
