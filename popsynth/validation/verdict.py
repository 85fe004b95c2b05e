"""A verdict in plain words, which follows from the thresholds stated here."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.core.metrics.fidelity import srmse
from popsynth.core.metrics.rssz import SUCCESS_BELOW
from popsynth.errors import listing
from popsynth.validation.comparison import Comparison
from popsynth.validation.fairness import FLAGS
from popsynth.validation.scores import tvcs
from popsynth.validation.validation import Validation
from popsynth.validation.zone_fit import control_error, zone_fit

Grade = Literal["good", "fair", "poor"]
GRADES: tuple[Grade, ...] = get_args(Grade)
_HEADLINES = (
    "This population passes every check.",
    "This population can be used with care.",
    "Do not rely on this population yet.",
)


class Check(NamedTuple):
    name: str
    grade: Grade
    finding: str
    thresholds: str


class Verdict(NamedTuple):
    checks: list[Check]

    def __repr__(self) -> str:
        return f"<Verdict: {self.grade}. {self.headline}>"

    @property
    def grade(self) -> Grade:
        """That of the worst check."""
        return max((check.grade for check in self.checks), key=GRADES.index)

    @property
    def headline(self) -> str:
        weakest = listing(check.name for check in self.checks if check.grade == self.grade)
        headline = _HEADLINES[GRADES.index(self.grade)]
        return headline if self.grade == "good" else f"{headline} Look at: {weakest}."

    def table(self) -> pd.DataFrame:
        rows = [(name, grade.capitalize(), *rest) for name, grade, *rest in self.checks]
        return pd.DataFrame(rows, columns=["Check", "Grade", "Finding", "Thresholds"])


def verdict(validation: Validation, outside: Sequence[Comparison] = ()) -> Verdict:
    """Judge a run by its controls and its sample, and by any references from outside.

    A scenario departs from those references on purpose, and is not judged by them.
    """
    outside = () if validation.run.study.scenarios else outside
    checks = [*_controls(validation), *_sample(validation.against("reweighted"))]
    return Verdict([*checks, _small_groups(validation), *map(_reference, outside)])


def _check(name: str, finding: str, value: float, good: float, fair: float, form: str) -> Check:
    """Higher is better where `good` is above `fair`. `form` spells a threshold."""
    sign, word = (-1, "from") if good > fair else (1, "up to")
    grade = sum(not sign * value <= sign * limit for limit in (good, fair))
    thresholds = f"Good {word} {form.format(good)}, fair {word} {form.format(fair)}."
    return Check(name, GRADES[grade], finding, thresholds)


def _controls(validation: Validation) -> Iterator[Check]:
    run = validation.run
    error = control_error(run)
    finding = f"The counts miss the controls by {error:.2%} of the targets."
    yield _check("Controls", finding, error, 0.005, 0.02, "{:.1%}")
    if run.has_population and len(run.geography) > 1:
        # A run that changes some zones of another has no controls on the rest.
        controlled = np.any([table.row_of_zone >= 0 for table in run.controls], axis=0)
        scores = zone_fit(run)["RSSZ"][controlled].dropna()
        each = ", counting each year's apart," if run.record.years else ""
        met = int((scores < SUCCESS_BELOW).sum())
        finding = f"{met:,} of {len(scores):,} inhabited zones{each} fit their controls"
        finding += " (RSSZ below 1)."
        if others := (~controlled).sum():
            finding += f" The run has no controls on {others:,} more."
        yield _check("Zones", finding, met / max(len(scores), 1), 0.95, 0.8, "{:.0%}")


def _sample(comparison: Comparison) -> Iterator[Check]:
    name, tvc, bar = _weakest(comparison, tvcs(comparison, comparison.resample))
    finding = f"{_match(name, tvc, 'the reweighted sample')} A fresh resample gets {bar:.1%}."
    yield _check("Attributes", finding, bar - tvc, 0.02, 0.05, "{:.0%} lower")
    if len(comparison.attributes) > 1:
        sides = comparison.synthetic, comparison.resample
        made, noise = (srmse(comparison.actual, side, 2) for side in sides)
        finding = f"Cross-tables differ from the reweighted sample's by {made:.1%} of an average "
        finding += f"cell (SRMSE). A fresh resample gets {noise:.1%}."
        yield _check("Pairs of attributes", finding, made - noise, 0.05, 0.15, "{:.0%} higher")


def _small_groups(validation: Validation) -> Check:
    groups = validation.fairness().groups
    finding = (
        f"{groups.flagged:,} of {len(groups.cells):,} groups are flagged as too rare or too common"
    )
    if groups.flagged:
        table = groups.table()
        names = table[table["Finding"].isin(FLAGS)]["Group"]
        finding += f", first of all {listing(f'“{name}”' for name in names.head(3))}"
    share = groups.flagged / max(len(groups.cells), 1)
    return _check("Small groups", f"{finding}.", share, 0, 0.05, "{:.0%} flagged")


def _reference(comparison: Comparison) -> Check:
    """A table is taken as exact. A survey has errors of its own, which are not the population's."""
    title = comparison.reference.title
    if comparison.reference.kind == "table":
        name, tvc, _ = _weakest(comparison, np.ones(len(comparison.attributes)))
        return _check(title, _match(name, tvc, "the table"), tvc, 0.95, 0.9, "{:.0%}")
    name, tvc, bar = _weakest(comparison, tvcs(comparison, comparison.resurvey))
    finding = f"{_match(name, tvc, 'the survey')} Its own sampling error allows {bar:.1%}."
    return _check(title, finding, bar - tvc, 0.05, 0.1, "{:.0%} lower")


def _match(name: str, tvc: float, reference: str) -> str:
    return f"The weakest attribute, {name}, is a {tvc:.1%} match with {reference} (TVC)."


def _weakest(comparison: Comparison, bars: Floats) -> tuple[str, float, float]:
    """The attribute whose TVC is furthest below its bar, or else lowest; its TVC; and its bar."""
    found, bars = np.nan_to_num([tvcs(comparison, comparison.synthetic), bars], nan=1)
    at = (bars - found).argmax() if (bars > found).any() else found.argmin()
    return comparison.attributes[at], found[at], bars[at]
