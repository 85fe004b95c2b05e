"""The dashboard's studies on disk, in a folder for each owner."""

import hashlib
import json
import os
import re
import secrets
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from filelock import FileLock
from platformdirs import user_data_path

from popsynth.dashboard.history import HISTORY, Step, content_of
from popsynth.errors import PARTIAL, InputError, Problem, check_format
from popsynth.files import atomic, digest, discard, remove, sweep, write_whole
from popsynth.study.document import Document
from popsynth.study.study import STUDY_FILE, Study

FORMAT_VERSION = 1
LOCAL_OWNER = "local"
_NAME_BYTES = 120
Kept = TypeVar("Kept", bound=Document)


def new_id() -> str:
    return secrets.token_hex(12)


def is_id(text: str) -> bool:
    """Check an id from the address bar before it becomes part of a path."""
    return re.fullmatch(r"[0-9a-f]{24}", text) is not None


def safe_name(name: str) -> str:
    """Return a file name that every system accepts and that cannot point to another folder."""
    path = PureWindowsPath(re.sub(r'[\x00-\x1f<>:"|?*]', "_", name))
    path = PureWindowsPath(path.name.strip(". ") or "file")
    stem = path.stem.encode()[:_NAME_BYTES].decode(errors="ignore")
    device = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", stem, re.IGNORECASE)
    return f"{'_' if device else ''}{stem}{path.suffix[:16]}"


def holds(path: Path, content: bytes) -> bool:
    """Whether the file is there, with exactly this content."""
    return content_of(path) == content


@dataclass(frozen=True)
class StoredStudy:
    """A study's folder: its study.toml, uploads, trained models and jobs."""

    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def exists(self) -> bool:
        return (self.folder / STUDY_FILE).is_file()

    @property
    def study(self) -> Study:
        """The study as it is on disk now."""
        return Study.load(self.folder / STUDY_FILE)

    @property
    def changed(self) -> datetime:
        return datetime.fromtimestamp((self.folder / STUDY_FILE).stat().st_mtime).astimezone()

    @property
    def inputs(self) -> Path:
        return self.folder / "files"

    @property
    def models(self) -> Path:
        return self.folder / "models"

    def locked(self) -> FileLock:
        """Return the lock that keeps other tabs from changing the study or deleting its files."""
        if not self.exists:
            raise InputError(Problem("That study is not here. It may have been deleted."))
        return FileLock(self.folder / "study.lock", is_singleton=True)

    def change(self, edit: Callable[[Study], Study], *, is_own_step: bool = True) -> Study:
        """Edit the study under a lock, so that two tabs cannot overwrite each other's changes."""
        with self.locked():
            before = self.study
            self.save(before, after := edit(before), is_own_step=is_own_step)
        return after

    def settings(self, kind: type[Kept]) -> Kept:
        """Load settings that are kept beside the study's, such as the projection's."""
        path = self.folder / kind.FILE
        return kind.load(path) if path.exists() else kind()

    def change_settings(self, kind: type[Kept], edit: Callable[[Kept], Kept]) -> None:
        """Edit such settings. Damaged ones count as empty, so that a new upload mends them."""
        with self.locked():
            before = kind()
            with suppress(InputError):
                before = self.settings(kind)
            self.save(before, edit(before))
            self.drop_unused_files()

    def save(self, before: Document, after: Document, *, is_own_step: bool = True) -> None:
        """Save a change so that Undo can take it back. The caller holds the lock."""
        if after == before:
            return
        gone = set(before.files) - set(after.files)
        own = (file for file in gone if file.is_relative_to(self.inputs) and file.is_file())
        files = {file: file.read_bytes() for file in own}
        with self.recording(self.folder / after.FILE, files, is_own_step=is_own_step) as path:
            after.save(path)
        if gone:
            self.drop_unused_files()

    @contextmanager
    def recording(
        self, path: Path, files: dict[Path, bytes] | None = None, *, is_own_step: bool = True
    ) -> Iterator[Path]:
        """Record for Undo what the block does to a settings file, with any uploads that go."""
        with self.locked():
            before = content_of(path)
            yield path
            step = Step(self.folder, path, before, content_of(path), files or {})
            if step.after != before:
                (HISTORY.add if is_own_step else HISTORY.amend)(step)

    @property
    def can_undo(self) -> bool:
        return HISTORY.last(self.folder) is not None

    def undo(self) -> None:
        """Take back the last change, with any file that it removed."""
        with self.locked():
            if step := HISTORY.last(self.folder):
                for file, content in step.files.items():
                    write_whole(file, content)
                if step.before is None:
                    remove(step.path)
                else:
                    write_whole(step.path, step.before)
                HISTORY.forget(self.folder, step)
                self.drop_unused_files()

    def update(self, **changes: Any) -> Study:
        """Save changes given as for `Study.updated`."""
        return self.change(lambda study: study.updated(**changes))

    def add_file(self, name: str, content: bytes) -> Path:
        """Keep an upload. Its path depends on its content, so a stored file never changes."""
        path = self.inputs / hashlib.sha256(content).hexdigest()[:16] / safe_name(name)
        write_whole(path, content)
        return path

    @contextmanager
    def receiving(self) -> Iterator[None]:
        """Lock the study while a block stores uploads, and delete them again if it fails."""
        with self.locked():
            try:
                yield
            except Exception:
                self.drop_unused_files()
                raise

    def drop_unused_files(self) -> None:
        """Delete the uploads that no settings of the study or its jobs name: they are confidential.

        While any of those settings cannot be read, every file stays.
        """
        with suppress(OSError, ValueError, InputError), self.locked():
            # On macOS, a file uploaded twice may have either upload's letter case.
            named = {str(path).casefold() for path in self._named_paths()}
            for path in sorted(self.inputs.rglob("*"), reverse=True):
                in_use = any(path.iterdir()) if path.is_dir() else str(path).casefold() in named
                if not in_use and PARTIAL not in str(path):
                    remove(path)

    def drop_unused_models(self) -> None:
        """Delete the trained models of which no run has a copy: they can disclose the survey."""
        with suppress(OSError, InputError), self.locked():
            copies = list(map(_digests, self.folder.glob("jobs/*/output/private/model")))
            for model in self.models.glob("[0-9a-f]*"):
                if not any(map(_digests(model).issuperset, copies)):
                    discard(model)

    def _named_paths(self) -> Iterator[Path]:
        """Yield every text in the study's and its jobs' settings, taken as a path."""
        for folder in (self.folder, *self.folder.glob("jobs/[0-9a-f]*")):
            for suffix, parse in ((".toml", tomllib.loads), (".json", json.loads)):
                for file in folder.glob(f"[!.]*{suffix}"):
                    for text in _texts(parse(file.read_text(encoding="utf-8"))):
                        for start in (folder, self.folder):
                            yield Path(os.path.normpath(start / text))

    def delete(self) -> None:
        discard(self.folder)
        HISTORY.forget(self.folder)


class Workspace:
    """One owner's studies, in the folder that POPSYNTH_HOME names or the user's data folder."""

    def __init__(self, owner: str = LOCAL_OWNER, *, home: Path | None = None) -> None:
        home = Path(home or os.environ.get("POPSYNTH_HOME") or user_data_path("popsynth", False))
        self.folder = home.expanduser().resolve() / "studies" / owner
        # Samples are confidential, so other accounts on the machine are kept out.
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _check_format(self.folder.parents[1] / "workspace.json")

    def studies(self) -> list[StoredStudy]:
        """List the studies, most recently changed first."""
        found = (self.find(folder.name) for folder in self.folder.glob("*"))
        return sorted(filter(None, found), key=lambda stored: stored.changed, reverse=True)

    def find(self, study_id: str) -> StoredStudy | None:
        stored = StoredStudy(self.folder / study_id)
        return stored if is_id(study_id) and stored.exists else None

    def create(self, make: Callable[[Path], Study] = lambda _: Study()) -> StoredStudy:
        """Create a study. `make` may write its input files into the folder that it is given."""
        stored = StoredStudy(self.folder / new_id())
        with atomic(stored.folder) as folder:
            (inputs := StoredStudy(folder).inputs).mkdir(parents=True)
            make(inputs).save(folder / STUDY_FILE)
        return stored

    def sweep(self) -> None:
        """Remove whatever a killed dashboard left unfinished, in every owner's studies."""
        for folder, _, _ in os.walk(self.folder.parent):
            if PARTIAL not in folder:
                sweep(Path(folder))


def _digests(folder: Path) -> set[str]:
    return {digest(path) for path in folder.rglob("*") if path.is_file()}


def _texts(settings: object) -> Iterator[str]:
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, dict | list):
        for part in settings.values() if isinstance(settings, dict) else settings:
            yield from _texts(part)


def _check_format(marker: Path) -> None:
    if not marker.exists():
        write_whole(marker, json.dumps({"format_version": FORMAT_VERSION}))
    try:
        version = json.loads(marker.read_bytes())["format_version"]
    except (ValueError, KeyError, TypeError):
        remedy = "Delete this one file, which holds only a format number."
        raise InputError(Problem("It is damaged.", remedy, str(marker))) from None
    remedy = "Upgrade popsynth, or set POPSYNTH_HOME to another folder."
    check_format(version, FORMAT_VERSION, str(marker.parent), remedy)
