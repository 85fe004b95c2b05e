"""A zone that several columns give together: a town and its state, or the pieces of a GEOID."""

import re
from collections.abc import Mapping
from functools import reduce

import numpy as np
import pandas as pd

from popsynth.arrays import Ints, coded, group_rows
from popsynth.tables.text import plain
from popsynth.tables.words import TOTAL

CENSUS_WIDTHS = {"state": 2, "county": 3, "tract": 6, "blockgroup": 1, "block": 4}
"""The digits of each piece of a US census code, which means nothing without those before it."""
STATE_NAMES = ("state", "ST", "STATEFP", "STATEFIP")
"""As PUMS and IPUMS call it."""
_CENSUS_NAME = re.compile(rf"({'|'.join(CENSUS_WIDTHS)})(a|fp|ce|fips?|code|id)?\d*")


def kind_of(name: str) -> str:
    """A column's plain name, in which STATEFP20 and STATEA are both `state`."""
    found = _CENSUS_NAME.fullmatch(plain(name).replace("blkgrp", "blockgroup"))
    return found[1] if found else "state" if plain(name) == "st" else plain(name)


def columns_of(frame: pd.DataFrame) -> dict[str, pd.Categorical]:
    return {name: pd.Categorical(frame[name]) for name in frame.columns}


def census_pieces(columns: Mapping[str, pd.Categorical]) -> dict[str, str]:
    """For each piece of a US census code, widest first, the column that holds it."""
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
    """One label from parts given widest first: `49001100100`, or `Springfield, IL`.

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
    """The length of each code in a column; none if it has words other than totals."""
    labels = column.categories
    is_code = labels.str.fullmatch(r"\d[\dA-Z]*")
    has_words = any(label and not TOTAL.within(label) for label in labels[~is_code])
    return np.asarray(labels[is_code & (not has_words)].str.len(), int)
