"""Writes the files that a project's settings ask for, beside the run's own."""

from contextlib import ExitStack
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from popsynth.allocation.weighting import Weighting
from popsynth.core.pool import Pool
from popsynth.core.population import Population, Rows
from popsynth.errors import Problem, listing
from popsynth.populationsim.output_tables import EXPANDED, FittedPool, ProjectTables
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.record import RECORD_FILE, REPORT_FILE
from popsynth.run.rows import RowWriter, write_frame
from popsynth.study import Study
from popsynth.study.sections import DONOR, ProjectSettings, SyntheticFile

_ASIDE = "populationsim"


def write_outputs(
    run: Run, weighting: Weighting | None, folder: Path, study: Study, progress: Progress
) -> list[Problem]:
    """Add to a run's folder once its own files are there, and say what could not be added."""
    notes: list[Problem] = []
    if study.project is None:
        return notes
    files, made = _Files(folder, study.project, notes), weighting or run.population
    if isinstance(made, Population) and run.pool.has_households:
        files.write_population(made, progress)
    elif unmade := [own.name for own in (study.project.households, study.project.persons) if own]:
        cause = f"This run makes no households, so the project's {listing(unmade)} cannot be made."
        notes.append(Problem(cause, severity="warning"))
    files.write_tables(
        FittedPool(run.pool, run.geography, run.controls, run.achieved, made), progress
    )
    return notes


class _Files:
    def __init__(self, folder: Path, project: ProjectSettings, notes: list[Problem]) -> None:
        self._folder, self._project, self._notes = folder, project, notes
        self._ours = {RECORD_FILE, REPORT_FILE, *(p.name.lower() for p in folder.iterdir())}
        self._written: set[str] = set()

    def write_tables(self, result: FittedPool, progress: Progress) -> None:
        project, makers = self._project, ProjectTables(self._project, result).makers()
        asked = project.tables
        if project.skip_tables:
            asked = [name for name in makers if name not in project.tables]
        for name in dict.fromkeys(asked):
            if name not in makers:
                continue
            table = makers[name]()
            if isinstance(table, pd.DataFrame):
                write_frame(table, self._path(f"{project.prefix}{name}.csv"))
                continue
            with RowWriter(self._path(f"{project.prefix}{name}.csv")) as writer:
                for batch in table:
                    progress.check()
                    writer.write(batch)
        if unmade := [name for name in asked if name not in {*makers, *self._written}]:
            names = listing(unmade, most=20)
            self._warn(f"Of the output tables, {names} cannot be made for this run.")

    def write_population(self, population: Population, progress: Progress) -> None:
        project = self._project
        below_seed = project.levels[project.levels.index(project.seed_level) :]
        levels = [level for level in below_seed if level in population.geography.levels]
        files = {"households": project.households, "persons": project.persons}
        if (EXPANDED in project.tables) != project.skip_tables:
            name = f"{project.prefix}{EXPANDED}.csv"
            files[EXPANDED] = SyntheticFile(name=name, columns={project.seed_id: DONOR})
        columns = {
            kind: self._available(file, population.pool) for kind, file in files.items() if file
        }
        with ExitStack() as stack:
            writers = {
                kind: stack.enter_context(RowWriter(self._path(file.name)))
                for kind, file in files.items()
                if file
            }
            done = 0
            for rows in population.batches() if writers else ():
                progress.check()
                frames = self._identified(rows, done)
                for kind, writer in writers.items():
                    frame = frames["persons" if kind == "persons" else "households"]
                    writer.write(self._laid_out(kind, frame, levels, columns[kind]))
                done += len(frames["households"])
        self._written |= set(writers)

    def _identified(self, rows: Rows, done: int) -> dict[str, pd.DataFrame]:
        """Give a batch's persons their donor's id, and renumber households if that is asked for."""
        households, persons = rows
        assert households is not None
        home = pd.Index(households.household_id).get_indexer(persons.household_id)
        persons, home = persons[home >= 0].copy(deep=False), home[home >= 0]
        if self._project.consecutive_ids:
            households = households.assign(household_id=np.arange(len(households)) + done + 1)
        for name in households.columns.intersection(["household_id", DONOR]):
            persons[name] = households[name].array.take(home)
        return {"households": households, "persons": persons}

    def _laid_out(
        self, kind: str, frame: pd.DataFrame, levels: list[str], columns: dict[str, str]
    ) -> pd.DataFrame:
        """Return a file's columns under PopulationSim's names and in its order."""
        own_id = {} if kind == EXPANDED else {self._project.household_id: "household_id"}
        zones = {level: level for level in levels}
        first = zones | own_id if kind == "persons" else own_id | zones
        rest = {f"seed_{name}" if name in first else name: own for name, own in columns.items()}
        laid: dict[str, Any] = {name: frame[own] for name, own in (first | rest).items()}
        return pd.DataFrame(laid, copy=False)

    def _available(self, file: SyntheticFile, pool: Pool) -> dict[str, str]:
        """Return a file's columns, and warn of those that an edit or the method took away."""
        attributes = pool.persons if file is self._project.persons else pool.households
        has = {*attributes.columns, *([] if pool.donors is None else [DONOR])}
        if lost := [name for name, own in file.columns.items() if own not in has]:
            self._warn(f"{file.name} lacks {listing(lost)}, which this population does not have.")
        return {name: own for name, own in file.columns.items() if own in has}

    def _path(self, name: str) -> Path:
        """Return where a file goes: in a subfolder, if it would replace one of the run's own."""
        parts = PureWindowsPath(name).parts
        if parts[0].lower() in self._ours:
            parts = (_ASIDE, *parts)
            self._warn(f"popsynth writes its own {name}, so the project's is {'/'.join(parts)}.")
        path = self._folder.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _warn(self, cause: str) -> None:
        self._notes.append(Problem(cause, severity="warning"))
