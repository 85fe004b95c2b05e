"""A study and its inputs in one zip, which another computer can open or re-run."""

from pathlib import Path
from typing import IO

from popsynth.errors import InputError, Problem, listing
from popsynth.export.archive import zipped
from popsynth.files import scratch
from popsynth.study.study import STUDY_FILE, Study
from popsynth.unzip import unzip

_REMEDY = "Use the study bundle that the Results page offers."


def make_bundle(study: Study) -> bytes:
    with scratch() as folder:
        study.copy_to(folder)
        return zipped(folder)


def open_bundle(bundle: IO[bytes], name: str, folder: Path) -> Study:
    """Unpack a bundle into `folder` and return its study, which names no file outside it."""
    unzip(bundle, name, folder, _REMEDY)
    # Someone who unpacks a bundle and zips it again often adds a folder around it.
    found = sorted(folder.rglob(STUDY_FILE), key=lambda path: len(path.parts))
    if not found:
        raise InputError(Problem(f"It holds no {STUDY_FILE}.", _REMEDY, name))
    study = Study.load(found[0], confined=True)
    if absent := [file.name for file in study.files if not file.is_file()]:
        cause = f"Its {STUDY_FILE} names {listing(absent)}, which it does not hold."
        raise InputError(Problem(cause, _REMEDY, name))
    return study
