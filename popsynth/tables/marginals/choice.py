"""Chooses the table to read, where a file or even one grid holds several."""

from collections.abc import Sequence

from popsynth.core.words import TOTAL
from popsynth.errors import InputError, Problem, listing
from popsynth.tables import words
from popsynth.tables.layout import Layout, question, several
from popsynth.tables.marginals.blocks import find_blocks
from popsynth.tables.marginals.dimension import COLUMN, Dimension
from popsynth.tables.marginals.grid import NUMBER, TEXT, Grid, column_name
from popsynth.tables.marginals.known import Known
from popsynth.tables.marginals.pieces import Piece
from popsynth.tables.read import sheet_named
from popsynth.tables.sheet import Sheet, column_letters

_MAX_ANSWERS, _MAX_VARIABLES = 12, 60


def choose(
    sheets: list[Sheet], layout: Layout, known: Known, problems: list[Problem]
) -> list[Piece]:
    """Return the pieces of the largest table, which may lie on several sheets."""
    sheets = sheet_named(sheets, layout.sheet)
    tables: dict[object, list[Piece]] = {}
    for sheet in sheets:
        for block in find_blocks(Grid(sheet, layout.area), layout, known):
            if len(piece := Piece.of(block)):
                tables.setdefault(piece.shape, []).append(piece)
    if not tables:
        where = f" in {listing(layout.values)}" if layout.values else ""
        cause = f"No table of counts was found{where}."
        remedy = "It needs a header, and rows with labels and numbers."
        if sheets[0].separator and len(sheets[0].columns) == 1:
            remedy = "It has one column. Separate columns with commas, semicolons or tabs."
        raise InputError(Problem(cause, remedy))
    ranked = sorted(tables.values(), key=lambda pieces: -sum(map(len, pieces)))
    # A sheet of notes may have a number or two in it.
    rivals = [
        pieces for pieces in ranked if len(pieces[0].rows) > 1 and _is_mostly_counts(pieces[0])
    ]
    chosen = (rivals or ranked)[0]
    if len(rivals) > 1:
        in_order = [pieces for pieces in tables.values() if pieces in rivals]
        answers = dict(_answer(pieces[0], rivals) for pieces in in_order[:_MAX_ANSWERS])
        problems.append(several(f"It holds {len(rivals)} different tables.", answers))
    else:
        _check_left_out(chosen, problems)
    _check_shape(chosen[0], layout, problems)
    return chosen


def _is_mostly_counts(piece: Piece) -> bool:
    kinds = piece.block.grid.kinds[piece.rows[:1_000]][:, piece.block.roles.values]
    return bool(piece.block.header) and (kinds == TEXT).mean() < 0.3


def _answer(piece: Piece, rivals: Sequence[list[Piece]] = ()) -> tuple[str, dict[str, str]]:
    """Return a table's description, and the corrections that choose it.

    One that has a sheet to itself goes by that alone, so that rows added later are read too.
    """
    sheet, area = piece.block.grid.sheet.name, piece.block.area
    if sheet and sum(any(p.block.grid is piece.block.grid for p in own) for own in rivals) == 1:
        return sheet, {"sheet": sheet}
    title = " ".join(piece.titles[-1])[:60] if piece.titles else ""
    where = {"sheet": sheet, "area": area} if sheet else {"area": area}
    return " ".join(filter(None, (sheet, area, title))), where


def _check_left_out(pieces: list[Piece], problems: list[Problem]) -> None:
    """Warn if a row outside the table has numbers in the columns of counts."""
    for grid in dict.fromkeys(piece.block.grid for piece in pieces):
        own = [piece.block for piece in pieces if piece.block.grid is grid]
        left_out = (grid.kinds[:, own[0].roles.values] == NUMBER).any(axis=1)
        for block in own:
            left_out[block.rows] = left_out[block.header] = False
            left_out[[row for row in block.titles if grid.filled[row] <= 2]] = False
        left_out &= (grid.filled > 1) | (grid.kinds[:, 0] != NUMBER)
        if left_out.any():
            count, place = left_out.sum(), grid.sheet.place(int(left_out.argmax()))
            cause = f"Rows with numbers lie outside the table, and are left out: {count:,}."
            remedy = "If they belong to it, correct the table's cells."
            problems.append(Problem(cause, remedy, place=place, severity="warning"))


def _check_shape(piece: Piece, layout: Layout, problems: list[Problem]) -> None:
    """Refuse or ask where the header or the columns are in doubt."""
    block, roles = piece.block, piece.block.roles
    if layout.values and len(roles.values) < len(set(layout.values)):
        cause = f"It lacks some of the columns {listing(layout.values)}."
        raise InputError(Problem(cause, "Give each column's name as in the header, or its letter."))
    widths = block.grid.sheet.widths
    is_wide = len(block.header) == 1 and len(roles.values) > 1
    if widths is not None and is_wide and roles.values[-1] >= widths[block.header[0]]:
        cause = "The header has fewer fields than the rows, so its names may be out of place."
        raise InputError(Problem(cause, "Give every column a name, the first one too."))
    if layout.header_rows is None and (block.header_is_guess or not block.header):
        row = block.header[-1] if block.header else block.first
        whole = _answer(piece)[1]
        answers = {
            "Yes": whole | {"header_rows": max(len(block.header), 1)},
            "No, there is no header": whole | {"header_rows": 0},
        }
        text = f"Is {block.grid.sheet.place(row)} the header? It holds numbers."
        problems.append(question(text, answers))
    names = [column_name(block.grid, block.header, column) for column in roles.labels]
    again = [c for at, c in enumerate(roles.labels) if names[at] and names[at] in names[:at]]
    if again and not layout.area:
        rows = f"{block.header[0] + 1}", f"{block.rows[-1] + 1}"
        starts = [roles.labels[0], *again[:: len(set(names))]]
        ends = [*(start - 1 for start in starts[1:]), len(block.grid.columns) - 1]
        areas = [
            f"{column_letters(a)}{rows[0]}:{column_letters(b)}{rows[1]}"
            for a, b in zip(starts, ends, strict=True)
        ]
        problems.append(several("Tables stand side by side.", {a: {"area": a} for a in areas}))


def ask_variable(dimensions: list[Dimension], layout: Layout, known: Known) -> Problem | None:
    """Ask which table to read, if one grid counts the same people by several attributes."""
    for own in dimensions:
        if own.name in layout.keep or (layout.values and own.source == COLUMN):
            continue
        labels = [label for label in own.labels.categories[:500] if not TOTAL.are(label)]
        is_open = own.source == COLUMN or not _is_named(own, known)
        groups: dict[str, list[str]] = {}
        if _holds_variables(own, dimensions, labels, known):
            groups = {label: [label] for label in labels}
        elif is_open and len(set((owners := known.owners(labels)).values())) > 1:
            for label in labels:
                if label in owners or not _is_total(label):
                    groups.setdefault(owners.get(label, "others"), []).append(label)
        if len(groups) > 1:
            answers = {name: {"keep": {own.name: kept}} for name, kept in groups.items()}
            return several(f"It holds a table for each of {listing(groups)}.", answers)
    return None


def variable_of(dimensions: list[Dimension], layout: Layout, known: Known) -> Dimension | None:
    """Return the dimension that names the variables, once a single one has been chosen."""
    chosen = (own for own in dimensions if own.size == 1 and own.name in layout.keep)
    return next(
        (own for own in chosen if _holds_variables(own, dimensions, [own.labels[0]], known)), None
    )


def _holds_variables(
    dimension: Dimension, dimensions: list[Dimension], labels: Sequence[str], known: Known
) -> bool:
    """Tell whether the labels name attributes, and another dimension has their categories."""
    beside = (own for own in dimensions if own is not dimension and own.source == dimension.source)
    if not 0 < len(labels) <= _MAX_VARIABLES or _is_named(dimension, known) or not any(beside):
        return False
    return 2 * sum(map(known.names_attribute, labels)) > len(labels)


def _is_named(dimension: Dimension, known: Known) -> bool:
    return known.names_attribute(dimension.name) or words.ZONE.within(dimension.name)


def _is_total(label: str) -> bool:
    return TOTAL.within(label) or words.PERHAPS_TOTAL.are(label)
