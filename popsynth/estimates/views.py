"""The part of an answer that one chart shows, and the sentence that goes with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools
from popsynth.estimates import wording
from popsynth.estimates.answers import Answer, answer
from popsynth.study.questions import Question


@dataclass(frozen=True, eq=False)
class View:
    """One year's zones for one combination of `by` or, with no level, its combinations."""

    whole: Answer
    year: str = ""
    cell: str | None = None

    @classmethod
    def first(cls, found: Answer) -> Self:
        """Return the view to open with: the last year and the largest combination."""
        view = cls(found, next(reversed(years_of(found)), ""))
        return replace(view, cell=view.largest_cell)

    @cached_property
    def _names(self) -> "pd.Series[str]":
        return wording.cell_names(self.whole)

    @property
    def cells(self) -> list[str]:
        """The combinations to choose from. With no level they are all shown."""
        question = self.whole.question
        return list(self._names.unique()) if question.level and question.by else []

    @property
    def largest_cell(self) -> str | None:
        if not self.cells:
            return None
        sizes = self.whole.table["respondents" if self.whole.has_intervals else "estimate"]
        return str(sizes.abs().groupby(self._names, sort=False).sum().idxmax())

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Largest first, with a `name`, whether each is `unsure`, and its `verdict`."""
        found, level = self.whole, self.whole.question.level
        names = found.table[level] if level else self._names.replace("", wording.WHOLE_AREA)
        rows = found.table[["estimate", "low", "high", "respondents"]].assign(
            name=names, unsure=found.too_unsure, verdict=wording.verdicts(found)
        )
        shown = rows[self._picked(found, self._names) & rows["estimate"].notna()]
        return shown.sort_values("estimate", ascending=False, kind="stable")

    def _picked(self, found: Answer, names: "pd.Series[str]") -> Bools:
        picked = np.ones(len(found.table), bool) if self.cell is None else names == self.cell
        if self.year:
            years = found.prepared.run.geography.years
            assert years is not None
            picked &= found.table[str(years.name)].astype(str) == self.year
        return np.asarray(picked)

    def texts(self, rows: pd.DataFrame) -> list[str]:
        """Each of these `rows` in full, as for a hover label."""
        found = self.whole
        more = (
            "" if not found.has_intervals else " · {0[respondents]:,.0f} respondents · {0[verdict]}"
        )
        return [
            wording.with_interval(found, row) + more.format(row) for row in rows.to_dict("records")
        ]

    def heading(self) -> str:
        question, pool = self.whole.question, self.whole.prepared.run.pool
        by = " and ".join(question.by)
        cell = f" ({by}: {self.cell})" if self.cell else by and f", by {by}"
        return wording.measure(question, pool) + cell + (self.year and f", in {self.year}")

    def sentence(self, *, overall: bool = True) -> str:
        """The answer for the whole area, what stands out, and how much of it is unsure."""
        if self.rows.empty:
            return "There is no figure, since nobody in this population is like that."
        said = self._overall() if overall else "", self._foremost(), self._doubts()
        return " ".join(filter(None, said))

    def _overall(self) -> str:
        found, rows, question = self.whole, self.rows, self.whole.question
        if question.level:
            asked = question.model_copy(update={"level": None})
            found = answer(found.prepared, asked, found.against)
            rows = found.table[self._picked(found, wording.cell_names(found))].dropna(
                subset="estimate"
            )
        elif question.by:
            return ""
        what = "the change is" if found.against else "there are" if _is_count(question) else "it is"
        return f"In the whole area {what} {self._first(found, rows)}." if len(rows) else ""

    def _foremost(self) -> str:
        found, rows, question = self.whole, self.rows, self.whole.question
        if len(rows) == 1 and (question.level or not question.by):
            return ""
        usable = rows[~rows["unsure"] & (rows["estimate"] != 0)]
        most = "most are" if _is_count(question) and question.level else "highest is"
        if found.against:
            usable = usable.sort_values("estimate", key=abs, ascending=False)
            most = "largest change is"
        if usable.empty:
            return ""
        is_first = abs(usable["estimate"].iloc[0]) >= rows["estimate"].abs().max()
        among = "The" if is_first else "Of the usable figures, the"
        where = f"in {question.level}" if question.level else f"for {' and '.join(question.by)}"
        return f"{among} {most} {where} {usable['name'].iloc[0]}: {self._first(found, usable)}."

    @staticmethod
    def _first(found: Answer, rows: pd.DataFrame) -> str:
        return wording.with_interval(found, rows.iloc[0])

    def _doubts(self) -> str:
        found, rows = self.whole, self.rows
        count, unsure = len(rows), int(rows["unsure"].sum())
        if not found.has_intervals:
            return ""
        if found.against:
            clear = int((~rows["unsure"] & (rows["estimate"] != 0)).sum())
            if count == 1:
                return "That is beyond doubt." if clear else "That is no clear change."
            return f"Of {count:,} changes, {_are(clear)} beyond doubt."
        if (rows["low"] == rows["high"]).all():
            return "The controls fix this, and they are taken as true."
        if count == 1:
            rests = f"It rests on {int(rows['respondents'].iloc[0]):,} respondents"
            return rests + (", and is too unsure to use." if unsure else ".")
        if not unsure:
            return "All are sure enough to use."
        many = "all are" if unsure == count else _are(unsure)
        hint = " Try a wider level, or broader categories." * (2 * unsure > count)
        return f"Of {count:,} figures, {many} too unsure to use.{hint}"


def _are(count: int) -> str:
    return f"{count:,} are" if count > 1 else "one is" if count else "none is"


def _is_count(question: Question) -> bool:
    return not (question.mean or question.share)


def years_of(found: Answer) -> list[str]:
    """Return the answer's target years, if it has several."""
    geography = found.prepared.run.geography
    if geography.years is None or len(geography.by_year()) == 1:
        return []
    return sorted(found.table[str(geography.years.name)].astype(str).unique())
