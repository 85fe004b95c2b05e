"""The [allocation] section of study.toml."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from popsynth.study.base import Section
from popsynth.tables.limits import LARGEST

_Floor = Annotated[float, Field(ge=0, le=LARGEST)]


class AllocationSettings(Section):
    """Bounds on how often one sample household is used in its sample area, and what is made."""

    min_factor: _Floor | None = None
    max_factor: PositiveFloat | None = None
    """As multiples of its weight, once the area's weights are scaled to the area's total."""
    hard_factors: bool = False
    """Whether the factors also hold against the weight as the sample gives it."""
    min_copies: _Floor | None = None
    max_copies: PositiveFloat | None = None
    weights_only: bool = False
    """Survey weighting: write fractional weights in place of a population."""
