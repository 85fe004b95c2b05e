"""An answer from Explore, screened and written for others."""

import io
from dataclasses import replace
from functools import partial

import pandas as pd

from popsynth.core.respondents import MIN_RESPONDENTS
from popsynth.errors import InputError, Problem
from popsynth.estimates import wording
from popsynth.estimates.answers import FIGURES, Answer


def passed_on(answer: Answer) -> tuple[Answer, str]:
    """Return the answer as others may see it, and a sentence on anything that was left out.

    With a confidential sample, figures of a few households and rare labels are withheld.
    """
    runs = [answer.prepared.run, *([answer.against.prepared.run] if answer.against else [])]
    if (run := next((own for own in runs if own.is_confidential), None)) is None:
        return answer, ""
    from popsynth.sharing.screening import Screen

    label, question = Screen.of(run).label, answer.question
    table, is_thin = answer.table.copy(), answer.records < MIN_RESPONDENTS
    for name in question.by:
        table[name] = wording.texts_of(table[name]).map(partial(label, name)).astype(object)
    for name in table.columns.intersection(list(FIGURES)):
        is_flag = table[name].dtype == bool
        table[name] = (table[name].astype("boolean") if is_flag else table[name]).mask(is_thin)
    who = {name: [label(name, own) for own in labels] for name, labels in question.who.items()}
    said = (
        f"{is_thin.sum():,} of the figures rest on under {MIN_RESPONDENTS} respondents, and are "
        "left out, as the survey is confidential."
    )
    screened = replace(answer, question=question.model_copy(update={"who": who}), table=table)
    return screened, said if is_thin.any() else ""


def answer_excel(answer: Answer) -> bytes:
    """Return a workbook of the table, with a sheet on the question and the intervals."""
    from popsynth.export.excel import MAX_ROWS

    if len(answer.table) > MAX_ROWS:
        raise InputError(
            Problem("The answer has too many rows for a sheet.", "Download it as CSV.")
        )
    run, notes = answer.prepared.run, wording.notes(answer)
    answer, withheld = passed_on(answer)
    about = [wording.title(answer.question, run.pool), *notes, *filter(None, [withheld])]
    about += [wording.BEYOND_DOUBT if answer.against else wording.TOO_UNSURE] * answer.has_intervals
    about += ["The data are simulated, and describe no real people."] * run.study.simulated
    options = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
    table = wording.readable(answer)
    with pd.ExcelWriter(content := io.BytesIO(), "xlsxwriter", engine_kwargs=options) as book:
        table.to_excel(book, sheet_name="Answer", index=False, freeze_panes=(1, 0))
        book.sheets["Answer"].set_column(0, table.shape[1] - 1, 18)
        pd.Series(about).to_excel(book, sheet_name="About", index=False, header=False)
    return content.getvalue()
