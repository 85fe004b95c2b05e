"""Clearing up after a crash and loading slow code, while the planner reads the first page."""

import threading
from contextlib import suppress
from functools import cache

from popsynth.dashboard.workspace import Workspace
from popsynth.errors import InputError
from popsynth.files import scratch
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
    timer = threading.Timer(_AFTER_FIRST_PAGE_SECONDS, _get_ready)
    timer.daemon = True
    timer.start()


def _get_ready() -> None:
    # Whatever is wrong with the workspace or the disk, the pages say so when it matters.
    with suppress(InputError, OSError):
        Workspace().sweep()
        warm_up()
    _load_plotting()


def _load_plotting() -> None:
    import pandas as pd

    from popsynth.plots.fit import category_shares

    category_shares(pd.Series({"a": 1.0})).to_json()


def warm_up() -> None:
    """Make a population of four, which compiles the allocator or loads it from the cache."""
    from popsynth.pipeline import synthesize

    with scratch() as folder:
        files = [folder / name for name in _FILES]
        for file in files:
            file.write_text(_FILES[file.name])
        controls = [{"file": file} for file in files[1:]]
        study = Study().updated(sample={"persons": files[0]}, controls=controls)
        synthesize(study, folder / "out")
