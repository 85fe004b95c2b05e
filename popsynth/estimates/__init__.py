"""Answers to questions about a population, with intervals."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from popsynth.estimates.answers import Against, Answer, answer
from popsynth.estimates.prepared import prepared
from popsynth.run import Run
from popsynth.study.questions import Question
from popsynth.study.references import ReferenceSettings


def ask(
    run: Run,
    question: Question,
    against: Run | Path | int | str | None = None,
    references: Sequence[ReferenceSettings] | None = None,
) -> Answer:
    """Answer a question of a run, or give its change `against` another run or year.

    `against` is a run, a run's folder or a target year. `references` replace the study's.
    """
    own = prepared(run, references)
    if against is None:
        return answer(own, question)
    if not isinstance(against, Run):
        text = str(against)
        if text in run.geography.year_labels or (text.isdigit() and not Path(text).is_dir()):
            return answer(own, question, Against(own, text))
        against = Run.open(text)
    return answer(own, question, Against(prepared(against, references)))


def estimate(run: Run, question: Question, against: Run | int | str | None = None) -> pd.DataFrame:
    return ask(run, question, against).table
