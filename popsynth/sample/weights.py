"""Finding the weight column, and reading it."""

import re

import numpy as np

from popsynth.arrays import Floats
from popsynth.errors import InputError, Problem, listing
from popsynth.expressions import MISSING_LABELS
from popsynth.sample.file import SampleFile
from popsynth.tables.limits import LARGEST

# Common words for a weight, then the names that PUMS, IPUMS, NHANES, NHTS and EU-SILC use.
_WEIGHT = re.compile(
    r"weight|wgh?t|(^|[^a-z])wt|wt($|[^a-z])|gewicht|vikt|poids|pond(er|$)|^peso|expan|^(exp_?)?factor$"
    r"|^exp_?fac|^(rb050|pb040|db090)$",
    re.IGNORECASE,
)
_OF_A_BODY = re.compile(r"birth|body|over|under|loss|gain|kg|lbs?$|pounds|gram|^bwt", re.IGNORECASE)


def looks_like_weight(name: str) -> bool:
    return bool(_WEIGHT.search(name)) and not _OF_A_BODY.search(name)


def weight_columns(source: SampleFile) -> list[str]:
    """The columns that could be the weight, without its numbered replicates."""
    named = [name for name in source.frame.columns if looks_like_weight(name)]
    stems = [name.lower().rstrip("0123456789") for name in named]
    single = [n for n, s in zip(named, stems, strict=True) if stems.count(s) < 5 or s == n.lower()]
    return [name for name in single if (source.numbers(name) > 0).any()]


def guess_weight(source: SampleFile) -> str | None:
    """The weight column, if the file has one; an `InputError` asks where that is in doubt."""
    found = weight_columns(source)
    named = source.find("weight")
    doubt = f"{listing(found)} each look like the weight."
    if named is not None:
        values, others = source.numbers(named), [name for name in found if name != named]
        if source.find("height") and (others or np.nanmedian(values) < 400):
            doubt = f"{named} stands beside a height, so it may be what people weigh."
        elif others and (values == values[0]).all():
            doubt = f"{named} is the same in every row, and {listing(others)} may be the weight."
        elif others and np.isnan(values).any():
            doubt = f"{named} has gaps, and {listing(others)} may be the weight."
        else:
            return named
    elif len(found) < 2:
        return found[0] if found else None
    remedy = (
        f"Choose it on the Sample page, or with --weight: {listing(found).replace(' and ', ' or ')}"
        ', or "" to weigh all rows alike.'
    )
    raise InputError(Problem(doubt, remedy, source.name))


def read_weights(source: SampleFile, column: str) -> Floats:
    """The weights, with 0 for one that is missing. A weight that is wrong is reported."""
    weights = source.numbers(column)
    blank = source.frame[column].isin(MISSING_LABELS).to_numpy()
    wrong = ~blank & ~((weights >= 0) & (weights <= LARGEST))
    if wrong.any():
        cause = f'{column} is "{source.frame[column][wrong].iloc[0]}", which cannot be a weight.'
        source.report(cause, f"A weight is a number from 0 to {LARGEST:,}.", rows=wrong)
    return np.where(blank | wrong, 0.0, weights)
