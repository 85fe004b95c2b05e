"""Recognising one zone under the codes that files give it, whole or in several columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from operator import methodcaller
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Ints, coded, group_rows
from popsynth.core.names import caseless, normalize_name, unaccented
from popsynth.core.words import TOTAL

_CENSUS_PREFIX = re.compile(r"^\w{5,7}US(?=\d)", re.IGNORECASE)
_CODE_AND_NAME = re.compile(r"^([a-z]*\d\w*)(?:\s*[:-]\s*|\s+)([^\W\d].*)")
_DECIMAL = re.compile(r"\d+\.\d+")
_FOOTNOTE = re.compile(r" ?(\(\d\d?\)|\[\d\d?\]|[*†]+)$")
_MARKS = re.compile(r"(?<!\d)[\W_]+|[\W_]+(?![\W\d])")
CENSUS_WIDTHS = {"state": 2, "county": 3, "tract": 6, "blockgroup": 1, "block": 4}
"""The digits of each piece of a US census code, which means nothing without those before it."""
STATE_NAMES = ("state", "ST", "STATEFP", "STATEFIP")
"""As PUMS and IPUMS call it."""
_CENSUS_NAME = re.compile(rf"({'|'.join(CENSUS_WIDTHS)})(a|fp|ce|fips?|code|id)?\d*")


def unprefixed(code: str) -> str:
    """Drop the US Census Bureau's summary level from a code such as 1400000US49001100100."""
    return _CENSUS_PREFIX.sub("", code)


def _normalize(code: str) -> str:
    return " ".join(caseless(code).split())


def in_one_spelling(column: "pd.Series[str]") -> "pd.Series[str]":
    """Give codes that differ only in letter case or spacing their commonest spelling."""
    labels = column.cat.categories
    if labels.str.isdecimal().all():
        return column
    zones, distinct = pd.factorize(labels.map(_normalize))
    if len(distinct) == len(labels):
        return column
    order = np.argsort(-np.bincount(column.cat.codes, minlength=len(labels)), kind="stable")
    first = order[np.unique(zones[order], return_index=True)[1]]
    return pd.Series(coded(zones[column.cat.codes], labels[first]), column.index)


def _unpadded(code: str) -> str:
    """Drop the zeros that a spreadsheet drops: 0101.10 becomes 101.1, and 102.00 becomes 102."""
    code = _normalize(unprefixed(code))
    return (code.rstrip("0").rstrip(".") if _DECIMAL.fullmatch(code) else code).lstrip("0")


def _letters(code: str) -> str:
    """Drop a name's accents and punctuation. Marks between digits stay, as 1-12 is not 11-2."""
    return _MARKS.sub("", unaccented(_normalize(code))) if any(map(str.isalpha, code)) else code


def _code_part(code: str) -> str:
    return _unpadded(_CODE_AND_NAME.sub(r"\1", _normalize(code)))


def _name_part(code: str) -> str:
    return _CODE_AND_NAME.sub(r"\2", _normalize(code))


def _without_ending(codes: Sequence[str]) -> Callable[[str], str]:
    """Return a function that drops footnote marks, and an ending like ", Utah" that all share."""

    def unmarked(code: str) -> str:
        return _FOOTNOTE.sub("", _normalize(code))

    endings = {"".join(unmarked(code).rpartition(",")[1:]) for code in codes if "," in code}
    ending = endings.pop() if len(endings) == 1 else ""
    return lambda code: unmarked(code).removesuffix(ending)


def _readings(
    codes: Sequence[str], known: Sequence[str]
) -> Iterator[tuple[str, Callable[[str], str], Callable[[str], str]]]:
    """Yield ever looser ways to match: a description, and a normalizer for each list."""
    if "".join([*codes, *known]).isdecimal():
        # All that can differ between codes of digits alone, and quicker to try.
        yield "ignoring leading zeros", methodcaller("lstrip", "0"), methodcaller("lstrip", "0")
        return
    yield from ((how, reading, reading) for how, reading in _READINGS.items())
    # One side at a time, since "Salem, MA" is not "Salem, OR".
    yield "without their ending", _without_ending(codes), _normalize
    yield "without their ending", _normalize, _without_ending(known)


_READINGS: dict[str, Callable[[str], str]] = {
    "ignoring letter case and spacing": _normalize,
    "without the Census prefix": unprefixed,
    "ignoring leading zeros": lambda code: _normalize(unprefixed(code)).lstrip("0"),
    "ignoring zeros after the point": _unpadded,
    "ignoring accents and punctuation": _letters,
    "by the code before the name": _code_part,
    "by the name after the code": _name_part,
}


class CodeMatch(NamedTuple):
    positions: Ints
    """For each code, the known code that it means, or -1."""
    liberties: tuple[str, ...]
    """The differences of spelling that were ignored, each with an example."""

    @property
    def matched(self) -> int:
        return int((self.positions >= 0).sum())


def match_codes(codes: Sequence[str], known: Sequence[str]) -> CodeMatch:
    """Pair two lists of distinct codes one to one, as literally as possible."""
    positions = pd.Index(list(known)).get_indexer(pd.Index(list(codes)))
    liberties = []
    for how, ours, theirs in _readings(codes, known):
        free = np.ones(len(known), bool)
        free[positions[positions >= 0]] = False
        if positions.min(initial=0) >= 0 or not free.any():
            break
        wanted = _unambiguous(codes, np.flatnonzero(positions < 0), ours)
        offered = _unambiguous(known, np.flatnonzero(free), theirs)
        pairs = [(at, offered[key]) for key, at in wanted.items() if key in offered]
        for at, position in pairs:
            positions[at] = position
        if pairs:
            liberties.append(f"{how} ({codes[pairs[0][0]]} is {known[pairs[0][1]]})")
    return CodeMatch(positions, tuple(liberties))


def _unambiguous(
    codes: Sequence[str], among: Ints, reading: Callable[[str], str]
) -> dict[str, int]:
    keys = {at: reading(codes[at]) for at in among.tolist() if codes[at]}
    uses = Counter(keys.values())
    return {key: at for at, key in keys.items() if uses[key] == 1}


def kind_of(name: str) -> str:
    """Return what kind of zone a column's name stands for: STATEFP20 and STATEA are `state`."""
    found = _CENSUS_NAME.fullmatch(normalize_name(name).replace("blkgrp", "blockgroup"))
    return found[1] if found else "state" if normalize_name(name) == "st" else normalize_name(name)


def columns_of(frame: pd.DataFrame) -> dict[str, pd.Categorical]:
    return {name: pd.Categorical(frame[name]) for name in frame.columns}


def census_pieces(columns: Mapping[str, pd.Categorical]) -> dict[str, str]:
    """Find the column that holds each piece of a US census code, widest first."""
    found = {
        kind: name
        for kind, most in CENSUS_WIDTHS.items()
        for name, column in columns.items()
        if kind_of(name) == kind and 0 < _digits(column).max(initial=0) <= most
    }
    if "block" in found:
        found.pop("blockgroup", None)  # It is the block's first digit.
    return found


def joined(parts: Mapping[str, pd.Categorical]) -> pd.Categorical:
    """Join parts, given widest first, into one label: `49001100100` or `Springfield, IL`.

    Codes are run together only where each has a fixed width, so no two zones get one label.
    """
    widths = {name: CENSUS_WIDTHS[kind] for kind, name in census_pieces(parts).items()}
    is_code = all(name in widths or len(set(_digits(own))) == 1 for name, own in parts.items())
    columns = [own.codes for own in parts.values()]
    groups, first = group_rows(columns, len(columns[0]))
    texts = []
    for name, own in parts.items():
        width = widths.get(name, 0) * is_code
        padded = [text.zfill(width * text.isdecimal()) for text in own.categories.tolist()]
        texts.append(np.array(padded, object)[own.codes[first]])
    whole = np.sum(texts, axis=0) if is_code else reduce(lambda a, b: b + ", " + a, texts)
    # With no finest part, a row is a total of the wider zone.
    labels = np.where(texts[-1] == "", "", whole)
    positions, distinct = pd.factorize(labels)
    positions, used = pd.factorize(positions[groups])
    return coded(positions, pd.Index(distinct[used]))


def _digits(column: pd.Categorical) -> Ints:
    """Return the length of each code in a column, or nothing if it has words other than totals."""
    labels = column.categories
    is_code = labels.str.fullmatch(r"\d[\dA-Z]*")
    has_words = any(label and not TOTAL.within(label) for label in labels[~is_code])
    return np.asarray(labels[is_code & (not has_words)].str.len(), int)
