"""All that is needed to make a population, once it has been read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from popsynth.core.conflicts import SizeGap
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.pool import Pool
from popsynth.errors import Problem


@dataclass(frozen=True, eq=False)
class Inputs:
    sample: Pool
    """What the zones draw on: the study's region, with any borrowed records."""
    whole_sample: Pool
    """What models are trained on."""
    geography: Geography
    controls: tuple[ControlTable, ...]
    problems: tuple[Problem, ...] = field(default=(), repr=False)
    """The warnings, and a note for every guess and every change that the study asks for."""
    region: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The categories that a draw from a model of the whole sample must have to be in `sample`."""
    size_gaps: tuple[SizeGap, ...] = field(default=(), repr=False)
