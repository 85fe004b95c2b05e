"""popsynth estimate"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from popsynth.files import write_whole

_UNSCREENED = "This may show single respondents. To pass the answer on, write it with --out."


class _Count(StrEnum):
    persons = "persons"
    households = "households"


class _Share(StrEnum):
    all = "all"
    picked = "picked"
    group = "group"


def command(
    run_dir: Annotated[Path, Argument(help="A folder that popsynth synthesize wrote.")],
    count: Annotated[_Count, Option(help="Whom to count.")] = _Count.persons,
    where: Annotated[
        str | None, Option(metavar="CONDITION", help='Whom to pick, as "AGE >= 75 and SIZE = 1".')
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="ATTRIBUTE", help="Break the figure down by it; repeat for more."),
    ] = None,
    mean: Annotated[
        str | None, Option(metavar="ATTRIBUTE", help="Give its mean, in place of the count.")
    ] = None,
    share: Annotated[
        _Share | None,
        Option(help="Give a share: of all, of those picked, or of each one's own group in --by."),
    ] = None,
    level: Annotated[
        str | None, Option(help="A level of zones. The default is the whole area.")
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="RUN", help="Give the change from this run, or from this target year."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="A CSV file to pass on, without a confidential survey's thinnest figures."),
    ] = None,
) -> None:
    """Count people in a run, with 90% intervals, and print the answer as CSV."""
    from popsynth.estimates import ask
    from popsynth.estimates.wording import notes
    from popsynth.run import Run
    from popsynth.run.rows import csv_bytes
    from popsynth.study.questions import Question

    run = Run.open(run_dir)
    question = Question.checked(
        {"count": count.value, "where": where, "by": by or [], "mean": mean, "level": level}
        | {"share": share and share.value}
    )
    found = ask(run, question, against)
    if out:
        from popsynth.export.answer_files import passed_on

        screened, withheld = passed_on(found)
        write_whole(out, csv_bytes(screened.table))
    else:
        sys.stdout.buffer.write(csv_bytes(found.table))
        sys.stdout.flush()
        withheld = _UNSCREENED if run.is_confidential else ""
    for note in filter(None, [*notes(found), withheld]):
        typer.echo(f"Note: {note}", err=True)
