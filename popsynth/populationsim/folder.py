"""Finds a project's files, in a folder or a zip, and never looks outside it."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from popsynth.errors import InputError, Problem, listing
from popsynth.files import stays_inside
from popsynth.tables.text import read_text
from popsynth.tables.unzip import unzip

CONFIGS = "configs"
SETTINGS = "settings.yaml"
HDF5 = (".h5", ".hdf5")
# A whole line, unless it starts with a spreadsheet's error, or a remark after the last value.
# Line ends stay, so that rows keep their numbers.
_COMMENT = re.compile(r"""^[ \t]*#(?!N/A|[A-Z/0]+[!?]).*$| +#[^,;\t"'\n]*$""", re.MULTILINE)
_LAYOUT = f"A project is a folder with {CONFIGS}/{SETTINGS} and data/ in it."


@dataclass(frozen=True)
class ProjectFolder:
    """A project's folder. Letter case is ignored in names, as most projects come from Windows."""

    root: Path
    configs: list[str]
    """The folders of settings, in the order in which they are searched."""
    scratch: Path
    """Where files made from the project's go."""

    @classmethod
    def open(cls, source: Path, scratch: Path) -> "ProjectFolder":
        """Open a project's folder, a zip of it, or one of its folders of settings."""
        scratch.mkdir(parents=True, exist_ok=True)
        if source.name.lower() == SETTINGS:
            source = source.parent
        if source.is_file():
            unpacked = _new_folder(scratch)
            unzip(source, source.name, unpacked, f"{_LAYOUT} Zip that.", _is_input)
            chosen = _chosen(unpacked.rglob("*"), source.name)
        else:
            own = source.resolve()
            chosen = _chosen([own, *own.glob("*"), *own.glob("*/*")], str(source))
        root = _root_of(chosen)
        inner = chosen.relative_to(root)
        return cls(root, list(dict.fromkeys([inner.as_posix(), inner.parts[0], CONFIGS])), scratch)

    def unread_settings(self) -> list[str]:
        """Name the folders of settings that are not in use, such as configs_mp."""
        used = [name.lower() for name in self.configs]
        found = _settings_folders([*self.root.glob("*"), *self.root.glob("*/*")])
        names = (
            own.relative_to(self.root).as_posix() for own in found if _root_of(own) == self.root
        )
        return [name for name in names if name.lower() not in used]

    def find_all(self, name: str, folders: Sequence[str | Path], setting: str) -> list[Path]:
        """Return the file that a setting names from each of `folders` that has it, or raise.

        A folder that the project names is text. A `Path` is the planner's, and may be anywhere.
        """
        own = inside(name, setting)
        paths = (
            _file(each, own)
            if isinstance(each, Path)
            else _file(self.root, inside(each, setting) / own)
            for each in folders
        )
        if found := list(dict.fromkeys(filter(None, paths))):
            return found
        cause = f"There is no file {name} in {listing(f'{folder}/' for folder in folders)}."
        raise InputError(Problem(cause, "Add it, or correct the name.", SETTINGS, setting))

    def table(self, name: str, folders: Sequence[str | Path], setting: str) -> Path:
        """Return the first such file, or a copy without the rows that a # switches off."""
        path = self.find_all(name, folders, setting)[0]
        if path.suffix.lower() != ".csv" or b"#" not in path.read_bytes():
            return path
        copy = self.new_file(path.name)
        copy.write_text(_COMMENT.sub("", read_text(path)), encoding="utf-8")
        return copy

    def new_file(self, name: str) -> Path:
        return _new_folder(self.scratch) / name


def inside(name: str, place: str) -> PurePosixPath:
    """Parse a Windows or POSIX relative path, and refuse one that leads out of the project."""
    if not stays_inside(name):
        cause = f'"{name}" is a path outside the project.'
        raise InputError(Problem(cause, "Keep all its files in its own folders.", SETTINGS, place))
    return PurePosixPath(name.replace("\\", "/"))


def _new_folder(parent: Path) -> Path:
    return Path(tempfile.mkdtemp(prefix="project-", dir=parent)).absolute()


def _is_input(path: PurePosixPath) -> bool:
    """Tell whether to unpack a file. A zip's old results can be far larger than its inputs."""
    return path.suffix.lower() not in HDF5 and path.parent.name.lower() != "output"


def _file(folder: Path, relative: PurePosixPath) -> Path | None:
    """Find a file in any letter case, preferring the exact spelling."""
    for part in relative.parts:
        alike = (path for path in folder.glob("*") if path.name.lower() == part.lower())
        folder = folder / part if (folder / part).exists() else min(alike, default=folder / part)
    return folder if folder.is_file() else None


def _settings_folders(paths: Iterable[Path]) -> list[Path]:
    named = (path for path in paths if _is_configs(path) or _is_configs(path.parent))
    return sorted(path for path in named if _file(path, PurePosixPath(SETTINGS)))


def _is_configs(path: Path) -> bool:
    return path.name.lower().startswith("config")


def _root_of(settings: Path) -> Path:
    """Return the project of a folder of settings, which may be nested, as configs/HH is."""
    return settings.parent if _is_configs(settings) else settings.parents[1]


def _chosen(paths: Iterable[Path], source: str) -> Path:
    """Choose the outermost folder of settings, and `configs` if several stand side by side."""
    if not (found := _settings_folders(paths)):
        raise InputError(Problem(f"There is no {CONFIGS}/{SETTINGS}.", _LAYOUT, source))
    depth = min(len(folder.parts) for folder in found)
    found = [folder for folder in found if len(folder.parts) == depth]
    found = [folder for folder in found if folder.name.lower() == CONFIGS] or found
    if len(found) > 1:
        names = listing(f"{folder.parent.name}/{folder.name}" for folder in found)
        remedy = "Give the path of the one to use, or leave the others out of a zip."
        raise InputError(Problem(f"It holds several folders of settings: {names}.", remedy, source))
    return found[0]
