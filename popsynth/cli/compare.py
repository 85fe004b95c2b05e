"""popsynth compare"""

import json
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from popsynth.cli import references as flags
from popsynth.cli.references import print_table
from popsynth.cli.terminal import print_problems, progress_bar
from popsynth.errors import InputError, Problem
from popsynth.study import Study

if TYPE_CHECKING:
    from popsynth.run import Run
    from popsynth.validation import Validation


def command(
    run_dirs: Annotated[list[Path] | None, Argument(help="Finished runs of one study.")] = None,
    study: Annotated[Path | None, Option(help="A study.toml to run under each --method.")] = None,
    method: Annotated[list[str] | None, Option(help="A method to run; repeat for more.")] = None,
    out: Annotated[Path | None, Option(help="Where those runs go, a folder a method.")] = None,
    files: flags.Files = None,
    households: flags.Households = None,
    weight: flags.Weight = None,
    merges: flags.Merges = None,
    where: flags.Where = None,
    as_json: Annotated[bool, Option("--json", help="Print only the answer, as JSON.")] = False,
) -> None:
    """Say which method to use, and show the runs side by side."""
    from popsynth.pipeline import run_methods
    from popsynth.run import Run
    from popsynth.validation import Validation, method_scores, overview, years
    from popsynth.validation.recommendation import recommend

    given = flags.references_of(files, households, weight, merges, where)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        runs = {str(folder): Run.open(folder) for folder in run_dirs or []}
        if study and method and out:
            runs |= run_methods(Study.load(study), method, out, progress_bar)
        elif study or method or out or not runs:
            remedy = "Name finished runs, or give --study, --method and --out together."
            raise InputError(Problem("There is nothing to compare.", remedy))

        validations = {title: Validation(run) for title, run in runs.items()}
        first = next(iter(validations.values()))
        choice = first.first_usable(given)
        print_problems(first.reference(choice).problems)
        tried = _trials(validations, out and out / "models") if choice == "sample" else {}
    answer = recommend(validations, choice, tried)
    if as_json:
        typer.echo(json.dumps(answer.as_json(), indent=2))
        return
    typer.echo(answer.sentence)
    print_table("Runs (* the best value, or a tie with it)", answer.table("*"))
    typer.echo(f"\n{overview.statement(first.against(choice))}")
    print_table("Zones by outcome", method_scores.zones_by_status(validations, choice))
    print_table("Every figure", method_scores.method_scores(validations, choice))
    for title, validation in validations.items():
        if found := years.by_year(validation, given or first.run.study.references):
            print_table(f"{title}: each attribute by year", years.year_attributes(found))
            print_table(f"{title}: all attributes by year", years.year_joints(found))


def _trials(runs: Mapping[str, "Validation"], models: Path | None) -> dict[str, "Run"]:
    """Each run's trial. If they cannot be made, say why: the other figures are still printed."""
    from popsynth.validation import trials

    found = {}
    if len(runs) > 1:
        try:
            records = trials.held_out(runs)
            for title, validation in runs.items():
                typer.echo(f"Making {title} again without {records.title}.", err=True)
                with progress_bar() as progress:
                    found[title] = trials.make_trial(validation.run.study, progress, models)
        except InputError as error:
            print_problems(replace(problem, severity="warning") for problem in error.problems)
            return {}
    return found
