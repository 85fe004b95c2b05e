"""The features as library calls. Each opens the run afresh, so that none gains from another."""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import popsynth
from benchmarks.features.region import (
    EXISTING,
    HISTORY,
    MIGRATION,
    PLACES,
    PROJECTED_YEAR,
    QUESTION,
)
from benchmarks.features.table import Time
from benchmarks.harness import timed
from popsynth.export.downloads import make_bundle, run_zip
from popsynth.export.formats import TITLES, export
from popsynth.export.report import write_report
from popsynth.inputs import check
from popsynth.migration import whatif
from popsynth.migration.evaluate import evaluate
from popsynth.migration.evaluation import Evaluation
from popsynth.migration.settings import Settings
from popsynth.pipeline import synthesize
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.scenarios.apply import apply_scenario
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.preview import preview
from popsynth.sharing.folder import share
from popsynth.study import Study
from popsynth.study.scenario import Scenario
from popsynth.validation import Validation
from popsynth.validation.classifier import train_classifier
from popsynth.validation.method_scores import method_scores, studies_for
from popsynth.validation.verdict import verdict

EPOCHS = 2


def under(method: str, study: Study) -> Study:
    """The study with a short training, and of persons only if the method makes no households."""
    return studies_for(study.updated(training={"epochs": EPOCHS}), [method])[0]


def time_library(study: Study, inputs: Path, out: Path) -> Iterator[Time]:
    start = timed(sys.executable, "-c", "import popsynth.pipeline")
    yield Time("start: import", start.seconds, start.cpu_seconds)
    for feature, work in _features(study, inputs, out):
        began, cpu_began = time.perf_counter(), time.process_time()
        work()
        yield Time(feature, time.perf_counter() - began, time.process_time() - cpu_began)


def _features(study: Study, inputs: Path, out: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    def run(name: str = "run") -> Run:
        return Run.open(out / name)

    def judge() -> None:
        validation = Validation(run())
        verdict(validation, validation.usable(study.references)[0])

    def compare() -> None:
        method_scores({name: Validation(run(name)) for name in ("run", "ctgan")}, "sample")

    def what_if() -> None:
        evaluation = Evaluation.open(out / "migration")
        whatif.what_if(evaluation, whatif.row_of(evaluation, "Place 0"), {"jobs": 1})

    def project() -> None:
        popsynth.project(inputs / HISTORY, [PROJECTED_YEAR]).save(out / "projection")

    existing = {unit: inputs / name for unit, name in EXISTING.items()}
    growth = Scenario(levers=[{"kind": "grow", "percent": 10}])
    forecasting = Settings(table=inputs / PLACES, **MIGRATION)
    yield "check the inputs", lambda: check(study)
    yield "synthesize", lambda: synthesize(study, out / "run")
    # Only here is every method timed: a command or a page adds the same to each.
    for method in ("fbs-co", "autoregressive", "ctgan", "wgan"):
        yield f"synthesize by {method}", lambda m=method: synthesize(under(m, study), out / m)
    yield "validate", judge
    yield "classifier", lambda: train_classifier(Validation(run()).against("sample"), Progress())
    yield "compare two runs", compare
    yield "report", lambda: write_report(run())
    yield "download as CSV", lambda: run_zip(run(), "csv")
    yield "download as Parquet", lambda: run_zip(run(), "parquet")
    yield "study bundle", lambda: make_bundle(study)
    for kind, title in TITLES.items():
        yield f"export {title}", lambda kind=kind: export(run(), kind, out / kind)
    yield "share", lambda: share(run(), out / "shared", allow_copies=True)
    yield "import", lambda: popsynth.import_population(**existing, out=out / "imported")
    yield "estimate", lambda: run().estimate(**QUESTION)
    yield "projection", project
    yield "scenario: preview", lambda: preview(Baseline.of(run()), growth)
    yield "scenario: grow every zone", lambda: apply_scenario(run(), growth, out / "grown")
    yield "migration: train and test", lambda: evaluate(forecasting).save(out / "migration")
    yield "migration: what-if", what_if
