"""A study's files, each read on its own, with the problems of them all."""

import filecmp
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from popsynth.controls import figures
from popsynth.controls.figures import Figures
from popsynth.controls.source import Source, sources_of
from popsynth.controls.spelling import check_left_out
from popsynth.controls.years import with_file_years, with_target_years
from popsynth.errors import InputError, Problem, collecting
from popsynth.geography import Geography
from popsynth.geography.crosswalk import read_crosswalk
from popsynth.inputs.areas import stem
from popsynth.sample.read import Sample, read_sample
from popsynth.study import Study
from popsynth.tables.marginals import Marginals, read_marginals
from popsynth.tables.read import read_table
from popsynth.tables.text import plain
from popsynth.tables.zone_parts import STATE_NAMES

Read = TypeVar("Read")


@dataclass(frozen=True)
class _Request:
    """A reading, which a cache knows by its key alone."""

    key: str
    read: Callable[[], Any] = field(compare=False)


_LAST_SAMPLE, _LAST_TABLES = (lru_cache(size)(lambda request: request.read()) for size in (1, 16))


class StudyFiles:
    """The crosswalk, the sample and each control's figures. One with an error may be absent."""

    def __init__(self, study: Study, *, remember: bool) -> None:
        """With `remember`, a file that was lately read in the same way is not read again."""
        self.study, self._remember = study, remember
        self.sources = sources_of(study.controls)
        self.problems: list[Problem] = []
        self.sample: Sample | None = None
        self.crosswalk: Geography | None = None
        self.marginals: dict[Source, Marginals] = {}
        self.figures: list[Figures] = []
        self.needed = list(study.preparation.region)
        """The sample's columns that the controls and the region name."""
        self._plain_table = cache(read_table)
        self._read()

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    def _read(self) -> None:
        """The crosswalk and the sample come first, since their names help to read the controls."""
        study, readable = self.study, []
        if study.geography.crosswalk:
            with collecting(self.problems):
                self.crosswalk, notes = read_crosswalk(study.geography)
                self.problems += notes
        for source in self.sources:
            with collecting(self.problems):
                self.needed += [*source.columns_read, *source.settings.attributes.values()]
                readable.append(source)
        levels = self.crosswalk.levels if self.crosswalk else []
        columns = {*self.needed, *levels, *map(stem, levels), study.geography.sample_column or ""}
        columns |= {*STATE_NAMES} if "puma" in columns else set()
        # Matching a table to an attribute that is kept anyway must not make this a new reading.
        matched = {name for own in study.controls for name in own.attributes.values()}
        columns -= matched if study.sample.attributes is None else set(study.sample.attributes)
        self._read_sample(columns)
        for source in readable:
            with collecting(self.problems):
                self.figures += self._figures(source, levels)
        self.figures = with_file_years(self.figures, self.problems)
        self.needed += [name for table in self.figures for name in table.labels.columns]
        # Only now is it known whether a table is by a column that the sample had left out.
        named = {plain(name) for name in [*self.needed, *(t.zone or "" for t in self.figures)]}
        left_out = (
            [c.name for c in self.sample.columns if c.role != "attribute"] if self.sample else []
        )
        if more := {name for name in left_out if plain(name) in named}:
            self._read_sample(columns | more)
        self.problems[:0] = self.sample.problems if self.sample else []

    def _recall(self, memory: Any, files: list[Path | None], read: "partial[Read]") -> Read:
        """What `read` gives, from `memory` if its arguments and its files are as they were."""
        paths = [file for file in files if file]
        if not self._remember or not all(path.is_file() for path in paths):
            return read()
        stamps = [(path.stat().st_mtime_ns, path.stat().st_size) for path in paths]
        found: Read = memory(_Request(repr((stamps, read.args, read.keywords)), read))
        return found

    def _read_sample(self, columns: set[str]) -> None:
        settings = self.study.sample
        read = partial(read_sample, settings, sorted(columns))
        with collecting(self.problems):
            self.sample = self._recall(_LAST_SAMPLE, [settings.persons, settings.households], read)

    def _figures(self, source: Source, levels: list[str]) -> list[Figures]:
        settings, sample = source.settings, self.study.sample
        if any(_is_copy(settings.file, file) for file in (sample.persons, sample.households)):
            cause = "This is the sample's own file, not a table of counts."
            raise InputError(source.finding(cause, "Remove it from the controls."))
        if settings.cells:
            table = self._plain_table(settings.file)
            self.problems += table.problems
            labels = {name: table.frame[name].cat.categories for name in table.frame.columns}
            self.problems += check_left_out(source, labels)
            return [figures.from_columns(source, table, self.problems)]
        layout = settings.layout.updated({} if settings.zone is None else {"zone": settings.zone})
        attributes = [column.name for column in self.sample.columns] if self.sample else []
        read = partial(read_marginals, settings.file, layout, attributes=attributes, levels=levels)
        found = with_target_years(self._recall(_LAST_TABLES, [settings.file], read))
        self.marginals[source] = found
        self.problems += [*found.problems, *figures.questions(source, found)]
        self.problems += check_left_out(source, found.choices)
        return [] if found.questions else [figures.from_marginals(source, found, self.problems)]


def _is_copy(file: Path, other: Path | None) -> bool:
    try:
        return other is not None and filecmp.cmp(file, other, shallow=False)
    except OSError:  # Reading it will say what is wrong.
        return False
