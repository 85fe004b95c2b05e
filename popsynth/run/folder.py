"""Putting a run's folder in place, whole or not at all, without harm to other files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from popsynth.errors import InputError, Problem, listing
from popsynth.files import replacing
from popsynth.run.private import PRIVATE
from popsynth.run.record import RECORD_FILE, REPORT_FILE, RunRecord

_USUAL = (
    *(f"{stem}.{suffix}" for stem in ("households", "persons") for suffix in ("csv", "parquet")),
    *("fit.csv", "weights.csv", PRIVATE, RECORD_FILE),
)


@contextmanager
def building(out: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder whose contents become `out`'s, in place of an earlier run's."""
    if out.is_file():
        raise InputError(Problem("This is a file.", "Name a folder for the run.", str(out)))
    # An earlier run's file that is now an input is the planner's, and has to stay.
    planners = {file.name for file in inputs if file.parent.resolve() == out.resolve()}

    def earlier(names: Iterable[str]) -> set[str]:
        ours = _earlier_run(out) - planners
        _refuse_to_overwrite(out, names, ours)
        return ours

    with replacing(out, earlier, marker=RECORD_FILE) as folder:
        earlier(_USUAL)
        yield folder


def _earlier_run(out: Path) -> set[str]:
    if not (out / RECORD_FILE).exists():
        return set()
    listed = {*RunRecord.load(out).files, PRIVATE, RECORD_FILE, REPORT_FILE}
    return {path.name for path in out.iterdir()} & listed


def _refuse_to_overwrite(out: Path, names: Iterable[str], ours: set[str]) -> None:
    if taken := [name for name in names if name not in ours and (out / name).exists()]:
        cause = f"The folder holds {listing(taken)}, which this run would overwrite."
        raise InputError(Problem(cause, "Choose another folder.", str(out)))
