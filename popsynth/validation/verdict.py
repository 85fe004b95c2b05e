"""A verdict in plain words: the worst of its checks, what to do next, and what was not checked."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from popsynth.errors import Problem, listing
from popsynth.run import Run
from popsynth.study.scenario import Projected
from popsynth.validation import own_checks, reference_checks
from popsynth.validation.check import GRADES, AttributeMatch, Check, Grade
from popsynth.validation.comparison import Comparison
from popsynth.validation.unchanged import unchanged_part
from popsynth.validation.validation import Validation

__all__ = ["GRADES", "Check", "Grade", "Verdict", "verdict"]
_WARNINGS = {
    "fair": "This population can be used with care.",
    "poor": "Do not rely on this population yet.",
}
_NO_EVIDENCE = Check(
    "Evidence",
    "fair",
    "Nothing independent was compared with this population.",
    "Good once a reference agrees with it.",
    "Give a survey or a zonal table as a reference.",
)


class Verdict(NamedTuple):
    checks: list[Check]
    """The worst first."""
    not_checked: tuple[str, ...] = ()
    """What the grade says nothing about, a sentence each."""

    def __repr__(self) -> str:
        return f"<Verdict: {self.grade}. {self.headline}>"

    @property
    def grade(self) -> Grade:
        """The grade of the worst check."""
        return max((check.grade for check in self.checks), key=GRADES.index)

    @property
    def headline(self) -> str:
        if self.grade == "good":
            if self.not_checked:
                return "This population passes the checks that were made. See what was not checked."
            return "This population passes every check."
        weakest = [check for check in self.checks if check.grade == self.grade]
        names = listing(check.name for check in weakest)
        return f"{_WARNINGS[self.grade]} Look at: {names}. {weakest[0].advice}"

    @property
    def matches(self) -> list[AttributeMatch]:
        """The attributes' figures behind the checks, the furthest below chance first."""
        found = (own for check in self.checks for own in check.matches)
        return sorted(found, key=lambda own: -own.shortfall)

    def table(self) -> pd.DataFrame:
        rows = [(c.name, c.grade.capitalize(), c.in_full, c.thresholds) for c in self.checks]
        return pd.DataFrame(rows, columns=["Check", "Grade", "Finding", "Thresholds"])

    def as_json(self) -> dict[str, Any]:
        """The verdict as plain values, for JSON."""
        return {
            "grade": self.grade,
            "headline": self.headline,
            "checks": [
                {key: own for key, own in check._asdict().items() if key != "matches"}
                for check in self.checks
            ],
            "not_checked": list(self.not_checked),
        }


def verdict(
    validation: Validation, outside: Sequence[Comparison] = (), unused: Sequence[Problem] = ()
) -> Verdict:
    """Judge a run by its controls and its sample, and by any references from outside.

    `outside` and `unused` are what `Validation.usable` gives.
    """
    run, left = validation.run, []
    if run.study.scenarios and (outside or unused):
        outside, unused = (), ()
        left.append("A scenario departs from the references on purpose, and is not judged by them.")
    if any(isinstance(own, Projected) for each in run.study.scenarios for own in each.levers):
        left.append(
            "Its controls are a projection. These checks show whether the people meet it, not "
            "that it will come true. The projection's own test on past years speaks to that."
        )
    checks = [*own_checks.files(run), *_own(validation, left)]
    if not run.has_controls and not outside:
        checks.append(_NO_EVIDENCE)
    checks += (check for each in outside for check in reference_checks.against(each))
    for file, cause in {own.file: own.cause for own in unused if own.severity == "error"}.items():
        words = "It could not be used.", "Good once it is used.", "Mend or remove it."
        checks.append(Check(file or "A reference", "fair", *words, detail=cause))
    left += (f"{own.file}: {own.cause}" for own in unused if own.severity != "error")
    left += (
        f"{each.reference.title}: {what}"
        for each in outside
        for what in (*each.reference.unused, *reference_checks.uncovered(each))
    )
    checks.sort(key=lambda check: -GRADES.index(check.grade))
    return Verdict(checks, (*left, *_unchecked_attributes(run, outside)))


def _own(validation: Validation, left: list[str]) -> Iterator[Check]:
    """The checks on the run's own controls and sample. What cannot be checked goes into `left`."""
    run = validation.run
    if run.has_controls:
        yield from own_checks.controls(run)
    if run.study.rests_on_import:
        left.append(
            "People were imported. Their controls, their survey and how they were made are "
            "unknown, so nothing here shows that they fit those."
        )
        return
    if not run.study.repopulate:
        yield from own_checks.sample(validation)
    elif rest := unchanged_part(run):
        for check in (*own_checks.controls(rest), *own_checks.sample(Validation(rest))):
            yield check._replace(name=f"Unchanged zones: {check.name.lower()}")
        left.append("The changed zones are judged by their controls, and not by the sample.")
    else:
        left.append(
            "This run changed the zones of another, whose controls shaped its people. "
            "That run's verdict says how they fit, and how like the sample they are."
        )
    yield from own_checks.impossible(run)
    yield from own_checks.respondents(run)


def _unchecked_attributes(run: Run, outside: Sequence[Comparison]) -> Iterator[str]:
    is_zoned = run.has_population and run.geography.zone_count > 1
    controls = run.controls if run.has_controls else ()
    known = {name for table in controls for name in table.attributes}
    known.update(*(each.attributes for each in outside if each.has_zones or not is_zoned))
    if free := [name for name in run.sample.attributes if name not in known]:
        where, kind = (" by zone", "zonal table") if is_zoned else ("", "survey or table")
        yield (
            f"Nothing shows that {listing(free)} {'is' if len(free) == 1 else 'are'} right{where}, "
            f"as no control or reference gives that. To check, add an outside {kind}."
        )
