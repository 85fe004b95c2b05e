"""Marking the cells that are totals, so that the rest count nobody twice."""

import numpy as np

from popsynth.arrays import Bools, Floats, group_rows
from popsynth.tables import numbers, words
from popsynth.tables.layout import Layout
from popsynth.tables.marginals.axis import Axis
from popsynth.tables.marginals.cells import Cells
from popsynth.tables.marginals.dimension import SECTION, Dimension
from popsynth.tables.marginals.findings import Findings
from popsynth.tables.marginals.grid import DASH
from popsynth.tables.marginals.totals import Totals


def mark_totals(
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
    is_parent = _parents(axes, values)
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


def _parents(axes: list[Axis], values: Floats) -> Bools:
    """The cells with blank labels that stand for all the cells with labels there."""
    dimensions = [own for axis in axes for own in axis.dimensions]
    gapped = [own for own in dimensions if own.blank.any() and own.source != SECTION]
    found = np.zeros(len(values), bool)
    if not gapped:
        return found
    patterns, examples = group_rows((own.blank.astype(np.int8) for own in gapped), len(values))
    for pattern, example in enumerate(examples):
        if not (blank := [own for own in gapped if own.blank[example]]):
            continue
        groups, _ = group_rows((own.codes for own in dimensions if own not in blank), len(values))
        is_outline = all(own.is_level for own in blank)
        children = (np.any if is_outline else np.all)([~own.blank for own in blank], axis=0)
        sums = np.bincount(groups, np.nan_to_num(values) * children)[groups]
        cells = (patterns == pattern) & (np.bincount(groups, children)[groups] > 0)
        known = cells & (values > 0)
        agree = np.abs(values - sums)[known] <= 0.02 * values[known] + 1
        if is_outline or (known.any() and agree.mean() >= 0.8):
            found |= cells
        is_whole = all(any(axis.dimensions == [own] for axis in axes) for own in blank)
        for axis in axes if is_whole and not is_outline else []:
            # A pivot table writes `North Total` in one column and leaves the next ones blank.
            if not any(own in blank for own in axis.dimensions):
                found |= (patterns == pattern) & axis.worded(words.TOTAL.within)[axis.codes]
    return found
