"""What there is to tell or ask the planner about one file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from popsynth.errors import InputError, Problem
from popsynth.tables.layout import Question


@dataclass
class Findings:
    file: str
    problems: list[Problem] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def note(self, cause: str) -> None:
        self.problems.append(Problem(cause, "", self.file, severity="note"))

    def warn(self, cause: str, remedy: str, place: str = "") -> None:
        self.problems.append(Problem(cause, remedy, self.file, place, "warning"))

    def fault(self, cause: str, remedy: str, place: str = "") -> None:
        self.problems.append(Problem(cause, remedy, self.file, place))

    def ask(self, text: str, answers: Mapping[str, Mapping[str, Any]]) -> None:
        self.questions.append(Question(text, answers))

    def refusal(self, cause: str, remedy: str) -> InputError:
        return InputError(Problem(cause, remedy, self.file))
