"""A finished run, read from its folder a part at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats
from popsynth.core.controls import ControlTable
from popsynth.core.fit import fit_table
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.core.population import Population
from popsynth.errors import InputError, Problem, listing
from popsynth.run.record import RECORD_FILE, RunRecord
from popsynth.run.storage import PRIVATE, load_controls, load_geography, load_pool
from popsynth.study.study import STUDY_FILE, Study

Part = TypeVar("Part")


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    record: RunRecord

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        folder = Path(folder).absolute()
        return cls(folder, RunRecord.load(folder))

    @property
    def private(self) -> Path:
        if not (self.folder / PRIVATE).is_dir():
            cause = f"This run has no {PRIVATE} folder, which a download of the population omits."
            remedy = "Use the folder that the run was written to, or run its study again."
            raise InputError(Problem(cause, remedy, str(self.folder)))
        return self.folder / PRIVATE

    def require_files(self) -> None:
        """Refuse a run that has lost any of the files that it wrote."""
        if gone := [f for f in (*self.record.files, RECORD_FILE) if not (self.folder / f).exists()]:
            raise self._damaged(f"It no longer has {listing(gone)}.")

    @cached_property
    def study(self) -> Study:
        """As it was run, with the run's own copies of the inputs."""
        if not (study := Study.load(self.private / STUDY_FILE)).files:
            raise self._damaged(f"Its {STUDY_FILE} is empty.")
        return study

    @cached_property
    def sample(self) -> Pool:
        """The weighted sample as read, before any balancing for training."""
        return self._load(load_pool, "sample")

    @cached_property
    def pool(self) -> Pool:
        return self._load(load_pool, "pool") if (self.private / "pool").is_dir() else self.sample

    @cached_property
    def geography(self) -> Geography:
        return self._load(load_geography)

    @property
    def has_population(self) -> bool:
        """False for survey weighting, which has `weights` instead."""
        return not self.study.allocation.weights_only

    @cached_property
    def population(self) -> Population:
        if not self.has_population:
            cause = "This run weighted the survey and made no population."
            raise InputError(Problem(cause, "Run it without weights_only.", str(self.folder)))
        slots, starts = (self._load(np.load, f"{name}.npy") for name in ("slots", "starts"))
        return Population(self.pool, self.geography, slots, starts)

    @cached_property
    def weights(self) -> Floats:
        """Survey weighting's new weight for each candidate of the sample."""
        weights: Floats = self._load(np.load, "weights.npy")
        return weights

    @property
    def copies(self) -> Floats:
        """How often each candidate of the pool is used; in survey weighting, its new weight."""
        return self.population.copies.astype(float) if self.has_population else self.weights

    @property
    def controls(self) -> tuple[ControlTable, ...]:
        return self._controls[0]

    @property
    def achieved(self) -> tuple[Floats, ...]:
        """For each control table, zones x cells."""
        return self._controls[1]

    @cached_property
    def fit(self) -> pd.DataFrame:
        """The rows of fit.csv, with each control's `table`."""
        return fit_table(self.controls, self.achieved)

    @cached_property
    def _controls(self) -> tuple[tuple[ControlTable, ...], tuple[Floats, ...]]:
        return self._load(load_controls)

    def _load(self, load: Callable[[Path], Part], name: str = "") -> Part:
        try:
            return load(self.private / name)
        except (OSError, EOFError, ValueError, LookupError, TypeError, BadZipFile) as error:
            raise self._damaged(f"A file in its {PRIVATE} folder is missing or damaged.") from error

    def _damaged(self, cause: str) -> InputError:
        return InputError(Problem(cause, "Run its study again.", str(self.folder)))
