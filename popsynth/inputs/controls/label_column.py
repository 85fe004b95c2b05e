"""One of a table's columns of labels, once it is tied to an attribute."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from popsynth.core.labels import Match
from popsynth.core.names import normalize_label
from popsynth.core.schema import shown
from popsynth.errors import Key


@dataclass(frozen=True, eq=False)
class LabelColumn:
    """A column of labels, with the sample's attribute and categories that they match."""

    name: str
    totals: dict[str, float]
    """Each label's count over the whole table."""
    attribute: str | None
    """None while it is not known, and "" where the table is added up over it."""
    matches: dict[str, Match] = field(default_factory=dict)
    groups: list[list[str]] = field(default_factory=list)
    """The labels that make each of its cells."""
    chosen: Mapping[str, list[str]] = field(default_factory=dict)
    """The attribute's part of [categories]."""

    def values(self, group: int) -> frozenset[str]:
        return self.matches[self.groups[group][0]].values

    def title(self, group: int) -> str:
        labels = list({normalize_label(own): shown(own) for own in self.groups[group]}.values())
        return " + ".join(labels) if len(labels) < 4 else f"{labels[0]} … {labels[-1]}"

    def overlapping(self) -> list[int]:
        """Return the groups that share a category with another group."""
        groups = range(len(self.groups))
        uses = Counter(value for group in groups for value in self.values(group))
        return [group for group in groups if any(uses[v] > 1 for v in self.values(group))]

    def qualified(self, labels: Iterable[str]) -> list[str]:
        """Return the labels as `AGE=0-4`, since two columns may have the same label."""
        return [f"{self.name}={label}" for label in labels]

    def choosing(self, entries: Mapping[str, list[str]]) -> dict[Key, object]:
        """Return the edits to the study that make labels stand for these entries."""
        return {("categories", str(self.attribute)): {**self.chosen, **entries}}
