"""Study -> generator -> allocator -> run."""

from pathlib import Path

from popsynth import inputs as study_inputs
from popsynth.allocation.exact import allocate
from popsynth.allocation.weighting import Weighting
from popsynth.generators.methods import method_named
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.folder import building
from popsynth.run.private import PRIVATE
from popsynth.run.write import describe, write_population, write_weights
from popsynth.study import Study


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

    `models` is a folder in which trained models are kept and reused. The result does not depend
    on `workers` (threads) or `scheduler` (the address of a Dask cluster).
    """
    out, progress = Path(out).absolute(), progress or Progress()
    method = method_named(study.method)
    with building(out, study.files) as folder:
        with progress.stage("read", "Reading the inputs"):
            inputs = study_inputs.load(study)
            study = study.copy_to(folder / PRIVATE)
        pool = inputs.sample
        if study.allocation.weights_only:
            with progress.stage("allocate", "Weighting the survey"):
                weighting = Weighting(
                    pool,
                    inputs.geography,
                    inputs.controls,
                    settings=study.allocation,
                    progress=progress,
                )
            with progress.stage("write", "Writing the weights"):
                write_weights(
                    folder,
                    pool,
                    inputs.geography,
                    inputs.controls,
                    weighting.weights,
                    weighting.achieved,
                )
        else:
            with progress.stage("allocate", "Fitting to the controls"):
                population = allocate(
                    pool,
                    inputs.geography,
                    inputs.controls,
                    seed=study.seed,
                    settings=study.allocation,
                    progress=progress,
                    workers=workers,
                    scheduler=scheduler,
                )
            with progress.stage("write", "Writing the population"):
                write_population(
                    folder, study, inputs.sample, inputs.controls, population, progress
                )
        describe(folder, study, inputs.problems, progress).record.save(folder)
    return Run.open(out)
