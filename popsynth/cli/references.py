"""What the commands that check runs share: the flags for a reference, and printing tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from popsynth.errors import InputError, Problem
from popsynth.study.references import ReferenceSettings

if TYPE_CHECKING:
    import pandas as pd

Files = Annotated[
    list[Path] | None,
    Option("--reference", help="A held-out survey or a zonal table; repeat for more."),
]
Households = Annotated[
    Path | None, Option("--reference-households", help="The reference survey's household file.")
]
Weight = Annotated[str | None, Option(help="The reference survey's weight column.")]
Merges = Annotated[
    list[str] | None,
    Option("--merge", help="WORK:part_time=working counts a category under a reference's label."),
]
Where = Annotated[
    str | None, Option(help='Whom the references cover, as "AGE >= 16", or "" for everyone.')
]


def references_of(
    files: list[Path] | None,
    households: Path | None,
    weight: str | None,
    merges: list[str] | None,
    where: str | None = None,
) -> list[ReferenceSettings]:
    if not files and (households or merges or weight is not None or where is not None):
        cause = "--reference-households, --weight, --merge and --where describe a reference."
        raise InputError(Problem(cause, "Give one with --reference."))
    merge = merges_of(merges)
    return [
        ReferenceSettings(file=file, households=households, weight=weight, merge=merge, where=where)
        for file in files or []
    ]


def merges_of(merges: list[str] | None) -> dict[str, dict[str, list[str]]]:
    merge: dict[str, dict[str, list[str]]] = {}
    for text in merges or []:
        attribute, _, rest = text.partition(":")
        category, equals, label = rest.rpartition("=")
        if not equals:
            remedy = "Write ATTRIBUTE:CATEGORY=LABEL, as in WORK:part_time=working."
            raise InputError(Problem(f'"{text}" is not a merge.', remedy))
        merge.setdefault(attribute, {}).setdefault(label, []).append(category)
    return merge


def print_table(heading: str, table: "pd.DataFrame") -> None:
    from popsynth.validation.wording import as_text

    rows = [list(table.columns), *as_text(table).to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    typer.echo("\n".join(["", heading, "-" * len(heading), *lines]))
