"""Names and labels as people type them: in any letter case, spacing and accents."""

import re
import unicodedata
from collections.abc import Callable, Collection
from itertools import chain, count

_SPACING = re.compile(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])|:$")


def caseless(label: str) -> str:
    """A label without its letter case, or a full stop after its last word."""
    label = unicodedata.normalize("NFKC", label).casefold()
    return label.removesuffix(".") if label[-2:-1].isalpha() else label


def normalize_name(name: str) -> str:
    """A name without its letter case and spacing: `Household ID` and `household_id` are one."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def named(name: str, names: Collection[str]) -> str | None:
    """The one of `names` that is `name`, exactly if possible, else in another case or spacing."""
    alike = (other for other in names if normalize_name(other) == normalize_name(name))
    return name if name in names else next(alike, None)


def free_name(name: str, is_taken: Callable[[str], bool], *, of_file: bool = False) -> str:
    """The name or, if it is taken, the first free one with a number: `Plan 2`, `ages (2).csv`."""
    stem = name.rpartition(".")[0] or name
    numbered = (f"{stem} ({n}){name[len(stem) :]}" if of_file else f"{name} {n}" for n in count(2))
    return next(own for own in chain([name], numbered) if not is_taken(own))


def unaccented(text: str) -> str:
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def normalize_label(label: str) -> str:
    """A label without its letter case and spacing. Unlike a name, it keeps the dash of 1-5."""
    return _SPACING.sub("", caseless(label))
