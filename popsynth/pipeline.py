"""Study -> generator -> allocator -> run, for the library, the command line and the pages alike."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from popsynth.errors import InputError, Problem, blaming, warn_of
from popsynth.inputs import load
from popsynth.inputs.sample.edits import with_another_sample
from popsynth.populationsim.outputs import write_outputs
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.builder import RunBuilder
from popsynth.run.imported import imported_run, with_import_as_sample
from popsynth.run.run import saved_to
from popsynth.study import Study
from popsynth.study.sections import RepopulateSettings
from popsynth.study.study import IMPORT

Table: TypeAlias = pd.DataFrame | Path | str


def synthesize(
    study: Study | Path | str | None = None,
    out: Path | str | None = None,
    *,
    persons: Table | None = None,
    households: Table | None = None,
    controls: Sequence[Table | Mapping[str, Any]] | Mapping[str, Any] | None = None,
    crosswalk: Table | None = None,
    weight: str | None = None,
    household_id: str | None = None,
    base: Run | None = None,
    models: Path | str | None = None,
    progress: Progress | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Run:
    """Make a synthetic population from a sample and controls.

    Every table may be a DataFrame or a file's path. Bad input raises `InputError` before any long
    work, and whatever shaped the result is issued as an `InputWarning`.

    Parameters
    ----------
    study
        A `Study`, or the path of a study.toml, which the other arguments change.
    out
        A folder to save the run to at once. Without it, nothing is written before `Run.save`.
    persons, households
        The sample: a row a person and, optionally, a row a household.
    controls
        A list of tables of counts, or a dict of them by name. In place of a table, a dict gives it
        with its settings: `{"file": table, "importance": 500}`.
    crosswalk
        A row for each smallest zone and a column a level, if controls are on several levels.
    weight, household_id
        The sample's columns for these, which are otherwise guessed.
    base
        An earlier run. The study's zones are made again or added to, and the rest stay as they are.
        The result's study holds the base's, so it runs again without this.
    models
        A folder in which trained models are kept and reused.
    progress
        For watching or cancelling from another thread.
    workers, scheduler
        Threads to allocate on, or a Dask scheduler's address. The result depends on neither.
    **settings
        Any other key of study.toml, such as `seed=1`, `method="ctgan"`, `size=1000` or
        `training={"epochs": 50}`.

    Returns
    -------
    Run
        Its `persons`, `households` and `fit` are DataFrames.

    Examples
    --------
    >>> persons = pd.DataFrame({"age": [8, 35, 41, 77], "sex": ["f", "m", "f", "m"]})
    >>> ages = pd.DataFrame({"zone": "01", "age": ["0-17", "18+"], "count": [20, 80]})
    >>> run = popsynth.synthesize(persons=persons, controls=[ages], seed=1)
    >>> int((run.persons["age"] < 18).sum()), run.record.control_error
    (20, 0.0)
    """
    if not isinstance(study, Study | Path | str | None):
        raise InputError(Problem("The first argument is a study.", "Give a sample as persons=."))
    study = study if isinstance(study, Study) else Study.load(study) if study else Study()
    if persons is not None or households is not None:
        study = with_another_sample(study)
    study = study.updated(**settings).updated(
        sample=given(
            persons=persons, households=households, weight=weight, household_id=household_id
        ),
        geography=given(crosswalk=crosswalk),
        **given(controls=controls),
    )
    if base:
        study = with_import_as_sample(base.study, study.updated(base=None))
    progress = progress or Progress()
    folder = None if models is None else Path(models)
    builder = RunBuilder(study, progress, folder, base, workers, scheduler)
    run = saved_to(out, study.files, partial(_make, builder), progress)
    warn_of(run.record.problems)
    return run


def import_population(
    *,
    persons: Table,
    households: Table | None = None,
    crosswalk: Table | None = None,
    zone_column: str | None = None,
    household_id: str | None = None,
    person_id: str | None = None,
    codebook: Table | None = None,
    out: Path | str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Run:
    """Make a run from a population that another program made, keeping its ids.

    Parameters
    ----------
    persons, households
        A row a person and, optionally, a row a household, as DataFrames or paths.
    crosswalk
        Further levels, and zones in which nobody lives yet.
    zone_column, household_id, person_id
        The columns with each home's smallest zone and with the ids, which are otherwise guessed.
    codebook
        A table of variable, code and label.
    out
        A folder to save the run to at once.
    progress
        For watching or cancelling from another thread.
    **settings
        Any other key of study.toml, such as `name="Base year"`.

    Returns
    -------
    Run
        It can be exported, changed by a scenario, or be the `base` of another run.

    Examples
    --------
    >>> people = pd.DataFrame({"person_id": [7, 9], "TAZ": [1, 2], "age": [35, 41]})
    >>> popsynth.import_population(persons=people).persons["person_id"].tolist()
    [7, 9]
    """
    keys = given(household_id=household_id, person_id=person_id)
    study = Study(**settings).updated(
        method=IMPORT,
        sample=given(persons=persons, households=households, codebook=codebook) | keys,
        geography=given(crosswalk=crosswalk, sample_column=zone_column),
    )
    return synthesize(study, out, progress=progress)


def run_methods(
    study: Study,
    methods: Sequence[str],
    out: Path,
    watch: Callable[[], AbstractContextManager[Progress]],
) -> dict[str, Run]:
    """Make a run for each method in a folder of its name. They share the models that they train."""
    from popsynth.validation.method_scores import studies_for

    runs = {}
    for each in studies_for(study, list(dict.fromkeys(methods))):
        with watch() as progress:
            folder = out / each.method
            runs[each.method] = synthesize(each, folder, progress=progress, models=out / "models")
    return runs


def given(**arguments: Any) -> dict[str, Any]:
    """Return the arguments that are not None, so that the others leave a study as it is."""
    return {name: value for name, value in arguments.items() if value is not None}


def _make(builder: RunBuilder) -> Run:
    """Make the study's base run if it has one, then its population, then its scenarios."""
    study = builder.study
    if study.scenarios:
        _check_scenarios(study, builder.base)
    if study.base:
        builder = replace(builder, base=_make_base(study.base, builder))
    if builder.base:
        study = study.updated(base=None, repopulate=study.repopulate or RepopulateSettings())
    builder = replace(builder, study=study.updated(scenarios=[]))
    if study.is_import:
        run = imported_run(builder.study, builder.progress)
    else:
        run = builder.build()
        run.writers = [partial(write_outputs, run, builder.weighting)]
    for scenario in study.scenarios:
        from popsynth.scenarios.apply import apply_scenario

        run = apply_scenario(run, scenario, progress=builder.progress)
    return run


def _make_base(base: Study, builder: RunBuilder) -> Run:
    with builder.progress.stage("read", "Reading the inputs"):
        load(builder.study)  # Bad input is refused before the base takes its time.
    with blaming("The base run's study"):
        run = _make(replace(builder, study=base))
    builder.progress.forget_training()
    return run


def _check_scenarios(study: Study, base: Run | None) -> None:
    remedy = "Take the scenarios out of the study."
    if study.allocation.weights_only:
        cause = "Survey weighting makes no households for the study's scenarios to change."
        raise InputError(Problem(cause, remedy, setting="scenarios"))
    studies = (study, base.study) if base else ()
    named = [each.with_paths(lambda file: Path(file.name)).scenarios for each in studies]
    if named and any(scenario in named[1] for scenario in named[0]):
        cause = "The base run already has this study's scenario, which would act on it twice."
        raise InputError(Problem(cause, remedy, setting="scenarios"))
