"""One check of a verdict, and its grade."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from popsynth.core.arrays import Floats
from popsynth.validation.comparison import Comparison
from popsynth.validation.scores import tvcs

Grade = Literal["good", "fair", "poor"]
GRADES: tuple[Grade, ...] = get_args(Grade)


class AttributeMatch(NamedTuple):
    """One attribute's TVC, and the TVC that chance allows (NaN for an exact reference)."""

    attribute: str
    against: str
    found: float
    chance: float

    @property
    def shortfall(self) -> float:
        return (1 if np.isnan(self.chance) else self.chance) - self.found


class Check(NamedTuple):
    name: str
    grade: Grade
    finding: str
    thresholds: str
    advice: str = ""
    """What to do next, if the grade is not good."""
    detail: str = ""
    """More about the finding, which may quote the survey and so is not passed on."""
    matches: tuple[AttributeMatch, ...] = ()
    """Every attribute's figure, where the finding names only the weakest."""

    @property
    def in_full(self) -> str:
        return f"{self.finding} {self.detail}".strip()


def graded(
    name: str, finding: str, value: float, limits: tuple[float, float], form: str, advice: str
) -> Check:
    """Grade a value by the `limits` of good and fair, whose order shows which way is better.

    `form` is the format string of a limit.
    """
    good, fair = limits
    sign, word = (-1, "from") if good > fair else (1, "up to")
    grade = sum(not sign * value <= sign * limit for limit in limits)
    thresholds = f"Good {word} {form.format(good)}, fair {word} {form.format(fair)}."
    return Check(name, GRADES[grade], finding, thresholds, advice if grade else "")


def match(name: str, tvc: float, reference: str) -> str:
    return f"The weakest attribute, {name}, is a {tvc:.1%} match with {reference} (TVC)."


def matches(comparison: Comparison, against: str, chance: Floats) -> tuple[AttributeMatch, ...]:
    each = zip(comparison.attributes, tvcs(comparison, comparison.synthetic), chance, strict=True)
    return tuple(
        AttributeMatch(name, against, tvc, bar) for name, tvc, bar in each if np.isfinite(tvc)
    )


def weakest(comparison: Comparison, bars: Floats) -> tuple[str, float, float]:
    """The name, TVC and threshold of the attribute that is furthest below its threshold.

    If none is below its threshold in `bars`, the one with the lowest TVC.
    """
    found, bars = np.nan_to_num([tvcs(comparison, comparison.synthetic), bars], nan=1)
    at = (bars - found).argmax() if (bars > found).any() else found.argmin()
    return comparison.attributes[at], found[at], bars[at]
