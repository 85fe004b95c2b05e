"""Entries of `[categories]` and `leave_out` that name nothing, and so would change nothing."""

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from popsynth.core.names import named, normalize_label, normalize_name
from popsynth.core.pool import Pool, attribute_named
from popsynth.errors import Problem, Remedy, listing
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.controls.matching import Categories
from popsynth.inputs.controls.source import Source

_LIKENESS = 0.75


def check_left_out(source: Source, columns: Mapping[str, Collection[str]]) -> Iterator[Problem]:
    """Check `leave_out` against the table's `columns`, each given with its labels."""
    left = source.settings.leave_out
    check = partial(_unknown_entries, file=source.settings.file.name)

    def leaving(kept: Mapping[str, list[str]]) -> Remedy:
        return source.setting("Remove it", leave_out=kept)

    yield from check("leave_out", left, columns, normalize_name, "the table", leaving)
    for name, labels in left.items():
        if column := named(name, columns):

            def leaving_labels(kept: Mapping[str, None], name: str = name) -> Remedy:
                return leaving(left | {name: list(kept)})

            entries = dict.fromkeys(labels)
            yield from check(
                "leave_out", entries, columns[column], normalize_label, column, leaving_labels
            )


def check_categories(
    categories: Categories, dimensions: Mapping[Source, Sequence[LabelColumn]], pool: Pool
) -> Iterator[Problem]:
    def setting(key: tuple[str, ...], kept: object) -> Remedy:
        return Remedy("Remove it", {("categories", *key): kept})

    used = {attribute_named(pool, name): name for name in categories}
    known = [used.get(name, name) for name in pool.attributes]
    yield from _unknown_entries(
        "[categories]", categories, known, normalize_name, "the sample", partial(setting, ())
    )
    for attribute, name in used.items():
        labels = [
            label
            for source, own in dimensions.items()
            for d in own
            if d.attribute == attribute
            for label in [*d.totals, *source.settings.leave_out.get(d.name, [])]
        ]
        if attribute and labels:
            owner, removing = f"the controls' {attribute}", partial(setting, (name,))
            yield from _unknown_entries(
                "[categories]", categories[name], labels, normalize_label, owner, removing
            )


def _unknown_entries(
    setting: str,
    entries: Mapping[str, Any],
    known: Collection[str],
    key: Callable[[str], str],
    owner: str,
    keeping: Callable[[Mapping[str, Any]], Remedy],
    file: str = "",
) -> Iterator[Problem]:
    """Report entries that name nothing: as an error if one looks misspelt, else a warning."""
    spellings = {key(name): name for name in known}
    if not (unknown := [entry for entry in entries if key(entry) not in spellings]):
        return
    free = sorted(spellings.keys() - set(map(key, entries)))
    typos = {}
    for entry in unknown[:10]:
        # Zone 1012 is no misspelling of zone 1013.
        alike = [name for name in free if _digits(name) == _digits(entry)]
        for close in difflib.get_close_matches(key(entry), alike, 1, _LIKENESS):
            typos[entry] = spellings[close]
    names = listing(f'"{entry}"' for entry in typos or unknown)
    cause = f"In the study, {setting} names {names}, which {owner} does not have."
    meant = listing(f'"{name}"' for name in typos.values())
    remedy = f"Correct it to {meant}, or remove it." if typos else "It changes no control."
    removal = keeping(
        {name: own for name, own in entries.items() if name not in (typos or unknown)}
    )
    yield Problem(
        cause, remedy, file, severity="error" if typos else "warning", remedies=(removal,)
    )


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text).lstrip("0")
