"""Finding a project's files, in a folder or a zip, without ever leaving it."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from popsynth.errors import InputError, Problem, listing
from popsynth.study.project import stays_inside
from popsynth.tables.text import read_text
from popsynth.unzip import unzip

CONFIGS = "configs"
SETTINGS = "settings.yaml"
# A whole line, unless it starts with a spreadsheet's error, or a remark after the last value.
# Line ends stay, so that rows keep their numbers.
_COMMENT = re.compile(r"""^[ \t]*#(?!N/A|[A-Z/0]+[!?]).*$| +#[^,;\t"'\n]*$""", re.MULTILINE)
_LAYOUT = f"A project is a folder with {CONFIGS}/{SETTINGS} and data/ in it."


@dataclass(frozen=True)
class ProjectFolder:
    root: Path
    scratch: Path
    """Where files made from the project's go."""

    @classmethod
    def open(cls, source: Path, scratch: Path) -> "ProjectFolder":
        scratch.mkdir(parents=True, exist_ok=True)
        if source.is_file():
            return cls(_unpack(source, _new_folder(scratch)), scratch)
        if not (source / CONFIGS / SETTINGS).is_file():
            raise InputError(Problem(f"There is no {CONFIGS}/{SETTINGS}.", _LAYOUT, str(source)))
        return cls(source.absolute(), scratch)

    def find(self, name: str, folders: Sequence[str], setting: str) -> Path:
        """The file that a setting names, in the first of `folders` to have it."""
        paths = [self.root / inside(folder, setting) / inside(name, setting) for folder in folders]
        for path in paths:
            # Projects written on Windows do not mind their letter case.
            alike = (p for p in path.parent.glob("*") if p.name.lower() == path.name.lower())
            if found := next((p for p in (path, *alike) if p.is_file()), None):
                return found
        cause = f"There is no file {name} in {listing(f'{folder}/' for folder in folders)}."
        raise InputError(Problem(cause, "Add it, or correct the name.", SETTINGS, setting))

    def new_file(self, name: str) -> Path:
        return _new_folder(self.scratch) / name

    def without_comments(self, path: Path) -> Path:
        """The file, or a copy if it has comments. A row behind a # is off, however whole it is."""
        if path.suffix.lower() != ".csv" or b"#" not in path.read_bytes():
            return path
        copy = self.new_file(path.name)
        copy.write_text(_COMMENT.sub("", read_text(path)), encoding="utf-8")
        return copy


def inside(name: str, place: str) -> PurePosixPath:
    """A relative path in either system's spelling, refused if it leads out of the project."""
    if not stays_inside(name):
        cause = f'"{name}" is a path outside the project.'
        raise InputError(Problem(cause, "Keep all its files in its own folders.", SETTINGS, place))
    return PurePosixPath(name.replace("\\", "/"))


def _new_folder(parent: Path) -> Path:
    return Path(tempfile.mkdtemp(prefix="project-", dir=parent)).absolute()


def _unpack(archive: Path, target: Path) -> Path:
    """Unpack a project without its old results, and return its folder."""
    unzip(
        archive,
        archive.name,
        target,
        f"{_LAYOUT} Zip that.",
        lambda path: path.suffix != ".h5" and path.parent.name != "output",
    )
    roots = [path.parents[1] for path in target.rglob(f"{CONFIGS}/{SETTINGS}")]
    if not roots:
        raise InputError(Problem(f"It has no {CONFIGS}/{SETTINGS}.", _LAYOUT, archive.name))
    outermost = [root for root in roots if len(root.parts) == min(len(r.parts) for r in roots)]
    if len(outermost) > 1:
        cause = f"It holds several projects: {listing(sorted(root.name for root in outermost))}."
        raise InputError(Problem(cause, "Zip just one of them.", archive.name))
    return outermost[0]
