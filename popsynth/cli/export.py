"""popsynth export"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from popsynth.cli.terminal import print_problems, progress_bar
from popsynth.export.formats import TITLES, Format, export
from popsynth.run import Run
from popsynth.study import Study


def command(
    run: Annotated[Path, Argument(help="The run's folder.")],
    kind: Annotated[
        Format, Argument(metavar="FORMAT", case_sensitive=False, help=", ".join(TITLES))
    ],
    out: Annotated[Path, Option(help="The folder to write the files to.")],
    shapes: Annotated[Path | None, Option(help="The zones' shapes, if the study has none.")] = None,
    crs: Annotated[str | None, Option(help="MATSim's coordinate system, as EPSG:CODE.")] = None,
    mapping: Annotated[
        Path | None, Option(help="An ActivitySim export's mapping.toml, as you have edited it.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(help="An ActivitySim column and its attribute: income=HINCP, or any other: TEN."),
    ] = None,
    price_factor: Annotated[
        float | None, Option(help="For ActivitySim, what turns incomes into its year's dollars.")
    ] = None,
    institutions: Annotated[
        bool, Option("--institutions", help="For ActivitySim, write their residents too.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace files of the same names.")
    ] = False,
) -> None:
    """Write a run as ActivitySim, MATSim, GeoJSON or Excel files."""
    opened = Run.open(run)
    study = Study.load(mapping) if mapping else opened.study
    activitysim = study.outputs.activitysim.model_dump()
    activitysim["columns"] |= {own.partition("=")[0]: own.split("=", 1)[-1] for own in column or []}
    activitysim |= {} if price_factor is None else {"price_factor": price_factor}
    activitysim["institutions"] |= institutions
    study = study.updated(outputs={"activitysim": activitysim, "crs": crs or study.outputs.crs})
    with progress_bar() as progress:
        notes = export(
            opened,
            kind,
            out,
            settings=study.outputs,
            shapes=shapes,
            overwrite=overwrite,
            progress=progress,
        )
    print_problems(notes)
    typer.echo(f"Wrote the {TITLES[kind]} files to {out}")
