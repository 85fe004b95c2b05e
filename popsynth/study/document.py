"""Settings that are kept in a versioned TOML file, with the input files that they name."""

import os
import re
import shutil
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import tomli_w

from popsynth.core.settings import Section
from popsynth.errors import InputError, Problem, blaming, check_format, raise_errors
from popsynth.files import stays_inside, write_whole
from popsynth.tables.frames import Frame
from popsynth.tables.text import read_text

FORMAT_VERSION = 2
_UP_TO_VALUE = re.compile(r"^[^\"'=\n]*=\s*", re.MULTILINE)


class Document(Section):
    """Settings that never change: `updated` makes a copy. In the file, paths are relative to it."""

    FILE: ClassVar[str]

    @classmethod
    def load(cls, path: Path | str, *, confined: bool = False) -> Self:
        """Read a TOML file. With `confined`, refuse one that names an input outside its folder."""
        path = Path(path).absolute()
        try:
            settings = tomllib.loads(_UP_TO_VALUE.sub(_plain_spaces, read_text(path)))
        except tomllib.TOMLDecodeError as error:
            raise InputError(Problem(f"{error}.", "Correct the TOML there.", path.name)) from None
        except (RecursionError, ValueError):
            cause = "A value is nested too deep, or has thousands of digits."
            raise InputError(Problem(cause, "Correct it.", path.name)) from None
        version = settings.pop("format_version", FORMAT_VERSION)
        with blaming(path.name):
            is_old = check_format(version, FORMAT_VERSION, path.name) == 1
            document = cls.checked(settings).from_format_1() if is_old else cls.checked(settings)
        if any("\0" in str(file) for file in document.files):
            raise InputError(Problem("A path holds a null character.", "Correct it.", path.name))
        if confined:
            remedy = f"Keep every input beside {cls.FILE} or in a folder under it."
            outside = (file for file in document.files if not stays_inside(str(file)))
            raise_errors(
                Problem(f'"{f}" is a path outside the bundle.', remedy, path.name) for f in outside
            )
        return document.with_paths(lambda file: (path.parent / file).resolve())

    def from_format_1(self) -> Self:
        """Return the settings as a file of format 1 meant them."""
        return self

    def save(self, path: Path | str) -> None:
        path = Path(path).absolute()
        if any(isinstance(each, Frame) for each in self.inputs):
            cause = "A study that holds DataFrames cannot be saved on its own."
            raise InputError(Problem(cause, "Save its run, which keeps the study and its tables."))
        settings = self.model_dump(exclude_defaults=True)
        settings = _map_inputs(settings, lambda file: _relative(file, path.parent))
        text = tomli_w.dumps({"format_version": FORMAT_VERSION} | settings)
        write_whole(path, text)

    def updated(self, **changes: Any) -> Self:
        """Return a checked copy. A dict changes part of a section: `sample={"weight": "WGTP"}`."""
        settings = self.model_dump()
        for key, value in changes.items():
            partial = isinstance(value, dict) and isinstance(getattr(self, key, None), Section)
            settings[key] = settings[key] | value if partial else value
        return self.checked(settings)

    @property
    def inputs(self) -> list[Path | Frame]:
        """Every input file or DataFrame, once."""
        found: list[Path | Frame] = []
        _map_inputs(self.model_dump(), found.append)
        return list(dict.fromkeys(found))

    @property
    def files(self) -> list[Path]:
        return [each for each in self.inputs if isinstance(each, Path)]

    def with_paths(self, change: Callable[[Any], Path]) -> Self:
        """Return a copy in which `change` has replaced the path of each input."""
        return self.model_validate(_map_inputs(self.model_dump(), change))

    def input_names(self) -> dict[Path | Frame, str]:
        """Name each input's file in a copy. Namesakes get folders, since a table takes the name."""
        names: dict[Path | Frame, str] = {}
        for number, each in enumerate(self.inputs):
            name = each.file_name if isinstance(each, Frame) else each.name
            taken = name.casefold() in map(str.casefold, names.values())
            names[each] = f"{number}/{name}" if taken else name
        return names

    def copy_to(self, folder: Path, contents: Mapping[Path, bytes] = {}) -> Self:
        """Save it in `folder` with copies of its inputs, so that it stands alone.

        `contents` holds files as they were read, which they may no longer be.
        """
        copies = {each: folder / "inputs" / name for each, name in self.input_names().items()}
        require_files(file for file in self.files if file not in contents)
        for each, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(each, Frame) or each in contents:
                copy.write_bytes(each.parquet() if isinstance(each, Frame) else contents[each])
            else:
                shutil.copyfile(each, copy)
        document = self.with_paths(copies.__getitem__)
        document.save(folder / self.FILE)
        return document


def _relative(file: Path, folder: Path) -> str:
    """Return the path from the folder's real place, since `load` follows symbolic links."""
    try:
        return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
    except ValueError:  # Windows has no way from one drive to another.
        return file.resolve().as_posix()


def _plain_spaces(key: re.Match[str]) -> str:
    """Replace the no-break spaces of text pasted from a web page, which TOML refuses."""
    return key[0].replace("\u00a0", " ")


def require_files(files: Iterable[Path]) -> None:
    raise_errors(
        Problem("There is no such file.", "Correct the path, or remove it.", str(file))
        for file in files
        if not os.path.isfile(file)  # noqa: PTH113 - Path.is_file raises on an impossible name
    )


def _map_inputs(value: Any, change: Callable[[Any], object]) -> Any:
    if isinstance(value, dict):
        return {key: _map_inputs(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_inputs(item, change) for item in value]
    return change(value) if isinstance(value, Path | Frame) else value
