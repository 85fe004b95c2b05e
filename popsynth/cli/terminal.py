"""What commands share: settings from flags, and what they show while working and when done."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import typer
from pydantic import BaseModel, ValidationError

from popsynth.errors import InputError, Problem, remedy_lines
from popsynth.progress import Progress

Settings = TypeVar("Settings", bound=BaseModel)
_FLAGS = {
    "allow_copies": "--allow-copies",
    "base": "--base",
    "current": "--current",
    "data": "--data",
    "overwrite": "--overwrite",
    "size": "--size",
    "geography.only": "--only",
    "geography.shapes": "--shapes",
    "outputs.activitysim.columns": "--column",
    "outputs.activitysim.institutions": "--institutions",
    "outputs.activitysim.price_factor": "--price-factor",
    "outputs.crs": "--crs",
    "zone_column": "--zone-column",
    "references.households": "--reference-households",
    "references.merge": "--merge",
    "references.weight": "--weight",
    "references.where": "--where",
    "sample.codebook": "--codebook",
    "sample.household_id": "--household-id",
    "sample.households": "--households",
    "sample.person_id": "--person-id",
    "sample.persons": "--persons",
    "sample.persons_only": "--persons-only",
    "sample.public": "--public",
    "sample.weight": "--weight",
    "training.device": "--device",
}


@contextmanager
def progress_bar(tell: Callable[[Sequence[str]], object] | None = None) -> Iterator[Progress]:
    """A job's `Progress`, drawn on standard error if that is a terminal."""
    progress = Progress(tell)
    try:
        if sys.stderr.isatty():
            with _drawn(progress):
                yield progress
        else:
            yield progress
    finally:
        progress.cancel()  # after Ctrl-C, this is what stops the worker threads


@contextmanager
def _drawn(progress: Progress) -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def line() -> Table:
        left = progress.seconds_left
        row = Table.grid(padding=(0, 1))
        bar = ProgressBar(total=1, completed=progress.fraction, width=30)
        row.add_row(Text(progress.label), bar, "" if left is None else f"{left:,.0f} s left")
        return row

    with Live(console=Console(stderr=True), get_renderable=line, transient=True):
        yield


def print_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        typer.echo(f"{problem.severity.capitalize()}: {worded(problem)}")


def worded(problem: Problem) -> str:
    """With the flag or the key of study.toml that mends it and, for an error, what to write."""
    way = problem.setting and f"In study.toml, that is {problem.setting}."
    if problem.setting in _FLAGS:
        way = f"The flag is {_FLAGS[problem.setting]}."
    remedies = remedy_lines(problem, _as_toml) if problem.severity == "error" else ()
    return "\n".join([problem.worded(way), *remedies])


def _as_toml(value: Any) -> str:
    if isinstance(value, BaseModel):
        return _as_toml(value.model_dump(mode="json", exclude_defaults=True))
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_as_toml(k)} = {_as_toml(v)}' for k, v in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_toml, value))}]"
    return "(unset)" if value is None else json.dumps(value, ensure_ascii=False)


def from_flags(kind: type[Settings], flags: dict[str, Any]) -> Settings:
    """Settings from the flags of the same names, or an `InputError` that names the wrong ones."""
    try:
        return kind.model_validate({n: flags[n] for n in kind.model_fields if flags[n] is not None})
    except ValidationError as error:
        causes = {flag_of(str(each["loc"][0])): each["msg"] for each in error.errors()}
        raise InputError(*(Problem(f"{c}.", place=flag) for flag, c in causes.items())) from None


def flag_of(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"
