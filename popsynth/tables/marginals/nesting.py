"""Finds the labels whose codes, names or ranges say that they contain other labels."""

import re
from collections.abc import Sequence

import numpy as np

from popsynth.core.arrays import Bools, Floats
from popsynth.core.ranges import parse_ranges

_PADDED = re.compile(r"(?<=[^0])00+$")
_PATH = re.compile(r": |!!| - | / ")
_MAX_RANGES = 300


def by_codes(labels: Sequence[str], counts: Floats) -> Bools:
    """Mark the codes that start others and are their sum: 49 or 49000 over 49001 and 49003.

    Zone 25 starts zones 250 to 259 too, so most labels have to lie under such sums.
    """
    found = np.zeros(len(labels), bool)
    bare = [_PADDED.sub("", own) if own.endswith("00") else own for own in labels]
    stems = {bare[at]: at for at, own in enumerate(labels) if not own.isalpha()}
    stems |= {own: at for at, own in enumerate(labels) if own and " " not in own}
    lengths = sorted({len(stem) for stem in stems}, reverse=True)
    if len(lengths) < 2:
        return found

    parents, own_lengths = np.full(len(labels), -1), np.array(list(map(len, bare)))
    for length in filter(None, lengths):
        rest = np.flatnonzero((parents < 0) & (own_lengths > length))
        others = np.array([stems.get(labels[at][:length], -1) for at in rest.tolist()], int)
        parents[rest] = np.where(others == rest, -1, others)
    below, known = np.zeros_like(counts), np.nan_to_num(counts)
    np.add.at(below, parents[parents >= 0], counts[parents >= 0])
    children = np.bincount(parents + 1, minlength=len(labels) + 1)[1:]
    slack = 3 * np.sqrt(children + 1)[:, None] * (known > 30) + 0.005 * known
    found = (
        (children > 0) & (~(np.abs(counts - below) > slack)).all(axis=1) & (known > 0).any(axis=1)
    )
    return found if 2 * children[found].sum() > len(labels) else np.zeros(len(labels), bool)


def by_words(labels: Sequence[str]) -> Bools:
    """Mark the labels that start others (`White` and `White: Irish`) or contain their ranges."""
    heads = {label[: cut.start()] for label in labels for cut in _PATH.finditer(label)}
    spans = parse_ranges(labels) if len(labels) <= _MAX_RANGES else {}
    heads |= {
        label
        for label, span in spans.items()
        if sum(span.low <= own.low and own.high <= span.high for own in set(spans.values())) > 2
    }
    return np.array([label in heads for label in labels], bool)


def are_plain_codes(labels: Sequence[str]) -> Bools:
    """Mark the ordinary codes: labels with digits, in the form that most labels have."""
    forms = np.array([re.sub(r"\d+", "0", label) for label in labels], object)
    distinct, uses = np.unique(forms, return_counts=True)
    usual = distinct[uses.argmax()]
    is_filler = np.array([bool(re.fullmatch(r"\D*(0+|99+)", label)) for label in labels], bool)
    found: Bools = (forms == usual) & ("0" in usual) & ~is_filler
    return found
