"""The interface of a trained generator, and the errors of training on a GPU."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol, Self

from popsynth.core.pool import Pool
from popsynth.errors import PopsynthError
from popsynth.progress import Progress
from popsynth.study.sections import GeneratorSettings

Conditions = Mapping[str, frozenset[str]]
"""The categories allowed for some attributes. In a household, one member must meet them all."""


class GpuError(PopsynthError):
    """Training failed on the GPU. The same study may well run on the CPU."""

    setting = "training.device"

    def __str__(self) -> str:
        return f"{self.args[0]} You can train on the CPU instead."


class GpuMemoryError(GpuError):
    def __init__(self) -> None:
        super().__init__("The GPU ran out of memory. Closing other programs that use it may help.")


class Generator(Protocol):
    """A model of the sample. `methods.METHODS` lists the classes that follow this protocol."""

    @classmethod
    def fit(cls, sample: Pool, settings: GeneratorSettings, seed: int, progress: Progress) -> Self:
        """Train on the weighted sample. The controls play no part."""

    def draw(
        self, count: int, *, area: str | None, conditions: Conditions, seed: int, progress: Progress
    ) -> Pool:
        """Draw `count` candidates of weight 1, or fewer if the conditions are hard to meet.

        They have the sample's columns and categories. `area` is a label of `sample.areas`, or None
        for the whole sample.
        """

    def save(self, folder: Path) -> None:
        """Write safetensors, Parquet and JSON into an existing folder."""

    @classmethod
    def load(cls, folder: Path, sample: Pool, settings: GeneratorSettings) -> Self:
        """Read the model that `save` wrote, given the sample that it was trained on."""
