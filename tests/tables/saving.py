"""Saving rows of cells as the files that people bring."""

import csv

import xlsxwriter

from popsynth.tables.layout import Layout


def save_csv(path, rows, *, separator=",", encoding="utf-8", end="\n", quoting=csv.QUOTE_MINIMAL):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator=end, quoting=quoting).writerows(rows)
    return path


def save_workbook(path, sheets, merged=()):
    """`sheets` gives each sheet's rows, and `merged` ranges (top, left, bottom, right) in all."""
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for cells in merged:
                sheet.merge_range(*cells, "")
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def answers(question):
    """Each answer's corrections, as they would be typed for a `Layout`."""
    return {
        answer.label: answer.applied(Layout()).model_dump(exclude_defaults=True)
        for answer in question.remedies
    }
