"""popsynth scenario"""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from popsynth.cli.synthesize import print_run
from popsynth.cli.terminal import progress_bar
from popsynth.errors import InputError, Problem
from popsynth.run import Run
from popsynth.study.scenario import Scenario

_GROWTH = re.compile(r"(?P<zone>.+)=\s*(?P<amount>[-+]?(\d+\.?\d*|\.\d+))\s*(?P<percent>%?)\s*")


def command(
    run: Annotated[Path, Argument(metavar="RUN_DIR", help="The run to start from.")],
    out: Annotated[Path, Option(help="The folder to write the scenario's run to.")],
    levers: Annotated[Path | None, Option(help="A scenario.toml; other flags add to it.")] = None,
    grow: Annotated[
        list[str] | None,
        Option(
            metavar="ZONE=10%",
            help="Change a zone, or all as *, by a percentage or a number; repeat for more.",
        ),
    ] = None,
    projection: Annotated[
        Path | None, Option(help="A folder that popsynth projection wrote, to take the ages from.")
    ] = None,
    year: Annotated[int | None, Option(help="With --projection, which of its years.")] = None,
    seed: Annotated[int | None, Option(help="Decides who leaves and who arrives.")] = None,
) -> None:
    """Change a finished run with levers, and keep every household that they allow."""
    from popsynth.scenarios.apply import apply_scenario
    from popsynth.scenarios.edits import lever_on_projection

    if year and not projection:
        raise InputError(Problem("--year is a projection's.", "Name it with --projection."))
    projected = [lever_on_projection(projection, year)] if projection else []
    base, scenario = Run.open(run), Scenario.load(levers) if levers else Scenario()
    scenario = scenario.updated(
        levers=[*scenario.levers, *map(_growth, grow or []), *projected],
        seed=scenario.seed if seed is None else seed,
    )
    with progress_bar() as progress:
        made = apply_scenario(base, scenario, out, progress=progress)
    print_run(made)


def _growth(text: str) -> dict[str, Any]:
    if not (found := _GROWTH.fullmatch(text)):
        remedy = "Write it as Z01=10%, Z01=-2.5% or Z01=200."
        raise InputError(Problem(f'--grow "{text}" is not a zone and an amount.', remedy))
    zone, amount = found["zone"].strip(), "percent" if found["percent"] else "number"
    return {"kind": "grow", "zones": [] if zone == "*" else [zone], amount: float(found["amount"])}
