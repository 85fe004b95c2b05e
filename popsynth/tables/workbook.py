"""Excel and OpenDocument workbooks."""

import datetime
import re
import zipfile
from pathlib import Path

from popsynth.tables.limits import MOST_IN_WORKBOOK, too_large
from popsynth.tables.sheet import Sheet, from_rows

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def read_workbook(path: Path, file: str) -> list[Sheet]:
    """The visible sheets."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MOST_IN_WORKBOOK["bytes"]:
            raise too_large(file, size, MOST_IN_WORKBOOK["bytes"], "bytes")
    sheets = []
    is_excel = path.suffix.lower() != ".ods"
    with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                try:
                    sheet = book.get_sheet_by_name(about.name, load_merged_cells=is_excel)
                except CalamineError as error:
                    if cells := re.search(r"(\d+) cells requested", str(error)):
                        most = MOST_IN_WORKBOOK["cells"]
                        raise too_large(file, int(cells[1]), most, "cells") from None
                    raise
                rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                columns, _ = from_rows((list(map(cell_text, row)) for row in rows), file)
                sheets.append(
                    Sheet(about.name, columns, merged=sheet.merged_cell_ranges if is_excel else ())
                )
    return sheets


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        # Fifteen digits are all that a spreadsheet shows; the rest is the noise of its sums.
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(getattr(cell, "value", cell))
