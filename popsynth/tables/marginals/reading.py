"""The steps from a file to its marginals."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.arrays import Bools, Floats
from popsynth.errors import listing
from popsynth.tables import numbers, words
from popsynth.tables.formats import read_sheets
from popsynth.tables.layout import Layout
from popsynth.tables.marginals.cells import Cells, Part, join
from popsynth.tables.marginals.choice import choose
from popsynth.tables.marginals.dimension import Dimension, give_names
from popsynth.tables.marginals.findings import Findings
from popsynth.tables.marginals.grid import DASH
from popsynth.tables.marginals.result import Marginals
from popsynth.tables.marginals.totals import Axis, Totals, find_axes, parents
from popsynth.tables.marginals.values import are_counts, check_cells, read_values
from popsynth.tables.marginals.zones import details, guess_zone, is_attribute
from popsynth.tables.text import plain

_MOST_ANSWERS = 60


def read_marginals(
    path: Path | str,
    layout: Layout | None = None,
    *,
    attributes: Collection[str] = (),
    levels: Collection[str] = (),
) -> Marginals:
    """Read a tidy table or an office's export. `InputError` means that no table could be read.

    The names of the sample's `attributes` and of the crosswalk's `levels` improve the guesses.
    """
    path, layout = Path(path), layout or Layout()
    findings = Findings(path.name)
    known, places = frozenset(map(plain, attributes)), frozenset(map(plain, levels))
    sheets = read_sheets(path)
    parts = choose(sheets, layout, known | places, findings)
    is_tidy = parts[0].block.roles.is_tidy
    cells = join(parts, path.name)
    give_names(cells.dimensions)
    choices = {own.name: own.labels.categories for own in cells.dimensions}
    layout = _spelt_as_in(cells, layout, findings)

    values = read_values(cells, layout, is_tidy, findings)
    kept = _kept(cells, layout) & (is_tidy or are_counts(cells, values, layout, findings))
    if not kept.any():
        raise findings.refusal("No cell has all the labels to keep.", "Keep more of them.")
    if not kept.all():
        cells, values = cells.take(np.flatnonzero(kept)), values[kept]
    cells.dimensions[:] = [own for own in cells.dimensions if not own.blank.all()]
    check_cells(cells, values, findings)
    values[values < 0] = np.nan

    axes = find_axes(cells.dimensions)
    if layout.zone is None:
        zone = guess_zone(cells.dimensions, axes, known, places, None if is_tidy else findings)
    else:
        zone = next((own for own in cells.dimensions if own.name == layout.zone), None)
    is_total, totals = _mark_totals(cells, values, axes, zone, layout, is_tidy, findings)
    zone, described = _describe(axes, zone, ~is_total, layout, is_tidy, known)
    rest = [own for own in cells.dimensions if own is not zone and own.name not in described]
    fixed = {own.name: own.labels[0] for own in rest if _is_fixed(own, layout, known)}
    dimensions = [own for own in rest if own.name not in fixed]
    title = _title(parts[0])
    _ask_date(dimensions, layout, known, findings)
    _ask_scale([title, *fixed.values()], layout, findings)
    if unknown := int(np.isnan(values[~is_total]).sum()):
        findings.note(f"Suppressed or empty cells are unknown, not zero: {unknown:,} here.")
    ordered = [*([zone] if zone else []), *(own for own in cells.dimensions if own is not zone)]
    return Marginals(
        name=path.name,
        labels=pd.DataFrame({own.name: own.labels for own in ordered}, pd.RangeIndex(len(cells))),
        values=values * (layout.scale or 1),
        is_total=is_total,
        place=cells.place,
        zone=zone.name if zone else None,
        dimensions=tuple(own.name for own in dimensions),
        details=described,
        fixed=fixed,
        totals=totals,
        choices=choices,
        sheets=tuple(sheet.name for sheet in sheets if sheet.name),
        title=title,
        problems=tuple(findings.problems),
        questions=tuple(findings.questions),
    )


def _spelt_as_in(cells: Cells, layout: Layout, findings: Findings) -> Layout:
    """The layout with its names and labels as the file spells them."""
    dimensions = {own.name: own for own in cells.dimensions}

    def spelt(names: list[str], among: Collection[str], what: str) -> list[str]:
        own = {plain(name): name for name in among} | {name: name for name in among}
        for name in names:
            if name not in own and plain(name) not in own:
                cause = f'The corrections name "{name}", which is not {what}.'
                raise findings.refusal(cause, f"Choose among {listing(among)}.")
        return [own[name] if name in own else own[plain(name)] for name in names]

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
    kept = np.ones(len(cells), bool)
    for own in cells.dimensions:
        if own.name in layout.keep:
            kept &= own.where(own.labels.categories.isin(layout.keep[own.name]))
    return kept


def _mark_totals(
    cells: Cells,
    values: Floats,
    axes: list[Axis],
    zone: Dimension | None,
    layout: Layout,
    is_tidy: bool,
    findings: Findings,
) -> tuple[Bools, dict[str, list[str]]]:
    """Which cells are totals, and their labels. Dashes that prove to be zeros are set so."""
    dashes = numbers.matches(cells.text.labels, DASH)[cells.text.codes]
    is_parent = parents(cells.dimensions, values)
    summed = np.where(dashes | is_parent, 0, values)
    is_total, labels, proofs = is_parent.copy(), {}, []
    for axis in axes:
        if given := [own for own in axis.dimensions if own.name in layout.totals]:
            for own in given:
                is_total |= own.where(own.labels.categories.isin(layout.totals[own.name]))
                labels[own.name] = layout.totals[own.name]
        elif not axis.main.is_time:
            declared, is_zone = cells.sheets[0].totals, zone in axis.dimensions
            totals = Totals(axis, axis.counts(summed), is_zone, is_tidy, declared, findings)
            marked, whole = totals.find()
            is_total |= marked[axis.codes]
            labels[axis.main.name] = axis.names(np.flatnonzero(marked))
            if whole is not None and dashes.any():
                proofs += _add_up(axis, summed, marked, whole, dashes)
    if dashes.any():
        dash = layout.dash or ("zero" if proofs and all(proofs) else None)
        values[dashes & (dash == "zero")] = 0
        if dash is None and (not cells.is_wide or _shares_row(cells, dashes, values)):
            answers = {"Zero": {"dash": "zero"}, "Unknown": {"dash": "unknown"}}
            place = cells.place(int(dashes.argmax()))
            findings.ask(f"Does a dash, as in {place}, mean zero or unknown?", answers)
    return is_total, {name: own for name, own in labels.items() if own}


def _add_up(axis: Axis, values: Floats, marked: Bools, whole: int, dashes: Bools) -> list[bool]:
    """For each line with a dash in it, whether it adds up with the dash as zero."""
    is_part = ~marked[axis.codes]
    parts = np.bincount(axis.lines, np.where(is_part, values, 0))
    total = np.bincount(axis.lines, np.where(axis.codes == whole, values, 0))
    lines = (np.bincount(axis.lines, dashes & is_part) > 0) & (total > 0) & ~np.isnan(parts)
    return list(np.isclose(parts, total)[lines])


def _shares_row(cells: Cells, dashes: Bools, values: Floats) -> bool:
    """Whether some dash stands beside a number. A row of nothing else is a zone with no data."""
    rows = cells.places[:, 0].astype(np.int64) << 32 | cells.places[:, 1]
    return bool(np.isin(rows[dashes], rows[~np.isnan(values)]).any())


def _describe(
    axes: list[Axis],
    zone: Dimension | None,
    counted: Bools,
    layout: Layout,
    is_tidy: bool,
    attributes: frozenset[str],
) -> tuple[Dimension | None, dict[str, str]]:
    """The finest of the zone's dimensions, and what each dimension that adds nothing describes."""
    described = {}
    for axis in axes:
        main, is_zone = axis.main, zone in axis.dimensions
        if is_zone:
            assert zone
            places = [own for own in axis.dimensions if not is_attribute(own, attributes)]
            finest = max([zone, *places], key=lambda own: len(np.unique(own.codes[counted])))
            main = zone = zone if layout.zone else finest
        for own in details(axis, main, counted) if is_zone or not is_tidy else []:
            selects = plain(own.name) in attributes or (is_zone and is_attribute(own, attributes))
            if not selects or (is_zone and axis.others):
                described[own.name] = main.name
    return zone, described


def _is_fixed(dimension: Dimension, layout: Layout, attributes: frozenset[str]) -> bool:
    """Whether a dimension has one label, which selects no category."""
    if dimension.size > 1:
        return False
    label = dimension.labels[0]
    if plain(dimension.name) in attributes:
        return words.TOTAL.within(label)
    is_all = words.TOTAL.within(label) or words.PERHAPS_TOTAL.within(label)
    selects = dimension.name in layout.keep or dimension.is_sex or dimension.is_age
    return dimension.is_time or is_all or not selects


def _title(part: Part) -> str:
    return part.block.grid.sheet.title or "\n".join(" ".join(line) for line in part.titles)


def _ask_date(
    dimensions: list[Dimension], layout: Layout, attributes: frozenset[str], findings: Findings
) -> None:
    for own in dimensions:
        if own.is_time and own.name not in layout.keep and plain(own.name) not in attributes:
            dates = sorted(own.labels.categories, reverse=True)
            answers = {date: {"keep": {own.name: [date]}} for date in dates[:_MOST_ANSWERS]}
            answers["All: they are categories"] = {"keep": {own.name: dates}}
            findings.ask(
                f"It has counts for {listing(dates, most=3)}. Which are to be used?", answers
            )


def _ask_scale(texts: list[str], layout: Layout, findings: Findings) -> None:
    lines = (line for text in texts for line in text.splitlines())
    if layout.scale is None and (line := next(filter(words.THOUSANDS.within, lines), None)):
        answers = {"In thousands": {"scale": 1000}, "As they stand": {"scale": 1}}
        findings.ask(f'It says "{line[:80]}". Are the counts in thousands?', answers)
