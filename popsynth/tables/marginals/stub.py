"""Makes dimensions of the labels at a table's side, with their blanks, headings and indents."""

import re

import numpy as np

from popsynth.core.arrays import Bools, Ints, group_rows
from popsynth.tables import words
from popsynth.tables.marginals.blocks import Block
from popsynth.tables.marginals.dimension import NUMBERED, SECTION, Dimension, categorical, repeats
from popsynth.tables.marginals.grid import EMPTY, SUPPRESSED, TEXT, column_name
from popsynth.tables.read import respell

_NUMBERED = re.compile(
    r"(?i)(?P<number>\d+)_(variable|merkmal|(?P<labels>variable_attribute|auspraegung))"
    r"_((?P<code>code)|label)"
)


def row_dimensions(block: Block, rows: Ints) -> tuple[Ints, list[Dimension]]:
    """Return those of `rows` that hold counts, and the dimensions that label them."""
    grid, roles = block.grid, block.roles
    names = {column: column_name(grid, block.header, column) for column in roles.labels}
    if len(rows) > 1 and _is_units(block, rows[0]):
        rows = rows[1:]
    is_heading = _headings(block, rows)
    if is_heading[0] and is_heading.sum() == 1 and _names_labels(block, rows[0], names):
        names = {column: grid.text(rows[0], column) for column in roles.labels}
        rows, is_heading = rows[1:], is_heading[1:]
    kept = rows[~is_heading]
    columns = {str(column): grid.columns[column].take(kept) for column in roles.labels}
    respell(columns, grid.sheet.separator)
    dimensions = [Dimension(names[c], columns[str(c)].categorical()) for c in roles.labels]
    dimensions = [part for dimension in dimensions for part in _unpacked(dimension)]
    dimensions = _self_named(dimensions)
    sections = _sections(block, rows, is_heading)
    _fill_down(dimensions, sections)
    if not roles.labels and len(kept) > 1 and len(roles.values) > 1:
        dimensions = [Dimension("zone", categorical(map(str, range(1, len(kept) + 1))), NUMBERED)]
    if len(roles.labels) == len(dimensions) > 0 and not roles.is_tidy:
        indents = grid.indents(roles.labels[-1], kept)
        dimensions[-1:] = _outline(dimensions[-1], indents, [*sections, *dimensions[:-1]])
    return kept, [*sections, *dimensions]


def _is_units(block: Block, row: int) -> bool:
    """Tell whether a row has marks such as dashes, and neither labels nor numbers."""
    kinds = block.grid.kinds[row]
    return SUPPRESSED in kinds and bool(np.isin(kinds, (EMPTY, SUPPRESSED)).all())


def _headings(block: Block, rows: Ints) -> Bools:
    """Mark the rows that have words and no counts, unless their counts are only missing."""
    grid, roles = block.grid, block.roles
    values = grid.kinds[rows][:, roles.values]
    labels = np.count_nonzero(grid.kinds[rows][:, roles.labels], axis=1)
    wordy = ~grid.numeric[rows][:, roles.values].any(axis=1) & (values == TEXT).any(axis=1)
    is_heading: Bools = (wordy & (labels == 0)) | (~values.any(axis=1) & (labels <= 1))
    if len(roles.labels) == 1:
        codes = grid.columns[roles.labels[0]].codes[rows]
        is_zone = words.ZONE.within(column_name(grid, block.header, roles.labels[0]))
        lists_zones = is_zone and not is_heading[0] and np.bincount(codes).max() == 1
        is_label = roles.is_tidy or lists_zones or np.isin(codes, codes[~is_heading])
        is_heading &= (labels == 0) | np.logical_not(is_label)
    if not values[0].any() and not roles.is_tidy:
        is_heading[0] |= not any(grid.recurs(rows[0], column, rows) for column in roles.labels)
    return is_heading


def _names_labels(block: Block, row: int, names: dict[int, str]) -> bool:
    """Tell whether a lone heading under the header is the names of the columns of labels."""
    cells = [block.grid.text(row, column) for column in names]
    is_zone = any(map(words.ZONE.within, cells))
    return all(cells) and (len(cells) > 1 or is_zone or not any(names.values()))


def _sections(block: Block, rows: Ints, is_heading: Bools) -> list[Dimension]:
    """Return the headings over each row. Headings in a run are levels, outermost first."""
    at = np.flatnonzero(is_heading)
    if not len(at):
        return []
    runs = np.split(at, np.flatnonzero(np.diff(at) > 1) + 1)
    paths = [[""] * min(max(map(len, runs)), 3)]
    for run in runs:
        texts = [" ".join(dict.fromkeys(_cells(block, rows[row]))) for row in run[-3:]]
        paths.append(paths[-1][: -len(texts)] + texts)
    under = np.searchsorted([run[0] for run in runs], np.flatnonzero(~is_heading))
    levels = zip(*paths, strict=True)
    return [Dimension("", categorical(level), SECTION).take(under) for level in levels]


def _cells(block: Block, row: int) -> list[str]:
    columns = range(max(*block.roles.labels, *block.roles.values, 0) + 1)
    return [text for column in columns if (text := block.grid.text(row, column))]


def _unpacked(dimension: Dimension) -> list[Dimension]:
    """Split several columns that are written as one: `unit,age,geo` over `NR,Y15-64,AT`."""
    names = dimension.name.partition("\\")[0].split(",")
    if len(names) > 1 and ", " not in dimension.name:
        parts = [label.split(",") for label in dimension.labels.categories]
        if all(len(own) == len(names) for own in parts):
            columns = zip(names, zip(*parts, strict=True), strict=True)
            return [
                Dimension(name, categorical(own).take(dimension.codes)) for name, own in columns
            ]
    return [dimension]


def _self_named(dimensions: list[Dimension]) -> list[Dimension]:
    """Name the numbered dimensions of a German flat file, which has each name in a column."""
    names, kept = {}, []
    for own in dimensions:
        found = _NUMBERED.fullmatch(own.name)
        if found and not found["labels"] and own.size == 1:
            names[found["number"]] = own.labels[0]
            continue
        if found and found["number"] in names:
            own.name = names[found["number"]] + " code" * bool(found["code"])
        kept.append(own)
    return kept


def _fill_down(dimensions: list[Dimension], sections: list[Dimension]) -> None:
    """Fill the blanks at the start of a row from the row above, if they mean "as above"."""
    if len(dimensions) < 2 or not any(blank.any() for blank in (d.blank for d in dimensions[:-1])):
        return
    leading = np.logical_and.accumulate([dimension.blank for dimension in dimensions])
    repeated = repeats([*sections, *dimensions])
    for dimension, blank in zip(dimensions, leading & ~leading[-1], strict=True):
        codes = dimension.codes
        given = (codes[1:] == codes[:-1]) & ~dimension.blank[1:]
        if blank.any() and not given.any() and (repeated or blank.mean() > 0.4):
            above = np.maximum.accumulate(np.where(blank, 0, np.arange(len(blank))))
            dimension.labels = dimension.labels.take(above).remove_unused_categories()


def _outline(dimension: Dimension, indents: Ints, others: list[Dimension]) -> list[Dimension]:
    """Split an outline into a dimension for each level, if labels recur under several parents."""
    if repeats([*others, dimension]) < 0.2:
        is_parent = np.append(np.diff(indents) > 0, False)
        dimension.parents = frozenset(dimension.labels[is_parent])
        return [dimension]
    if not indents.any():
        # Where indents were lost, the labels that come once head those that come again.
        groups, _ = group_rows((own.codes for own in [*others, dimension]), len(indents))
        indents = (np.bincount(groups)[groups] > 1).astype(np.int64)
        if indents[0] or (~indents[1:].astype(bool)).sum() < 1:
            return [dimension]
    paths, open_ = [], list[tuple[int, str]]()
    for indent, label in zip(indents.tolist(), dimension.labels, strict=True):
        open_ = [*(entry for entry in open_ if entry[0] < indent), (indent, label)]
        paths.append([label for _, label in open_])
    return dimension.split(paths)
