"""The study and its file, study.toml."""

import os
import re
import shutil
import tomllib
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any, Literal, Self

import tomli_w
from pydantic import NonNegativeInt, PositiveInt, ValidationError

from popsynth.errors import InputError, Problem, raise_errors
from popsynth.files import atomic
from popsynth.study.allocation import AllocationSettings
from popsynth.study.base import Section
from popsynth.study.controls import ControlSettings, GeographySettings
from popsynth.study.outputs import OutputSettings
from popsynth.study.project import ProjectSettings, stays_inside
from popsynth.study.references import ReferenceSettings
from popsynth.study.repopulate import RepopulateSettings
from popsynth.study.rules import RuleSettings
from popsynth.study.sample import SampleSettings
from popsynth.study.training import PreparationSettings, TrainingSettings
from popsynth.tables.text import read_text

FORMAT_VERSION = 1
STUDY_FILE = "study.toml"
_UP_TO_VALUE = re.compile(r"^[^\"'=\n]*=\s*", re.MULTILINE)


class Study(Section):
    """Immutable: `updated` makes a changed copy. In the file, paths are relative to the file."""

    name: str = "Untitled study"
    simulated: bool = False
    """Whether the inputs are simulated, which pages and reports then say."""
    method: str = "resample"
    seed: NonNegativeInt = 0
    size: PositiveInt | None = None
    """How many persons, or households if the sample has them, where there are no controls."""
    output_format: Literal["csv", "parquet"] = "csv"
    sample: SampleSettings = SampleSettings()
    preparation: PreparationSettings = PreparationSettings()
    controls: list[ControlSettings] = []
    categories: dict[str, dict[str, list[str]]] = {}
    """For an attribute, the sample's categories that a control label stands for."""
    geography: GeographySettings = GeographySettings()
    training: TrainingSettings = TrainingSettings()
    rules: RuleSettings = RuleSettings()
    allocation: AllocationSettings = AllocationSettings()
    outputs: OutputSettings = OutputSettings()
    project: ProjectSettings | None = None
    repopulate: RepopulateSettings | None = None
    references: list[ReferenceSettings] = []
    """Surveys and tables to validate against. Synthesis never reads them."""

    @classmethod
    def checked(cls, settings: dict[str, Any], *, file: str = "") -> Self:
        """A study from plain settings, or an `InputError` that lists each wrong one."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            problems = (
                Problem(
                    "This is not a setting." if e["type"] == "extra_forbidden" else f"{e['msg']}.",
                    "Correct or remove it.",
                    file,
                    ".".join(map(str, e["loc"])),
                )
                for e in error.errors()
            )
            raise InputError(*problems) from None

    @classmethod
    def load(cls, path: Path | str, *, confined: bool = False) -> Self:
        """`confined` refuses a file that names any input outside its own folder."""
        path = Path(path).absolute()
        try:
            settings = tomllib.loads(_UP_TO_VALUE.sub(_plain_spaces, read_text(path)))
        except tomllib.TOMLDecodeError as error:
            raise InputError(Problem(f"{error}.", "Correct the TOML there.", path.name)) from None
        if (version := settings.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
            cause = f"It has format {version}, and this popsynth reads format {FORMAT_VERSION}."
            raise InputError(Problem(cause, "Upgrade popsynth.", path.name))
        study = cls.checked(settings, file=path.name)
        if confined:
            remedy = "Keep every input beside study.toml or in a folder under it."
            outside = (file for file in study.files if not stays_inside(str(file)))
            raise_errors(
                Problem(f'"{f}" is a path outside the bundle.', remedy, path.name) for f in outside
            )
        return study.with_paths(lambda file: (path.parent / file).resolve())

    def save(self, path: Path | str) -> None:
        path = Path(path).absolute()
        settings = _map_paths(
            self.model_dump(exclude_defaults=True),
            lambda file: PurePath(os.path.relpath(file, path.parent)).as_posix(),
        )
        text = tomli_w.dumps({"format_version": FORMAT_VERSION} | settings)
        with atomic(path) as partial:
            partial.write_text(text, encoding="utf-8")

    def updated(self, **changes: Any) -> Self:
        """A checked copy. A dict changes some keys of a section: `sample={"weight": "WGTP"}`."""
        settings = self.model_dump()
        for key, value in changes.items():
            partial = isinstance(value, dict) and isinstance(getattr(self, key, None), Section)
            settings[key] = settings[key] | value if partial else value
        return self.checked(settings)

    @property
    def files(self) -> list[Path]:
        """Every input file, once."""
        found: list[Path] = []
        _map_paths(self.model_dump(), found.append)
        return list(dict.fromkeys(found))

    def with_paths(self, change: Callable[[Path], Path]) -> Self:
        return self.model_validate(_map_paths(self.model_dump(), change))

    def copy_to(self, folder: Path) -> Self:
        """Save the study in `folder` with copies of its inputs, so that it stands alone."""
        copies: dict[Path, Path] = {}
        for number, file in enumerate(self.files):
            # A file's name names its table, so two of one name get folders rather than new names.
            taken = (folder / "inputs" / file.name).exists()
            copies[file] = folder / "inputs" / (str(number) if taken else "") / file.name
            copies[file].parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copies[file])
        study = self.with_paths(copies.__getitem__)
        study.save(folder / STUDY_FILE)
        return study


def _plain_spaces(key: re.Match[str]) -> str:
    """Text pasted from a web page brings no-break spaces, which TOML refuses."""
    return key[0].replace("\u00a0", " ")


def _map_paths(value: Any, change: Callable[[Path], object]) -> Any:
    if isinstance(value, dict):
        return {key: _map_paths(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_paths(item, change) for item in value]
    return change(value) if isinstance(value, Path) else value
