"""How an expression sees one column: its categories as numbers, bands, text or missing values."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats
from popsynth.core.ranges import is_lone, parse_range, parse_ranges
from popsynth.core.schema import MISSING, MISSING_LABELS
from popsynth.errors import InputError, Problem, listing

Comparison = Callable[[Any, Any], Any]
Value = float | str
Spellings: TypeAlias = Callable[["pd.Series[str]"], Sequence["pd.Index[str]"]]
"""What else a column's categories are called, such as their merged names and their labels.

Each index has an entry a category. Text is looked for in each in turn, and then in the column.
"""
_MAX_LISTED = 12


class Operand:
    """A column in an expression. Tests answer by category; index by `codes` for rows."""

    def __init__(self, column: "pd.Series[str]", spellings: Spellings | None, strict: bool) -> None:
        self.name, self.codes = str(column.name), np.asarray(column.cat.codes)
        self.text = column.cat.categories.astype(str)
        self._others = list(spellings(column)) if spellings else []
        self._strict = strict
        self.missing = self.text.isin(MISSING_LABELS)
        for other in self._others:
            self.missing = self.missing | (other == MISSING)

    def numbers(self, *, all_of_them: bool) -> Floats:
        """Each category as a number, or NaN. With `all_of_them`, words are an error."""
        numbers = np.where(self.missing, np.nan, _numbers(self.text))
        if all_of_them:
            self._refuse(np.isnan(numbers), "a number")
        return numbers

    def meet(self, how: Comparison, value: Value) -> Bools:
        if how is operator.eq:
            return self.among([value]) if value == value else np.zeros(len(self.text), bool)
        if isinstance(value, str):
            if any(value in other for other in self._others) and value not in self.text:
                self._refuse(~self.missing, "text in alphabetical order")
            return np.asarray(how(self.text, value) & ~self.missing)
        text = next(filter(self._are_labelled_bands, self._others), self.text)
        numbers = np.where(self.missing, np.nan, _numbers(text))
        met = np.asarray(how(numbers, value))
        # A band counts if it lies wholly on one side of the number.
        words, cut = np.isnan(numbers) & ~self.missing, np.zeros(len(numbers), bool)
        for at in np.flatnonzero(words).tolist():
            if (band := parse_range(text[at])) and (text is not self.text or not is_lone(band)):
                met[at], words[at] = how(band.low, value), False
                cut[at] = met[at] != how(math.nextafter(band.high, -math.inf), value)
        self._refuse(words, "a number")
        self._refuse(cut, f"bands that lie on one side of {value:g}", text)
        return met

    def among(self, values: list[Value]) -> Bools:
        found = np.zeros(len(self.text), bool)
        spellings = [*self._others, self.text]
        numbers = [
            _numbers(own) for own in spellings if not all(isinstance(v, str) for v in values)
        ]
        for value in values:
            if isinstance(value, str):
                tries = [np.asarray(own == value) for own in spellings]
            else:
                tries = [self.missing if math.isnan(value) else own == value for own in numbers]
            if (met := next((own for own in tries if own.any()), None)) is not None:
                found |= met
            elif isinstance(value, str):
                self._refuse_unknown(value, spellings)
        return found

    def true(self) -> Bools:
        numbers = self.numbers(all_of_them=False)
        self._refuse(~np.isin(numbers, (0, 1)), "true or false")
        return np.asarray(numbers == 1)

    def _are_labelled_bands(self, names: "pd.Index[str]") -> bool:
        """Whether codes stand for bands, as 1 for `0-17`, and are not numbers that were banded."""
        known = names[~self.missing]
        if not known.is_unique or (known == self.text[~self.missing]).any():
            return False
        spans = parse_ranges(known)
        codes = _numbers(self.text[~self.missing])
        return len(spans) == len(known) and not all(
            spans[name].low <= code < spans[name].high
            for name, code in zip(known, codes, strict=True)
        )

    def _refuse_unknown(self, text: str, spellings: list["pd.Index[str]"]) -> None:
        """Refuse text that is no category, since it would silently match nobody."""
        alike = [name for own in spellings for name in own[own.str.lower() == text.lower()]]
        cause = f"An expression looks for {quoted(text)} in {self.name}, which has"
        if alike:
            raise InputError(
                Problem(f"{cause} {quoted(alike[0])}.", "Spell it as the sample does.")
            )
        if self._strict and text not in MISSING_LABELS:
            shown = spellings[0][~self.missing].unique()
            known = listing(map(quoted, shown), most=_MAX_LISTED)
            raise InputError(Problem(f"{cause} {known}.", "Name one of those."))

    def _refuse(self, unfit: Bools, what: str, text: "pd.Index[str] | None" = None) -> None:
        used = np.bincount(self.codes, minlength=len(self.text)) > 0
        if len(found := (self.text if text is None else text)[unfit & ~self.missing & used]):
            cause = f"An expression reads {self.name} as {what}, but it holds"
            remedy = "Name the categories that you mean, with == or .isin([...])."
            raise InputError(Problem(f"{cause} {listing(map(quoted, found), most=4)}.", remedy))


def _numbers(text: "pd.Index[str]") -> Floats:
    """The labels as numbers, as pandas would read them from a file."""
    lowered = text.str.lower()
    numbers = pd.to_numeric(text.to_series(), errors="coerce").to_numpy(float)
    return np.select([lowered == "true", lowered == "false"], [1, 0], numbers)


def compare_columns(left: Operand, right: Operand, how: Comparison) -> Bools:
    """Compare two columns row by row."""
    equality = how is operator.eq
    met = how(*(side.numbers(all_of_them=not equality)[side.codes] for side in (left, right)))
    if equality:
        same_label = np.where(left.missing, -1, right.text.get_indexer(left.text))
        met |= same_label[left.codes] == right.codes
    return np.asarray(met)


def quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'
