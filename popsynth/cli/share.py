"""popsynth share"""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from popsynth.cli.references import merges_of
from popsynth.cli.terminal import print_problems, progress_bar
from popsynth.errors import InputError, Problem


def command(
    run_dir: Annotated[Path, Argument(help="The run's folder.")],
    out: Annotated[Path, Option(help="The folder to hand over.")],
    drop: Annotated[
        list[str] | None, Option(help="An attribute or a level to leave out. Repeat for more.")
    ] = None,
    bands: Annotated[
        list[str] | None, Option(help="AGE=18,65 puts AGE into bands that start there.")
    ] = None,
    merge: Annotated[
        list[str] | None, Option(help="WORK:retired=other puts one category under another.")
    ] = None,
    sensitive: Annotated[
        str | None, Option(help="The attribute that someone would want to infer.")
    ] = None,
    known: Annotated[
        list[str] | None, Option(help="An attribute that they know, in place of age and sex.")
    ] = None,
    allow_copies: Annotated[
        bool, Option("--allow-copies", help="Share rows that copy confidential records.")
    ] = False,
) -> None:
    """Write a folder to hand over, with the population and its risk sheet but not the survey."""
    from popsynth.run import Run
    from popsynth.sharing.coarsening import starts_in
    from popsynth.sharing.folder import share
    from popsynth.sharing.screening import screening_notes
    from popsynth.validation.disclosure.risk import NO_GUARANTEE, in_tenths

    run, starts = Run.open(run_dir), {}
    for text in bands or []:
        name, _, numbers = text.rpartition("=")
        if not name:
            raise InputError(Problem(f'"{text}" names no attribute.', "Write it as AGE=18,65."))
        starts[name] = starts_in(numbers)
    if run.copies_records and not allow_copies and sys.stdin.isatty():
        allow_copies = typer.confirm(f"{screening_notes(run)[0]}\nShare the copies all the same?")
    with progress_bar() as progress:
        shared = share(
            run,
            out,
            drop=drop or [],
            bands=starts,
            merge=merges_of(merge),
            sensitive=sensitive,
            known=known or None,
            allow_copies=allow_copies,
            progress=progress,
        )
    print_problems(shared.notes)
    if isinstance(risk := shared.risk, Problem):
        typer.echo(f"Disclosure risk was not measured. {risk}")
    else:
        table = in_tenths(risk.table()).to_string(index=False)
        typer.echo(f"{risk.headline}\n\n{table}\n\n{NO_GUARANTEE}")
    typer.echo(f"Wrote the shared folder to {out}")
