"""popsynth report"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from popsynth.cli import references as flags


def command(
    run_dir: Annotated[Path, Argument(help="A folder that popsynth synthesize wrote.")],
    files: flags.Files = None,
    households: flags.Households = None,
    weight: flags.Weight = None,
    merges: flags.Merges = None,
) -> None:
    """Write RUN_DIR/report.html, which opens offline and holds no sample rows."""
    from popsynth.export.report import write_report
    from popsynth.run import Run

    references = flags.references_of(files, households, weight, merges)
    typer.echo(f"Wrote {write_report(Run.open(run_dir), references)}")
