"""Excel and OpenDocument workbooks."""

import datetime
import zipfile
from pathlib import Path

from popsynth.tables.limits import MOST_WORKBOOK_BYTES, too_large
from popsynth.tables.sheet import Sheet, from_rows

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def read_workbook(path: Path, file: str) -> list[Sheet]:
    """The visible sheets."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MOST_WORKBOOK_BYTES:
            raise too_large(file, size, MOST_WORKBOOK_BYTES, "bytes")
    sheets = []
    with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(about.name)
                rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                columns, _ = from_rows((list(map(cell_text, row)) for row in rows), file)
                sheets.append(Sheet(about.name, columns, merged=sheet.merged_cell_ranges or ()))
    return sheets


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        # Fifteen digits are all that a spreadsheet shows; the rest is the noise of its sums.
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(getattr(cell, "value", cell))
