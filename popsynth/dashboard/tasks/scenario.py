"""A run's saved scenarios, and the jobs that make their populations."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from popsynth.core.names import free_name
from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.workspace import new_id, safe_name
from popsynth.errors import InputError, Problem, listing
from popsynth.files import digest, remove, write_whole
from popsynth.study.scenario import Scenario


def origin_of(job: Job) -> Job | None:
    """Return the run that a scenario run was made from, if it still exists."""
    settings = job.record.settings
    return jobs.find(job.stored, settings["base"]) if "scenario" in settings else None


def baseline_of(job: Job) -> Job:
    """Follow `origin_of` back to the first run. A run that is no scenario is its own baseline."""
    origin = origin_of(job)
    return baseline_of(origin) if origin else job


@dataclass(frozen=True)
class Shelf:
    """A run's saved scenarios. They and their files lie in its folder, and are deleted with it."""

    base: Job

    @property
    def folder(self) -> Path:
        return self.base.folder / "scenarios"

    def ids(self) -> list[str]:
        """List the scenarios' ids, oldest first."""
        return sorted(path.stem for path in self.folder.glob("[0-9a-f]*.toml"))

    def load(self, scenario_id: str) -> Scenario:
        return Scenario.load(self._path(scenario_id))

    def save(self, scenario_id: str, scenario: Scenario, *, is_own_step: bool = True) -> None:
        with self.base.stored.recording(self._path(scenario_id), is_own_step=is_own_step) as path:
            scenario.save(path)

    def names(self) -> dict[str, str]:
        """Return each id's name, numbered where two were saved under the same."""
        names: dict[str, str] = {}
        for scenario_id in self.ids():
            saved = self.load(scenario_id).name
            names[scenario_id] = free_name(saved, lambda own: own in names.values())
        return names

    def add(self, scenario: Scenario, *, is_own_step: bool = True) -> str:
        """Save it under a name that no other has, and return its id."""
        taken = list(self.names().values())
        name = free_name(scenario.name, taken.__contains__)
        scenario_id = f"{time.time_ns():016x}{new_id()[:8]}"
        self.save(scenario_id, scenario.updated(name=name), is_own_step=is_own_step)
        return scenario_id

    def add_once(self, scenario: Scenario) -> str:
        """Add the scenario unless it is already saved under any name, and return its id."""
        same = (each for each in self.ids() if _alike(self.load(each), scenario))
        return next(same, None) or self.add(scenario)

    def rename(self, scenario_id: str, name: str) -> None:
        taken = [own for other, own in self.names().items() if other != scenario_id]
        name = free_name(name, taken.__contains__)
        self.save(scenario_id, self.load(scenario_id).updated(name=name))

    def delete(self, scenario_id: str) -> None:
        with self.base.stored.recording(self._path(scenario_id)) as path:
            remove(path)

    def keep(self, file: Path) -> Path:
        """Copy a lever's file, so that it outlives the upload or forecast that it came from."""
        copy = self.folder / "files" / digest(file)[:16] / file.name
        write_whole(copy, file.read_bytes())
        return copy

    def add_upload(self, files: list[Path]) -> str:
        """Add a scenario file, whose levers' files are found by name among the others."""
        documents = [file for file in files if file.suffix.lower() == ".toml"]
        if len(documents) != 1:
            cause = f"{len(documents)} of these files are .toml files."
            raise InputError(
                Problem(cause, "Choose one scenario.toml and the files that it names.")
            )
        scenario, given = Scenario.load(documents[0], confined=True), {f.name: f for f in files}
        names = [safe_name(file.name) for file in scenario.files]
        if absent := [name for name in names if name not in given or names.count(name) > 1]:
            cause = f"Its levers need {listing(absent)}."
            remedy = "Choose it together with those files, each under a name of its own."
            raise InputError(Problem(cause, remedy, documents[0].name))
        scenario = scenario.with_paths(lambda file: self.keep(given[safe_name(file.name)]))
        self.base.stored.drop_unused_files()
        return self.add(scenario)

    def start(self, scenario: Scenario) -> Job:
        """Queue the scenario's population, which is then listed among the study's runs."""
        study = self.base.study
        return tasks.start(
            self.base.stored,
            synthesize.KIND,
            title=f"Scenario: {scenario.name}",
            lane="what-if",
            study=study.model_copy(update={"scenarios": [*study.scenarios, scenario]}),
            base=self.base.id,
            scenario=True,
        )

    def result(self, scenario: Scenario) -> Job | None:
        """Find the newest job for exactly these levers."""
        for job in jobs.jobs_of(self.base.stored, synthesize.KIND):
            settings = job.record.settings
            if "scenario" in settings and settings["base"] == self.base.id:
                with suppress(InputError):
                    if _alike(job.study.scenarios[-1], scenario):
                        return job
        return None

    def _path(self, scenario_id: str) -> Path:
        return self.folder / f"{scenario_id}.toml"


def _alike(one: Scenario, other: Scenario) -> bool:
    return one.model_copy(update={"name": other.name}) == other
