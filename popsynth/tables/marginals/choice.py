"""Choosing the table to read, in a file that may hold several."""

from popsynth.core.names import normalize_name
from popsynth.errors import InputError, Problem, listing
from popsynth.tables.layout import Layout, question
from popsynth.tables.marginals.blocks import find_blocks
from popsynth.tables.marginals.grid import NUMBER, TEXT, Grid, column_name
from popsynth.tables.marginals.pieces import Part
from popsynth.tables.sheet import Sheet, column_letters

_MAX_ANSWERS = 12


def choose(
    sheets: list[Sheet], layout: Layout, known: frozenset[str], problems: list[Problem]
) -> list[Part]:
    """The pieces of the largest table, which may lie on several sheets."""
    if layout.sheet is not None and len(sheets) > 1:
        names = [sheet.name for sheet in sheets]
        if not (
            sheets := [
                own for own in sheets if normalize_name(own.name) == normalize_name(layout.sheet)
            ]
        ):
            cause = f'It has no sheet "{layout.sheet}".'
            raise InputError(Problem(cause, f"Choose among {listing(names)}."))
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
        answers = dict(_answer(parts[0]) for parts in rivals[:_MAX_ANSWERS])
        problems.append(
            question(f"It holds {len(rivals)} different tables. Which is to be read?", answers)
        )
    else:
        _check_left_out(chosen, problems)
    _check_shape(chosen[0], layout, problems)
    return chosen


def _is_mostly_counts(part: Part) -> bool:
    kinds = part.block.grid.kinds[part.rows[:1_000]][:, part.block.roles.values]
    return bool(part.block.header) and (kinds == TEXT).mean() < 0.3


def _answer(part: Part) -> tuple[str, dict[str, str]]:
    """A table in words, and the corrections that choose it."""
    sheet, area = part.block.grid.sheet.name, part.block.area
    title = " ".join(part.titles[-1])[:60] if part.titles else ""
    where = {"sheet": sheet, "area": area} if sheet else {"area": area}
    return " ".join(filter(None, (sheet, area, title))), where


def _check_left_out(parts: list[Part], problems: list[Problem]) -> None:
    """Say so if a row outside the table has numbers where the table has its counts."""
    for grid in dict.fromkeys(part.block.grid for part in parts):
        own = [part.block for part in parts if part.block.grid is grid]
        left_out = (grid.kinds[:, own[0].roles.values] == NUMBER).any(axis=1) & (grid.filled > 1)
        for block in own:
            left_out[block.rows] = left_out[block.header] = False
            left_out[[row for row in block.titles if grid.filled[row] <= 2]] = False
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
        problems.append(
            question(
                "Tables stand side by side. Which is to be read?", {a: {"area": a} for a in areas}
            )
        )
