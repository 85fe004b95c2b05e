"""popsynth compare"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from popsynth.cli import references as flags
from popsynth.cli.references import print_table
from popsynth.cli.terminal import print_problems, progress_bar
from popsynth.errors import InputError, Problem, raise_errors
from popsynth.study import Study


def command(
    run_dirs: Annotated[list[Path] | None, Argument(help="Finished runs of one study.")] = None,
    study: Annotated[Path | None, Option(help="A study.toml to run under each --method.")] = None,
    method: Annotated[list[str] | None, Option(help="A method to run; repeat for more.")] = None,
    out: Annotated[Path | None, Option(help="Where those runs go, a folder a method.")] = None,
    files: flags.Files = None,
    households: flags.Households = None,
    weight: flags.Weight = None,
    merges: flags.Merges = None,
) -> None:
    """Show runs side by side, and their target years beside later surveys."""
    from popsynth.pipeline import run_methods
    from popsynth.run import Run
    from popsynth.validation import Choice, Validation, method_scores, overview, years

    given = flags.references_of(files, households, weight, merges)
    runs = {str(folder): Run.open(folder) for folder in run_dirs or []}
    if study and method and out:
        runs |= run_methods(Study.load(study), method, out, progress_bar)
    elif study or method or out or not runs:
        remedy = "Name finished runs, or give --study, --method and --out together."
        raise InputError(Problem("There is nothing to compare.", remedy))

    validations = {title: Validation(run) for title, run in runs.items()}
    first = next(iter(validations.values()))
    references = given or first.run.study.references
    raise_errors(first.usable(given)[1])
    usable = [each for each in references if first.usable([each])[0]]
    choice: Choice = usable[0] if usable else "sample"
    typer.echo(overview.statement(first.against(choice)))
    print_problems(first.reference(choice).problems)
    print_table("Zones by outcome", method_scores.zones_by_status(validations, choice))
    print_table("Every figure", method_scores.method_scores(validations, choice))
    for title, validation in validations.items():
        if found := years.by_year(validation, references):
            print_table(f"{title}: each attribute by year", years.year_attributes(found))
            print_table(f"{title}: all attributes by year", years.year_joints(found))
