"""run.json: what was run, on what, and how it went."""

import json
import platform
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from popsynth import __version__
from popsynth.core.geography import Geography
from popsynth.core.schema import ColumnSettings, Unit
from popsynth.errors import InputError, Problem, check_format
from popsynth.files import finish_replacing
from popsynth.progress import Progress
from popsynth.study.study import Study

FORMAT_VERSION = 2
RECORD_FILE = "run.json"
REPORT_FILE = "report.html"
"""Made from a run after it finished, so the record does not list it."""
COUNTS = {"households", "persons", "control_error", "control_total"}
_LIBRARIES = ("numpy", "pandas", "pyarrow", "numba", "scipy", "torch")
STAGES = ("read", "train", "generate", "allocate", "write")


class FittedTable(BaseModel):
    """A control table's rows of fit.csv."""

    name: str
    level: str
    counts: Unit
    sum_of: str | None
    controls: dict[str, str]
    """Each one's name in fit.csv, and its title within the table."""


class Outline(BaseModel):
    """What a shared folder says of its own files, in place of private/."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    columns: dict[Unit, dict[str, ColumnSettings]]
    zones: dict[str, list[str]]
    """The crosswalk, a column a level, with any years last. It includes empty zones."""
    year: str | None
    tables: list[FittedTable]


class RunRecord(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format_version: int = FORMAT_VERSION
    created: str
    method: str
    seed: int
    inputs: dict[str, str]
    """Each input file's SHA-256, once the run is saved."""
    settings: dict[str, Any]
    versions: dict[str, str]
    device: str
    seconds: dict[str, float]
    zones: int
    households: int
    persons: int
    control_error: float
    control_total: float
    """These four are of all that the files hold."""
    years: dict[str, dict[str, int | float]] = {}
    """The same four for each target year, if there are several."""
    problems: list[Problem]
    """Every guess, change and warning."""
    curves: list[dict[str, float | None]]
    files: list[str]
    """What the run wrote beside this file and private/."""
    digests: dict[str, str] = {}
    """The SHA-256 of each of those files. Runs of earlier versions have none."""
    shared: Outline | None = None
    """Only a folder that `share` wrote has one."""

    def __repr__(self) -> str:
        return f"<RunRecord: {self.method}, seed {self.seed}, made {self.created}>"

    @property
    def people(self) -> str:
        """`4,031 households and 9,774 persons`."""
        households = f"{self.households:,} households and " if self.households else ""
        return f"{households}{self.persons:,} persons"

    def by_year(self) -> dict[str, Self]:
        """The record with each target year's own counts. A lone year is ""."""
        return {year: self.model_copy(update=own) for year, own in self.years.items()} or {"": self}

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
        text = self.model_dump_json(indent=2, exclude=None if self.shared else {"shared"})
        (folder / RECORD_FILE).write_text(text, encoding="utf-8")


def new_record(
    study: Study, geography: Geography, problems: Iterable[Problem], progress: Progress
) -> RunRecord:
    """The record of a run that was just made, still without its counts and its files."""
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if sys.modules.get(name)}
    return RunRecord(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        method=study.method,
        seed=study.seed,
        inputs={},
        settings=settings_of(study),
        versions={"popsynth": __version__, "python": platform.python_version(), **loaded},
        device=progress.device,
        seconds={stage: round(progress.seconds.get(stage, 0.0), 3) for stage in STAGES},
        zones=geography.zone_count,
        households=0,
        persons=0,
        control_error=0,
        control_total=0,
        problems=list(dict.fromkeys(problems)),
        curves=[dict(point) for point in progress.curves],
        files=[],
    )


def settings_of(study: Study) -> dict[str, Any]:
    """The study with its inputs under their names alone: a path may say whose computer it is."""
    names = study.input_names()
    return study.with_paths(lambda each: Path(names[each])).model_dump(mode="json")
