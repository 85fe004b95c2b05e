"""Clearing up after a crash and loading slow code, while the planner reads the first page."""

import threading
from contextlib import suppress
from functools import cache

from popsynth.dashboard.workspace import Workspace
from popsynth.errors import InputError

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

    category_shares(pd.Series({"a": 1.0}), pd.Series({"a": 1})).to_json()


def warm_up() -> None:
    """Make a population of four, which compiles the allocator or loads it from the cache."""
    import pandas as pd

    from popsynth.pipeline import synthesize

    # Two tables that rounding alone cannot meet, so that every step of the allocator has work.
    persons = pd.DataFrame({"A": ["a", "a", "b"], "B": ["a", "b", "b"]})
    controls = [
        pd.DataFrame({"zone": 1, name: ["a", "b"], "count": counts})
        for name, counts in (("A", [1, 3]), ("B", [3, 1]))
    ]
    synthesize(persons=persons, controls=controls)
