"""Compiling the allocator while the planner is still reading the first page."""

import threading
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from popsynth.study import Study

# Two tables that rounding alone cannot meet, so that every step of the allocator has work.
_FILES = {
    "persons.csv": "A,B\na,a\na,b\nb,b\n",
    "a.csv": "zone,A,count\n1,a,1\n1,b,3\n",
    "b.csv": "zone,B,count\n1,a,3\n1,b,1\n",
}
_AFTER_FIRST_PAGE_SECONDS = 1.0


@cache
def start_once() -> None:
    timer = threading.Timer(_AFTER_FIRST_PAGE_SECONDS, warm_up)
    timer.daemon = True
    timer.start()


def warm_up() -> None:
    """Make a population of four, which compiles the allocator or loads it from the cache."""
    from popsynth.pipeline import synthesize

    with TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in _FILES]
        for file in files:
            file.write_text(_FILES[file.name])
        controls = [{"file": file} for file in files[1:]]
        study = Study().updated(sample={"persons": files[0]}, controls=controls)
        synthesize(study, Path(scratch, "out"))
