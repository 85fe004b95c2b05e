"""What can go wrong, in words for the planner."""

import errno
import logging
import os
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self, TypeVar

Severity = Literal["error", "warning", "note"]
Key = tuple[str | int, ...]
"""The path to one setting, such as `("controls", 2, "importance")`."""
APPEND = "+"
"""As the last part of a key, it adds to the list before it."""
PARTIAL = ".popsynth-partial-"
"""How the name of a file starts while it is being written."""
_NOT_STORED = {"exclude": True}
_REMEDIES_SHOWN = 3
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Settings(Protocol):
    def model_dump(self) -> dict[str, Any]: ...

    @classmethod
    def checked(cls, settings: dict[str, Any]) -> Self: ...


Settings = TypeVar("Settings", bound=_Settings)


@dataclass(frozen=True)
class Remedy:
    """A change of settings that mends a problem, or answers it if it is a question."""

    label: str
    edits: Mapping[Key, Any]
    outcome: str = field(default="", compare=False)
    """What it leads to, such as `9 zones, total 8,101`."""

    @property
    def title(self) -> str:
        return f"{self.label} ({self.outcome})" if self.outcome else self.label

    def applied(self, settings: Settings) -> Settings:
        """A copy of the study with this change. A question of `read_marginals` takes a `Layout`."""
        changed = settings.model_dump()
        for (*sections, name), value in self.edits.items():
            section: Any = changed
            for key in sections:
                section = section.setdefault(key, {}) if isinstance(key, str) else section[key]
            if name == APPEND:
                section += value
            else:
                section[name] = _copied(value)
        return settings.checked(changed)

    def under(self, *section: str | int) -> "Remedy":
        """The same change, with its keys placed under this section."""
        return replace(self, edits={(*section, *key): value for key, value in self.edits.items()})


@dataclass(frozen=True)
class Problem:
    """One finding about the inputs.

    An error stops the run, a warning shapes its result, and a note says what was guessed or done.
    A question is an error whose `remedies` are its answers. The words name no page and no flag:
    each front end says in its own way where `setting` is changed.
    """

    cause: str
    remedy: str = ""
    file: str = ""
    place: str = ""
    severity: Severity = "error"
    setting: str = ""
    """The study's key, or the function's argument, that mends it: `sample.weight`."""
    zones: tuple[str, ...] = field(default=(), repr=False, metadata=_NOT_STORED)
    """The zones that it touches."""
    remedies: tuple[Remedy, ...] = field(
        default=(), repr=False, compare=False, metadata=_NOT_STORED
    )
    """The changes on offer, best first."""

    @property
    def where(self) -> str:
        return ", ".join(part for part in (self.file, self.place) if part)

    def worded(self, way_to_setting: str = "") -> str:
        """The problem in one line, ending with a front end's own directions."""
        what = " ".join(part for part in (self.cause, self.remedy, way_to_setting) if part)
        return f"{self.where}: {what}" if self.where else what

    def __str__(self) -> str:
        return self.worded(self.setting and f"The setting is {self.setting}.")


class PopsynthError(Exception):
    """A failure whose message is meant for the planner."""

    setting = ""


class InputError(PopsynthError):
    """Input that cannot be used, with every problem found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(line for p in self.problems for line in [str(p), *remedy_lines(p, repr)])


class InputWarning(UserWarning):
    """Something about the inputs that shaped a result."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem


class CancelledError(PopsynthError):
    """The planner cancelled the job."""


def _copied(value: Any) -> Any:
    """A copy of nested dicts and lists, so that a later edit cannot change the remedy."""
    if isinstance(value, dict):
        return {key: _copied(own) for key, own in value.items()}
    return list(map(_copied, value)) if isinstance(value, list) else value


def raise_errors(problems: Iterable[Problem]) -> None:
    """Raise all the errors among `problems` at once, if there are any."""
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise InputError(*errors)


def warn_of(problems: Iterable[Problem]) -> None:
    """Issue the warnings among `problems` as Python warnings, pointing at the user's call."""
    for problem in problems:
        if problem.severity == "warning":
            warnings.warn(InputWarning(problem), stacklevel=3)


def remedy_lines(problem: Problem, spell: Callable[[Any], str]) -> Iterator[str]:
    """The first few remedies, each with the settings that it changes, spelt by `spell`."""
    for remedy in problem.remedies[:_REMEDIES_SHOWN]:
        edits = (f"{name_of_key(key)} = {spell(value)}" for key, value in remedy.edits.items())
        yield f"  {remedy.title}: {textwrap.shorten('; '.join(edits), 200, placeholder=' ...')}"


def name_of_key(key: Key) -> str:
    """`controls 2, importance`: people count from 1."""
    parts = (f" {part + 1}, " if isinstance(part, int) else f".{part}" for part in key)
    return "".join(parts).replace(", .", ", ").strip("., ")


def check_format(found: object, latest: int, file: str, remedy: str = "Upgrade popsynth.") -> int:
    """The format that something was stored in. One that this version would misread is refused."""
    if str(found) not in map(str, range(1, latest + 1)):
        cause = f"It has format {found}, and this popsynth reads none later than {latest}."
        raise InputError(Problem(cause, remedy, file))
    return int(str(found))


def located(problems: Iterable[Problem], file: str = "", place: str = "") -> list[Problem]:
    """The problems, with this file and place wherever they name none."""
    return [replace(p, file=p.file or file, place=p.place or place) for p in problems]


@contextmanager
def blaming(file: str = "", place: str = "") -> Iterator[None]:
    """Errors raised inside name this file and place, unless they name their own."""
    try:
        yield
    except InputError as error:
        raise InputError(*located(error.problems, file, place)) from None


@contextmanager
def collecting(problems: list[Problem], *, file: str = "", place: str = "") -> Iterator[None]:
    """Add any errors to the list and go on, so that the planner sees them all at once."""
    try:
        yield
    except InputError as error:
        problems += located(error.problems, file, place)


def is_out_of_space(error: BaseException | None) -> bool:
    """Whether the disk is full. Libraries may wrap the system's error, or keep only its text."""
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
        return (Problem(str(error), setting=error.setting),)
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
    return (Problem(cause, "The details are in its log, on standard error."),)


def listing(items: Iterable[object], *, most: int = 8, last: str = "and") -> str:
    """`a, b and c`, or `a, b and 40 more`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return (
        f" {last} ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)
    )
