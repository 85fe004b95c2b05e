"""Writing so that nothing half-written looks finished, and finding the files that we ship."""

import hashlib
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries app.py, pages/ and assets/ inside the package; a checkout has them beside it.
DASHBOARD = _PACKAGE / "_dashboard" if (_PACKAGE / "_dashboard").is_dir() else _PACKAGE.parent
ASSETS = DASHBOARD / "assets"
PARTIAL = ".partial-"


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or a new folder; it becomes `target` on success."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        yield partial
        partial.replace(target)
    finally:
        remove(partial)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
