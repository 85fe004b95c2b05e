"""popsynth validate"""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from popsynth.cli import references as flags
from popsynth.cli.references import print_table
from popsynth.cli.terminal import print_problems, progress_bar

_MAX_GROUPS = 15


def command(
    run_dir: Annotated[Path, Argument(help="A folder that popsynth synthesize wrote.")],
    files: flags.Files = None,
    households: flags.Households = None,
    weight: flags.Weight = None,
    merges: flags.Merges = None,
    classifier: Annotated[
        bool, Option("--classifier", help="Also train a classifier to tell real from synthetic.")
    ] = False,
    where: flags.Where = None,
    as_json: Annotated[bool, Option("--json", help="Print just the verdict, as JSON.")] = False,
) -> None:
    """Check a run against its controls, its sample and any references."""
    from popsynth.run import Run
    from popsynth.validation import Validation, overview
    from popsynth.validation.classifier import train_classifier
    from popsynth.validation.verdict import verdict

    validation = Validation(Run.open(run_dir))
    given = flags.references_of(files, households, weight, merges, where)
    outside, errors = validation.outside(given)
    judged = verdict(validation, outside, errors)
    if as_json:
        typer.echo(json.dumps(judged.as_json(), indent=2))
        return
    typer.echo(judged.headline)
    print_table("Checks", judged.table())
    if judged.not_checked:
        typer.echo("\n- ".join(["\nNot checked", *judged.not_checked]))
    print_problems(error for error in errors if error.severity == "error")
    is_made = validation.run.has_controls
    for comparison in outside or ([validation.against("sample")] if is_made else []):
        typer.echo(f"\n{overview.statement(comparison)}")
        print_problems(comparison.reference.problems)
        for topic in overview.topics(comparison):
            print_table(topic.heading, topic.table)
        if classifier:
            with progress_bar() as progress:
                found = train_classifier(comparison, progress)
            effects = found.frames()[0].abs().mean().sort_values(ascending=False)
            print_table(found.summary, effects.rename_axis("Attribute").reset_index(name="SHAP"))
    if is_made:
        groups = overview.small_groups(validation.fairness().groups)
        print_table(groups.heading, groups.table.head(_MAX_GROUPS))
