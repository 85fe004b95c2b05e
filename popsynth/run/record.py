"""run.json: what was run, on what, and how it went."""

import json
import platform
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from popsynth import __version__
from popsynth.core.geography import Geography
from popsynth.core.schema import ColumnSettings, Unit
from popsynth.errors import InputError, Problem, check_format
from popsynth.files import digest, finish_replacing
from popsynth.progress import Progress
from popsynth.study.study import Study

FORMAT_VERSION = 2
RECORD_FILE = "run.json"
REPORT_FILE = "report.html"
"""It is written after the run, so the record does not list it."""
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
    """The schema, zones and tables of a shared folder, which has no private/ to hold them."""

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
    """These four counts cover all rows in the files, in all years."""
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
        """Return a record with each target year's own counts. With one year, the key is ""."""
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
    """Return the record of a run that was just made, still without its counts and its files."""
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
    """Return the study with file names for paths, as a path may say whose computer it is."""
    names = study.input_names()
    return study.with_paths(lambda each: Path(names[each])).model_dump(mode="json")


def digests_in(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Return the SHA-256 of each of these files, and of each file in these folders."""
    paths = (path for name in names for path in (folder / name, *(folder / name).rglob("*")))
    return {p.relative_to(folder).as_posix(): digest(p) for p in sorted(paths) if p.is_file()}


def changed_in(folder: Path, record: RunRecord) -> list[str]:
    """List the files that are gone or differ. With no digests, only lost rows can be detected."""
    rows = {"households.csv": record.households, "persons.csv": record.persons}

    def is_changed(name: str) -> bool:
        path = folder / name
        try:
            status = path.stat()
            version = status.st_size, status.st_mtime_ns
            if name in record.digests:
                return _digest(path, version) != record.digests[name]
            return name in rows and _lines(path, version) <= rows[name]
        except OSError:
            return True

    return sorted(filter(is_changed, {*record.files, *record.digests}))


@lru_cache(maxsize=512)
def _digest(path: Path, _version: tuple[int, int]) -> str:
    return digest(path)


@lru_cache(maxsize=512)
def _lines(path: Path, _version: tuple[int, int]) -> int:
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(partial(file.read, 2**20), b""))
