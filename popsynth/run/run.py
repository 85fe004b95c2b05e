"""A finished run, and what can be done with it. `parts` reads what it holds from its folder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.core.controls import rows_of
from popsynth.core.fit import fit_table
from popsynth.core.geography import Geography
from popsynth.core.metrics.rssz import is_scored
from popsynth.core.pool import Pool
from popsynth.core.population import Population, Rows
from popsynth.core.schema import Schema, Unit
from popsynth.errors import InputError, Problem, listing, warn_of
from popsynth.progress import Progress
from popsynth.run.parts import Fitted, RunParts
from popsynth.run.record import COUNTS, RunRecord, changed_in, new_record
from popsynth.run.storage import building
from popsynth.run.write import Writer, copy_other_files, write_run
from popsynth.study.questions import Question, Share
from popsynth.study.references import ReferenceSettings
from popsynth.study.study import Study

if TYPE_CHECKING:
    from popsynth.validation.verdict import Verdict


class Run(RunParts):
    """A synthetic population with all that made it. `popsynth.synthesize` and `open` give one.

    `persons`, `households` and `fit` are DataFrames. `schema` says what each attribute
    means, and `record.problems` lists every guess and warning.
    """

    def __init__(self, record: RunRecord, folder: Path | None = None) -> None:
        super().__init__(record, folder)
        self.contents: Mapping[Path, bytes] = {}
        """The input files as they were read, for `save`: by then they may have changed."""
        self.writers: list[Writer] = [partial(copy_other_files, record, folder)] if folder else []
        """Functions that add further files to the run's folder."""
        self.year = ""
        """The target year, in a run that `in_year` returned."""

    @classmethod
    def of(
        cls,
        study: Study,
        sample: Pool,
        geography: Geography,
        made: Population | Floats,
        fitted: Fitted,
        problems: Sequence[Problem],
        progress: Progress,
    ) -> Self:
        """Make a run in memory. `made` is its population or, in survey weighting, its weights."""
        run = cls(new_record(study, geography, problems, progress))
        run.study, run.sample, run.geography, run._fitted = study, sample, geography, fitted
        if isinstance(made, Population):
            run.population, run.pool = made, made.pool
        else:
            run.weights, run.pool = made, sample
        run.save_model, run.change = None, None
        run.record = run.record.model_copy(update=run._counts())
        return run

    @classmethod
    def open(cls, folder: Path | str) -> "Run":
        """Open a run that was saved or shared, by this version or an earlier one.

        Parameters
        ----------
        folder
            Where it was saved.

        Returns
        -------
        Run
            Each part is read when it is first used.

        Examples
        --------
        >>> popsynth.Run.open("run").record.method
        'resample'
        """
        folder = Path(folder).absolute()
        if (record := RunRecord.load(folder)).shared:
            from popsynth.run.shared import SharedRun

            return SharedRun(record, folder)
        run = cls(record, folder)
        with suppress(InputError):  # A download has no private folder to count its years in.
            if run.record.format_version == 1 and run.geography.years is not None:
                run.record = run.record.model_copy(update=run._counts())
        return run

    def save(
        self, folder: Path | str, *, output_format: Literal["csv", "parquet"] | None = None
    ) -> Self:
        """Write the run's folder, which appears whole or not at all.

        Parameters
        ----------
        folder
            An earlier run there is replaced. Other files never are.
        output_format
            For the households and persons. By default it is the study's, which is CSV.

        Returns
        -------
        Run
            This run, which now has a `folder`.

        Examples
        --------
        >>> run.save("copy", output_format="parquet").record.files
        ['fit.csv', 'households.parquet', 'persons.parquet']
        """
        self.require_whole()
        self.require_sample()
        out, known = Path(folder).absolute(), self.record.problems
        study = self.study.updated(output_format=output_format or self.study.output_format)
        with building(out, study.files) as empty:
            record = write_run(self, study, empty, Progress())
        self.record, self.study, self._folder = record, study, out
        warn_of(problem for problem in record.problems if problem not in known)
        return self

    def validate(self, references: Sequence[Any] = ()) -> "Verdict":
        """Judge the run by its controls, its sample and any references from outside.

        Parameters
        ----------
        references
            Surveys or zonal tables that were not controls: paths, DataFrames, or dicts with the
            keys of `[[references]]`. The default is the study's own.

        Returns
        -------
        Verdict
            Its `grade` is "good", "fair" or "poor", and `table()` lists the checks.

        Examples
        --------
        >>> worst = run.validate().checks[0]
        >>> worst.name, worst.grade
        ('The true population: by zone', 'fair')
        """
        from popsynth.validation.validation import Validation
        from popsynth.validation.verdict import verdict

        validation = Validation(self)
        listed = references if isinstance(references, list | tuple) else [references]
        each = (
            dict(r) if isinstance(r, Mapping | ReferenceSettings) else {"file": r} for r in listed
        )
        year = {"zone": self.year} if self.year else {}
        given = [ReferenceSettings.checked(year | own) for own in each]
        outside, errors = validation.outside(given)
        warn_of(replace(error, severity="warning") for error in errors)
        warn_of(problem for each in outside for problem in each.reference.problems)
        return verdict(validation, outside, errors)

    def estimate(
        self,
        *,
        count: Unit = "persons",
        where: str | None = None,
        by: str | Sequence[str] = (),
        mean: str | None = None,
        share: bool | Share = False,
        level: str | None = None,
        against: "Run | int | str | None" = None,
    ) -> pd.DataFrame:
        """Count people in this population, with a 90% interval. The controls are taken as true.

        Parameters
        ----------
        count
            Whether "persons" or "households" are counted.
        where
            A condition on their attributes. A person also has those of the household.
        by
            Attributes to break the count down by.
        mean
            A numeric attribute whose mean is wanted, in place of the count.
        share
            In place of the count, its share of "all" (or True), of those "picked" by `where`, or of
            its own "group" in `by`.
        level
            A level of zones. The default is the whole area.
        against
            Another run of the same sample, or a target year of this one. The answer is then the
            change from it.

        Returns
        -------
        DataFrame
            The level, any target year, the `by` attributes, `estimate`, `low`, `high`, and the
            `respondents` that it rests on. With `against`, also `base` and `beyond_doubt`.

        Examples
        --------
        >>> run.estimate(where="AGE >= 65", level="district").columns.tolist()
        ['district', 'estimate', 'low', 'high', 'respondents']
        """
        from popsynth.estimates import estimate

        asked = {"count": count, "where": where, "mean": mean, "level": level}
        by, of = [by] if isinstance(by, str) else list(by), "all" if share is True else share
        return estimate(self, Question.checked(asked | {"by": by, "share": of or None}), against)

    def summary(self) -> str:
        """What was made and how well it fits, with a line for each target year.

        Returns
        -------
        str

        Examples
        --------
        >>> print(popsynth.synthesize(persons=persons, size=100).summary())
        100 persons in one zone. Total error: 0 on targets of 100.
        """
        zones = "one zone" if self.record.zones == 1 else f"{self.record.zones:,} zones"
        if not self.has_controls:
            return f"{self.record.people} in {zones}, imported."
        return "\n".join(
            f"{year and f'{year}: '}{own.people} in {zones}. "
            f"Total error: {own.control_error:,.0f} on targets of {own.control_total:,.0f}."
            for year, own in self.record.by_year().items()
        )

    def __repr__(self) -> str:
        years = f", in {listing(self.record.years, most=3)}" if self.record.years else ""
        made = "" if years else f"{self.record.people}, "
        return f"<Run of {self.record.method}: {made}{self.record.zones:,} zones{years}>"

    @property
    def persons(self) -> pd.DataFrame:
        """A row a person, as in persons.csv, with numbers as numbers."""
        return self._rows.persons

    @property
    def households(self) -> pd.DataFrame:
        """A row a household. It is empty if the sample has none."""
        return pd.DataFrame() if self._rows.households is None else self._rows.households

    @cached_property
    def fit(self) -> pd.DataFrame:
        """The rows of fit.csv, with each control's `table`."""
        return fit_table(self.controls, self.achieved, self.geography)

    @cached_property
    def schema(self) -> Schema:
        settings, geography = self.study.sample, self.geography
        keys = settings.weight or None, settings.household_id or None
        return Schema(
            self.pool.schema, *keys, tuple(geography.levels), tuple(geography.year_labels)
        )

    def in_year(self, year: int | str) -> Self:
        """One target year's population and fit.

        Parameters
        ----------
        year
            One of `schema.years`.

        Returns
        -------
        Run
            It shares this run's zones, and cannot be saved or be the base of another.

        Examples
        --------
        >>> sizes = pd.DataFrame({"year": [2030, 2040], "count": [100, 120]})
        >>> run = popsynth.synthesize(persons=persons, controls=[sizes])
        >>> len(run.in_year(2040).persons)
        120
        """
        years, labels = self.geography.by_year(), self.geography.year_labels
        if str(year) not in {*years, *labels}:
            remedy = f"It has {listing(labels) or 'no target years'}."
            raise InputError(Problem(f"The run has no year {year}.", remedy))
        if len(years) == 1:
            return self
        inside, part = years[str(year)], type(self)(self.record, self._folder)
        fitted = [
            (rows_of(table, inside), achieved[rows])
            for table, achieved in zip(*self._fitted, strict=True)
            if len(rows := table.rows_in(inside))
        ]
        part._fitted = tuple(table for table, _ in fitted), tuple(own for _, own in fitted)
        part.study, part.change, part.geography = self.study, self.change, self.geography
        if self.has_sample:
            part.sample = self.sample
        part.pool, part.year = self.pool, str(year)
        part.population = self.population.in_zones(inside)
        part.record = self.record.model_copy(update=part._counts())
        return part

    def require_whole(self) -> None:
        """Refuse to save or build on one year of a run, which would lose the other years."""
        if self.year:
            raise InputError(Problem("This is one year of a run.", "Use the whole run."))

    def changed_files(self) -> list[str]:
        """The public files that are missing from its folder, or are not as it wrote them.

        Returns
        -------
        list of str
            Their names. A run in memory has none.

        Examples
        --------
        >>> popsynth.Run.open("run").changed_files()
        []
        """
        return changed_in(self._folder, self.record) if self._folder else []

    @cached_property
    def _rows(self) -> Rows:
        return self.population.frames()

    def _counts(self) -> dict[str, Any]:
        # Sums of money would drown out the counts, so they count only if there is nothing else.
        counted = list(filter(is_scored, self.controls)) or self.controls
        given = [(t.targets, own) for t, own in zip(*self._fitted, strict=True) if t in counted]
        years = [] if self.year else [year for year in self.geography.by_year() if year]
        return {
            "households": round(float(self.copies @ self.pool.is_household)),
            "persons": round(float(self.copies @ self.pool.sizes)),
            "control_error": float(sum(np.nansum(np.abs(own - asked)) for asked, own in given)),
            "control_total": float(sum(np.nansum(asked) for asked, _ in given)),
            "years": {year: self.in_year(year).record.model_dump(include=COUNTS) for year in years},
        }


def saved_to(
    out: Path | str | None, inputs: Iterable[Path], make: Callable[[], Run], progress: Progress
) -> Run:
    """Call `make`, and save its run to `out` if given. An unusable folder is refused first."""
    if out is None:
        return make()
    with building(Path(out).absolute(), inputs) as folder:
        run = make()
        write_run(run, run.study, folder, progress)
    return Run.open(out)
