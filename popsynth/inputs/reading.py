"""Joining a study's sample, zones and controls, and checking them against each other."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from popsynth.controls import adjust
from popsynth.controls.cells import Control, is_about_people, make_controls
from popsynth.controls.checks import check_controls
from popsynth.controls.dimensions import Dimension, match_dimension
from popsynth.controls.figures import Figures
from popsynth.controls.quarters import hold_group_quarters
from popsynth.controls.source import Source
from popsynth.controls.table import Cell, ControlTable
from popsynth.errors import InputError, Problem, listing
from popsynth.geography import WHOLE, Geography
from popsynth.inputs import areas
from popsynth.inputs.files import StudyFiles
from popsynth.inputs.limits import refuse_too_many
from popsynth.inputs.zoning import Zoning, zoning_of
from popsynth.pool import Pool
from popsynth.sample.preparation import in_region, prepare
from popsynth.sample.read import Sample
from popsynth.study import Study
from popsynth.tables.text import plain


@dataclass(frozen=True, eq=False)
class Inputs:
    sample: Pool
    """What the zones draw on: the study's region, with any borrowed records."""
    whole_sample: Pool
    """What models are trained on."""
    geography: Geography
    controls: tuple[ControlTable, ...]
    problems: tuple[Problem, ...]
    """The warnings, and a note for every guess and every change that the study asks for."""


class Review(StudyFiles):
    """What was understood of a study, as far as its errors allow."""

    def __init__(self, study: Study, *, remember: bool) -> None:
        super().__init__(study, remember=remember)
        self.pool: Pool | None = None
        self.geography: Geography | None = None
        self.dimensions: dict[Source, list[Dimension]] = {}
        self.controls: list[Control] = []
        self.inputs: Inputs | None = None
        if self.crosswalk or not study.geography.crosswalk:
            with self.collecting():
                self._join()
        self.problems = list(dict.fromkeys(self.problems))

    def _join(self) -> None:
        study, tables = self.study, self.figures
        if self.sample and study.sample.persons_only:
            tables = self._for_persons(self.sample)
        zoning = zoning_of(tables, self.crosswalk, self.problems)
        self.geography = zoning.geography
        if self.sample is None:
            return
        whole, self.geography = self._sample_in_areas(self.sample.pool, zoning)
        whole, notes = prepare(whole, study, self.needed)
        self.problems += notes
        self.pool = in_region(whole, study)
        for table in tables:
            with self.collecting():
                made = self._controls(table, self.pool)
                self.controls += map(zoning.placed, made) if table in zoning.located else []
        self._finish(self.pool, whole, self.geography, zoning.year)

    def _for_persons(self, sample: Sample) -> list[Figures]:
        settings, pool, tables = sample.settings, sample.pool, self.figures
        units = {plain(column.name): column.unit for column in sample.columns}

        def counts_households(table: Figures) -> bool:
            source = table.source
            if source.settings.counts or not (settings.households or settings.household_id):
                return source.settings.counts == "households"
            names = source.columns_needed
            if not source.settings.cells:
                names += [str(d.attribute) for d in self._matched(table, pool, []) if d.attribute]
            if not names:
                return table.labels.columns.empty and not is_about_people(table)
            return all(units.get(plain(name)) == "households" for name in names)

        if left := [table for table in tables if counts_households(table)]:
            names = listing((table.source.name for table in left), most=len(left))
            cause = f"This run makes persons only, so it leaves out the household controls {names}."
            self.problems.append(Problem(cause, severity="warning"))
        return [table for table in tables if table not in left]

    def _sample_in_areas(self, pool: Pool, zoning: Zoning) -> tuple[Pool, Geography]:
        study, geography = self.study, zoning.geography
        levels = [level for level in geography.levels if level != zoning.year]
        with self.collecting():
            pool, geography = areas.with_sample_area(
                pool, geography, levels, study.geography, self.problems
            )
        if study.sample.attributes is not None:
            asked = {
                plain(n) for n in [*study.sample.attributes, *study.sample.derive, *self.needed]
            }
            pool = areas.without(
                pool, [name for name in pool.attributes if plain(name) not in asked]
            )
        return areas.apart_from_levels(pool, geography.levels, self.problems), geography

    def _matched(self, table: Figures, pool: Pool, problems: list[Problem]) -> list[Dimension]:
        names = [] if table.source.settings.cells else list(table.labels.columns)
        return [match_dimension(table, n, pool, self.study.categories, problems) for n in names]

    def _controls(self, table: Figures, pool: Pool) -> list[Control]:
        errors = len(self.errors)
        dimensions = self.dimensions[table.source] = self._matched(table, pool, self.problems)
        # The errors in its cells are known, and would only be found again in other words.
        read = self.marginals.get(table.source)
        if len(self.errors) > errors or (read and {*read.problems} & {*self.errors}):
            return []
        return make_controls(table, dimensions, pool, self.problems)

    def _finish(self, pool: Pool, whole: Pool, geography: Geography, year: str | None) -> None:
        study = self.study
        self.controls = _with_distinct_labels(self.controls)
        if not self.errors:
            self._adjust(pool)
        tables = [control.table for control in self.controls]
        if not tables and not self.errors:
            tables = [_of_size(study, pool, geography)]
        elif study.size and tables:
            self.problems.append(Problem("The controls set the size.", severity="note"))
        refuse_too_many(tables, pool)
        held = hold_group_quarters(tables, pool, geography, year) if tables else None
        if held:
            cause = (
                f"No control is on group quarters, so they are held near {held.targets.sum():,.0f}"
            )
            self.problems.append(Problem(f"{cause} people, from the sample.", severity="note"))
        wider = study.geography.borrow_from
        pool = areas.with_borrowed(pool, geography, tables, wider, self.problems)
        self.problems += check_controls(self.controls, pool, geography, study.geography)
        if not self.errors:
            problems = tuple(dict.fromkeys(self.problems))
            self.inputs = Inputs(pool, whole, geography, (*tables, *filter(None, [held])), problems)

    def _adjust(self, pool: Pool) -> None:
        """Scaling sees the totals as given, and means then see the counts as scaled."""
        for change, setting in ((adjust.scaled, "scale_to"), (adjust.as_sums, "mean_of")):
            tables = [control.table for control in self.controls]
            for at, control in enumerate(self.controls):
                if getattr(control.source.settings, setting):
                    with self.collecting():
                        table, note = change(control.source, control.table, tables, pool)
                        self.controls[at] = replace(control, table=table)
                        self.problems.append(note)


def _with_distinct_labels(controls: list[Control]) -> list[Control]:
    uses = Counter(cell.label for control in controls for cell in control.table.cells)

    def renamed(table: ControlTable) -> ControlTable:
        if all(uses[cell.label] == 1 for cell in table.cells):
            return table
        cells = (replace(cell, label=f"{table.name}: {cell.label}") for cell in table.cells)
        return replace(table, cells=tuple(cells))

    return [replace(control, table=renamed(control.table)) for control in controls]


def _of_size(study: Study, pool: Pool, geography: Geography) -> ControlTable:
    if study.size is None:
        cause = "There is no control to say how many people to make."
        raise InputError(Problem(cause, "Add a control table, or give a size."))
    unit = pool.unit_of([])
    everywhere = np.zeros(len(geography), np.int64)
    targets = np.array([[study.size]], float)
    return ControlTable("size", WHOLE, unit, (Cell(unit),), (WHOLE,), targets, everywhere)
