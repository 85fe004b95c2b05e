"""Problems that a change to the study would mend."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from popsynth.errors import Problem
from popsynth.study.sections import ControlSettings
from popsynth.study.study import Study

Key = tuple[str | int, ...]
"""The way to one setting, such as `("controls", 2, "importance")`."""


@dataclass(frozen=True)
class Remedy:
    """Plain settings, so study.toml is the record of every remedy taken."""

    label: str
    edits: Mapping[Key, object]
    more_controls: tuple[ControlSettings, ...] = ()

    def applied(self, study: Study) -> Study:
        settings = study.model_dump()
        for (*sections, name), value in self.edits.items():
            section: Any = settings
            for key in sections:
                section = section.setdefault(key, {}) if isinstance(key, str) else section[key]
            section[name] = value
        settings["controls"] += self.more_controls
        return Study.checked(settings)


WHOLE_SAMPLE = Remedy("Let every zone draw on the whole sample", {("geography", "sample_area"): ""})


@dataclass(frozen=True)
class Finding(Problem):
    """A problem with the zones that it touches and the remedies on offer, best first."""

    zones: tuple[str, ...] = ()
    remedies: tuple[Remedy, ...] = field(default=(), compare=False)
