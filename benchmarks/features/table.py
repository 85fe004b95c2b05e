"""The one table, with marks on what is slow and on what grows faster than its job."""

from collections.abc import Mapping
from typing import NamedTuple

from benchmarks.harness import print_table

# The large job is ten times the usual one. The rest allows for the noise in a single timing.
_MAX_GROWTH = 12


class Time(NamedTuple):
    feature: str
    seconds: float
    cpu_seconds: float
    within_a_second: bool = False
    """True of a page's answer, and false of a job, which shows its progress meanwhile."""


def print_times(times: Mapping[tuple[str, str], Mapping[str, Time]], *, cpu: bool) -> None:
    """`times` holds, for a way in and a feature, the time at each size."""
    rows = []
    for (way, feature), by_size in times.items():
        seconds = {
            size: time.cpu_seconds if cpu else time.seconds for size, time in by_size.items()
        }
        marks = []
        if usual := seconds.get("usual"):
            if usual > 1 and by_size["usual"].within_a_second:
                marks.append("**over a second**")
            if (growth := seconds.get("large", 0) / usual) > _MAX_GROWTH:
                marks.append(f"**grows {growth:.0f} times**")
        shown = {size: f"{value:.2f}" for size, value in seconds.items()}
        rows.append({"through": way, "feature": feature, **shown, "mark": ", ".join(marks)})
    print_table(rows)
