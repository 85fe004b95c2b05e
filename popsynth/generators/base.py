"""What every trained generator offers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol, Self

from popsynth.errors import PopsynthError
from popsynth.pool import Pool
from popsynth.progress import Progress
from popsynth.study import Study

Conditions = Mapping[str, frozenset[str]]
"""For some attributes, the categories allowed. One member has to meet those on persons."""

GPU_MEMORY_MESSAGE = (
    "The GPU ran out of memory. Close other programs that use it, or train on the CPU: "
    'choose CPU as the device, or set device = "cpu" under [training] in study.toml.'
)


class GpuMemoryError(PopsynthError):
    """The same study would run on the CPU."""

    def __str__(self) -> str:
        return GPU_MEMORY_MESSAGE


class Generator(Protocol):
    @classmethod
    def fit(cls, sample: Pool, study: Study, progress: Progress) -> Self:
        """Train with the study's seed and settings. The controls play no part."""

    def draw(
        self, count: int, *, area: str | None, conditions: Conditions, seed: int, progress: Progress
    ) -> Pool:
        """`count` candidates of weight 1, or fewer if the model cannot meet the conditions."""

    def save(self, folder: Path) -> None:
        """Write safetensors, Parquet and JSON into an existing folder."""

    @classmethod
    def load(cls, folder: Path, sample: Pool, study: Study) -> Self:
        """The model that `save` wrote, given the sample that it was trained on."""
