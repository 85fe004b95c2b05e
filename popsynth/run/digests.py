"""Whether a run's public files are still those that it wrote."""

from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path

from popsynth.files import digest
from popsynth.run.record import RunRecord


def digests_in(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """The SHA-256 of each of these files, and of each file in those that are folders."""
    paths = (path for name in names for path in (folder / name, *(folder / name).rglob("*")))
    return {p.relative_to(folder).as_posix(): digest(p) for p in sorted(paths) if p.is_file()}


def changed_in(folder: Path, record: RunRecord) -> list[str]:
    """The files that are gone or differ. Without digests, only too few rows can show."""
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
