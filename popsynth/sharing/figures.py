"""Validation for others to see: no rare value in a name, and no figure of a few respondents."""

import re
from dataclasses import replace
from functools import cached_property

import pandas as pd

from popsynth.core.arrays import Bools, Floats, group_rows, sum_by
from popsynth.core.metrics.fidelity import Records
from popsynth.core.schema import Unit
from popsynth.run import Run
from popsynth.sharing.screening import MIN_RESPONDENTS, Screen
from popsynth.validation import Validation
from popsynth.validation.cells import CellShares
from popsynth.validation.comparison import Comparison, Grouping
from popsynth.validation.reference import Reference
from popsynth.validation.verdict import Verdict

# Learnt rules quote the survey's extremes, and a thin zone is described by its two largest donors.
_DETAILS = {"Impossible people": r": .*", "Respondents": r"\. In .*"}
_GROUPS = {"Small groups": r", first of all .*"}


class _ScreenedComparison(Comparison):
    @cached_property
    def groupings(self) -> dict[str, Grouping]:
        screen, found = Screen.of(self.run), {}
        for name, own in Comparison(self.run, self.reference, self.unit).groupings.items():
            labels = pd.Series([screen.label(name, label) for label in own.labels])
            repeats = labels.groupby(labels).cumcount()
            numbered = labels.where(repeats == 0, labels + " (" + (repeats + 1).astype(str) + ")")
            found[name] = own._replace(labels=numbered.tolist())
        return found


class _ScreenedValidation(Validation):
    def _compare(self, reference: Reference, unit: Unit) -> Comparison:
        if reference.kind == "reweighted":
            return super()._compare(reference, unit)
        return _ScreenedComparison(self.run, reference, unit)


def for_others(validation: Validation) -> Validation:
    """The same scores, with screened names of categories if the sample is confidential."""
    is_safe = isinstance(validation, _ScreenedValidation) or not validation.run.is_confidential
    return validation if is_safe else _ScreenedValidation(validation.run)


def screened_verdict(run: Run, verdict: Verdict, *, is_brief: bool = False) -> Verdict:
    """One that `is_brief` names no category at all."""
    cuts = (_DETAILS if run.is_confidential or is_brief else {}) | (_GROUPS if is_brief else {})
    checks = [
        own._replace(finding=re.sub(cuts[own.name], ".", own.finding)) if own.name in cuts else own
        for own in verdict.checks
    ]
    return verdict._replace(checks=checks)


def screened_shares(comparison: Comparison, attribute: str) -> pd.DataFrame:
    thin = _is_thin(_respondents(comparison).margins[comparison.attributes.index(attribute)])
    return comparison.shares(attribute).drop(
        pd.Index(comparison.titles(attribute))[thin], errors="ignore"
    )


def screened_cells(cells: CellShares) -> CellShares:
    """For cells of one or two attributes."""
    kept = ~_is_thin(_respondents(cells.comparison).pairs[cells.cells[:, 0], cells.cells[:, 1]])
    sides = cells.actual[kept], cells.synthetic[kept], cells.resample[kept]
    return CellShares(cells.comparison, cells.cells[kept], *sides)


def can_show_zones(comparison: Comparison) -> bool:
    """Whether there are counts by zone of the first uncontrolled attribute, and none is thin."""
    if not comparison.has_zones:
        return False
    reference, respondents = comparison.reference, _respondents(comparison)
    assert reference.rows is not None
    column = comparison.attributes.index(comparison.uncontrolled_first[0])
    keys = reference.rows[comparison.owners(reference.pool)], respondents.codes[:, column]
    cells, _ = group_rows(keys, len(respondents.weights))
    return not _is_thin(sum_by(cells, respondents.weights)).any()


def _respondents(comparison: Comparison) -> Records:
    """The reference, with a weight of 1 for each row that has to be protected."""
    is_secret = comparison.run.is_confidential and comparison.reference.kind != "table"
    return replace(comparison.actual, weights=(comparison.actual.weights > 0) * float(is_secret))


def _is_thin(respondents: Floats) -> Bools:
    return (respondents > 0) & (respondents < MIN_RESPONDENTS)
