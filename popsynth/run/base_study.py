"""The base run's study, kept inside that of a run which changes its zones, so that it repeats."""

from collections.abc import Mapping
from pathlib import Path

from popsynth.run.run import Run
from popsynth.study import Study
from popsynth.study.document import require_files
from popsynth.tables.frames import Frame


def with_base(
    study: Study, contents: Mapping[Path, bytes], base: Run
) -> tuple[Study, dict[Path, bytes]]:
    """The study with the base's in it, and the files of both as they were read.

    A file that both have, such as the sample, is kept once.
    """
    earlier, both = base.study.updated(references=[]), dict(contents)
    require_files(file for file in earlier.files if file not in base.contents)
    places: dict[Path | Frame, Path] = {}
    for file in earlier.files:
        read = base.contents[file] if file in base.contents else file.read_bytes()
        place = next((own for own in both if own.name == file.name and both[own] == read), file)
        # The file was edited between the two runs, so its path cannot stand for both versions.
        while both.setdefault(place, read) != read:
            place = place.parent / "as the base read it" / place.name
        places[file] = place
    return study.updated(base=earlier.with_paths(lambda each: places.get(each, each))), both
