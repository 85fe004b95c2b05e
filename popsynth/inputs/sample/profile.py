"""What the sample's files and attributes hold, at a glance."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

from popsynth.core.pool import Pool, weighted_shares
from popsynth.core.schema import Unit
from popsynth.inputs.sample.read import open_sources
from popsynth.study.sections import SampleSettings
from popsynth.tables.sheet import each_column

_FIRST_ROWS = 100


def profile(pool: Pool) -> dict[str, "pd.Series[float]"]:
    """Return each attribute's weighted shares. A household attribute counts households."""
    shares = each_column(partial(weighted_shares, pool), pool.attributes, len(pool.persons))
    return dict(zip(pool.attributes, map(pd.Series, shares), strict=True))


@dataclass(frozen=True, eq=False)
class FileOutline:
    rows: int
    head: pd.DataFrame
    sheet: str
    sheets: tuple[str, ...]


def outline(settings: SampleSettings) -> dict[Unit, FileOutline]:
    """Return each file's length and first rows, with its columns renamed."""
    return {
        f.unit: FileOutline(len(f.frame), f.frame.head(_FIRST_ROWS).astype(str), f.sheet, f.sheets)
        for f in filter(None, reversed(open_sources(settings, [])))
    }
