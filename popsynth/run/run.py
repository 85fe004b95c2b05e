"""A finished run, read from its folder a part at a time."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from popsynth.arrays import Floats
from popsynth.controls.fit import fit_table
from popsynth.controls.table import ControlTable
from popsynth.errors import InputError, Problem
from popsynth.geography import Geography
from popsynth.pool import Pool
from popsynth.population import Population
from popsynth.run.private import PRIVATE, load_controls, load_geography, load_pool
from popsynth.run.record import RunRecord
from popsynth.study.study import STUDY_FILE, Study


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

    @cached_property
    def study(self) -> Study:
        """As it was run, with the run's own copies of the inputs."""
        return Study.load(self.private / STUDY_FILE)

    @cached_property
    def sample(self) -> Pool:
        """The weighted sample as read, before any balancing for training."""
        return load_pool(self.private / "sample")

    @cached_property
    def pool(self) -> Pool:
        generated = self.private / "pool"
        return load_pool(generated) if generated.is_dir() else self.sample

    @cached_property
    def geography(self) -> Geography:
        return load_geography(self.private)

    @property
    def has_population(self) -> bool:
        """False for survey weighting, which has `weights` instead."""
        return not self.study.allocation.weights_only

    @cached_property
    def population(self) -> Population:
        if not self.has_population:
            cause = "This run weighted the survey and made no population."
            raise InputError(Problem(cause, "Run it without weights_only.", str(self.folder)))
        slots, starts = (np.load(self.private / f"{name}.npy") for name in ("slots", "starts"))
        return Population(self.pool, self.geography, slots, starts)

    @cached_property
    def weights(self) -> Floats:
        """Survey weighting's new weight for each candidate of the sample."""
        weights: Floats = np.load(self.private / "weights.npy")
        return weights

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
        return load_controls(self.private)
