"""Making a run from a study: read, train and draw, then allocate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from popsynth.allocation.entropy import allocate
from popsynth.allocation.fbs_co import swap_search
from popsynth.allocation.household_sizes import with_sizes_shifted
from popsynth.allocation.weighting import Weighting
from popsynth.core.conflicts import areas_of, records_behind
from popsynth.core.fit import achieved_in
from popsynth.core.inputs import Inputs
from popsynth.core.pool import Pool
from popsynth.core.respondents import size_limit
from popsynth.errors import InputError, Problem, Remedy, listing, raise_errors
from popsynth.generators.base import Generator
from popsynth.generators.cells import with_categories_of
from popsynth.generators.methods import Method, method_named
from popsynth.inputs import reviewed
from popsynth.inputs.binding import top_up_table
from popsynth.progress import Progress
from popsynth.run.parts import is_public
from popsynth.run.repopulate import Repopulation, with_base
from popsynth.run.run import Run
from popsynth.run.weights import spread_note, too_many_zone_weights, weight_spread, zone_weights_of
from popsynth.study import Study
from popsynth.study.document import require_files
from popsynth.study.sections import TrainingStop

_GUESSED_SETTINGS = {"weight", "person_weight", "household_id", "columns", "public"}


@dataclass
class RunBuilder:
    """Makes a run in memory. It writes only a trained model, if `models` names a folder."""

    study: Study
    progress: Progress
    models: Path | None = None
    base: Run | None = None
    workers: int | None = None
    scheduler: str | None = None
    accounts: Sequence[str] = ()
    weighting: Weighting | None = None
    """After `build`, a survey's new weights zone by zone, which the run does not keep."""

    @property
    def method(self) -> Method:
        return method_named(self.study.method)

    def build(self) -> Run:
        if missing := self.method.missing:
            raise InputError(missing)
        with self.progress.stage("read", "Reading the inputs"):
            review = reviewed(self.study, remember=False)
            inputs, self.study = review.required(), review.study
            self.accounts = review.accounts
            self._check_method(inputs)
            repopulation = Repopulation.of(inputs, self.study, self.base, self.progress)
            require_files(self.study.files)
            contents = {file: file.read_bytes() for file in self.study.files}
        self.progress.tell(self.accounts)
        assert review.sample is not None
        settled = _GUESSED_SETTINGS if self.study.sample.persons else {"columns"}
        self.study = self.study.updated(sample=review.sample.settings.model_dump(include=settled))
        del review
        if self.base:
            self.study, contents = with_base(self.study, contents, self.base)
        if self.study.allocation.weights_only:
            run = self._weights(inputs)
        else:
            run = self._population(repopulation.inputs if repopulation else inputs, repopulation)
        run.contents = contents
        return run

    def _check_method(self, inputs: Inputs) -> None:
        method, weights_only = self.method, self.study.allocation.weights_only
        if self.study.sample.persons is None and (weights_only or method.generator):
            cause = "There is no sample to weight or to learn from."
            raise InputError(Problem(cause, "Add one, or make the people by resample."))
        if weights_only and method.name != "resample":
            cause = f"Survey weighting keeps the sample's own rows, so it cannot use {method.name}."
            raise InputError(Problem(cause, "Leave the method at resample."))
        if weights_only and len(years := inputs.geography.by_year()) > 1:
            cause = (
                f"Survey weighting gives a record one weight, and there are years {listing(years)}."
            )
            raise InputError(Problem(cause, "Leave out all years but one."))
        if inputs.sample.has_households and not method.models_households:
            tables = [table.name for table in inputs.controls if table.counts == "households"]
            left_out = (
                f" That leaves out the household controls {listing(tables)}." if tables else ""
            )
            cause = f"{method.title} models persons, and this sample is of households."
            alone = Remedy("Make persons only", {("sample", "persons_only"): True})
            remedy = f"Make persons only.{left_out}"
            raise InputError(
                Problem(cause, remedy, setting="sample.persons_only", remedies=(alone,))
            )
        if method.generator:
            from popsynth.generators.codes_or_amounts import ask_codes

            raise_errors(ask_codes(inputs, self.study.sample))

    def _weights(self, inputs: Inputs) -> Run:
        study, sample, progress = self.study, inputs.sample, self.progress
        with progress.stage("allocate", "Weighting the survey"):
            aims = with_sizes_shifted(inputs, progress, self.workers)
            self.weighting = weighting = Weighting(
                sample,
                inputs.geography,
                aims,
                settings=study.allocation,
                progress=progress,
                workers=self.workers,
            )
        problems = self._problems(inputs, [spread_note(weight_spread(sample, weighting.weights))])
        fitted = inputs.controls, tuple(weighting.achieved)
        run = Run.of(study, sample, inputs.geography, weighting.weights, fitted, problems, progress)
        if not too_many_zone_weights(sample, inputs.geography):
            run.zone_weights = zone_weights_of(weighting, len(inputs.geography))
        return run

    def _population(self, inputs: Inputs, repopulation: Repopulation | None) -> Run:
        progress, pool, generator, stop = self.progress, inputs.sample, None, None
        if self.method.generator:
            generator, stop = self._trained(inputs)
            pool, inputs = self._drawn(generator, inputs)
        study = self.study.updated(training={"stop": stop})
        with progress.stage("allocate", "Fitting to the controls"):
            population = allocate(
                pool,
                inputs.geography,
                with_sizes_shifted(inputs, progress, self.workers),
                seed=study.seed,
                settings=study.allocation,
                solver=swap_search if self.method.allocator == "rssz" else None,
                progress=progress,
                workers=self.workers,
                scheduler=self.scheduler,
            )
            if repopulation:
                population, controls, achieved = repopulation.merged(population)
                inputs = replace(inputs, sample=with_categories_of(population.pool, inputs.sample))
            else:
                controls = inputs.controls
                achieved = achieved_in(population, controls, progress.check)
        warnings = [self.method.licence] if self.method.licence else []
        if stop and progress.curves:
            warnings.append(
                f"Training was stopped early, at epoch {progress.curves[-1]['epoch']:g}."
            )
        notes = [Problem(warning, severity="warning") for warning in warnings]
        problems = self._problems(inputs, [*notes, *filter(None, [progress.why_cpu])])
        fitted = controls, tuple(achieved)
        run = Run.of(
            study, inputs.sample, population.geography, population, fitted, problems, progress
        )
        run.save_model = generator.save if generator else None
        return run

    def _trained(self, inputs: Inputs) -> tuple[Generator, TrainingStop | None]:
        from popsynth.generators.rules import read_rules
        from popsynth.generators.store import load_or_train, training_stop

        settings, progress = self.study.generator_settings, self.progress
        whole = inputs.whole_sample
        read_rules(inputs.sample, settings.rules)  # refuses a mistyped rule before training
        tops_up = settings.training.balancing == "top-up"
        top_up = top_up_table(settings.training.marginals, whole) if tops_up else None
        with progress.stage("train", "Training the model"):
            generator = load_or_train(self.method, whole, settings, self.models, progress, top_up)
        return generator, training_stop(settings.training, progress)

    def _drawn(self, generator: Generator, inputs: Inputs) -> tuple[Pool, Inputs]:
        from popsynth.generators.pools import generate_pool

        settings, progress = self.study.generator_settings, self.progress
        with progress.stage("generate", "Drawing candidates"):
            pool, inputs = generate_pool(
                generator, inputs, settings, self.study.seed, self.method, progress
            )
        return (pool, inputs) if is_public(self.study) else _without_rare_sizes(pool, inputs)

    def _problems(self, inputs: Inputs, notes: Sequence[Problem]) -> list[Problem]:
        accounts = (Problem(line, severity="note") for line in self.accounts)
        project = self.study.project.notes if self.study.project else []
        return [*accounts, *inputs.problems, *notes, *project]


def _without_rare_sizes(pool: Pool, inputs: Inputs) -> tuple[Pool, Inputs]:
    """Drop the candidates over the size limit, unless no other can fill a control's cell.

    Screening cannot do this later, since it would have to take people out of the population.
    """
    is_rare = pool.sizes > size_limit(inputs.whole_sample)
    if not is_rare.any():
        return pool, inputs
    areas, _, count = areas_of(pool, inputs.geography)
    rare, common = pool.take(np.flatnonzero(is_rare)), pool.take(np.flatnonzero(~is_rare))
    is_needed = np.full(len(rare), not len(common))
    for table in inputs.controls if len(common) else ():
        is_empty = records_behind(table, common, areas[~is_rare], count) == 0
        unmet = is_empty[areas[is_rare]] & (table.targets > 0).any(axis=0)
        is_needed |= (unmet & (table.incidence(rare) != 0)).any(axis=1)
    is_rare[is_rare] = ~is_needed
    cause = "As the survey is confidential, no household is larger than its third largest"
    note = Problem(f"{cause}, unless a control needs one.", severity="note")
    return pool.take(np.flatnonzero(~is_rare)), replace(inputs, problems=(*inputs.problems, note))
