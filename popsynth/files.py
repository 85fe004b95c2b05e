"""Writing so that nothing half-written looks finished, and finding the files that we ship."""

import hashlib
import json
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path, PureWindowsPath

from filelock import FileLock

from popsynth.errors import PARTIAL, InputError, Problem, listing

_PACKAGE = Path(__file__).parent
# A wheel carries app.py, pages/ and assets/ inside the package; a checkout has them beside it.
DASHBOARD = _PACKAGE / "_dashboard" if (_PACKAGE / "_dashboard").is_dir() else _PACKAGE.parent
ASSETS = DASHBOARD / "assets"
_LOCK = ".lock"
_READY = ".popsynth-ready"
_PLAN = ".plan.json"
_TRIES = 40 if os.name == "nt" else 0


@contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder for the length of the block, by default among the system's temporary files.

    It may hold survey records, so if this process is killed the next `sweep` there removes it.
    """
    with _partial(parent or Path(tempfile.gettempdir())) as folder:
        folder.mkdir(0o777 if parent else 0o700)
        yield folder


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or a new folder; it becomes `target` on success."""
    with _partial(target.parent, target.suffix) as partial:
        yield partial
        if partial.is_file():
            # Otherwise a power cut could leave an empty file in place of a good one.
            with partial.open("rb+") as file:
                os.fsync(file)
        move(partial, target)


def write_whole(target: Path, content: str | bytes) -> None:
    """Write a file through `atomic`, and text as UTF-8."""
    with atomic(target) as partial:
        if isinstance(content, str):
            partial.write_text(content, encoding="utf-8")
        else:
            partial.write_bytes(content)


@contextmanager
def replacing(
    out: Path, earlier: Callable[[list[str]], Iterable[str]], *, marker: str = ""
) -> Iterator[Path]:
    """Yield an empty folder whose contents go into `out`, all or none, beside what else is there.

    `earlier` is given the new names and returns those that make way, or raises. The file `marker`
    says that the set is whole, so the old one goes first and the new one comes last.
    """
    finish_replacing(out)
    with scratch(out if out.exists() else out.parent) as made:
        yield made
        with suppress(OSError):
            if not out.exists():
                made.rename(out)
                return
        with _turn(out):
            _follow_plan(out)
            new = sorted((path.name for path in made.iterdir()), key=marker.__eq__)
            old = sorted(earlier(new), key=marker.__ne__)
            (made / _PLAN).write_text(json.dumps([old, new]))
            move(made, out / _READY)
            _follow_plan(out)


def check_replaceable(
    out: Path, names: Iterable[str], marker: str, inputs: Iterable[Path], what: str
) -> None:
    """Refuse to write `names` over an input, or over any file if `out` has no earlier `marker`."""
    if out.is_file():
        raise InputError(Problem("This is a file.", "Name a folder for the results.", str(out)))
    finish_replacing(out)
    read, is_earlier = [path.resolve() for path in inputs], (out / marker).exists()
    taken = [
        name
        for name in names
        if (out / name).exists()
        and (not is_earlier or any(path.is_relative_to((out / name).resolve()) for path in read))
    ]
    if taken:
        cause = f"The folder holds {listing(taken)}, which this {what} would overwrite."
        raise InputError(Problem(cause, "Choose another folder.", str(out)))


def finish_replacing(out: Path) -> None:
    """Complete a `replacing` that was killed, or is still at work, between old and new."""
    if (out / _READY).exists():
        with _turn(out):
            _follow_plan(out)


def sweep(folder: Path) -> None:
    """Remove what killed processes left unfinished in a folder."""
    for name in {path.name.removesuffix(_LOCK) for path in folder.glob(f"{PARTIAL}*")}:
        # The system frees a dead process's locks. A live one's raise Timeout, an OSError.
        with suppress(OSError), _holding(folder / name, wait=False):
            pass


def discard(folder: Path) -> None:
    """Delete a folder, first moving it aside so that nobody finds half of it."""
    with suppress(FileNotFoundError):
        remove(move(folder, _partial_name(folder.parent)))


def move(source: Path, target: Path) -> Path:
    """Rename. Windows refuses while a reader or a virus scanner has the file open, so wait."""
    for _ in range(_TRIES):
        with suppress(PermissionError):
            return source.replace(target)
        time.sleep(0.05)
    return source.replace(target)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stays_inside(path: str) -> bool:
    """Whether a relative path cannot leave its folder, on any system."""
    windows = PureWindowsPath(path)
    climbs = any(part.rstrip(" ") == ".." for part in windows.parts)
    return not (windows.anchor or climbs or ":" in path or "\0" in path)


def _partial(parent: Path, suffix: str = "") -> AbstractContextManager[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    sweep(parent)
    return _holding(_partial_name(parent, suffix))


def _partial_name(parent: Path, suffix: str = "") -> Path:
    return parent / f"{PARTIAL}{uuid.uuid4().hex[:12]}{suffix}"


def _turn(out: Path) -> AbstractContextManager[Path]:
    return _holding(out / f"{PARTIAL}turn")


@contextmanager
def _holding(path: Path, *, wait: bool = True) -> Iterator[Path]:
    """Own a path, by a lock beside it, and leave nothing of either."""
    lock = path.with_name(path.name + _LOCK)
    with FileLock(lock, blocking=wait, thread_local=False):
        try:
            yield path
        finally:
            remove(path)
            with suppress(OSError):  # Windows removes it on release, and not before.
                lock.unlink()


def _follow_plan(out: Path) -> None:
    """Every step can be taken twice, so it does not matter where an earlier try was killed."""
    ready = out / _READY
    if (ready / _PLAN).exists():
        old, new = json.loads((ready / _PLAN).read_bytes())
        present, waiting = ({path.name for path in folder.iterdir()} for folder in (out, ready))
        for name in old:
            if name in present and (name in waiting or name not in new):
                remove(out / name)
        for name in new:
            if name in waiting:
                move(ready / name, out / name)
    remove(ready)
