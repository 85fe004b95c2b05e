"""One run's validation, with the costly parts worked out once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

from popsynth.core.schema import Unit
from popsynth.errors import InputError, Problem, collecting, raise_errors
from popsynth.run import Run
from popsynth.study.references import ReferenceSettings
from popsynth.tables.words import A_YEAR
from popsynth.validation.comparison import Comparison
from popsynth.validation.fairness import Fairness
from popsynth.validation.reference import OWN_TITLES, Reference, reweighted_sample, weighted_sample
from popsynth.validation.reference_files import read_reference

Choice = Literal["sample", "reweighted"] | ReferenceSettings
_REMEMBERED = 16


class Validation:
    """Remembers the references that it has read, and the comparisons that it has made.

    Parameters
    ----------
    run
        The run to look into. `Run.validate` gives just the verdict.

    Examples
    --------
    >>> from popsynth.validation import scores
    >>> comparison = Validation(run).against("sample")
    >>> bool(scores.attribute_scores(comparison)["TVC"].min() > 0.8)
    True
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self._reference = lru_cache(_REMEMBERED)(self._read)
        self._comparison = lru_cache(_REMEMBERED)(self._compare)
        self._fairness = lru_cache(_REMEMBERED)(Fairness)

    @classmethod
    def of(cls, run: Run) -> "Validation":
        """The validation that is kept with the run, so that no page reads a reference twice."""
        kept: Validation | None = vars(run).get("_validation")
        if kept is None or kept.run is not run:  # A screened copy must not use the original's.
            kept = vars(run)["_validation"] = cls(run)
        return kept

    def __repr__(self) -> str:
        return f"<Validation of {self.run!r}>"

    def reference(self, choice: Choice) -> Reference:
        if isinstance(choice, str) and not self.run.has_controls:
            cause = "This population was imported, so it has no sample to be compared with."
            remedy = "Give a survey or a zonal table as a reference."
            raise InputError(Problem(cause, remedy, setting="references"))
        if choice == "reweighted":
            return self._reweighted
        return self._reference(_Asked(choice))

    def against(self, choice: Choice = "sample", unit: Unit | None = None) -> Comparison:
        """Compare the run with a reference, by persons unless only households apply."""
        if not self.run.record.persons:
            raise InputError(Problem("Nobody lives in this run, so there is nothing to compare."))
        reference = self.reference(choice)
        raise_errors(reference.problems)
        return self._comparison(reference, unit if unit in reference.units else reference.units[0])

    def usable(
        self, references: Iterable[ReferenceSettings]
    ) -> tuple[list[Comparison], list[Problem]]:
        """The comparisons that can be made, and the errors of those that cannot.

        One for a target year or zone that the run does not have is passed over, with a note.
        """
        geography = self.run.geography
        zones = geography.columns
        found: list[Comparison] = []
        errors: list[Problem] = []
        for each in references:
            is_here = not each.zone or any(each.zone in zones[n].cat.categories for n in zones)
            if not (is_here or (geography.years is None and A_YEAR.fullmatch(each.zone or ""))):
                cause = f"It describes {each.zone}, which is no year or zone of this run."
                errors.append(Problem(cause, file=each.name, severity="note"))
            else:
                with collecting(errors):
                    comparison = self.against(each)
                    # Counting the sides is what finds that they have nobody in common.
                    if comparison.actual.total and comparison.synthetic.total:
                        found.append(comparison)
        return found, errors

    def outside(self, given: Sequence[ReferenceSettings]) -> tuple[list[Comparison], list[Problem]]:
        """Compare with the given references, raising their errors, or with the study's own."""
        found, errors = self.usable(given or self.run.study.references)
        raise_errors(errors if given else [])
        return found, errors

    def first_usable(self, given: Sequence[ReferenceSettings]) -> Choice:
        """The first of these references, or of the study's, that applies. Or else the sample."""
        raise_errors(self.usable(given)[1])
        references = given or self.run.study.references
        return next((each for each in references if self.usable([each])[0]), "sample")

    def fairness(self, unit: Unit = "persons") -> Fairness:
        """Judge small groups against the original sample, never balanced training data."""
        return self._fairness(self.against("reweighted", unit))

    @cached_property
    def _reweighted(self) -> Reference:
        return reweighted_sample(self.run)

    def _compare(self, reference: Reference, unit: Unit) -> Comparison:
        if reference.kind == "reweighted":
            return self.against("sample", unit).with_own_sample(reference)
        return Comparison(self.run, reference, unit)

    def _read(self, asked: "_Asked") -> Reference:
        if isinstance(asked.choice, str):
            return weighted_sample(self.run)
        return self._read_outside(asked.choice)

    def _read_outside(self, settings: ReferenceSettings) -> Reference:
        return read_reference(settings, self.run)


@dataclass(frozen=True)
class _Asked:
    """A hashable key for a `Choice`, whose settings hold dicts."""

    choice: Choice = field(hash=False)


def title_of(choice: Choice) -> str:
    return OWN_TITLES[choice] if isinstance(choice, str) else choice.name
