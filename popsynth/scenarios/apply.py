"""A scenario's result, written as an ordinary run."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from popsynth.core.arrays import Floats, Ints, ranges
from popsynth.core.controls import ControlTable
from popsynth.core.fit import achieved_in
from popsynth.core.population import RETIRED, Population
from popsynth.errors import InputError, Problem
from popsynth.inputs.controls.raw import zones_by_year
from popsynth.populationsim.outputs import write_outputs
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.rows import write_rows
from popsynth.run.storage import PRIVATE, building
from popsynth.run.write import describe, write_population
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.households import broken_bounds, make_households
from popsynth.scenarios.preview import Preview, preview, set_in
from popsynth.scenarios.result import ADDED, REMOVED, write_shifts
from popsynth.scenarios.shifts import Shifts
from popsynth.scenarios.wording import in_words
from popsynth.study.scenario import SCENARIO_FILE, Scenario

_LEVER_FILES = "lever_files"


def apply_scenario(
    base: Run,
    scenario: Scenario,
    out: Path | str,
    *,
    progress: Progress | None = None,
    inputs: Iterable[Path] = (),
) -> Run:
    """Write the run that the levers make of `base`. `inputs` are files not to overwrite."""
    out, progress = Path(out).absolute(), progress or Progress()
    if out.resolve() == base.folder.resolve():
        cause = "This is the base run, which a scenario leaves as it is."
        raise InputError(Problem(cause, "Choose another folder.", str(out)))
    with progress.stage("read", "Pulling the levers"):
        view = preview(Baseline.of(base), scenario, progress.check)
    with building(out, [*inputs, *scenario.files]) as folder:
        with progress.stage("allocate", "Moving households"):
            population = make_households(view, scenario.seed, progress.update)
            controls, achieved = _controls(base, view, population, progress)
        with progress.stage("write", "Writing the population"):
            study = base.study.model_copy(update={"scenarios": [*base.study.scenarios, scenario]})
            study = study.copy_to(folder / PRIVATE)
            if (base.private / "model").is_dir():
                shutil.copytree(base.private / "model", folder / PRIVATE / "model")
            write_population(folder, study, base.sample, population, controls, achieved, progress)
            made = population.pool, population.geography, controls, achieved, population
            notes = write_outputs(folder, study, *made, progress)
            notes += _write_changes(folder, view, population, scenario)
            _write_scenario(folder, scenario)
        problems = dict.fromkeys([*base.record.problems, *view.problems, *notes])
        describe(folder, study, problems, progress).record.save(folder)
    return Run.open(out)


def _controls(
    base: Run, view: Preview, population: Population, progress: Progress
) -> tuple[list[ControlTable], list[Floats]]:
    """The scenario's targets, and what it achieved.

    A target that no lever set moves by as much as its households did, so it keeps the base's miss
    and gains none. What a lever set stands as it was asked for, met or not. Everyone
    is counted, also where the base's fit was only of the households that it added.
    """
    baseline = view.baseline
    controls, achieved = [], []
    counted = achieved_in(population, baseline.controls, progress.check)
    for table, had, has in zip(baseline.controls, base.achieved, counted, strict=True):
        before = np.pad(had, ((0, len(has) - len(had)), (0, 0)))
        # A sum that is added up in another order differs in its last digits.
        change = np.where(np.isclose(has, before, rtol=1e-12), 0, has - before)
        targets = table.targets + change
        controls.append(replace(table, targets=targets if table.sum_of else targets.clip(min=0)))
        achieved.append(before + change)
    for asked in view.asked:
        for at, table in enumerate(controls[: len(baseline.controls)]):
            if (numbers := set_in(asked, table)) is not None:
                targets = np.where(np.isnan(numbers), table.targets, numbers)
                controls[at] = replace(table, targets=targets)
                break
        else:
            name = f"lever table {len(controls) + 1}"
            cells = tuple(replace(cell, label=f"{name}: {cell.label}") for cell in asked.cells)
            zones = _dated(asked, baseline)
            controls.append(replace(asked, name=f"{name} ({asked.name})", cells=cells, zones=zones))
            achieved += achieved_in(population, controls[-1:], progress.check)
    return controls, achieved


def _dated(asked: ControlTable, baseline: Baseline) -> tuple[str, ...]:
    """The table's zones as fit.csv names them: with the target year, if they are all in one."""
    for year, inside in zones_by_year(baseline.geography).items():
        if year and inside[asked.row_of_zone >= 0].all():
            return tuple(f"{zone.removesuffix(f' / {year}')} / {year}" for zone in asked.zones)
    return asked.zones


def _write_changes(
    folder: Path, view: Preview, population: Population, scenario: Scenario
) -> list[Problem]:
    """Write added/, removed/ and shifts.csv, and return the notes that say what was done."""
    base, suffix = view.baseline.population, view.baseline.study.output_format
    had, has = np.diff(base.starts), np.diff(population.starts)
    still = population.slots[ranges(population.starts[:-1], had)]
    removed = np.flatnonzero((base.slots != RETIRED) & (still == RETIRED))
    added = ranges(population.starts[:-1] + had, has - had)
    for name, whole, positions in ((REMOVED, base, removed), (ADDED, population, added)):
        (folder / name).mkdir()
        write_rows(_only(whole, positions).batches(), folder / name, suffix, lambda _: None)
    write_shifts(Shifts(view, np.ones(len(had), bool)).of(population), folder)

    levers = "; ".join(map(in_words, [*scenario.new_zones, *scenario.levers])) or "no lever"
    source = "the sample and the other zones" if view.across_zones else "the sample"
    moved = view.baseline.unit
    quarters = "" if len({*base.pool.is_household}) == 1 else " or residents of group quarters"
    notes = [
        f"This is the scenario “{scenario.name}”: {levers}.",
        f"Of {len(had):,} zones, {view.touched.sum():,} changed: {len(added):,} "
        f"{moved}{quarters} were added and {len(removed):,} removed. All others keep their ids.",
        f"Targets that no lever set were inferred from {source}, and follow the whole households.",
    ]
    return [*(Problem(note, severity="note") for note in notes), *broken_bounds(view, population)]


def _only(population: Population, positions: Ints) -> Population:
    slots = np.full_like(population.slots, RETIRED)
    slots[positions] = population.slots[positions]
    return replace(population, slots=slots)


def _write_scenario(folder: Path, scenario: Scenario) -> None:
    """The levers with their files, outside private/, so that a download re-runs."""
    copies = {
        file: folder / _LEVER_FILES / str(number) / file.name
        for number, file in enumerate(scenario.files, 1)
    }
    for file, copy in copies.items():
        copy.parent.mkdir(parents=True)
        shutil.copyfile(file, copy)
    scenario.with_paths(copies.__getitem__).save(folder / SCENARIO_FILE)
