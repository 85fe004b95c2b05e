"""Answers to questions about a population, with intervals."""

from collections.abc import Sequence

import pandas as pd

from popsynth.estimates.answers import Against, Answer, answer
from popsynth.estimates.prepared import prepared
from popsynth.run import Run
from popsynth.study.questions import Question
from popsynth.study.references import ReferenceSettings


def ask(
    run: Run,
    question: Question,
    against: Run | int | str | None = None,
    references: Sequence[ReferenceSettings] | None = None,
) -> Answer:
    """`against` is another run, or a target year of this one. `references` replace the study's."""
    own = prepared(run, references)
    if against is None:
        return answer(own, question)
    if isinstance(against, Run):
        return answer(own, question, Against(prepared(against, references)))
    return answer(own, question, Against(own, str(against)))


def estimate(run: Run, question: Question, against: Run | int | str | None = None) -> pd.DataFrame:
    return ask(run, question, against).table
