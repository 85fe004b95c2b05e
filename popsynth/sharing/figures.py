"""Validation figures for others: labels have no rare value, and thin cells are left out."""

from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Ints, group_rows
from popsynth.core.respondents import MIN_RESPONDENTS, households_of
from popsynth.core.schema import Unit
from popsynth.errors import InputError
from popsynth.run import Run
from popsynth.sharing.screening import Screen
from popsynth.study.references import ReferenceSettings
from popsynth.validation import Validation
from popsynth.validation.cells import CellShares
from popsynth.validation.comparison import Comparison, Grouping
from popsynth.validation.fairness import JudgedGroups
from popsynth.validation.reference import Reference
from popsynth.validation.reference_files import kind_of
from popsynth.validation.verdict import Verdict


class _ScreenedComparison(Comparison):
    @cached_property
    def groupings(self) -> dict[str, Grouping]:
        screens, found = _screens(self.run, self.reference), {}
        for name, own in Comparison(self.run, self.reference, self.unit).groupings.items():
            labels = pd.Series(own.labels)
            for screen in screens:
                labels = labels.map(partial(screen.label, name))
            repeats = labels.groupby(labels).cumcount()
            numbered = labels.where(repeats == 0, labels + " (" + (repeats + 1).astype(str) + ")")
            found[name] = own._replace(labels=numbered.tolist())
        return found


class _ScreenedValidation(Validation):
    def _read_outside(self, settings: ReferenceSettings) -> Reference:
        try:
            reference = super()._read_outside(settings)
        except InputError as error:
            if kind_of(settings, self.run) == "table":
                raise
            # A survey that cannot be read is not known to be public, and its errors may quote it.
            said = Screen.of(self.run).problems(error.problems)
            raise InputError(*(own for own in said if own.severity == "error")) from None
        problems = list(reference.problems)
        for screen in _screens(self.run, reference):
            problems = screen.problems(problems)
        return replace(reference, problems=tuple(problems))

    def _compare(self, reference: Reference, unit: Unit) -> Comparison:
        if reference.kind == "reweighted":
            return super()._compare(reference, unit)
        return _ScreenedComparison(self.run, reference, unit)


def for_others(validation: Validation) -> Validation:
    """The same scores, with screened names of categories wherever a survey is confidential."""
    run = validation.run
    is_simulated = run.study.simulated and not run.is_confidential
    is_safe = is_simulated or isinstance(validation, _ScreenedValidation)
    return validation if is_safe else _ScreenedValidation(run)


def _is_secret(run: Run, reference: Reference) -> bool:
    """Beside a confidential sample, any survey is taken to be confidential too."""
    return reference.kind != "table" and (run.is_confidential or reference.is_confidential)


def _screens(run: Run, reference: Reference) -> list[Screen]:
    screens = [Screen.of(run)] if run.is_confidential else []
    is_secret = reference.kind == "survey" and _is_secret(run, reference)
    return [*screens, Screen(reference.pool)] if is_secret else screens


def screened_verdict(run: Run, verdict: Verdict, *, is_brief: bool = False) -> Verdict:
    """Remove the checks' details if the sample is confidential or the verdict `is_brief`."""
    if not (run.is_confidential or is_brief):
        return verdict
    return verdict._replace(checks=[own._replace(detail="") for own in verdict.checks])


def screened_shares(comparison: Comparison, attribute: str) -> pd.DataFrame:
    column = comparison.actual.codes[:, comparison.attributes.index(attribute)]
    titles = pd.Index(comparison.titles(attribute))
    thin = _Respondents(comparison).thin(column, len(titles))
    return comparison.shares(attribute).drop(titles[thin], errors="ignore")


def screened_cells(cells: CellShares) -> CellShares:
    """Drop the one-way or two-way cells that rest on too few households."""
    kept = ~_Respondents(cells.comparison).thin_cells(cells.cells)
    sides = cells.actual[kept], cells.synthetic[kept], cells.resample[kept]
    return CellShares(cells.comparison, cells.cells[kept], *sides)


def screened_groups(groups: JudgedGroups) -> pd.DataFrame:
    """Hide the groups of too few households. Many rows may be one large household."""
    return groups.table(hidden=_Respondents(groups.comparison).thin_cells(groups.cells))


def can_show_zones(comparison: Comparison) -> bool:
    """Whether there are counts by zone of the first uncontrolled attribute, and none is thin."""
    if not comparison.has_zones:
        return False
    reference, actual = comparison.reference, comparison.actual
    assert reference.rows is not None
    column = comparison.attributes.index(comparison.uncontrolled_first[0])
    keys = reference.rows[comparison.owners(reference.pool)], actual.codes[:, column]
    cells, first = group_rows(keys, len(actual.weights))
    return not _Respondents(comparison).thin(cells, len(first)).any()


class _Respondents:
    """The rows of a comparison's reference that have to be protected, by household."""

    def __init__(self, comparison: Comparison) -> None:
        pool, self._actual = comparison.reference.pool, comparison.actual
        is_secret = _is_secret(comparison.run, comparison.reference)
        self._rows = np.flatnonzero((self._actual.weights > 0) & is_secret)
        self._households = households_of(pool)[comparison.owners(pool)][self._rows]

    def thin(self, cell_of_row: Ints, count: int) -> Bools:
        """Which cells hold someone, but of too few households."""
        cells, households = cell_of_row[self._rows], self._households
        found, one = np.zeros(count, int), np.zeros(count, households.dtype)
        # Each pass takes one household out of every cell, which is far quicker than sorting.
        for _ in range(MIN_RESPONDENTS):
            found[cells] += 1
            one[cells] = households
            is_other = households != one[cells]
            cells, households = cells[is_other], households[is_other]
        return (found > 0) & (found < MIN_RESPONDENTS)

    def thin_cells(self, cells: Ints) -> Bools:
        """Mark the thin ones among pairs of categories, numbered as in `Records.pairs`."""
        codes, sizes, starts = self._actual.codes, self._actual.sizes, self._actual.starts
        if not len(self._rows):
            return np.zeros(len(cells), bool)
        thin = np.zeros((starts[-1], starts[-1]), bool)
        for one, other in combinations_with_replacement(range(len(sizes)), 2):
            rows, columns = int(sizes[one]), int(sizes[other])
            found = self.thin(codes[:, one].astype(int) * columns + codes[:, other], rows * columns)
            spans = (slice(*starts[at : at + 2]) for at in (one, other))
            thin[*spans] = found.reshape(rows, columns)
        return np.asarray((thin | thin.T)[cells[:, 0], cells[:, 1]])
