"""A verdict in plain words, which follows from the thresholds stated here."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from popsynth.errors import listing
from popsynth.metrics.fidelity import srmse
from popsynth.metrics.rssz import SUCCESS_BELOW
from popsynth.validation.comparison import Comparison
from popsynth.validation.fairness import FLAGS
from popsynth.validation.fit import control_error, zone_fit
from popsynth.validation.scores import attribute_scores
from popsynth.validation.validation import Validation

GRADES = ("Good", "Fair", "Poor")
_HEADLINES = (
    "This population passes every check.",
    "This population can be used with care.",
    "Do not rely on this population yet.",
)


class Check(NamedTuple):
    name: str
    grade: int
    """A position in `GRADES`."""
    finding: str
    thresholds: str


class Verdict(NamedTuple):
    checks: list[Check]

    @property
    def grade(self) -> int:
        """That of the worst check."""
        return max(check.grade for check in self.checks)

    @property
    def headline(self) -> str:
        weakest = listing(check.name for check in self.checks if check.grade == self.grade)
        return _HEADLINES[self.grade] + (f" Look at: {weakest}." if self.grade else "")

    def table(self) -> pd.DataFrame:
        rows = [check._replace(grade=GRADES[check.grade]) for check in self.checks]  # type: ignore[arg-type]
        return pd.DataFrame(rows, columns=["Check", "Grade", "Finding", "Thresholds"])


def verdict(validation: Validation, outside: Sequence[Comparison] = ()) -> Verdict:
    """Judge a run by its controls and its sample, and by any references from outside."""
    checks = [*_controls(validation), *_sample(validation.against("reweighted"))]
    return Verdict([*checks, _small_groups(validation), *map(_reference, outside)])


def _check(name: str, finding: str, value: float, good: float, fair: float, form: str) -> Check:
    """Higher is better where `good` is above `fair`. `form` spells a threshold."""
    sign, word = (-1, "from") if good > fair else (1, "up to")
    grade = sum(not sign * value <= sign * limit for limit in (good, fair))
    thresholds = f"Good {word} {form.format(good)}, fair {word} {form.format(fair)}."
    return Check(name, grade, finding, thresholds)


def _controls(validation: Validation) -> Iterator[Check]:
    run = validation.run
    error = control_error(run)
    finding = f"The counts miss the controls by {error:.2%} of the targets."
    yield _check("Controls", finding, error, 0.005, 0.02, "{:.1%}")
    if run.has_population and len(run.geography) > 1:
        scores = zone_fit(run)["RSSZ"].dropna()
        met = int((scores < SUCCESS_BELOW).sum())
        finding = f"{met:,} of {len(scores):,} inhabited zones have an RSSZ below 1."
        yield _check("Zones", finding, met / max(len(scores), 1), 0.95, 0.8, "{:.0%}")


def _sample(comparison: Comparison) -> Iterator[Check]:
    scores = attribute_scores(comparison)
    shortfalls = (scores["TVC, resample"] - scores["TVC"]).fillna(0)
    worst = scores.iloc[int(shortfalls.argmax())]
    finding = f"Against the reweighted sample, the weakest is {worst['Attribute']}, with a TVC of "
    finding += f"{worst['TVC']:.3f}; a fresh resample has {worst['TVC, resample']:.3f}."
    yield _check("Attributes", finding, shortfalls.max(), 0.02, 0.05, "{} lower")
    if len(scores) > 1:
        sides = comparison.synthetic, comparison.resample
        made, noise = (srmse(comparison.actual, side, 2) for side in sides)
        finding = f"Two-way tables have an SRMSE of {made:.3f}; a fresh resample has {noise:.3f}."
        yield _check("Pairs of attributes", finding, made - noise, 0.05, 0.15, "{} higher")


def _small_groups(validation: Validation) -> Check:
    groups = validation.fairness().groups
    finding = f"{groups.flagged:,} of {len(groups.cells):,} groups are flagged"
    if groups.flagged:
        table = groups.table()
        names = table[table["Finding"].isin(FLAGS)]["Group"]
        finding += f", first of all {'; '.join(names.head(3))}"
    return _check(
        "Small groups",
        f"{finding}.",
        groups.flagged / max(len(groups.cells), 1),
        0,
        0.05,
        "{:.0%} flagged",
    )


def _reference(comparison: Comparison) -> Check:
    scores = attribute_scores(comparison)
    worst = scores.iloc[int(scores["TVC"].fillna(1).argmin())]
    finding = f"The lowest TVC is {worst['TVC']:.3f}, for {worst['Attribute']}; "
    finding += f"a fresh resample has {worst['TVC, resample']:.3f}."
    return _check(comparison.reference.title, finding, worst["TVC"], 0.95, 0.9, "{:.2f}")
