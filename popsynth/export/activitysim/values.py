"""An attribute's labels as the whole numbers that ActivitySim wants."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popsynth.arrays import Floats, Ints
from popsynth.controls.matching import sex_of
from popsynth.controls.ranges import Range, parse_ranges
from popsynth.errors import InputError, Problem, listing
from popsynth.expressions import MISSING_LABELS
from popsynth.pool import codes, label_numbers
from popsynth.study.outputs import Mapped

_SEXES = {"male": 1, "female": 2, None: np.nan}
_ALLOWED = {"sex": (1, 3), "HHT": (0, 7), "age": (0, 125), "auto_ownership": (0, 99)}
# No population's ages or incomes end this low, but the numbers of a survey's bands do.
_LAST_CODE = {"age": 21, "income": 99}
_OLDEST = 90
_TOP_INCOME = 1.5


@dataclass(frozen=True, eq=False)
class Values:
    """For each label, the first number that it stands for, and how many."""

    first: Floats
    count: Floats

    @classmethod
    def of(cls, column: Mapped, attribute: "pd.Series[str]", given: dict[str, int]) -> "Values":
        labels = attribute.cat.categories
        first, count = np.round(label_numbers(labels)), np.ones(len(labels))
        words = labels[np.isnan(first)]
        spans = {} if column in ("sex", "HHT") else parse_ranges(words)
        for label in words:
            at = labels.get_loc(label)
            if label in spans:
                first[at], count[at] = _of_range(column, spans[label])
            elif column == "sex":
                first[at] = _SEXES[sex_of(label)]
            elif label in MISSING_LABELS and column != "age":
                first[at] = 0
        for label in labels.intersection(list(given)):
            first[labels.get_loc(label)], count[labels.get_loc(label)] = given[label], 1

        low, high = _ALLOWED.get(column, (-1e15, 1e15))
        used = np.bincount(codes(attribute), minlength=len(labels)) > 0
        if len(unfit := labels[used & ~((first >= low) & (first <= high))]):
            shown = listing(f'"{label}"' for label in unfit)
            cause = f"{attribute.name} holds {shown}, for which ActivitySim has no {column}."
            remedy = f"Choose another attribute, or give each a number under values.{column}."
            raise InputError(Problem(cause, remedy))
        top = int(np.where(used, first, 0).argmax())
        if labels[top] not in given and 0 < first[top] <= _LAST_CODE.get(column, 0):
            cause = f"{attribute.name} ends at {first[top]:g}, so it seems to hold codes."
            remedy = f"Choose another attribute, or give each a number under values.{column}."
            raise InputError(Problem(cause, remedy))
        return cls(first, count)

    def at(self, attribute: "pd.Series[str]", draws: Floats | float = 0.0) -> Ints:
        """`draws`, in [0, 1), picks among a label's numbers."""
        rows = codes(attribute)
        return np.asarray(self.first[rows] + np.floor(self.count[rows] * draws), np.int64)


def _of_range(column: Mapped, span: Range) -> tuple[float, float]:
    """Any age of a band, the middle of an income band, and the least number of cars."""
    low = math.ceil(max(span.low, min(span.high - 1, 0)))
    if column == "age":
        return low, max(math.ceil(span.high if span.high < math.inf else _OLDEST) - low, 1)
    if column == "income":
        return round((low + span.high) / 2 if span.high < math.inf else low * _TOP_INCOME), 1
    return low, 1
