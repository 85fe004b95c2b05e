"""The steps from a file to its marginals."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats
from popsynth.core.names import named, normalize_name
from popsynth.core.words import TOTAL
from popsynth.errors import InputError, Problem, blaming, listing, located
from popsynth.tables import words
from popsynth.tables.formats import read_sheets
from popsynth.tables.frames import Frame, as_input
from popsynth.tables.layout import Layout, question
from popsynth.tables.marginals.choice import choose
from popsynth.tables.marginals.counts import are_counts, check_cells, is_percent, read_values
from popsynth.tables.marginals.dimension import Dimension, find_axes, give_names
from popsynth.tables.marginals.pieces import Cells, Part, join
from popsynth.tables.marginals.subtotals import mark_totals
from popsynth.tables.marginals.zone_column import describe, guess_zone, join_zones, zone_above
from popsynth.tables.words import holds_years

_MAX_ANSWERS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Marginals:
    """One entry a cell, in the file's order. Margins of error, percentages and such are gone."""

    name: str
    """The file's name."""
    labels: pd.DataFrame
    """A text categorical for the zone and for each of `dimensions`, `details` and `fixed`."""
    values: Floats
    """NaN where suppressed, empty or in error."""
    is_percent: bool
    """Whether it holds nothing but numbers with a % sign."""
    is_tidy: bool
    """Whether the values are in one column named `count`."""
    is_wide: bool
    """Whether the values are in several columns."""
    is_total: Bools
    """Totals, subtotals and labels that overlap others. The other cells count nobody twice."""
    place: Callable[[int], str]
    """Where a cell is in the file: `row 14`, or `row 14, column C`."""
    zone: str | None
    parts: tuple[str, ...]
    """The columns that place a zone, widest first: its state, its county, itself."""
    is_joined: bool
    """Whether `zone` was made of them, and is not in the file."""
    dimensions: tuple[str, ...]
    """What the counts are broken down by, beside the zone."""
    details: Mapping[str, str]
    """Columns that only describe the zone or a dimension (its name, its county), and which."""
    fixed: Mapping[str, str]
    """Columns with one label throughout that select no category: the year, the unit."""
    totals: Mapping[str, list[str]]
    """The labels that are totals, as `Layout.totals` would give them."""
    choices: Mapping[str, pd.Index]
    """Every column's labels, before `Layout.keep`."""
    sheets: tuple[str, ...]
    """All the file's sheets, if it has several."""
    title: str
    problems: tuple[Problem, ...]
    """Errors (cells that are negative, repeated or no number), warnings and notes."""
    questions: tuple[Problem, ...]
    """Errors for what could be read in several ways. Their remedies apply to the `Layout`."""

    def __repr__(self) -> str:
        names = listing([*filter(None, [self.zone]), *self.dimensions]) or "nothing"
        return f"<Marginals {self.name}: {len(self.values):,} cells, by {names}>"

    def tidy(self, cells: int | None = None) -> pd.DataFrame:
        """One row a cell, or for the first `cells`: `zone`, the labels, `count` and `is_total`."""
        names = {name: f"{name} label" for name in ("zone", "count", "is_total")}
        frame = self.labels[:cells].rename(columns=names | {self.zone: "zone"})
        return frame.assign(count=self.values[:cells], is_total=self.is_total[:cells])

    def summary(self) -> list[str]:
        """What was understood, in a few lines."""
        counted = ~self.is_total

        def labels(name: str) -> str:
            column = self.labels[name].cat
            used = column.categories[pd.unique(column.codes.to_numpy()[counted])]
            return f"{len(used):,} in {name} ({listing(used, most=3)})."

        lines = [f"Zones: {labels(self.zone) if self.zone else 'none.'}"]
        lines += [f"Categories: {labels(name)}" for name in self.dimensions]
        for name, totals in self.totals.items():
            lines.append(
                f"Totals in {name}: {listing((t or '(missing)' for t in totals), most=4)}."
            )
        whole = f"{np.nansum(self.values[counted]):,.0f}"
        if year := next((n for n in self.dimensions if holds_years(n, self.labels[n])), None):
            sums = pd.Series(self.values * counted).groupby(self.labels[year], observed=True).sum()
            whole = listing((f"{total:,.0f} in {when}" for when, total in sums.items()), most=4)
        return [*lines, f"Without totals, {counted.sum():,} cells add up to {whole}."]


def read_marginals(
    path: Path | str | Frame | pd.DataFrame,
    layout: Layout | None = None,
    *,
    attributes: Collection[str] = (),
    levels: Collection[str] = (),
) -> Marginals:
    """Read a tidy table or an office's export. `InputError` means that no table could be read.

    Parameters
    ----------
    path
        A file of counts, or a DataFrame.
    layout
        Corrections to the reading.
    attributes, levels
        The names of the sample's attributes and the crosswalk's levels, which improve the guesses.

    Returns
    -------
    Marginals
        `tidy()` gives the cells. Answer any `questions` before you rely on them.

    Examples
    --------
    >>> table = read_marginals(pd.DataFrame({"Ward": ["Ashby"], "Males": [120], "Females": [130]}))
    >>> table.tidy()["count"].tolist()
    [120.0, 130.0]
    """
    path = as_input(path)
    with blaming(path.name):
        return _read(path, layout or Layout(), attributes, levels)


def _read(
    path: Path | Frame, layout: Layout, attributes: Collection[str], levels: Collection[str]
) -> Marginals:
    problems: list[Problem] = []
    known, places = (
        frozenset(map(normalize_name, attributes)),
        frozenset(map(normalize_name, levels)),
    )
    sheets = read_sheets(path)
    pieces = choose(sheets, layout, known | places, problems)
    is_tidy = pieces[0].block.roles.is_tidy
    cells = join(pieces, path.name)
    cells.dimensions.extend(zone_above(pieces[0].titles, cells.dimensions, known))
    give_names(cells.dimensions)
    parts, whole = join_zones(cells.dimensions, layout.zone, places)
    if whole:
        cells.dimensions.insert(0, whole)
        layout = layout.updated({"zone": whole.name})
        problems.append(
            Problem(
                f"Each zone is given by {listing(own.name for own in parts)} together.",
                severity="note",
            )
        )
    choices = {own.name: own.labels.categories for own in cells.dimensions}
    layout = _spelt_as_in(cells, layout, problems)

    values = read_values(cells, layout, is_tidy, problems)
    kept = _kept(cells, layout) & (is_tidy or are_counts(cells, values, layout, problems))
    if not kept.any():
        raise InputError(Problem("No cell has all the labels to keep.", "Keep more of them."))
    if not kept.all():
        cells, values = cells.take(np.flatnonzero(kept)), values[kept]
    cells.dimensions[:] = [own for own in cells.dimensions if not own.blank.all()]
    check_cells(cells, values, problems)

    axes = find_axes(cells.dimensions)
    if layout.zone is None:
        zone = guess_zone(cells.dimensions, axes, known, places, None if is_tidy else problems)
    else:
        zone = next((own for own in cells.dimensions if own.name == layout.zone), None)
    is_total, totals = mark_totals(cells, values, axes, zone, layout, is_tidy, problems)
    zone, described = describe(axes, zone, ~is_total, layout, is_tidy, known)
    if zone:
        # A state that is the same in every row still tells a town from its namesakes elsewhere.
        wider = (own for own in parts if own is not zone and (whole or own.size == 1))
        described |= {own.name: zone.name for own in wider}
    rest = [own for own in cells.dimensions if own is not zone and own.name not in described]
    fixed = {own.name: own.labels[0] for own in rest if _is_fixed(own, layout, known)}
    dimensions = [own for own in rest if own.name not in fixed]
    title = _title(pieces[0])
    _ask_date(dimensions, layout, known, problems)
    if layout.scale is None:
        _ask_scale([title, *fixed.values()], problems)
    if unknown := int(np.isnan(values[~is_total]).sum()):
        problems.append(
            Problem(
                f"Suppressed or empty cells are unknown, not zero: {unknown:,} here.",
                severity="note",
            )
        )
    ordered = [*([zone] if zone else []), *(own for own in cells.dimensions if own is not zone)]
    return Marginals(
        name=path.name,
        labels=pd.DataFrame({own.name: own.labels for own in ordered}, pd.RangeIndex(len(cells))),
        values=values * (layout.scale or 1),
        is_percent=is_percent(cells, values, ~is_total),
        is_tidy=is_tidy,
        is_wide=cells.is_wide,
        is_total=is_total,
        place=cells.place,
        zone=zone.name if zone else None,
        parts=tuple(o.name for o in parts if zone and described.get(o.name, o.name) == zone.name),
        is_joined=whole is not None,
        dimensions=tuple(own.name for own in dimensions),
        details=described,
        fixed=fixed,
        totals=totals,
        choices=choices,
        sheets=tuple(sheet.name for sheet in sheets if sheet.name),
        title=title,
        problems=tuple(located((p for p in problems if not p.remedies), path.name)),
        questions=tuple(located((p for p in problems if p.remedies), path.name)),
    )


def _spelt_as_in(cells: Cells, layout: Layout, problems: list[Problem]) -> Layout:
    """The layout with its names and labels as the file spells them."""
    dimensions = {own.name: own for own in cells.dimensions}

    def spelt(names: list[str], among: Collection[str], what: str) -> list[str]:
        found = [named(name, among) for name in names]
        if None in found:
            cause = f'The corrections name "{names[found.index(None)]}", which is not {what}.'
            raise InputError(Problem(cause, f"Choose among {listing(among)}."))
        return list(map(str, found))

    def labels(chosen: Mapping[str, list[str]]) -> dict[str, list[str]]:
        names = spelt(list(chosen), dimensions, "one of its dimensions")
        return {
            name: spelt(own, dimensions[name].labels.categories, f"a label of {name}")
            for name, own in zip(names, chosen.values(), strict=True)
        }

    zone = layout.zone and spelt([layout.zone], dimensions, "one of its dimensions")[0]
    changes = {"zone": zone, "keep": labels(layout.keep), "totals": labels(layout.totals)}
    return layout.model_copy(update=changes)


def _kept(cells: Cells, layout: Layout) -> Bools:
    """The cells that `layout.keep` allows."""
    kept = np.ones(len(cells), bool)
    for own in cells.dimensions:
        if own.name in layout.keep:
            kept &= own.where(own.labels.categories.isin(layout.keep[own.name]))
    return kept


def _is_fixed(dimension: Dimension, layout: Layout, attributes: frozenset[str]) -> bool:
    """Whether a dimension has one label, which selects no category."""
    if dimension.size > 1:
        return False
    label = dimension.labels[0]
    if normalize_name(dimension.name) in attributes:
        return TOTAL.within(label)
    is_all = TOTAL.within(label) or words.PERHAPS_TOTAL.within(label)
    selects = dimension.name in layout.keep or dimension.is_sex or dimension.is_age
    return dimension.is_time or is_all or not selects


def _title(part: Part) -> str:
    return part.block.grid.sheet.title or "\n".join(" ".join(line) for line in part.titles)


def _ask_date(
    dimensions: list[Dimension], layout: Layout, attributes: frozenset[str], problems: list[Problem]
) -> None:
    for own in dimensions:
        if (
            own.is_time
            and own.name not in layout.keep
            and normalize_name(own.name) not in attributes
        ):
            dates = sorted(own.labels.categories, reverse=True)
            answers = {date: {"keep": {own.name: [date]}} for date in dates[:_MAX_ANSWERS] if date}
            answers["All of them"] = {"keep": {own.name: dates}}
            problems.append(
                question(
                    f"It has counts for {listing(dates, most=3)}. Which are to be used?", answers
                )
            )


def _ask_scale(texts: list[str], problems: list[Problem]) -> None:
    lines = (line for text in texts for line in text.splitlines())
    if line := next(filter(words.THOUSANDS.within, lines), None):
        answers = {"In thousands": {"scale": 1000}, "As they stand": {"scale": 1}}
        problems.append(question(f'It says "{line[:80]}". Are the counts in thousands?', answers))
