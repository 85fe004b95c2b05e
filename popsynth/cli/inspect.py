"""popsynth inspect"""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from popsynth.cli.terminal import flag_of, from_flags
from popsynth.errors import Remedy, raise_errors
from popsynth.tables.layout import Layout
from popsynth.tables.marginals import Marginals, read_marginals

_ANSWERS_SHOWN = 5


def command(
    file: Annotated[Path, Argument(help="A table of counts as downloaded, or a run.")],
    sheet: Annotated[str | None, Option(help="A sheet, or a file in an archive.")] = None,
    area: Annotated[str | None, Option(help="The table with its header: A5:H40.")] = None,
    header_rows: Annotated[int | None, Option(help="How many rows the header has.")] = None,
    values: Annotated[
        list[str] | None, Option(help="A column of counts, by name or letter; repeat for more.")
    ] = None,
    zone: Annotated[str | None, Option(help='The dimension of zones, or "" for none.')] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="DIMENSION=LABEL", help="Read only these; repeat.")
    ] = None,
    totals: Annotated[
        list[str] | None,
        Option(metavar="DIMENSION=LABEL", help="These are all the totals; repeat. No label: none."),
    ] = None,
    encoding: Annotated[str | None, Option(help="That of a text file, such as cp1250.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None,
    dash: Annotated[str | None, Option(help="What a dash means: zero or unknown.")] = None,
    scale: Annotated[float | None, Option(help="Multiply by this: 1000 for thousands.")] = None,
) -> None:
    """Print a table as understood, or a run's rules against impossible people.

    A table comes as tidy CSV, one row a cell, with totals marked.
    """
    if file.is_dir():
        _print_rules(file)
        return
    lists = {"values": values or None, "keep": _labels(keep), "totals": _labels(totals)}
    layout = from_flags(Layout, locals() | lists)
    marginals = read_marginals(file, layout)
    raise_errors(marginals.problems)
    # As bytes, so that the CSV is UTF-8 whatever the console's encoding.
    marginals.tidy().to_csv(
        sys.stdout.buffer, index=False, float_format="%.15g", lineterminator="\n"
    )
    sys.stdout.flush()
    _explain(marginals)


def _print_rules(folder: Path) -> None:
    # Imported here, so that a table does not wait for them.
    from popsynth.generators.rules.in_force import as_pair, in_words, learnt_rules
    from popsynth.run import Run
    from popsynth.validation.impossible import impossible_people, rules_of

    run = Run.open(folder)
    run.require_sample()
    if run.study.sample.persons is None:
        typer.echo("This run was made from tables alone, with no sample to learn rules from.")
        return
    learnt, own = learnt_rules(rules_of(run)), run.study.rules
    lines = [f"Added: {in_words(pair)}" for pair in own.add]
    lines += [f"Lifted: {in_words(pair)}" for pair in own.lift]
    lines += [f"Learnt: {in_words(as_pair(rule, run.sample))}" for rule in learnt]
    lines.append(
        f"Combinations that the sample rules out, the surest first: {len(learnt):,}. "
        f"Persons in this run who break a rule: {impossible_people(run).count:,}."
    )
    typer.echo("\n".join(lines))


def _labels(pairs: list[str] | None) -> dict[str, list[str]]:
    labels: dict[str, list[str]] = {}
    for pair in pairs or []:
        name, _, label = pair.partition("=")
        labels.setdefault(name, []).extend([label] if label else [])
    return labels


def _explain(marginals: Marginals) -> None:
    lines = [*marginals.summary()]
    lines += [f"{problem.severity.capitalize()}: {problem}" for problem in marginals.problems]
    for question in marginals.questions:
        lines.append(f"Question: {question.cause}")
        answers = question.remedies[:_ANSWERS_SHOWN]
        lines += [f"  {answer.title}: {shlex.join(_flags(answer))}" for answer in answers]
    typer.echo("\n".join(lines), err=True)


def _flags(answer: Remedy) -> list[str]:
    flags = []
    for (setting, *dimension), value in answer.edits.items():
        given = value if isinstance(value, list) else [str(value)]
        given = [f"{dimension[0]}={label}" for label in given or [""]] if dimension else given
        flags += [word for each in given for word in (flag_of(str(setting)), each)]
    return flags
