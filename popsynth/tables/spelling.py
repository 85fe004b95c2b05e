"""Giving the numbers in a table's columns one spelling."""

import numpy as np
import pyarrow as pa

from popsynth.errors import Problem
from popsynth.tables import numbers
from popsynth.tables.sheet import Column

_LABELS_SEEN = 500


def respell(
    body: dict[str, Column], separator: str, file: str
) -> tuple[dict[str, numbers.Mark], list[Problem]]:
    """Respell in place. Returns the decimal mark that columns had, and warnings on any guess."""
    seen = {name: numbers.signed(column.labels[:_LABELS_SEEN]) for name, column in body.items()}
    # A third of the labels leaves room for "", "NA" and the like.
    numeric = {
        name: labels
        for name, labels in seen.items()
        if (len(body[name].labels) > _LABELS_SEEN or numbers.matches(labels, r"\d\D+\d|−\d").any())
        and np.mean(numbers.is_number(labels)) >= 1 / 3
    }
    shown = [numbers.shown_mark(labels) for labels in numeric.values()]
    marks, problems = {}, []
    for name, labels in numeric.items():
        mark = numbers.likely_mark(labels, shown, separator)
        if mark == separator == "," and "." in shown:
            continue  # Lists of codes, such as "1,3", in a file that has decimal points.
        if mark is None:
            example = labels.filter(numbers.doubtful(labels))[0].as_py()
            mark = "," if "," in example and separator == ";" else "."
            read = numbers.respelled(pa.array([example]), mark)[0].as_py()
            remedy = "If that is wrong, save the file without marks between thousands."
            cause = f"{example} is read as {read}."
            problems.append(Problem(cause, remedy, file, f"column {name}", "warning"))
        body[name] = body[name].relabelled(numbers.respelled(body[name].labels, mark))
        marks[name] = mark
    return marks, problems
