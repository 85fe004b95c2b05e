"""popsynth migration"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from popsynth.cli.terminal import from_flags, print_problems, progress_bar
from popsynth.errors import InputError, Problem
from popsynth.files import write_whole
from popsynth.migration import summary, whatif
from popsynth.migration.evaluation import Evaluation, as_csv, check_folder
from popsynth.migration.names import QUESTIONS
from popsynth.migration.settings import Settings

app = typer.Typer(no_args_is_help=True, help="Forecast places' net migration.")
_SHOWN = ["mae", "difference_low", "difference_high", "auc", "f1", "coverage"]
Columns = list[str] | None


@app.command()
def evaluate(
    table: Annotated[Path, Option(help="A row for each place and year.")],
    place: Annotated[str, Option(help="The column that names the place.")],
    year: Annotated[str, Option(help="The column of years.")],
    target: Annotated[str, Option(help="The net migration of the year after the row's.")],
    out: Annotated[Path, Option(help="The folder to write the results to.")],
    population: Annotated[str | None, Option(help="For rates per head.")] = None,
    current: Annotated[
        str | None, Option(help="The net migration of the row's year; it may be the target too.")
    ] = None,
    exclude: Annotated[Columns, Option(help="A column not to use; repeat for more.")] = None,
    lag: Annotated[Columns, Option(help="A column to take from the year before.")] = None,
    auxiliary: Annotated[Path | None, Option(help="Larger places to learn from.")] = None,
    auxiliary_target: Annotated[str | None, Option(help="Their target's column.")] = None,
    sheet: Annotated[str | None, Option(help="The table's sheet, if several fit.")] = None,
    auxiliary_sheet: Annotated[str | None, Option(help="The larger places' sheet.")] = None,
    encoding: Annotated[str | None, Option(help="That of text files, such as cp1250.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None,
    large_from: Annotated[
        float | None, Option(help="The population from which a place is large.")
    ] = None,
    folds: Annotated[int | None, Option(help="How many folds of places.")] = None,
    repeats: Annotated[int | None, Option(help="How often to deal the folds.")] = None,
    paper: Annotated[
        bool, Option("--paper", help="Also try the paper's generators and sign classifiers.")
    ] = False,
    epochs: Annotated[int | None, Option(help="How long each generator trains.")] = None,
    trials: Annotated[int | None, Option(help="Optuna's trials for each classifier.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same results.")] = None,
) -> None:
    """Test every candidate on held-out places and years, and forecast with the winner."""
    settings = from_flags(Settings, locals())
    # Its libraries would slow every other command's --help.
    from popsynth.migration.evaluate import evaluate as evaluate_table

    check_folder(out, settings)
    with progress_bar() as progress:
        evaluation = evaluate_table(settings, progress=progress)
    evaluation.save(out)
    print_problems(evaluation.panel.problems)
    for split in summary.splits(evaluation):
        board = summary.leaderboard(evaluation, split)[_SHOWN].rename_axis(None)
        typer.echo(f"\nSplit {split}. {QUESTIONS[split]}")
        typer.echo(board.to_string(float_format="{:,.2f}".format, na_rep=""))
        typer.echo(summary.verdict(evaluation, split).text)
    count = len(evaluation.forecasts)
    typer.echo(f"\nWrote {count:,} forecasts, made with {summary.made_with(evaluation)}, to {out}")


@app.command()
def forecast(
    folder: Annotated[Path, Argument(help="The folder that evaluate wrote.")],
    place: Annotated[str | None, Option(help="One place to forecast and explain.")] = None,
    changes: Annotated[
        Columns, Option("--set", metavar="COLUMN=VALUE", help="With --place, another indicator.")
    ] = None,
    out: Annotated[Path | None, Option(help="A CSV file; standard output by default.")] = None,
) -> None:
    """Give the forecasts with their 80% intervals, or one place's what-if with its SHAP values."""
    if changes and place is None:
        raise InputError(Problem("--set changes one place.", "Name it with --place."))
    evaluation = Evaluation.open(folder)
    table = evaluation.forecasts
    notes = [summary.verdict(evaluation, evaluation.deciding_split).text]
    if place is not None:
        row = whatif.row_of(evaluation, place)
        answer = whatif.what_if(evaluation, row, dict(map(_change, changes or [])))
        shap = {f"shap: {source}": value for source, value in answer.shap.items()}
        table = evaluation.forecast_table(answer.features).assign(base=answer.base, **shap)
        notes += [*map(str, answer.notices), whatif.NOT_CAUSE]
    typer.echo("\n".join(notes), err=True)
    if out is None:
        typer.echo(as_csv(table), nl=False)
        return
    write_whole(out, as_csv(table))


def _change(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        return name, float(value)
    except ValueError:
        raise InputError(Problem(f'--set "{text}" has no number.', "Write jobs=1200.")) from None
