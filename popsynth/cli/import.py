"""popsynth import"""
# ruff: noqa: N999 - a command has the name of its module

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from popsynth.cli.terminal import print_problems, progress_bar
from popsynth.pipeline import import_population


def command(
    persons: Annotated[Path, Option(help="A row a person.")],
    out: Annotated[Path, Option(help="The folder to write the run to.")],
    households: Annotated[Path | None, Option(help="A row a household.")] = None,
    crosswalk: Annotated[
        Path | None, Option(help="A row a smallest zone, a column a level.")
    ] = None,
    zone_column: Annotated[
        str | None, Option(help="The column with each home's smallest zone.")
    ] = None,
    household_id: Annotated[
        str | None, Option(help="The column that links persons to households.")
    ] = None,
    person_id: Annotated[str | None, Option(help="The column of the persons' ids.")] = None,
    codebook: Annotated[Path | None, Option(help="A table of variable, code and label.")] = None,
    output_format: Annotated[str, Option("--format", help="csv or parquet.")] = "csv",
) -> None:
    """Make a run from another program's population, keeping its ids."""
    with progress_bar() as progress:
        run = import_population(
            persons=persons,
            households=households,
            crosswalk=crosswalk,
            zone_column=zone_column,
            household_id=household_id,
            person_id=person_id,
            codebook=codebook,
            out=out,
            progress=progress,
            output_format=output_format.lower(),
        )
    print_problems(run.record.problems)
    zones = "one zone" if run.record.zones == 1 else f"{run.record.zones:,} zones"
    typer.echo(f"Imported {run.record.people} in {zones} to {run.folder}")
