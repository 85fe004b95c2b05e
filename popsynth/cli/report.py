"""popsynth report"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from popsynth.cli import references as flags
from popsynth.cli.terminal import progress_bar


def command(
    run_dir: Annotated[Path, Argument(help="A folder that popsynth synthesize wrote.")],
    files: flags.Files = None,
    households: flags.Households = None,
    weight: flags.Weight = None,
    merges: flags.Merges = None,
    where: flags.Where = None,
    risk: Annotated[
        bool | None,
        Option(help="Measure disclosure risk, as for a confidential sample. It may train a model."),
    ] = None,
) -> None:
    """Write RUN_DIR/report.html, which opens offline and holds no sample rows."""
    from popsynth.export.report import write_report
    from popsynth.run import Run

    references = flags.references_of(files, households, weight, merges, where)
    with progress_bar() as progress:
        file = write_report(Run.open(run_dir), references, risk=risk, progress=progress)
    typer.echo(f"Wrote {file}")
