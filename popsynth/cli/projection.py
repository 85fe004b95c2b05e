"""popsynth projection"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from popsynth.cli.terminal import flag_of, print_problems, progress_bar
from popsynth.errors import InputError, Problem
from popsynth.projection.settings import ProjectionSettings


def command(
    out: Annotated[Path, Option(help="The folder to write the projection to.")],
    history: Annotated[
        list[Path] | None, Option(help="Age by sex by zone in past years; repeat for more files.")
    ] = None,
    years: Annotated[
        list[int] | None, Option("--year", help="Up to 30 ahead; repeat for more.")
    ] = None,
    regional: Annotated[
        Path | None, Option(help="The region's own projection, by age and sex or as totals.")
    ] = None,
    capacity: Annotated[
        Path | None, Option(help="By zone: homes planned, or capacity or room in people.")
    ] = None,
    migration: Annotated[
        Path | None, Option(help="A migration forecast, to replace the trend in its years.")
    ] = None,
    persons_per_home: Annotated[float | None, Option(help="In a planned home; 2.3.")] = None,
    first_year: Annotated[int | None, Option(help="Use no earlier year.")] = None,
    missing_years: Annotated[str | None, Option(help="For a gap: interpolate.")] = None,
    missing_zones: Annotated[str | None, Option(help="Either empty or unknown.")] = None,
    missing_cells: Annotated[str | None, Option(help="Either zero or estimate.")] = None,
    changed_bands: Annotated[str | None, Option(help="For bands that differ: regroup.")] = None,
    jumps: Annotated[
        str | None, Option(help="For jumps in zones' totals: trend or leave-out.")
    ] = None,
    regional_as: Annotated[str | None, Option(help="Either counts or growth.")] = None,
    migration_as: Annotated[str | None, Option(help="If it may be a rate: people.")] = None,
    add_up: Annotated[
        list[str] | None, Option(help="A column whose categories are added up.")
    ] = None,
    settings: Annotated[Path | None, Option(help="A projection.toml; flags override it.")] = None,
) -> None:
    """Project each zone's ages, with intervals from a test on its own history."""
    flags = {n: v for n, v in locals().items() if n not in ("out", "settings") and v is not None}
    from popsynth.projection.backtest import TITLES
    from popsynth.projection.projecting import make_projection
    from popsynth.projection.result import check_folder

    chosen = (ProjectionSettings.load(settings) if settings else ProjectionSettings()).updated(
        **flags
    )
    check_folder(out, chosen.files)
    try:
        with progress_bar() as progress:
            projection = make_projection(chosen, progress)
    except InputError as error:
        raise InputError(*map(_with_flags, error.problems)) from None
    projection.save(out)
    print_problems(map(_with_flags, projection.problems))
    if projection.backtest.hindcasts:
        table = projection.backtest.by_horizon.rename(columns=TITLES).rename_axis(index=None)
        typer.echo("Error in % of the people, by years ahead:")
        typer.echo(table.to_string(float_format="{:.2f}".format))
    typer.echo(f"{projection.summary()}\nWrote it to {out}")


def _with_flags(problem: Problem) -> Problem:
    """Add the flag of each answer. Answers about a table's layout need a settings file."""
    lines = []
    for answer in problem.remedies:
        (name, *deeper), value = next(iter(answer.edits.items()))
        if deeper or value is None:
            remedy = f"{problem.remedy} Answer in a projection.toml, and name it with --settings."
            return replace(problem, remedy=remedy.strip())
        shown = f'"{value[-1]}"' if isinstance(value, list) else value
        lines.append(f"\n  {answer.title}: {flag_of(str(name))} {shown}")
    return replace(problem, remedy=problem.remedy + "".join(lines), remedies=())
