"""run.json: what was run, on what, and how it went."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from popsynth.errors import InputError, Problem, check_format
from popsynth.files import finish_replacing

FORMAT_VERSION = 1
RECORD_FILE = "run.json"
REPORT_FILE = "report.html"
"""Made from a run after it finished, so the record does not list it."""
STAGES = ("read", "train", "generate", "allocate", "write")


class RunRecord(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format_version: int = FORMAT_VERSION
    created: str
    method: str
    seed: int
    inputs: dict[str, str]
    """Each input file's SHA-256."""
    settings: dict[str, Any]
    versions: dict[str, str]
    device: str
    seconds: dict[str, float]
    zones: int
    households: int
    persons: int
    control_error: float
    control_total: float
    problems: list[Problem]
    """Every guess, change and warning."""
    curves: list[dict[str, float | None]]
    files: list[str]
    """What the run wrote beside this file and private/."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        finish_replacing(folder)
        try:
            found = json.loads((folder / RECORD_FILE).read_bytes())
            check_format(found["format_version"], FORMAT_VERSION, str(folder))
            return cls.model_validate(found)
        except (OSError, ValueError, KeyError, TypeError, ValidationError):
            cause = f"This is not a finished run: it has no readable {RECORD_FILE}."
            remedy = "Name a folder that popsynth synthesize wrote."
            raise InputError(Problem(cause, remedy, str(folder))) from None

    def save(self, folder: Path) -> None:
        (folder / RECORD_FILE).write_text(self.model_dump_json(indent=2), encoding="utf-8")
