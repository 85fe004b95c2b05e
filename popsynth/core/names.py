"""Comparing names and labels whatever their letter case, spacing and accents."""

import re
import unicodedata
from collections.abc import Callable, Collection
from itertools import chain, count

_SPACING = re.compile(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])|:$")


def caseless(label: str) -> str:
    """Return a label in lower case, without a full stop after its last word."""
    label = unicodedata.normalize("NFKC", label).casefold()
    return label.removesuffix(".") if label[-2:-1].isalpha() else label


def normalize_name(name: str) -> str:
    """Drop letter case and spacing, so that `Household ID` and `household_id` are equal."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def named(name: str, names: Collection[str]) -> str | None:
    """Find `name` among `names`: exactly if possible, or else in another case or spacing."""
    alike = (other for other in names if normalize_name(other) == normalize_name(name))
    return name if name in names else next(alike, None)


def free_name(name: str, is_taken: Callable[[str], bool], *, of_file: bool = False) -> str:
    """Return the name, with a number added if it is taken: `Plan 2`, `ages (2).csv`."""
    stem = name.rpartition(".")[0] or name
    numbered = (f"{stem} ({n}){name[len(stem) :]}" if of_file else f"{name} {n}" for n in count(2))
    return next(own for own in chain([name], numbered) if not is_taken(own))


def unaccented(text: str) -> str:
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def normalize_label(label: str) -> str:
    """Drop letter case and spacing. Unlike `normalize_name`, keep the dash of 1-5."""
    return _SPACING.sub("", caseless(label))
