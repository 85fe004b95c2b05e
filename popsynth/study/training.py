"""The [training] section of study.toml."""

from typing import Literal

from pydantic import PositiveInt

from popsynth.study.base import Section


class TrainingSettings(Section):
    preset: Literal["default", "quick", "paper"] = "default"
    epochs: PositiveInt | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"


class PreparationSettings(Section):
    """How missing values are treated before any method sees the sample."""
