"""Choosing the table to read, in a file that may hold several."""

from collections.abc import Sequence

from popsynth.errors import InputError, Problem, listing
from popsynth.tables.layout import Layout, question, several
from popsynth.tables.marginals.blocks import find_blocks
from popsynth.tables.marginals.grid import NUMBER, TEXT, Grid, column_name
from popsynth.tables.marginals.known import Known
from popsynth.tables.marginals.pieces import Part
from popsynth.tables.read import sheet_named
from popsynth.tables.sheet import Sheet, column_letters

_MAX_ANSWERS = 12


def choose(
    sheets: list[Sheet], layout: Layout, known: Known, problems: list[Problem]
) -> list[Part]:
    """The pieces of the largest table, which may lie on several sheets."""
    sheets = sheet_named(sheets, layout.sheet)
    tables: dict[object, list[Part]] = {}
    for sheet in sheets:
        for block in find_blocks(Grid(sheet, layout.area), layout, known):
            if len(part := Part.of(block)):
                tables.setdefault(part.shape, []).append(part)
    if not tables:
        where = f" in {listing(layout.values)}" if layout.values else ""
        cause = f"No table of counts was found{where}."
        remedy = "It needs a header, and rows with labels and numbers."
        if sheets[0].separator and len(sheets[0].columns) == 1:
            remedy = "It has one column. Separate columns with commas, semicolons or tabs."
        raise InputError(Problem(cause, remedy))
    ranked = sorted(tables.values(), key=lambda parts: -sum(map(len, parts)))
    # A sheet of notes may have a number or two in it.
    rivals = [parts for parts in ranked if len(parts[0].rows) > 1 and _is_mostly_counts(parts[0])]
    chosen = (rivals or ranked)[0]
    if len(rivals) > 1:
        in_order = [parts for parts in tables.values() if parts in rivals]
        answers = dict(_answer(parts[0], rivals) for parts in in_order[:_MAX_ANSWERS])
        problems.append(several(f"It holds {len(rivals)} different tables.", answers))
    else:
        _check_left_out(chosen, problems)
    _check_shape(chosen[0], layout, problems)
    return chosen


def _is_mostly_counts(part: Part) -> bool:
    kinds = part.block.grid.kinds[part.rows[:1_000]][:, part.block.roles.values]
    return bool(part.block.header) and (kinds == TEXT).mean() < 0.3


def _answer(part: Part, rivals: Sequence[list[Part]] = ()) -> tuple[str, dict[str, str]]:
    """A table in words, and the corrections that choose it.

    One that has a sheet to itself goes by that alone, so that rows added later are read too.
    """
    sheet, area = part.block.grid.sheet.name, part.block.area
    if sheet and sum(any(p.block.grid is part.block.grid for p in own) for own in rivals) == 1:
        return sheet, {"sheet": sheet}
    title = " ".join(part.titles[-1])[:60] if part.titles else ""
    where = {"sheet": sheet, "area": area} if sheet else {"area": area}
    return " ".join(filter(None, (sheet, area, title))), where


def _check_left_out(parts: list[Part], problems: list[Problem]) -> None:
    """Say so if a row outside the table has numbers where the table has its counts."""
    for grid in dict.fromkeys(part.block.grid for part in parts):
        own = [part.block for part in parts if part.block.grid is grid]
        left_out = (grid.kinds[:, own[0].roles.values] == NUMBER).any(axis=1)
        for block in own:
            left_out[block.rows] = left_out[block.header] = False
            left_out[[row for row in block.titles if grid.filled[row] <= 2]] = False
        left_out &= (grid.filled > 1) | (grid.kinds[:, 0] != NUMBER)
        if left_out.any():
            cause = (
                f"Rows with numbers lie outside the table, and are left out: {left_out.sum():,}."
            )
            remedy = "If they belong to it, correct the table's cells."
            problems.append(
                Problem(
                    cause,
                    remedy,
                    place=grid.sheet.place(int(left_out.argmax())),
                    severity="warning",
                )
            )


def _check_shape(part: Part, layout: Layout, problems: list[Problem]) -> None:
    """Refuse or ask where the header or the columns are in doubt."""
    block, roles = part.block, part.block.roles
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
        whole = _answer(part)[1]
        answers = {
            "Yes": whole | {"header_rows": max(len(block.header), 1)},
            "No, there is no header": whole | {"header_rows": 0},
        }
        problems.append(
            question(f"Is {block.grid.sheet.place(row)} the header? It holds numbers.", answers)
        )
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
