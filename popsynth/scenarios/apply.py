"""A scenario's result, written as an ordinary run."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from popsynth.core.arrays import Floats, Ints, ranges
from popsynth.core.controls import ControlTable
from popsynth.core.fit import achieved_in
from popsynth.core.population import RETIRED, Population
from popsynth.errors import InputError, Problem
from popsynth.populationsim.outputs import write_outputs
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.change import Change
from popsynth.run.rows import write_population
from popsynth.run.run import saved_to
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.households import broken_bounds, make_households
from popsynth.scenarios.preview import Preview, preview, set_in
from popsynth.scenarios.result import ADDED, REMOVED, write_shifts
from popsynth.scenarios.shifts import by_year
from popsynth.scenarios.wording import in_words
from popsynth.study import Study
from popsynth.study.scenario import LEVER_TABLE, SCENARIO_FILE, Scenario

_LEVER_FILES = "lever_files"


def apply_scenario(
    base: Run,
    scenario: Scenario,
    out: Path | str | None = None,
    *,
    progress: Progress | None = None,
) -> Run:
    """Move levers on a run, changing only the households that must change.

    Parameters
    ----------
    base
        It stays as it is.
    scenario
        The levers.
    out
        A folder to save the result to at once.
    progress
        For watching or cancelling from another thread.

    Returns
    -------
    Run
        An ordinary run, which can be the base of a further scenario.

    Examples
    --------
    >>> homes = Scenario(levers=[{"kind": "development", "zones": ["Z01"], "households": 50}])
    >>> len(apply_scenario(run, homes).households) - len(run.households)
    50
    """
    base.require_whole()
    if out and base.is_saved and Path(out).resolve() == base.folder.resolve():
        cause = "This is the base run, which a scenario leaves as it is."
        raise InputError(Problem(cause, "Choose another folder.", str(out)))
    progress = progress or Progress()
    return saved_to(out, scenario.files, partial(_applied, base, scenario, progress), progress)


def _applied(base: Run, scenario: Scenario, progress: Progress) -> Run:
    with progress.stage("read", "Pulling the levers"):
        view = preview(Baseline.of(base), scenario, progress.check)
    with progress.stage("allocate", "Moving households"):
        population = make_households(view, scenario.seed, progress.update)
        controls, achieved = _controls(base, view, population, progress)
    study = base.study.model_copy(update={"scenarios": [*base.study.scenarios, scenario]})
    problems = [*base.record.problems, *view.problems, *_notes(view, population, scenario)]
    fitted = tuple(controls), tuple(achieved)
    run = Run.of(study, base.sample, population.geography, population, fitted, problems, progress)
    run.contents = {**base.contents, **{file: file.read_bytes() for file in scenario.files}}
    run.save_model = base.save_model
    run.change = Change.of(view.baseline.weights, population.counts, view.asked, base.change)
    run.writers = [partial(write_outputs, run, None), partial(_write_changes, view, population)]
    return run


def _controls(
    base: Run, view: Preview, population: Population, progress: Progress
) -> tuple[list[ControlTable], list[Floats]]:
    """Return the scenario's control tables, and what it achieved in each.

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
            name = f"{LEVER_TABLE} {len(controls) + 1}"
            cells = tuple(replace(cell, label=f"{name}: {cell.label}") for cell in asked.cells)
            controls.append(replace(asked, name=f"{name} ({asked.name})", cells=cells))
            achieved += achieved_in(population, controls[-1:], progress.check)
    return controls, achieved


def _moves(base: Population, population: Population) -> tuple[Population, Population]:
    """Return the households that were added, and those that were removed."""
    had, has = np.diff(base.starts), np.diff(population.starts)
    still = population.slots[ranges(population.starts[:-1], had)]
    removed = np.flatnonzero((base.slots != RETIRED) & (still == RETIRED))
    return _only(population, ranges(population.starts[:-1] + had, has - had)), _only(base, removed)


def _write_changes(
    view: Preview, population: Population, folder: Path, study: Study, _: Progress
) -> list[Problem]:
    """Write added/, removed/, shifts.csv and the scenario itself."""
    added, removed = _moves(view.baseline.population, population)
    for name, moved in ((ADDED, added), (REMOVED, removed)):
        (folder / name).mkdir()
        write_population(moved, folder / name, study.output_format)
    write_shifts({year: own.of(population) for year, own in by_year(view).items()}, folder)
    _write_scenario(folder, study.scenarios[-1])
    return []


def _notes(view: Preview, population: Population, scenario: Scenario) -> list[Problem]:
    base, ones = view.baseline.population, np.ones(len(population.pool), np.int32)
    added, removed = (own.sum_by_zone(ones) for own in _moves(base, population))
    levers = "; ".join(map(in_words, [*scenario.new_zones, *scenario.levers])) or "no lever"
    source = "the sample and the other zones" if view.across_zones else "the sample"
    quarters = "" if len({*base.pool.is_household}) == 1 else " or residents of group quarters"
    notes = [
        f"This is the scenario “{scenario.name}”: {levers}.",
        *(
            f"Of {zones.sum():,} zones{year and f' in {year}'}, {view.touched[zones].sum():,} "
            f"changed: {added[zones].sum():,} {view.baseline.unit}{quarters} were added and "
            f"{removed[zones].sum():,} removed. All others keep their ids."
            for year, zones in base.geography.by_year().items()
        ),
        f"Targets that no lever set were inferred from {source}, and follow the whole households.",
    ]
    return [*(Problem(note, severity="note") for note in notes), *broken_bounds(view, population)]


def _only(population: Population, positions: Ints) -> Population:
    slots = np.full_like(population.slots, RETIRED)
    slots[positions] = population.slots[positions]
    return replace(population, slots=slots)


def _write_scenario(folder: Path, scenario: Scenario) -> None:
    """Write the levers and their files outside private/, so that a download can be run again."""
    copies = {
        file: folder / _LEVER_FILES / str(number) / file.name
        for number, file in enumerate(scenario.files, 1)
    }
    for file, copy in copies.items():
        copy.parent.mkdir(parents=True)
        shutil.copyfile(file, copy)
    scenario.with_paths(copies.__getitem__).save(folder / SCENARIO_FILE)
