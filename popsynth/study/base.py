"""What every part of study.toml has in common."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A misspelt key is an error, never ignored. A field of type `Path` names an input file."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
