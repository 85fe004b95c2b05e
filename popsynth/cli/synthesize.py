"""popsynth synthesize"""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from typer import Option

from popsynth.cli.terminal import print_problems, progress_bar
from popsynth.errors import InputError, Problem, listing
from popsynth.extras import install_line
from popsynth.files import scratch
from popsynth.generators.methods import METHODS, method_named
from popsynth.inputs.sample.edits import with_another_sample
from popsynth.pipeline import given, synthesize
from popsynth.run import Run
from popsynth.run.record import RECORD_FILE
from popsynth.run.summary import misses
from popsynth.run.write import RSSZ_FILE
from popsynth.study import Study

_MISSES_SHOWN = 10
_RULES_SHOWN = 3


def _methods() -> str:
    text = f"One of {', '.join(METHODS)}."
    for extra in sorted({own.extra for own in METHODS.values() if own.extra and own.missing}):
        names = listing(own.name for own in METHODS.values() if own.extra == extra)
        text += f" For {names}, first run: {install_line(extra)}"
    return text


def command(
    out: Annotated[Path, Option(help="The folder to write the run to.")],
    persons: Annotated[Path | None, Option(help="The sample's persons.")] = None,
    households: Annotated[Path | None, Option(help="The sample's households.")] = None,
    controls: Annotated[list[Path] | None, Option(help="A control table; repeat for more.")] = None,
    crosswalk: Annotated[
        Path | None, Option(help="A row a smallest zone, a column a level.")
    ] = None,
    codebook: Annotated[Path | None, Option(help="A table of variable, code and label.")] = None,
    only: Annotated[
        list[str] | None, Option(help="The study area: a zone of any level; repeat for more.")
    ] = None,
    encoding: Annotated[
        str | None,
        Option(help="That of every text file, such as cp1250. It is otherwise detected."),
    ] = None,
    size: Annotated[int | None, Option(help="How many to make, with no controls.")] = None,
    study: Annotated[Path | None, Option(help="A study.toml; other flags change it.")] = None,
    populationsim: Annotated[
        Path | None, Option(help="A PopulationSim project, as a folder or a zip.")
    ] = None,
    data: Annotated[
        list[Path] | None,
        Option(help="With --populationsim, another folder of data; repeat for more."),
    ] = None,
    base: Annotated[Path | None, Option(help="A run whose other zones stay as they are.")] = None,
    zone: Annotated[
        list[str] | None,
        Option(metavar="LEVEL=ZONE", help="With --base, a zone to make again; repeat for more."),
    ] = None,
    add: Annotated[
        bool, Option("--add", help="With --base, add the controls' households to its own.")
    ] = False,
    weight: Annotated[str | None, Option(help="The sample's weight column.")] = None,
    household_id: Annotated[
        str | None, Option(help="The column that links persons to households.")
    ] = None,
    sample_area: Annotated[
        str | None, Option(help="The level within which zones share a sample.")
    ] = None,
    persons_only: Annotated[
        bool, Option("--persons-only", help="Make persons without households.")
    ] = False,
    weights_only: Annotated[
        bool, Option("--weights-only", help="Weight the survey; make no population.")
    ] = False,
    method: Annotated[str | None, Option(help=_methods())] = None,
    preset: Annotated[str | None, Option(help="How to train: default, quick or paper.")] = None,
    epochs: Annotated[int | None, Option(help="How long to train.")] = None,
    training_seed: Annotated[
        int | None, Option(help="Another seed trains another model; --seed alone does not.")
    ] = None,
    device: Annotated[str | None, Option(help="Where to train: auto, cpu or cuda.")] = None,
    models: Annotated[
        Path | None, Option(help="A folder in which to keep and reuse trained models.")
    ] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same population.")] = None,
    output_format: Annotated[str | None, Option("--format", help="csv or parquet.")] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Threads to allocate on; all cores by default.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(help="The address of a Dask scheduler to allocate on.")
    ] = None,
    public: Annotated[
        bool | None, Option("--public/--confidential", help="Whether anyone may see the sample.")
    ] = None,
    notes: Annotated[bool, Option("--notes", help="Also print every guess.")] = False,
) -> None:
    """Make a population from a sample and controls, or from controls alone."""
    if study and populationsim:
        raise InputError(Problem("Both --study and --populationsim are given.", "Choose one."))
    if data and not populationsim:
        raise InputError(Problem("--data is for a PopulationSim project.", "Add --populationsim."))
    changes = given(
        size=size,
        method=method,
        seed=seed,
        output_format=output_format and output_format.lower(),
        controls=controls or None,
        sample=given(
            persons=persons,
            households=households,
            codebook=codebook,
            weight=weight,
            household_id=household_id,
            persons_only=persons_only or None,
            public=public,
        ),
        geography=given(crosswalk=crosswalk, only=only or None, sample_area=sample_area),
        training=given(
            preset=preset and preset.lower(),
            epochs=epochs,
            seed=training_seed,
            device=device and device.lower(),
        ),
        allocation=given(weights_only=weights_only or None),
    )
    if zone or add:
        changes["repopulate"] = given(
            zones=_by_level(zone or []) or None, mode="add" if add else None
        )
    earlier = Run.open(base) if base else None
    with scratch() as unpacked, progress_bar(None if notes else _print_lines) as progress:
        chosen = Study.load(study) if study else Study()
        if populationsim:
            from popsynth.populationsim.project import read_project

            with progress.stage("read", "Reading the project"):
                chosen = read_project(
                    populationsim,
                    unpacked,
                    base=earlier.study if earlier else None,
                    data=data or (),
                )
        if persons or households:
            chosen = with_another_sample(chosen)
        chosen = chosen.updated(**changes)
        run = synthesize(
            chosen.in_encoding(encoding) if encoding else chosen,
            out,
            progress=progress,
            models=models,
            base=earlier,
            workers=workers,
            scheduler=scheduler,
        )
    if method_named(run.study.method).generator:
        _print_rules(run)
    print_run(run, notes=notes)


def _print_rules(run: Run) -> None:
    """What guards a model's people: the surest of the learnt rules, and where to see them all."""
    from popsynth.generators.recommend import too_small
    from popsynth.generators.rules.in_force import as_pair, in_words, learnt_rules
    from popsynth.validation.impossible import rules_of

    if doubt := too_small(run.whole_sample):
        print_problems([Problem(doubt, "Resampling is safer.", severity="warning")])
    is_learning = run.study.rules.learn and not run.study.training.as_paper
    if is_learning and (learnt := learnt_rules(rules_of(run))):
        typer.echo(f"Rules learnt against impossible people: {len(learnt):,}. The surest:")
        _print_lines([f"  no {in_words(as_pair(r, run.sample))}" for r in learnt[:_RULES_SHOWN]])
        typer.echo(f"To list them all: popsynth inspect {shlex.quote(str(run.folder))}")


def _print_lines(lines: Sequence[str]) -> None:
    for line in lines:
        typer.echo(line)


def print_run(run: Run, *, notes: bool = False) -> None:
    """What needs a decision, what was missed and why, and what was written."""
    record = run.record
    shown = [problem for problem in record.problems if notes or problem.severity != "note"]
    print_problems(shown)
    if len(shown) < len(record.problems):
        typer.echo(f"What was guessed or done is in {RECORD_FILE}.")
    if len(missed := misses(run)):
        known = sum(int(np.isfinite(table.targets).sum()) for table in run.controls)
        typer.echo(
            f"Missed {len(missed):,} of {known:,} controls; fit.csv has them all. The worst:"
        )
        for row in missed.head(_MISSES_SHOWN).itertuples():
            year = f" in {row.year!s}" if record.years else ""
            place = f"{row.level!s} {row.zone!s}{year}, {row.control!s}"
            miss = f"{row.achieved:,.10g} for a target of {row.target:,.10g}"
            typer.echo(f"  {place}: {miss}. {row.reason!s}")
    # An import has no controls to fit, unless a scenario has set some.
    has_targets = run.study.scenarios or run.has_controls
    for year, own in record.by_year().items() if has_targets else ():
        error = f"{own.control_error:,.0f} on targets of {own.control_total:,.0f}"
        typer.echo(f"Total error{year and f' in {year}'}: {error}.")
    if RSSZ_FILE in record.files:
        zones = pd.read_csv(run.folder / RSSZ_FILE, usecols=["status"]).value_counts("status")
        typer.echo(f"Zones by RSSZ: {listing(f'{n:,} {status}' for status, n in zones.items())}.")
    made = "; ".join(
        own.people + (year and f" for {year}") for year, own in record.by_year().items()
    )
    verb = "Wrote" if run.has_population else "Wrote weights for"
    zones_made = "one zone" if record.zones == 1 else f"{record.zones:,} zones"
    typer.echo(f"{verb} {made} in {zones_made} to {run.folder}")


def _by_level(zones: list[str]) -> dict[str, list[str]]:
    by_level: dict[str, list[str]] = {}
    for text in zones:
        level, equals, zone = text.partition("=")
        if not equals:
            raise InputError(Problem(f'--zone "{text}" names no level.', "Write it as TAZ=101."))
        by_level.setdefault(level, []).append(zone)
    return by_level
