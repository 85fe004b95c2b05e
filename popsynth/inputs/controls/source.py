"""One [[controls]] entry, which makes the problems and remedies that concern it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from popsynth.core import expressions
from popsynth.errors import Problem, Remedy, Severity, blaming
from popsynth.study.sections import ControlSettings, Doubt


@dataclass(frozen=True, eq=False)
class Source:
    number: int
    """Its position among the study's controls."""
    name: str
    settings: ControlSettings

    def problem(
        self,
        cause: str,
        remedy: str = "",
        *remedies: Remedy,
        severity: Severity = "error",
        place: str = "",
        setting: str = "",
        zones: Iterable[str] = (),
    ) -> Problem:
        file = self.settings.file.name
        return Problem(cause, remedy, file, place, severity, setting, tuple(zones), remedies)

    def note(self, cause: str) -> Problem:
        return self.problem(cause, severity="note")

    def setting(self, label: str, **changes: Any) -> Remedy:
        """Return a remedy that changes some keys of this entry."""
        return Remedy(label, {("controls", self.number, k): v for k, v in changes.items()})

    def leaving_out(self, label: str, column: str, labels: Iterable[str]) -> Remedy:
        left = self.settings.leave_out
        more = list(dict.fromkeys([*left.get(column, []), *labels]))
        return self.setting(label, leave_out=left | {column: more})

    def has_confirmed(self, doubt: Doubt, labels: Iterable[str]) -> bool:
        """Tell whether the planner has answered this question about just these labels."""
        return self.settings.as_given or {*labels} <= {*self.settings.confirmed.get(doubt, [])}

    def confirming(self, answer: str, doubt: Doubt, labels: Iterable[str]) -> Remedy:
        """Return the answer that these labels are right. It settles no other question."""
        known = list(dict.fromkeys([*self.settings.confirmed.get(doubt, []), *labels]))
        return Remedy(answer, {("controls", self.number, "confirmed", doubt): known})

    @property
    def measure(self) -> str | None:
        """The attribute whose sums or means the table gives, if it does not give counts."""
        return self.settings.sum_of or self.settings.mean_of

    @property
    def columns_read(self) -> list[str]:
        """The sample's columns that its conditions read, and that it adds up."""
        settings, names = self.settings, [self.measure]
        with blaming(settings.file.name):
            for condition in [settings.where, *(cell.expression for cell in settings.cells)]:
                names += expressions.columns(condition) if condition else []
        return list(dict.fromkeys(filter(None, names)))


def sources_of(controls: Sequence[ControlSettings]) -> list[Source]:
    """Give each entry a name that no other has."""
    sources: dict[str, Source] = {}
    for number, settings in enumerate(controls):
        name = settings.name or settings.file.stem
        while name in sources:
            name = f"{name} ({number + 1})"
        sources[name] = Source(number, name, settings)
    return list(sources.values())
