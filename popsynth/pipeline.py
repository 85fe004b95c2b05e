"""Study -> generator -> allocator -> run."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from popsynth.allocation.entropy import allocate
from popsynth.allocation.fbs_co import swap_search
from popsynth.allocation.household_sizes import with_sizes_shifted
from popsynth.allocation.weighting import Weighting
from popsynth.core.controls import ControlTable
from popsynth.core.fit import achieved_in
from popsynth.core.pool import Pool
from popsynth.errors import InputError, Problem, listing
from popsynth.files import scratch
from popsynth.generators.methods import Method, method_named
from popsynth.inputs import Inputs, load
from popsynth.inputs.controls.raw import zones_by_year
from popsynth.populationsim.outputs import write_outputs
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.repopulate import Repopulation
from popsynth.run.storage import PRIVATE, building
from popsynth.run.write import describe, write_population, write_weights
from popsynth.study import Study
from popsynth.study.sections import RepopulateSettings
from popsynth.validation.method_scores import studies_for


def synthesize(
    study: Study,
    out: Path | str,
    *,
    progress: Progress | None = None,
    models: Path | None = None,
    base: Run | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Run:
    """Run a study and write its run folder, which appears whole or not at all.

    `models` is a folder in which trained models are kept and reused. With `base`, the study's
    zones are made again or added to, and the rest stay as in that run. The result does not depend
    on `workers` (threads) or `scheduler` (the address of a Dask cluster).
    """
    out, progress = Path(out).absolute(), progress or Progress()
    if base and not study.repopulate:
        # Stored with the run, so that its study is never run again without a base.
        study = study.model_copy(update={"repopulate": RepopulateSettings()})
    if study.scenarios:
        from popsynth.scenarios.apply import apply_scenario

        _check_scenarios(study, base)
        *earlier, last = study.scenarios
        with scratch() as folder:
            before = synthesize(
                study.model_copy(update={"scenarios": earlier}),
                folder / "base",
                progress=progress,
                models=models,
                base=base,
                workers=workers,
                scheduler=scheduler,
            )
            return apply_scenario(before, last, out, progress=progress, inputs=study.files)
    method = method_named(study.method)
    with building(out, study.files) as folder:
        with progress.stage("read", "Reading the inputs"):
            inputs = load(study)
            _check_method(method, study, inputs)
            repopulation = Repopulation.of(inputs, study, base, progress)
            inputs = repopulation.inputs if repopulation else inputs
            study = study.copy_to(folder / PRIVATE)
        making = RunBuilder(folder, study, method, progress)
        if study.allocation.weights_only:
            notes = making.weights(inputs)
        else:
            notes = making.population(inputs, models, repopulation, workers, scheduler)
        notes += study.project.notes if study.project else []
        describe(folder, study, [*inputs.problems, *notes], progress).record.save(folder)
    return Run.open(out)


def _check_scenarios(study: Study, base: Run | None) -> None:
    remedy = "Take [[scenarios]] out of the study."
    if study.allocation.weights_only:
        cause = "Survey weighting makes no households for the study's scenarios to change."
        raise InputError(Problem(cause, remedy))
    studies = (study, base.study) if base else ()
    named = [each.with_paths(lambda file: Path(file.name)).scenarios for each in studies]
    if named and any(scenario in named[1] for scenario in named[0]):
        cause = "The base run already has this study's scenario, which would act on it twice."
        raise InputError(Problem(cause, remedy))


def _check_method(method: Method, study: Study, inputs: Inputs) -> None:
    if study.allocation.weights_only and method.name != "resample":
        cause = f"Survey weighting keeps the sample's own rows, so it cannot use {method.name}."
        raise InputError(Problem(cause, "Leave the method at resample."))
    if study.allocation.weights_only and len(years := zones_by_year(inputs.geography)) > 1:
        cause = f"Survey weighting gives a record one weight, and there are years {listing(years)}."
        raise InputError(Problem(cause, "Leave out all years but one."))
    if inputs.sample.has_households and not method.models_households:
        tables = [table.name for table in inputs.controls if table.counts == "households"]
        left_out = f" That leaves out the household controls {listing(tables)}." if tables else ""
        remedy = f"Add --persons-only, or choose persons only on the Synthesize page.{left_out}"
        cause = f"{method.title} models persons, and this sample is of households."
        raise InputError(Problem(cause, remedy))


@dataclass(frozen=True)
class RunBuilder:
    """The steps after reading. Each fills the folder and returns notes for the record."""

    folder: Path
    study: Study
    method: Method
    progress: Progress

    def weights(self, inputs: Inputs) -> list[Problem]:
        given = inputs.sample, inputs.geography, inputs.controls
        with self.progress.stage("allocate", "Weighting the survey"):
            weighting = Weighting(
                inputs.sample,
                inputs.geography,
                self._aims(inputs),
                settings=self.study.allocation,
                progress=self.progress,
            )
        with self.progress.stage("write", "Writing the weights"):
            write_weights(self.folder, *given, weighting.weights, weighting.achieved)
            return write_outputs(
                self.folder, self.study, *given, weighting.achieved, weighting, self.progress
            )

    def population(
        self,
        inputs: Inputs,
        models: Path | None,
        repopulation: Repopulation | None,
        workers: int | None,
        scheduler: str | None,
    ) -> list[Problem]:
        folder, study, progress = self.folder, self.study, self.progress
        pool = inputs.sample
        if self.method.generator:
            pool, inputs = self._generated(inputs, models)
        with progress.stage("allocate", "Fitting to the controls"):
            population = allocate(
                pool,
                inputs.geography,
                self._aims(inputs),
                seed=study.seed,
                settings=study.allocation,
                solver=swap_search if self.method.allocator == "rssz" else None,
                progress=progress,
                workers=workers,
                scheduler=scheduler,
            )
            if repopulation:
                population, controls, achieved = repopulation.merged(population)
            else:
                controls = inputs.controls
                achieved = achieved_in(population, controls, progress.check)
        with progress.stage("write", "Writing the population"):
            write_population(folder, study, inputs.sample, population, controls, achieved, progress)
            made = population.pool, population.geography, controls, achieved, population
            notes = write_outputs(folder, study, *made, progress)
        warnings = [self.method.licence] if self.method.licence else []
        if progress.stopping_early and progress.curves:
            epoch = progress.curves[-1]["epoch"]
            warnings.append(f"Training was stopped early, at epoch {epoch:g}.")
        return [*notes, *(Problem(warning, severity="warning") for warning in warnings)]

    def _aims(self, inputs: Inputs) -> Sequence[ControlTable]:
        given = inputs.sample, inputs.geography, inputs.controls
        return with_sizes_shifted(*given, self.study.allocation, self.progress)

    def _generated(self, inputs: Inputs, models: Path | None) -> tuple[Pool, Inputs]:
        from popsynth.generators.pools import build_pool, widened
        from popsynth.generators.rules import planners_rules
        from popsynth.generators.store import trained

        planners_rules(inputs.sample, self.study.rules)  # refuses a mistyped rule before training
        with self.progress.stage("train", "Training the model"):
            generator = trained(self.method, inputs.whole_sample, self.study, models, self.progress)
            (self.folder / PRIVATE / "model").mkdir()
            generator.save(self.folder / PRIVATE / "model")
        with self.progress.stage("generate", "Drawing candidates"):
            pool = build_pool(generator, inputs, self.study, self.method, self.progress)
            return widened(pool, inputs)


def run_methods(
    study: Study,
    methods: Sequence[str],
    out: Path,
    watch: Callable[[], AbstractContextManager[Progress]],
) -> dict[str, Run]:
    """Make a run for each method in a folder of its name. They share the models that they train."""

    runs = {}
    for each in studies_for(study, list(dict.fromkeys(methods))):
        with watch() as progress:
            folder = out / each.method
            runs[each.method] = synthesize(each, folder, progress=progress, models=out / "models")
    return runs
