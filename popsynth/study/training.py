"""The [training] and [preparation] sections of study.toml."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from popsynth.study.base import Section

MOST_EPOCHS = 100_000
DEFAULT_BANDS = 24
MOST_BANDS = 100


class TrainingSettings(Section):
    preset: Literal["default", "quick", "paper"] = "default"
    epochs: Annotated[PositiveInt, Field(le=MOST_EPOCHS)] | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    bands: Annotated[int, Field(ge=2, le=MOST_BANDS)] = DEFAULT_BANDS
    """A GAN learns a numeric attribute that has more values as about this many bands."""
    balancing: Literal["weights", "duplicate", "top-up"] = "weights"
    marginals: Path | None = None
    """The outside table that `top-up` adds generated rows to meet."""

    @property
    def as_paper(self) -> bool:
        """Whether to leave out what no paper does, such as learning rules."""
        return self.preset == "paper"

    @property
    def tilts_pool(self) -> bool:
        """Whether a generated pool is tilted to the sample's margins, which would undo a top-up."""
        return not self.as_paper and self.balancing != "top-up"


class PreparationSettings(Section):
    """What is done to the sample before any method sees it."""

    missing: Literal["keep", "iterative", "nearest"] = "keep"
    """Keep "missing" as a category, or impute it."""
    drop_above: Annotated[float, Field(ge=0, le=1)] | None = None
    """Leave out attributes of which a greater share is missing."""
    region: dict[str, list[str]] = {}
    """For an attribute, the categories to synthesize. Models still learn from the whole sample."""
