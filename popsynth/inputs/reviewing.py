"""Reading a study's files, joining its sample, zones and controls, and checking them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from popsynth.core.conflicts import find_conflicts
from popsynth.core.controls import Cell, ControlTable
from popsynth.core.geography import WHOLE, Geography
from popsynth.core.ids import SLOTS_PER_ZONE
from popsynth.core.inputs import Inputs
from popsynth.core.names import named, normalize_name
from popsynth.core.pool import Pool, attribute_named
from popsynth.core.zone_codes import STATE_NAMES
from popsynth.errors import InputError, Key, Problem, collecting, listing, raise_errors
from popsynth.inputs import areas
from popsynth.inputs.areas import stem, with_borrowed
from popsynth.inputs.binding import coverage_of, match_dimensions, read_control
from popsynth.inputs.controls import adjust
from popsynth.inputs.controls.checks import check_controls, check_zones
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.controls.misspelt import check_categories
from popsynth.inputs.controls.quarters import hold_group_quarters
from popsynth.inputs.controls.raw import RawControl, with_file_years, with_target_years
from popsynth.inputs.controls.source import Source, sources_of
from popsynth.inputs.controls.targets import Control, account, make_controls
from popsynth.inputs.crosswalk import read_crosswalk
from popsynth.inputs.sample.meanings import with_aliases
from popsynth.inputs.sample.preparation import prepare, region_of
from popsynth.inputs.sample.read import Sample, read_sample
from popsynth.inputs.sample.shaping import with_residents_attributes, without
from popsynth.inputs.tables_alone import stand_in
from popsynth.inputs.zoning import PlacedTables, zoning_of
from popsynth.study import Study
from popsynth.tables.frames import Frame, is_same_table
from popsynth.tables.layout import SEVERAL
from popsynth.tables.marginals import Known, Marginals, read_marginals
from popsynth.tables.read import read_table

Read = TypeVar("Read")
MAX_IN_ALL = 500_000_000
_MAX_SPLITS = 3


@dataclass(frozen=True)
class _Request:
    """A call that reads a file. The cache compares requests by `key` alone."""

    key: str
    read: Callable[[], Any] = field(compare=False)


_LAST_SAMPLE, _LAST_TABLES = (lru_cache(size)(lambda request: request.read()) for size in (1, 16))


class StudyFiles:
    """The crosswalk, the sample and each control's numbers. One with an error may be absent."""

    def __init__(self, study: Study, *, remember: bool) -> None:
        """With `remember`, a file that was lately read in the same way is not read again."""
        self.study, self._remember = study, remember
        self.sources = sources_of(study.controls)
        self.problems: list[Problem] = []
        self.sample: Sample | None = None
        self.crosswalk: Geography | None = None
        self.marginals: dict[Source, Marginals] = {}
        self.raw: list[RawControl] = []
        self.needed = list(study.preparation.region)
        """The sample's columns that the controls and the region name."""
        self.in_conditions: list[str] = []
        self._plain_table = cache(read_table)
        self._read()

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    def _read(self) -> None:
        """Read the crosswalk and the sample first, since their names help to read the controls."""
        study, readable = self.study, []
        if study.geography.crosswalk:
            with collecting(self.problems):
                self.crosswalk, notes = read_crosswalk(study.geography)
                self.problems += notes
        for source in self.sources:
            with collecting(self.problems):
                self.needed += [*source.columns_read, *source.settings.attributes.values()]
                self.in_conditions += source.columns_read
                readable.append(source)
        levels = self.crosswalk.levels if self.crosswalk else []
        columns = {*self.needed, *levels, *map(stem, levels), study.geography.sample_column or ""}
        columns |= {*STATE_NAMES} if "puma" in columns else set()
        # Matching a table to an attribute that is kept anyway must not make this a new reading.
        matched = {name for own in study.controls for name in own.attributes.values()}
        columns -= matched if study.sample.attributes is None else set(study.sample.attributes)
        is_alone = bool(study.controls) and not (study.sample.persons or study.sample.households)
        if not is_alone:
            self._read_sample(columns)
        known = Known(
            self.sample.pool.schema if self.sample else {},
            self.crosswalk.zones if self.crosswalk else pd.DataFrame(),
            [column.name for column in self.sample.columns] if self.sample else [],
        )
        for source in readable:
            with collecting(self.problems):
                self.raw += self._raw(source, known)
        self.raw = with_file_years(self.raw, self.problems)
        if is_alone and not self.errors:
            with collecting(self.problems):
                self.sample, self.raw = stand_in(self.raw, study.sample)
                self.sources = [table.source for table in self.raw]
                self.marginals = dict(zip(self.sources, self.marginals.values(), strict=True))
        self.needed += [name for table in self.raw for name in table.labels.columns]
        # Only now is it known whether a table is by a column that the sample had left out.
        in_use = set(map(normalize_name, [*self.needed, *(t.zone or "" for t in self.raw)]))
        in_files = self.sample.columns if self.sample else ()
        left_out = [column.name for column in in_files if column.use != "attribute"]
        if more := {name for name in left_out if normalize_name(name) in in_use}:
            self._read_sample(columns | more)
        self.problems[:0] = self.sample.problems if self.sample else []

    def _recall(self, memory: Any, files: list[Path | Frame | None], read: "partial[Read]") -> Read:
        """Call `read`, or reuse its result if its arguments and its files have not changed."""
        paths = [file for file in files if isinstance(file, Path) and file.is_file()]
        if not self._remember or len(paths) < len([*filter(None, files)]):
            return read()
        stamps = [(path.stat().st_mtime_ns, path.stat().st_size) for path in paths]
        found: Read = memory(_Request(repr((stamps, read.args, read.keywords)), read))
        return found

    def _read_sample(self, columns: set[str]) -> None:
        settings = self.study.sample
        read = partial(read_sample, settings, sorted(columns))
        files = [settings.persons, settings.households, settings.codebook]
        with collecting(self.problems):
            self.sample = self._recall(_LAST_SAMPLE, files, read)

    def _raw(self, source: Source, known: Known) -> list[RawControl]:
        settings, sample = source.settings, self.study.sample
        if any(is_same_table(settings.file, own) for own in (sample.persons, sample.households)):
            cause = "This is the sample's own file, not a table of counts."
            raise InputError(source.problem(cause, "Remove it from the controls."))

        def marginals(*given: Any, **hints: Any) -> Marginals:
            read = partial(read_marginals, *given, **hints)
            table = self._recall(_LAST_TABLES, [settings.file], read)
            self.marginals[source] = with_target_years(table)
            return self.marginals[source]

        raw = read_control(
            source, known, self.problems, marginals=marginals, plain_table=self._plain_table
        )
        return [raw] if raw else []


class Review(StudyFiles):
    """What was understood of a study, as far as its errors allow. Without any, it has `inputs`."""

    def __init__(self, study: Study, *, remember: bool) -> None:
        super().__init__(study, remember=remember)
        self.pool: Pool | None = None
        self.geography: Geography | None = None
        self.dimensions: dict[Source, list[LabelColumn]] = {}
        self.controls: list[Control] = []
        self.inputs: Inputs | None = None
        if self.crosswalk or not study.geography.crosswalk:
            with collecting(self.problems):
                self._join()
        self.problems = list(dict.fromkeys(self.problems))

    @property
    def accounts(self) -> list[str]:
        """A line for each table that was read: its zones, its total and what else its file held."""
        first = {control.raw: control for control in reversed(self.controls)}
        own = (control for control in self.controls if control is first[control.raw])
        return [account(control, self.geography) for control in own if self.geography]

    def required(self) -> Inputs:
        """Return the inputs, or raise one `InputError` that has every error."""
        raise_errors(self.problems)
        assert self.inputs is not None
        return self.inputs

    def _join(self) -> None:
        """Settle the zones, then the sample, then the controls, and then check them together."""
        study, files, problems = self.study, self.raw, self.problems
        if self.sample and study.sample.persons_only:
            files = self._without_household_controls(self.sample)
        zoning = zoning_of(files, self.crosswalk, problems, study.geography.only)
        self.geography = zoning.geography
        if self.sample is None:
            return

        whole, geography = self._in_areas(with_aliases(self.sample.pool, study.categories), zoning)
        self.geography = geography
        needed = [attribute_named(whole, name) or name for name in self.needed]
        whole, notes = prepare(whole, study.preparation, needed)
        problems += notes
        region = region_of(whole, study.preparation.region)
        self.pool = pool = whole.having(region)

        for raw in files:
            with collecting(problems):
                self.controls += self._controls(raw, zoning, pool)
        self.controls = _with_distinct_labels(self.controls)
        self._settle_weight(self.sample)
        has_total = bool(self.errors) or any(c.table.is_complete(pool) for c in self.controls)
        problems += coverage_of(self.controls, pool, has_total=has_total)
        # An entry may be for a table that is absent or could not be read.
        if len(self.raw) == len(self.sources):
            problems += check_categories(study.categories, self.dimensions, pool)
        # A table to scale to may be absent only for its errors, which is not worth another.
        self.controls = adjust.adjusted(self.controls, pool, [] if self.errors else problems)
        tables = self._tables(pool, geography)
        held = hold_group_quarters(tables, pool, geography, problems)

        pool = with_borrowed(pool, geography, tables, study.geography.borrow_from, problems)
        problems += check_zones(tables, geography)
        bounded, lender = study.allocation.limits_use, study.geography.borrow_from
        conflicts, gaps = find_conflicts(tables + held, pool, geography, bounded=bounded)
        if study.sample.persons is None:  # A stand-in has each combination once, and needs no more.
            conflicts = [each for each in conflicts if each.other]
        problems += check_controls(self.controls, conflicts, gaps, pool, geography, lender)
        if not self.errors:
            said = tuple(dict.fromkeys(problems))
            self.inputs = Inputs(
                pool, whole, geography, (*tables, *held), said, region, tuple(gaps)
            )

    def _settle_weight(self, sample: Sample) -> None:
        """Make each possible weight column a question, unless a control counts by it."""
        used = {name for control in self.controls for name in control.table.attributes}
        for name, doubt in sample.doubts.items():
            self.problems.remove(doubt)
            if name not in used and not named(name, self.needed):
                self.problems.append(replace(doubt, severity="error"))

    def _without_household_controls(self, sample: Sample) -> list[RawControl]:
        """Leave out the household controls. Only the files still tell whose a column is."""
        units = {normalize_name(column.name): column.unit for column in sample.columns}

        def counts_households(raw: RawControl) -> bool:
            source = raw.source
            if not (sample.settings.households or sample.settings.household_id):
                return source.settings.counts == "households"
            if stated := source.settings.counts or raw.unit:
                return stated == "households"
            pool = with_aliases(sample.pool, self.study.categories)
            matched = (column.attribute for column in match_dimensions(raw, pool, []))
            if names := [*source.columns_read, *filter(None, matched)]:
                return all(units.get(normalize_name(name)) == "households" for name in names)
            return raw.labels.columns.empty and not raw.is_about_people

        if left := [raw for raw in self.raw if counts_households(raw)]:
            names = listing((raw.source.name for raw in left), most=len(left))
            cause = f"This run makes persons only, so it leaves out the household controls {names}."
            self.problems.append(Problem(cause, severity="warning"))
        return [raw for raw in self.raw if raw not in left]

    def _in_areas(self, pool: Pool, zoning: PlacedTables) -> tuple[Pool, Geography]:
        """Tie the sample to its areas, and drop the columns that were read only to find them."""
        study, geography = self.study, zoning.geography
        levels = geography.levels
        area_column = None
        with collecting(self.problems):
            if found := areas.find_area(pool, geography, levels, study.geography, self.problems):
                pool = replace(pool, areas=found.of_candidates)
                geography, area_column = found.geography, found.column
        assert self.sample is not None
        asked = pool.attributes if self.sample.wanted is None else self.sample.wanted
        kept = set(map(normalize_name, asked)) - {normalize_name(area_column or "")}
        kept |= set(map(normalize_name, self.needed))
        pool = without(pool, [name for name in pool.attributes if normalize_name(name) not in kept])
        is_level = {stem(level) for level in geography.column_names}
        pool = with_residents_attributes(
            pool, [n for n in asked if stem(n) not in is_level], self.in_conditions
        )
        return areas.apart_from_levels(pool, geography.column_names, self.problems), geography

    def _controls(self, raw: RawControl, zoning: PlacedTables, pool: Pool) -> list[Control]:
        """Make a file's controls, or none if it has errors, which would only be repeated."""
        errors_before, read = len(self.errors), self.marginals.get(raw.source)
        dimensions = self.dimensions[raw.source] = match_dimensions(raw, pool, self.problems)
        misread = read and {*read.problems} & {*self.errors}
        if misread or len(self.errors) > errors_before or raw not in zoning.placements:
            return []
        return make_controls(raw, dimensions, zoning.placements[raw], pool, self.problems)

    def _tables(self, pool: Pool, geography: Geography) -> list[ControlTable]:
        tables = [control.table for control in self.controls]
        if not tables and not self.errors:
            tables = [_of_size(self.study.size, pool, geography)]
        elif tables and self.study.size:
            self.problems.append(Problem("The controls set the size.", severity="note"))
        refuse_too_many(tables, pool)
        return tables


def reviewed(study: Study, *, remember: bool) -> Review:
    """Review a study. A file of several tables is split without asking if all of them fit."""
    review = tried = Review(study, remember=remember)
    for _ in range(_MAX_SPLITS):
        splits = [p.remedies[0] for p in tried.errors if p.setting == SEVERAL and p.remedies]
        if not splits:
            break
        # An entry may have two such questions, of which the second waits for the next round.
        once = {next(iter(remedy.edits))[:2]: remedy for remedy in reversed(splits)}
        for remedy in reversed(once.values()):
            study = remedy.applied(study)
        tried = Review(study, remember=remember)
    if tried is review or tried.errors:
        return review
    # Its remedies name the tables by their new numbers, so each has to take them apart first.
    first: dict[Key, object] = {("controls",): [own.model_dump() for own in tried.study.controls]}
    tried.problems = [
        replace(own, remedies=tuple(replace(r, edits=first | dict(r.edits)) for r in own.remedies))
        for own in tried.problems
    ]
    return tried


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
        raise InputError(Problem(cause, "Add a control table, or give a size.", setting="size"))
    unit = pool.unit
    everywhere = np.zeros(len(geography), np.int64)
    targets = np.array([[size]], float)
    return ControlTable("size", WHOLE, unit, (Cell(unit),), (WHOLE,), targets, everywhere)


def refuse_too_many(tables: Sequence[ControlTable], pool: Pool) -> None:
    remedy = "Check the counts' unit, or split the region into smaller zones and several studies."
    for table in tables:
        known = np.nan_to_num(table.targets)
        if table.sum_of or known.sum() < SLOTS_PER_ZONE:
            continue
        counts = known.sum(axis=1) if table.is_complete(pool) else known.max(axis=1)
        zones = np.bincount(table.row_of_zone + 1, minlength=len(counts) + 1)[1:]
        row = int(np.argmax(counts / zones))
        if counts[row] / zones[row] >= SLOTS_PER_ZONE:
            cause = f"Zone {table.zones[row]} has {counts[row]:,.0f} {table.counts}, and a "
            cause += f"smallest zone holds at most {SLOTS_PER_ZONE - 1:,}."
            raise InputError(Problem(cause, remedy, table.name))
        if counts.sum() > MAX_IN_ALL:
            cause = f"It has {counts.sum():,.0f} {table.counts}, and the limit is {MAX_IN_ALL:,}."
            raise InputError(Problem(cause, remedy, table.name))
