"""The parts of a run, each read from its folder when it is first used."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from zipfile import BadZipFile

import numpy as np

from popsynth.core.arrays import Floats
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import APART, PERSONAL, Pool
from popsynth.core.population import Population
from popsynth.core.schema import settle
from popsynth.errors import InputError, Problem, listing
from popsynth.generators.methods import method_named
from popsynth.inputs.sample.meanings import with_aliases
from popsynth.run.change import CHANGE, Change
from popsynth.run.record import RECORD_FILE, RunRecord
from popsynth.run.storage import (
    MODEL,
    PRIVATE,
    from_format_1,
    load_controls,
    load_geography,
    load_pool,
    load_population,
)
from popsynth.run.weights import too_many_zone_weights, zone_weights_again
from popsynth.study.study import STUDY_FILE, Study

if TYPE_CHECKING:
    from scipy.sparse import csr_array


Part = TypeVar("Part")
Fitted = tuple[tuple[ControlTable, ...], tuple[Floats, ...]]
"""The control tables, and for each the zones x cells that a run achieved."""
NO_SAMPLE = Problem(
    "This population was shared without its survey, which this needs.",
    "It can be explored and exported, and its report has the owner's checks. To build on it, "
    "import its households and persons.",
)


class RunParts:
    """Holds a run's data. A run that was just made has each part set, and so reads no file."""

    def __init__(self, record: RunRecord, folder: Path | None = None) -> None:
        self.record, self._folder = record, folder

    @property
    def has_sample(self) -> bool:
        """False for a shared folder, whose sample stayed with its owner."""
        return self.record.shared is None

    @property
    def has_survey(self) -> bool:
        """False for a run with no respondents: one that is shared, imported or made from tables."""
        return self.study.sample.persons is not None and not self.study.rests_on_import

    @property
    def has_controls(self) -> bool:
        """False for an import, whose controls are unknown, so that it has no fit to judge."""
        return not self.study.is_import

    @property
    def is_confidential(self) -> bool:
        """Whether its sample is confidential, so that files for others have to be screened."""
        return bool(self._confidential)

    @property
    def copies_records(self) -> bool:
        """Whether any of its rows are, or in an import may be, copies of confidential records."""
        return any(method_named(own.method).generator is None for own in self._confidential)

    @property
    def is_saved(self) -> bool:
        return self._folder is not None

    @property
    def folder(self) -> Path:
        if self._folder is None:
            raise InputError(Problem("This run is only in memory.", "Save it first."))
        return self._folder

    @property
    def private(self) -> Path:
        self.require_sample()
        if not (self.folder / PRIVATE).is_dir():
            cause = f"This run has no {PRIVATE} folder, which a download of the population omits."
            remedy = "Use the folder that the run was written to, or run its study again."
            raise InputError(Problem(cause, remedy, str(self.folder)))
        return self.folder / PRIVATE

    def require_sample(self) -> None:
        if not self.has_sample:
            raise InputError(NO_SAMPLE)

    def require_files(self) -> None:
        """Refuse a run that has lost any of the files that it wrote."""
        if gone := [f for f in (*self.record.files, RECORD_FILE) if not (self.folder / f).exists()]:
            raise self._damaged(f"It no longer has {listing(gone)}.")

    @cached_property
    def study(self) -> Study:
        """The study as it was run, with the guesses about the sample filled in."""
        if not (study := Study.load(self.private / STUDY_FILE)).files:
            raise self._damaged(f"Its {STUDY_FILE} is empty.")
        # A run of format 1 was made without any codebook.
        is_old = self.record.format_version == 1
        return study.updated(sample={"recognize": False}) if is_old else study

    @cached_property
    def sample(self) -> Pool:
        """The weighted sample as read, before any balancing for training."""
        pool, stated = self._load(load_pool, "sample"), self.study.sample.columns
        renamed = {stem + name: own for name, own in stated.items() for stem in (APART, PERSONAL)}
        declared = {
            name: own.model_copy(update={"role": ""}) if name.startswith(PERSONAL) else own
            for name, own in renamed.items()
        } | stated
        meanings = settle({"persons": pool.persons, "households": pool.households}, declared)
        return with_aliases(replace(pool, meanings=meanings), self.study.categories)

    @cached_property
    def whole_sample(self) -> Pool:
        """The sample that a model trains on: not cut to a region, and without borrowed copies."""
        from popsynth.inputs import load

        sample, donors = self.sample, self.sample.donors
        has_copies = donors is not None and len(donors.unique()) < len(donors)
        if self.study.preparation.region or (has_copies and sample.areas is not None):
            with suppress(InputError):
                if (whole := load(self.study).whole_sample).attributes == sample.attributes:
                    return whole
        return sample

    @cached_property
    def pool(self) -> Pool:
        if not (self.private / "pool").is_dir():
            return self.sample
        return replace(self._load(load_pool, "pool"), meanings=self.sample.meanings)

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
            raise InputError(
                Problem(cause, "Run it without weights_only.", str(self._folder or ""))
            )
        return self._load(partial(load_population, self.pool, self.geography))

    @cached_property
    def weights(self) -> Floats:
        """Survey weighting's new weight for each candidate of the sample."""
        weights: Floats = self._load(np.load, "weights.npy")
        return weights

    @cached_property
    def zone_weights(self) -> "csr_array":
        """Zones x candidates: each one's number of copies or, in survey weighting, its weight."""
        if self.has_population:
            return self.population.counts
        if problem := too_many_zone_weights(self.sample, self.geography):
            raise InputError(replace(problem, severity="error"))
        settings = self.study.allocation
        return zone_weights_again(
            self.sample, self.geography, self.controls, settings, self.weights
        )

    @cached_property
    def change(self) -> Change | None:
        """What scenarios changed, or None if the run is no scenario."""
        return self._load(Change.load, CHANGE) if self.has_sample else None

    @cached_property
    def save_model(self) -> Callable[[Path], object] | None:
        """A function that writes the trained model into an empty folder, or None."""
        model = self.private / MODEL
        return partial(shutil.copytree, model, dirs_exist_ok=True) if model.is_dir() else None

    @property
    def copies(self) -> Floats:
        """How often each candidate of the pool is used; in survey weighting, its new weight."""
        return self.population.copies.astype(float) if self.has_population else self.weights

    @property
    def controls(self) -> tuple[ControlTable, ...]:
        return self._fitted[0]

    @property
    def achieved(self) -> tuple[Floats, ...]:
        """For each control table, the run's totals as zones x cells."""
        return self._fitted[1]

    @cached_property
    def _fitted(self) -> Fitted:
        tables, achieved = self._load(load_controls)
        if self.record.format_version == 1:
            tables = tuple(from_format_1(table, self.geography) for table in tables)
        return tables, achieved

    @property
    def _confidential(self) -> list[Study]:
        """Those of its own study and its base runs' studies that have a confidential sample."""
        studies = [self.study]
        while base := studies[-1].base:
            studies.append(base)
        return [own for own in studies if own.sample.persons and not is_public(own)]

    def _load(self, load: Callable[[Path], Part], name: str = "") -> Part:
        try:
            return load(self.private / name)
        except (OSError, EOFError, ValueError, LookupError, TypeError, BadZipFile) as error:
            raise self._damaged(f"A file in its {PRIVATE} folder is missing or damaged.") from error

    def _damaged(self, cause: str) -> InputError:
        return InputError(Problem(cause, "Run its study again.", str(self.folder)))


def is_public(study: Study) -> bool:
    """Whether the sample is public or simulated. Reading it marks a known public-use file."""
    return study.simulated if study.sample.public is None else study.sample.public
