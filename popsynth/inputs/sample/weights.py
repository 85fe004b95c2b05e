"""Finding a sample file's weight column, and checking its weights."""

import math
import re
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, group_rows
from popsynth.core.pool import Pool, codes
from popsynth.core.ranges import label_numbers
from popsynth.core.schema import MISSING_LABELS
from popsynth.core.words import Words, role_named
from popsynth.errors import InputError, Problem, Remedy, listing
from popsynth.inputs.sample.membership import looks_like_id
from popsynth.inputs.sample.survey_file import SampleFile
from popsynth.tables.limits import LARGEST
from popsynth.tables.words import CODE, names_attribute, names_code

# Common words for a weight, then the names that PUMS, IPUMS, NHANES, NHTS and EU-SILC use.
_WEIGHT = re.compile(
    r"weight|wgh?t|(^|[^a-z])wt|wt($|[^a-z])|gewicht|vikt|poids|pond(er|$)|^peso|expan|^(exp_?)?factor$"
    r"|^exp_?fac|^(rb050|pb040|db090)$",
    re.IGNORECASE,
)
_OF_A_BODY = re.compile(r"birth|body|over|under|loss|gain|kg|lbs?$|pounds|gram|^bwt", re.IGNORECASE)
_FREQUENCY = Words(r"freq(uency)? counts? n anzahl effectif")
_MEASURES = Words(r"""
    height weight bmi hours? minutes? time distance km miles rent price costs? value wages? salary
    earnings pay rooms area score lat(itude)? lon(gitude)? x y born birth\w* occupation industry
""")
_AMOUNTS = Words(r"(obs_)?values? persons people size")
_MIN_DISTINCT = 20
# A weight is extreme at this multiple of the 95th percentile, which takes some rows to estimate.
_EXTREME_FACTOR, _MIN_ROWS = 15, 50
_EXTREME_SHARE = 0.1


def looks_like_weight(name: str) -> bool:
    return bool(_WEIGHT.search(name)) and not _OF_A_BODY.search(name)


def weight_columns(file: SampleFile) -> list[str]:
    """List the columns that could be the weight, leaving out numbered replicates."""
    named = [name for name in file.frame.columns if looks_like_weight(name)]
    stems = [name.lower().rstrip("0123456789") for name in named]
    single = [n for n, s in zip(named, stems, strict=True) if stems.count(s) < 5 or s == n.lower()]
    return [name for name in single if (file.numbers(name) > 0).any()]


def guess_weight(file: SampleFile) -> str | None:
    """Return the weight column or None. Where there is doubt, ask by raising an `InputError`."""
    found = weight_columns(file)
    named = file.find("weight")
    doubt = f"{listing(found)} each look like the weight."
    if named is not None:
        values, others = file.numbers(named), [name for name in found if name != named]
        if file.find("height") and (others or np.nanmedian(values) < 400):
            doubt = f"{named} stands beside a height, so it may be what people weigh."
        elif others and (values == values[0]).all():
            doubt = f"{named} is the same in every row, and {listing(others)} may be the weight."
        elif others and np.isnan(values).any():
            doubt = f"{named} has gaps, and {listing(others)} may be the weight."
        else:
            return named
    elif len(found) < 2:
        return found[0] if found else frequency_column(file)
    answers = _as_weight(found)
    remedy = f"Choose {listing([*found, 'none'], last='or')} as the weight."
    raise InputError(Problem(doubt, remedy, file.name, setting="sample.weight", remedies=answers))


def read_weights(file: SampleFile, column: str) -> Floats:
    """Return the weights, with 0 for a missing one, and report any that cannot be a weight."""
    weights = file.numbers(column)
    blank = file.frame[column].isin(MISSING_LABELS).to_numpy()
    wrong = ~blank & ~((weights >= 0) & (weights <= LARGEST))
    if wrong.any():
        cause = f'{column} is "{file.frame[column][wrong].iloc[0]}", which cannot be a weight.'
        file.report(cause, f"A weight is a number from 0 to {LARGEST:,}.", rows=wrong)
    return np.where(blank | wrong, 0.0, weights)


def extreme_weights(file: SampleFile, column: str, pool: Pool) -> Iterator[Problem]:
    """Warn if a few of the pool's weights, read from this column, are much of their sum."""
    if len(weights := pool.weights) < _MIN_ROWS:
        return
    extreme = weights[weights > _EXTREME_FACTOR * np.quantile(weights, 0.95)]
    if (share := extreme.sum() / weights.sum()) < _EXTREME_SHARE:
        return
    # A cross-table's largest cells rightly hold most of its people.
    is_table = not pool.has_households and _is_cross_table(file.frame, column, filled=0.2)
    if is_table or _FREQUENCY.are(column):
        return
    holds = "records holds" if len(extreme) == 1 else "records hold"
    largest, median = (f"{round(each, 2):,.12g}" for each in (extreme.max(), np.median(weights)))
    yield Problem(
        f"{len(extreme):,} of {len(weights):,} {holds} {share:.0%} of all the weight, so much of "
        f"the population will be alike. {column} reaches {largest}, and its median is {median}.",
        "Check for a typing error or a code for a missing weight, or trim the largest weights.",
        file.name,
        severity="warning",
        setting="sample.weight",
    )


def frequency_column(file: SampleFile) -> str | None:
    """Find the column that is named as a count, in a file whose other columns never repeat."""
    named = [name for name in file.frame.columns if _FREQUENCY.are(name)]
    is_table = len(named) == 1 and _is_cross_table(file.frame, named[0], filled=0)
    return named[0] if is_table and (file.numbers(named[0]) >= 0).all() else None


def possible_weights(file: SampleFile, described: Collection[str]) -> Iterator[str]:
    """Yield the columns of no known meaning whose numbers look like weights or frequencies."""
    for name, column in file.frame.items():
        name = str(name)
        if name in described or names_code(name) or CODE.within(name):
            continue
        # Beside every combination of the other columns, even `Value` or `persons` is a count.
        is_known = role_named(name) or names_attribute(name) or _MEASURES.within(name)
        if is_known and not (_AMOUNTS.are(name) and file.frame.shape[1] > 2):
            continue
        values = label_numbers(column.cat.categories)
        if not (values >= 0).all() or looks_like_id(column):
            continue
        is_varied = values.min() > 0 and len(values) >= _MIN_DISTINCT
        # Codes and years fill a range of whole numbers, and weights thin out toward a long tail.
        is_sparse = (values % 1).any() or values.max() > 2 * np.median(values[codes(column)]) + 20
        is_counted = len(values) > 2 and values.max() > 2 * len(values)
        is_counted = is_counted and _is_cross_table(file.frame, name, filled=0.8)
        if _FREQUENCY.are(name) or (is_varied and is_sparse and not is_known) or is_counted:
            yield name


def _is_cross_table(frame: pd.DataFrame, name: str, *, filled: float) -> bool:
    """Tell whether the other columns never repeat, and fill this share of their combinations."""
    others = [frame[other] for other in frame.columns if other != name]
    cells = math.prod(len(column.cat.categories) for column in others)
    if not others or not filled * cells <= len(frame) <= cells or any(map(looks_like_id, others)):
        return False
    return len(group_rows(map(codes, others), len(frame))[1]) == len(frame)


def weight_doubt(name: str, file: str) -> Problem:
    return Problem(
        f"No column is named as a weight, but the numbers of {name} look like one.",
        "Say whether each row stands for that many.",
        file,
        severity="warning",
        setting="sample.weight",
        remedies=_as_weight([name]),
    )


def _as_weight(names: list[str]) -> tuple[Remedy, ...]:
    labels = {name: f"{name} is the weight" for name in names} | {"": "All rows weigh alike"}
    return tuple(Remedy(label, {("sample", "weight"): name}) for name, label in labels.items())
