"""The study's attributes and zones, which the reader uses as evidence."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools
from popsynth.core.labels import match_labels
from popsynth.core.names import named, normalize_name
from popsynth.core.ranges import label_numbers, parse_range
from popsynth.core.schema import NUMERIC, Attribute
from popsynth.core.words import TOTAL, bare_words, role_named
from popsynth.core.zone_matching import at_level, locate

_MAX_CATEGORIES = 500


@dataclass(frozen=True, eq=False, repr=False)
class Known:
    """With nothing known, the reader goes by the table's own words and sums."""

    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    zones: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The crosswalk: a column a level."""
    columns: Sequence[str] = ()
    """More names of categories: the sample's other columns, and those that the study matches."""

    def __repr__(self) -> str:
        """Equal evidence has an equal repr, so that a reading can be cached under it."""
        return f"<Known {self._digest}>"

    @cached_property
    def _digest(self) -> str:
        worded = [(a.name, list(a.categories), a.labels, a.groups) for a in self._worded]
        zones = [(name, list(own.cat.categories)) for name, own in self.zones.items()]
        return hashlib.sha256(repr((sorted(self.names), worded, zones)).encode()).hexdigest()

    @cached_property
    def names(self) -> frozenset[str]:
        """The normalized names of the attributes and the other columns."""
        return frozenset(map(normalize_name, [*self.attributes, *self.columns]))

    @cached_property
    def levels(self) -> frozenset[str]:
        return frozenset(map(normalize_name, self.zones.columns))

    @cached_property
    def _worded(self) -> list[Attribute]:
        return [
            replace(own, aliases={})
            for own in self.attributes.values()
            if own.type not in NUMERIC and len(own.categories) <= _MAX_CATEGORIES
        ]

    def names_attribute(self, label: str) -> bool:
        """Tell whether a label is the name of an attribute, as in a column of variables."""
        return normalize_name(label) in self.names or bool(role_named(label))

    def owners(self, labels: Iterable[str]) -> dict[str, str]:
        """Return the attribute that each label is a category of, or is named for (`age_0_17`).

        Bare numbers are the categories of too many attributes to tell anything, and so is one word.
        """
        labels = list(labels)[: _MAX_CATEGORIES + 1]
        if len(labels) > _MAX_CATEGORIES:
            return {}
        words = [own for own, n in zip(labels, label_numbers(labels), strict=True) if np.isnan(n)]
        words = [word for word in words if word]
        claims = {
            own.name: [
                word for word, match in match_labels(words, own).items() if match.how != "range"
            ]
            for own in self._worded
        }
        for word in filter(parse_range, words):
            if name := self._named_in(word):
                claims[name] = list(dict.fromkeys([*claims.get(name, []), word]))
        found: dict[str, str] = {}
        for name, claimed in sorted(claims.items(), key=lambda claim: -len(claim[1])):
            free = [word for word in claimed if word not in found]
            found |= dict.fromkeys(free if len(free) > 1 else (), name)
        return found

    def _named_in(self, label: str) -> str | None:
        """Return the attribute whose name starts a label."""
        stem = bare_words(re.split(r"\d", label)[0])
        stem = stem.removesuffix(" under").removesuffix(" over")
        role = (role_named(stem) or [None])[0] if stem else None
        by_role = (own.name for own in self.attributes.values() if role and own.role == role)
        return named(stem, self.attributes) or next(by_role, None)

    def are_categories(self, labels: Iterable[str]) -> bool:
        """Tell whether most labels, totals aside, belong to attributes of the sample."""
        own = [text for text in labels if text.isdecimal() or (text and not TOTAL.within(text))]
        return 2 * len(self.owners(own)) > len(own)

    def find_zones(self, labels: Sequence[str], name: str) -> tuple[Bools, Bools]:
        """Mark the labels that are zones of the best-fitting level, and those of wider levels."""
        inside = wider = np.zeros(len(labels), bool)
        # Small numbers turn up in any level by chance, and words do not.
        least = 0.9 if all(map(str.isdecimal, labels)) else 0.1
        if self.zones.empty or not (found := locate(self.zones, labels, name, least=least)):
            return inside, wider
        inside = found.match.positions >= 0
        rest, size = np.flatnonzero(~inside), len(found.column.cat.categories)
        for level in self.zones.columns if len(rest) else ():
            if len(self.zones[level].cat.categories) < size:
                others = at_level(self.zones, level, [labels[at] for at in rest.tolist()])
                wider = wider | np.isin(np.arange(len(labels)), rest[others.match.positions >= 0])
        return inside, wider
