"""Joining a study's sample, zones and controls, and checking them against each other."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from popsynth.controls import adjust
from popsynth.controls.cells import Control, make_controls
from popsynth.controls.checks import check_controls, check_zones
from popsynth.controls.coverage import check_coverage
from popsynth.controls.dimensions import Dimension, attribute_named, match_dimension
from popsynth.controls.figures import Figures
from popsynth.controls.quarters import hold_group_quarters
from popsynth.controls.source import Source
from popsynth.controls.spelling import check_categories
from popsynth.controls.table import Cell, ControlTable
from popsynth.errors import InputError, Problem, collecting, listing
from popsynth.geography import WHOLE, Geography
from popsynth.inputs import areas
from popsynth.inputs.borrowing import with_borrowed
from popsynth.inputs.files import StudyFiles
from popsynth.inputs.limits import refuse_too_many
from popsynth.inputs.zoning import Zoning, zoning_of
from popsynth.pool import Pool
from popsynth.sample.preparation import in_region, prepare
from popsynth.sample.read import Sample
from popsynth.sample.shaping import without
from popsynth.study import Study
from popsynth.tables.text import plain


@dataclass(frozen=True, eq=False)
class Inputs:
    """All that a run needs from a study's files."""

    sample: Pool
    """What the zones draw on: the study's region, with any borrowed records."""
    whole_sample: Pool
    """What models are trained on."""
    geography: Geography
    controls: tuple[ControlTable, ...]
    problems: tuple[Problem, ...]
    """The warnings, and a note for every guess and every change that the study asks for."""
    region: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The categories that a draw from a model of the whole sample must have to be in `sample`."""


class Review(StudyFiles):
    """What was understood of a study, as far as its errors allow. Without any, it has `inputs`."""

    def __init__(self, study: Study, *, remember: bool, excerpt: bool = False) -> None:
        super().__init__(study, remember=remember)
        self._excerpt = excerpt
        self.pool: Pool | None = None
        self.geography: Geography | None = None
        self.dimensions: dict[Source, list[Dimension]] = {}
        self.controls: list[Control] = []
        self.inputs: Inputs | None = None
        if self.crosswalk or not study.geography.crosswalk:
            with collecting(self.problems):
                self._join()
        self.problems = list(dict.fromkeys(self.problems))

    def _join(self) -> None:
        """The zones, then the sample, then the controls, and last the checks across them."""
        study, files, problems = self.study, self.figures, self.problems
        if self.sample and study.sample.persons_only:
            files = self._without_household_controls(self.sample)
        zoning = zoning_of(files, self.crosswalk, problems)
        self.geography = zoning.geography
        if self.sample is None:
            return

        whole, geography = self._in_areas(self.sample.pool, zoning)
        self.geography = geography
        whole, notes = prepare(whole, study, [attribute_named(whole, n) or n for n in self.needed])
        problems += notes
        region = {
            attribute_named(whole, name) or name: frozenset(labels)
            for name, labels in study.preparation.region.items()
        }
        self.pool = pool = in_region(whole, region)

        for figures in files:
            with collecting(problems):
                self.controls += self._controls(figures, zoning, pool)
        self.controls = _with_distinct_labels(self.controls)
        self._check_coverage(pool)
        # An entry may be for a table that is absent or could not be read.
        if not self._excerpt and len(self.figures) == len(self.sources):
            problems += check_categories(study.categories, self.dimensions, pool)
        # A table to scale to may be absent only for its errors, which is not worth another.
        self.controls = adjust.adjusted(self.controls, pool, [] if self.errors else problems)
        tables = self._tables(pool, geography)
        held = hold_group_quarters(tables, pool, geography, zoning.year, problems)

        pool = with_borrowed(pool, geography, tables, study.geography.borrow_from, problems)
        problems += check_zones(tables, geography, zoning.year)
        problems += check_controls(self.controls, tables + held, pool, geography, study)
        if not self.errors:
            said = tuple(dict.fromkeys(problems))
            self.inputs = Inputs(pool, whole, geography, (*tables, *held), said, region)

    def _without_household_controls(self, sample: Sample) -> list[Figures]:
        """The pool is of persons by now, so it is the sample's files that tell them apart."""
        units = {plain(column.name): column.unit for column in sample.columns}

        def counts_households(figures: Figures) -> bool:
            source = figures.source
            if not (sample.settings.households or sample.settings.household_id):
                return source.settings.counts == "households"
            if stated := source.settings.counts or figures.unit:
                return stated == "households"
            matched = (d.attribute for d in self._matched(figures, sample.pool, []))
            if names := [*source.columns_read, *filter(None, matched)]:
                return all(units.get(plain(name)) == "households" for name in names)
            return figures.labels.columns.empty and not figures.is_about_people

        if left := [figures for figures in self.figures if counts_households(figures)]:
            names = listing((figures.source.name for figures in left), most=len(left))
            cause = f"This run makes persons only, so it leaves out the household controls {names}."
            self.problems.append(Problem(cause, severity="warning"))
        return [figures for figures in self.figures if figures not in left]

    def _in_areas(self, pool: Pool, zoning: Zoning) -> tuple[Pool, Geography]:
        """Tie the sample to its areas, and drop the columns that were read only to find them."""
        study, geography = self.study, zoning.geography
        levels = [level for level in geography.levels if level != zoning.year]
        area_column = None
        with collecting(self.problems):
            if found := areas.find_area(pool, geography, levels, study.geography, self.problems):
                pool = replace(pool, areas=found.of_candidates)
                geography, area_column = found.geography, found.column
        asked = pool.attributes if study.sample.attributes is None else study.sample.attributes
        kept = {plain(name) for name in [*asked, *study.sample.derive]} - {plain(area_column or "")}
        kept |= set(map(plain, self.needed))
        pool = without(pool, [name for name in pool.attributes if plain(name) not in kept])
        return areas.apart_from_levels(pool, geography.levels, self.problems), geography

    def _matched(self, figures: Figures, pool: Pool, problems: list[Problem]) -> list[Dimension]:
        names = [] if figures.source.settings.cells else list(figures.labels.columns)
        return [match_dimension(figures, n, pool, self.study.categories, problems) for n in names]

    def _controls(self, figures: Figures, zoning: Zoning, pool: Pool) -> list[Control]:
        """None for a file with errors, which would only be found again in other words."""
        errors_before, read = len(self.errors), self.marginals.get(figures.source)
        dimensions = self.dimensions[figures.source] = self._matched(figures, pool, self.problems)
        misread = read and {*read.problems} & {*self.errors}
        if misread or len(self.errors) > errors_before or figures not in zoning.placements:
            return []
        return make_controls(figures, dimensions, zoning.placements[figures], pool, self.problems)

    def _check_coverage(self, pool: Pool) -> None:
        is_lacking_tables = self._excerpt or bool(self.errors)
        has_total = is_lacking_tables or any(c.table.is_complete(pool) for c in self.controls)
        for control in self.controls:
            for dimension in control.dimensions:
                self.problems += check_coverage(
                    control.source, control.table, dimension, pool, has_total=has_total
                )

    def _tables(self, pool: Pool, geography: Geography) -> list[ControlTable]:
        tables = [control.table for control in self.controls]
        if not tables and not self.errors:
            tables = [_of_size(self.study.size, pool, geography)]
        elif tables and self.study.size:
            self.problems.append(Problem("The controls set the size.", severity="note"))
        refuse_too_many(tables, pool)
        return tables


def _with_distinct_labels(controls: list[Control]) -> list[Control]:
    uses = Counter(cell.label for control in controls for cell in control.table.cells)

    def renamed(table: ControlTable) -> ControlTable:
        if all(uses[cell.label] == 1 for cell in table.cells):
            return table
        cells = (replace(cell, label=f"{table.name}: {cell.label}") for cell in table.cells)
        return replace(table, cells=tuple(cells))

    return [replace(control, table=renamed(control.table)) for control in controls]


def _of_size(size: int | None, pool: Pool, geography: Geography) -> ControlTable:
    if size is None:
        cause = "There is no control to say how many people to make."
        raise InputError(Problem(cause, "Add a control table, or give a size."))
    unit = pool.unit
    everywhere = np.zeros(len(geography), np.int64)
    targets = np.array([[size]], float)
    return ControlTable("size", WHOLE, unit, (Cell(unit),), (WHOLE,), targets, everywhere)
