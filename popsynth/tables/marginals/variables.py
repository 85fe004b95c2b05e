"""Several tables in one grid: a column of variables beside their categories, or mixed heads."""

from collections.abc import Sequence

from popsynth.core.words import TOTAL
from popsynth.errors import Problem, listing
from popsynth.tables import words
from popsynth.tables.layout import Layout, several
from popsynth.tables.marginals.dimension import COLUMN, Dimension
from popsynth.tables.marginals.known import Known

_MAX_VARIABLES = 60


def ask_variable(dimensions: list[Dimension], layout: Layout, known: Known) -> Problem | None:
    """The question for a grid that counts the same people once for each of several attributes."""
    for own in dimensions:
        if own.name in layout.keep or (layout.values and own.source == COLUMN):
            continue
        labels = [label for label in own.labels.categories[:500] if not TOTAL.are(label)]
        is_open = own.source == COLUMN or not _is_named(own, known)
        groups: dict[str, list[str]] = {}
        if _holds_variables(own, dimensions, labels, known):
            groups = {label: [label] for label in labels}
        elif is_open and len(set((owners := known.owners(labels)).values())) > 1:
            for label in labels:
                if label in owners or not _is_total(label):
                    groups.setdefault(owners.get(label, "others"), []).append(label)
        if len(groups) > 1:
            answers = {name: {"keep": {own.name: kept}} for name, kept in groups.items()}
            return several(f"It holds a table for each of {listing(groups)}.", answers)
    return None


def variable_of(dimensions: list[Dimension], layout: Layout, known: Known) -> Dimension | None:
    """The dimension of variables, once a single one has been chosen."""
    chosen = (own for own in dimensions if own.size == 1 and own.name in layout.keep)
    return next(
        (own for own in chosen if _holds_variables(own, dimensions, [own.labels[0]], known)), None
    )


def _holds_variables(
    dimension: Dimension, dimensions: list[Dimension], labels: Sequence[str], known: Known
) -> bool:
    """`cars` and `persons` over counts are measures: variables have categories beside them."""
    beside = (own for own in dimensions if own is not dimension and own.source == dimension.source)
    if not 0 < len(labels) <= _MAX_VARIABLES or _is_named(dimension, known) or not any(beside):
        return False
    return 2 * sum(map(known.names_attribute, labels)) > len(labels)


def _is_named(dimension: Dimension, known: Known) -> bool:
    return known.names_attribute(dimension.name) or words.ZONE.within(dimension.name)


def _is_total(label: str) -> bool:
    return TOTAL.within(label) or words.PERHAPS_TOTAL.are(label)
