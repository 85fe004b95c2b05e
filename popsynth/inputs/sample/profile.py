"""What the sample's files and attributes hold, at a glance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from popsynth.core.pool import MISSING, Pool, Unit, codes
from popsynth.inputs.sample.read import open_sources
from popsynth.study.sections import SampleSettings
from popsynth.tables.sheet import each_column

PREVIEW_ROWS = 100


@dataclass(frozen=True, eq=False)
class AttributeProfile:
    name: str
    unit: Unit
    shares: "pd.Series[float]"
    """Of the weight, by category in display order."""

    @property
    def missing_share(self) -> float:
        return float(self.shares.iloc[-1]) if self.shares.index[-1] == MISSING else 0.0


def profile(pool: Pool) -> list[AttributeProfile]:
    """Person attributes first. Household attributes are counted over households."""
    weights = {"persons": pool.weights[pool.owners], "households": pool.weights * pool.is_household}

    def of(name: str) -> AttributeProfile:
        unit, column = pool.unit_of([name]), pool.column(name)
        labels = column.cat.categories
        weight = np.bincount(codes(column), weights[unit], len(labels))
        return AttributeProfile(name, unit, pd.Series(weight / weight.sum(), labels))

    return each_column(of, pool.attributes, len(pool.persons))


@dataclass(frozen=True, eq=False)
class FileOutline:
    rows: int
    head: pd.DataFrame


def outline(settings: SampleSettings) -> dict[Unit, FileOutline]:
    """Each file's length and first rows, with its columns renamed."""
    return {
        source.unit: FileOutline(len(source.frame), source.frame.head(PREVIEW_ROWS).astype(str))
        for source in reversed(open_sources(settings, []))
        if source is not None
    }
