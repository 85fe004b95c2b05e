"""One [[controls]] entry: its name, and how its problems and remedies are addressed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from popsynth import expressions
from popsynth.errors import InputError, Severity
from popsynth.study.controls import ControlSettings
from popsynth.study.remedy import Finding, Remedy


@dataclass(frozen=True, eq=False)
class Source:
    number: int
    """Its position among the study's controls."""
    name: str
    settings: ControlSettings

    def finding(
        self,
        cause: str,
        remedy: str = "",
        *remedies: Remedy,
        severity: Severity = "error",
        place: str = "",
        zones: Iterable[str] = (),
    ) -> Finding:
        file = self.settings.file.name
        return Finding(cause, remedy, file, place, severity, tuple(zones), remedies)

    def note(self, cause: str) -> Finding:
        return self.finding(cause, severity="note")

    def setting(self, label: str, **changes: Any) -> Remedy:
        return Remedy(label, {("controls", self.number, k): v for k, v in changes.items()})

    def leaving_out(self, label: str, column: str, labels: Iterable[str]) -> Remedy:
        left = self.settings.leave_out
        more = list(dict.fromkeys([*left.get(column, []), *labels]))
        return self.setting(label, leave_out=left | {column: more})

    @property
    def columns_needed(self) -> list[str]:
        """The sample's columns that the settings name."""
        settings = self.settings
        names = [*settings.attributes.values(), settings.sum_of, settings.mean_of]
        for expression in filter(None, [settings.where, *(c.expression for c in settings.cells)]):
            try:
                names += expressions.columns(expression)
            except InputError as error:
                findings = (self.finding(p.cause, p.remedy, place=p.place) for p in error.problems)
                raise InputError(*findings) from None
        return list(dict.fromkeys(filter(None, names)))


def sources_of(controls: Sequence[ControlSettings]) -> list[Source]:
    """Every entry under a name of its own."""
    sources: dict[str, Source] = {}
    for number, settings in enumerate(controls):
        name = settings.name or settings.file.stem
        while name in sources:
            name = f"{name} ({number + 1})"
        sources[name] = Source(number, name, settings)
    return list(sources.values())
