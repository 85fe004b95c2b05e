"""The report's answers to the study's saved questions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import plotly.graph_objects as go

from popsynth.errors import InputError, Problem
from popsynth.estimates import ask, wording
from popsynth.estimates.answers import Against, Answer, answer
from popsynth.estimates.views import View
from popsynth.export.answers import passed_on
from popsynth.plots import estimates as plots
from popsynth.run import Run
from popsynth.sharing.screening import Screen
from popsynth.study import Study
from popsynth.validation.overview import Topic

_MAX_ROWS = 25


class Answered(NamedTuple):
    """In the order of a `ReportSection`, with each plot as the fields of a `Plot`."""

    title: str
    lead: str
    blocks: list[Topic | tuple[str, go.Figure, dict[str, str]]]
    problems: Sequence[Problem] = ()


def question_sections(run: Run, now: Study) -> Iterator[Answered]:
    """`now` is the study as it is today, whose questions may be newer than the run.

    A scenario answers each twice: for itself, and as the change from its base.
    """
    for number, question in enumerate(now.questions, 1):
        try:
            found = ask(run, question, None, now.references)
            yield _answered(found, now)
            if found.prepared.change:
                base = Against(found.prepared.before)
                yield _answered(answer(found.prepared, question, base), now)
        except InputError as error:
            problems = [replace(own, severity="warning") for own in error.problems]
            if run.is_confidential:
                problems = Screen.of(run).problems(problems)
            title = question.title or f"Question {number}"
            yield Answered(title, "This run cannot answer it.", [], problems)


def _answered(found: Answer, now: Study) -> Answered:
    aids = {"Intervals": " ".join(wording.notes(found))}
    if found.has_intervals and found.against:
        aids["Beyond doubt"] = wording.BEYOND_DOUBT
    elif found.has_intervals:
        aids["Too unsure"] = wording.TOO_UNSURE
    asked, (found, withheld) = found.question, passed_on(found)
    kept = found.table["estimate"].notna().to_numpy()
    found = replace(found, table=found.table[kept], records=found.records[kept])
    title = wording.title(found.question, found.prepared.run.pool)
    title += ": the change from the base" if found.against else ""
    if found.table.empty:
        return Answered(title, withheld or View(found).sentence(), [])
    view = View.first(found)
    blocks: list[Topic | tuple[str, go.Figure, dict[str, str]]] = []
    if len(view.rows) > 1:
        blocks += _plots(view, now.geography.shapes)
    table = wording.readable(found)
    heading = (
        "The figures" if len(table) <= _MAX_ROWS else f"The first {_MAX_ROWS} of {len(table):,}"
    )
    blocks.append(Topic(heading, table.head(_MAX_ROWS), aids))
    # A total beside its other parts would give away a part that is left out.
    sentence = view.sentence(overall=not withheld and found.question == asked)
    lead = f"{view.heading()}. {sentence} {withheld}".strip()
    return Answered(title, lead, blocks)


def _plots(view: View, path: Path | None) -> Iterator[tuple[str, go.Figure, dict[str, str]]]:
    found = view.whole
    if path and (level := found.question.level):
        # The report's own maps say what is wrong with the shapes.
        with suppress(InputError):
            if shapes := plots.level_shapes(path, found.prepared.run.geography, level):
                what = "has no clear change" if found.against else "is too unsure to use"
                aids = {"Hatching": f"A hatched zone {what}, and a grey one has no figure."}
                yield f"By {level}", plots.answer_map(view, shapes), aids
    top = f"The top {plots.MAX_RANKED} of {len(view.rows):,}"
    yield top if len(view.rows) > plots.MAX_RANKED else "Ranked", plots.ranked_chart(view), {}
