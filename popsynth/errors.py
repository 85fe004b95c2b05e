"""What can go wrong, in words for the planner."""

import errno
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from popsynth.files import PARTIAL

Severity = Literal["error", "warning", "note"]
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Problem:
    """One finding about the inputs.

    An error stops the run, a warning shapes its result, and a note says what was guessed or done.
    """

    cause: str
    remedy: str = ""
    file: str = ""
    place: str = ""
    severity: Severity = "error"

    def __str__(self) -> str:
        where = ", ".join(part for part in (self.file, self.place) if part)
        what = f"{self.cause} {self.remedy}".strip()
        return f"{where}: {what}" if where else what


class PopsynthError(Exception):
    """A failure whose message is meant for the planner."""


class InputError(PopsynthError):
    """Input that cannot be used, with every problem found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class CancelledError(PopsynthError):
    """The planner cancelled the job."""


def raise_errors(problems: Iterable[Problem]) -> None:
    """Raise all the errors among `problems` at once, if there are any."""
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise InputError(*errors)


def check_format(found: object, known: int, file: str, remedy: str = "Upgrade popsynth.") -> None:
    """Refuse something stored in a format that this version would misread."""
    if str(found) != str(known):
        cause = f"It has format {found}, and this popsynth reads format {known}."
        raise InputError(Problem(cause, remedy, file))


@contextmanager
def collecting(problems: list[Problem], *, file: str = "", place: str = "") -> Iterator[None]:
    """Add any errors to the list and go on, so that the planner sees them all at once."""
    try:
        yield
    except InputError as error:
        problems += [
            replace(p, file=p.file or file, place=p.place or place) for p in error.problems
        ]


def is_out_of_space(error: BaseException | None) -> bool:
    """Libraries wrap the system's error in their own, or keep only its words."""
    if error is None or isinstance(error, PopsynthError):
        return False
    return (
        getattr(error, "errno", None) in _NO_SPACE
        or any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EFBIG))
        or (isinstance(error, OSError) and " requested and " in str(error))  # NumPy's short write
        or is_out_of_space(error.__context__)
    )


def explain(error: Exception) -> tuple[Problem, ...]:
    """Any failure, in words for the planner. One that is our own fault is logged as well."""
    if isinstance(error, InputError):
        return error.problems
    if isinstance(error, PopsynthError):
        return (Problem(str(error)),)
    if isinstance(error, MemoryError):
        return (Problem("The computer ran out of memory.", "Close other programs and try again."),)
    if is_out_of_space(error):
        cause = "The disk is full, so this was not saved. What was finished before is unharmed."
        return (Problem(cause, "Free some space and try again."),)
    if isinstance(error, OSError) and error.strerror:
        cause = f"It could not be read or written: {error.strerror}."
        file = str(error.filename or "A file").partition(PARTIAL)[0]
        return (Problem(cause, "Check the path and the disk, and try again.", file),)
    logging.getLogger(__name__).error("popsynth met a fault of its own", exc_info=error)
    cause = f"popsynth met a fault of its own ({type(error).__name__}: {error})."
    return (Problem(cause, "The details are in the window in which it was started."),)


def listing(items: Iterable[object], *, most: int = 8) -> str:
    """`a, b and c`, or `a, b and 40 more`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)
