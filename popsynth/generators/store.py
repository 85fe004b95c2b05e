"""Storing and reusing trained models, under a digest of the method, settings and sample."""

import hashlib
import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from popsynth.core.controls import ControlTable
from popsynth.core.pool import Pool, codes
from popsynth.files import atomic, digest, remove
from popsynth.generators.base import Generator
from popsynth.generators.coding import code_names
from popsynth.generators.methods import Method
from popsynth.generators.training_rows import training_rows
from popsynth.progress import Progress
from popsynth.study.sections import GeneratorSettings, TrainingSettings, TrainingStop

FORMAT_VERSION = 1
# The last version that changed what training makes. Models of that one and later are reused.
_TRAINING_VERSION = "0.1.0"
_RECORD_FILE = "model.json"


def load_or_train(
    method: Method,
    sample: Pool,
    settings: GeneratorSettings,
    models: Path | None,
    progress: Progress,
    top_up: ControlTable | None = None,
) -> Generator:
    """Load the method's model of this sample from `models`, or train it and store it there.

    A model whose training was stopped early is used for its own run and is not stored.
    """
    kind = method.load_generator()

    @cache
    def helper() -> Generator:
        """The first model of a top-up, which makes the rows that are added."""
        return load_or_train(method, sample, settings, models, progress)

    rows = training_rows(sample, settings.training, top_up, helper, progress)
    if helper.cache_info().currsize and training_stop(settings.training, progress):
        return helper()  # The planner stopped the first of a top-up's two models.
    key, stop = _key(method, rows, settings.training), settings.training.stop
    progress.model, progress.steps = key, None
    progress.last_step = stop.steps if stop and stop.model == key else None
    folder = models / key if models and progress.last_step is None else None
    if folder is not None and (record := _record(folder)) is not None:
        progress.curves, progress.device = record["curves"], record["device"]
        return kind.load(folder, rows, settings)
    progress.curves, progress.steps = [], 0
    generator = kind.fit(rows, settings, settings.training.seed, progress)
    if folder is not None and not progress.stopping_early:
        _keep(generator, folder, progress)
    return generator


def training_stop(settings: TrainingSettings, progress: Progress) -> TrainingStop | None:
    """Return where the planner or the study stopped the last model's training, if either did."""
    if progress.stopping_early:
        return TrainingStop(model=progress.model, steps=progress.steps)
    return settings.stop if settings.stop and settings.stop.model == progress.model else None


def _keep(generator: Generator, folder: Path, progress: Progress) -> None:
    # The run goes on if the disk is full, or if another job has just stored the same model.
    with suppress(OSError), atomic(folder) as partial:
        partial.mkdir()
        generator.save(partial)
        record = {
            "format_version": FORMAT_VERSION,
            "files": _digests(partial),
            "device": progress.device,
            "curves": progress.curves,
        }
        (partial / _RECORD_FILE).write_text(json.dumps(record))


def _record(folder: Path) -> dict[str, Any] | None:
    """Read a stored model's record. A damaged model is removed, to be trained again."""
    if not folder.is_dir():
        return None
    with suppress(OSError, ValueError, KeyError):
        record: dict[str, Any] = json.loads((folder / _RECORD_FILE).read_text())
        if record["format_version"] == FORMAT_VERSION and record["files"] == _digests(folder):
            return record
    remove(folder)
    return None


def _digests(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != _RECORD_FILE)
    return {path.relative_to(folder).as_posix(): digest(path) for path in files}


def _key(method: Method, sample: Pool, settings: TrainingSettings) -> str:
    """Return a digest of the method, settings and rows. The rows already reflect balancing."""
    columns = [*sample.persons.items(), *sample.households.items()]
    if sample.areas is not None:
        columns.append(("", pd.Series(sample.areas)))
    described = [
        [FORMAT_VERSION, _TRAINING_VERSION, method.generator, settings.seed, *code_names(sample)],
        settings.model_dump(exclude={"seed", "device", "balancing", "marginals", "stop"}),
        [[name, *column.cat.categories] for name, column in columns],
    ]
    key = hashlib.sha256(json.dumps(described).encode())
    for array in (sample.sizes, sample.weights, sample.is_household):
        key.update(array.tobytes())
    for _, column in columns:
        key.update(codes(column).tobytes())
    return key.hexdigest()[:32]
