"""An answer as a file."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from popsynth.errors import InputError, Problem
from popsynth.estimates import wording
from popsynth.estimates.answers import Answer
from popsynth.run.rows import write_frame


def answer_csv(table: pd.DataFrame) -> bytes:
    """With labels written as in the run's own files."""
    with TemporaryDirectory() as folder:
        write_frame(table, path := Path(folder) / "answer.csv")
        return path.read_bytes()


def answer_excel(answer: Answer) -> bytes:
    """The readable table, and a sheet that says what was asked and what the intervals assume."""
    from popsynth.export.excel import MAX_ROWS

    if len(answer.table) > MAX_ROWS:
        raise InputError(
            Problem("The answer has too many rows for a sheet.", "Download it as CSV.")
        )
    run = answer.prepared.run
    about = [wording.title(answer.question, run.pool), *wording.notes(answer)]
    about += [wording.BEYOND_DOUBT if answer.against else wording.TOO_UNSURE] * answer.has_intervals
    about += ["The data are simulated, and describe no real people."] * run.study.simulated
    options = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
    table = wording.readable(answer)
    with pd.ExcelWriter(content := io.BytesIO(), "xlsxwriter", engine_kwargs=options) as book:
        table.to_excel(book, sheet_name="Answer", index=False, freeze_panes=(1, 0))
        book.sheets["Answer"].set_column(0, table.shape[1] - 1, 18)
        pd.Series(about).to_excel(book, sheet_name="About", index=False, header=False)
    return content.getvalue()
