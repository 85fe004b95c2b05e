"""Settings that are kept in a versioned TOML file, with the input files that they name."""

import os
import re
import shutil
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError

from popsynth.errors import InputError, Problem, check_format, raise_errors
from popsynth.files import stays_inside, write_whole
from popsynth.tables.text import read_text

FORMAT_VERSION = 1
_UP_TO_VALUE = re.compile(r"^[^\"'=\n]*=\s*", re.MULTILINE)


class Section(BaseModel):
    """A misspelt key is an error, never ignored. A field of type `Path` names an input file."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Document(Section):
    """Immutable: `updated` makes a changed copy. In the file, paths are relative to the file."""

    FILE: ClassVar[str]

    @classmethod
    def checked(cls, settings: dict[str, Any], *, file: str = "") -> Self:
        """A document from plain settings, or an `InputError` that lists each wrong one."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            problems = (
                Problem(
                    "This is not a setting." if e["type"] == "extra_forbidden" else f"{e['msg']}.",
                    "Correct or remove it.",
                    file,
                    _place(e["loc"]),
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
        except (RecursionError, ValueError):
            cause = "A value is nested too deep, or has thousands of digits."
            raise InputError(Problem(cause, "Correct it.", path.name)) from None
        check_format(settings.pop("format_version", FORMAT_VERSION), FORMAT_VERSION, path.name)
        document = cls.checked(settings, file=path.name)
        if any("\0" in str(file) for file in document.files):
            raise InputError(Problem("A path holds a null character.", "Correct it.", path.name))
        if confined:
            remedy = f"Keep every input beside {cls.FILE} or in a folder under it."
            outside = (file for file in document.files if not stays_inside(str(file)))
            raise_errors(
                Problem(f'"{f}" is a path outside the bundle.', remedy, path.name) for f in outside
            )
        return document.with_paths(lambda file: (path.parent / file).resolve())

    def save(self, path: Path | str) -> None:
        path = Path(path).absolute()
        settings = self.model_dump(exclude_defaults=True)
        settings = _map_paths(settings, lambda file: _relative(file, path.parent))
        text = tomli_w.dumps({"format_version": FORMAT_VERSION} | settings)
        write_whole(path, text)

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
        """Save it in `folder` with copies of its inputs, so that it stands alone."""
        raise_errors(
            Problem("There is no such file.", "Correct the path, or remove it.", str(file))
            for file in self.files
            if not os.path.isfile(file)  # noqa: PTH113 - Path.is_file raises on an impossible name
        )
        copies: dict[Path, Path] = {}
        for number, file in enumerate(self.files):
            # A file's name names its table, so two of one name get folders rather than new names.
            taken = (folder / "inputs" / file.name).exists()
            copies[file] = folder / "inputs" / (str(number) if taken else "") / file.name
            copies[file].parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copies[file])
        document = self.with_paths(copies.__getitem__)
        document.save(folder / self.FILE)
        return document


def _place(keys: tuple[int | str, ...]) -> str:
    """`controls 2, importance`: people count from 1."""
    parts = (f" {key + 1}, " if isinstance(key, int) else f".{key}" for key in keys)
    return "".join(parts).replace(", .", ", ").strip("., ")


def _relative(file: Path, folder: Path) -> str:
    """The way from where the folder really is, since `load` follows links as the system does."""
    try:
        return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
    except ValueError:  # Windows has no way from one drive to another.
        return file.resolve().as_posix()


def _plain_spaces(key: re.Match[str]) -> str:
    """Text pasted from a web page brings no-break spaces, which TOML refuses."""
    return key[0].replace("\u00a0", " ")


def _map_paths(value: Any, change: Callable[[Path], object]) -> Any:
    if isinstance(value, dict):
        return {key: _map_paths(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_paths(item, change) for item in value]
    return change(value) if isinstance(value, Path) else value
