"""A survey's replicate weights, which measure the sampling error of its design."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, Ints
from popsynth.core.pool import Pool
from popsynth.core.schema import Unit
from popsynth.inputs.sample.membership import id_column
from popsynth.inputs.sample.survey_file import SampleFile
from popsynth.inputs.sample.weights import looks_like_weight
from popsynth.study.sections import SampleSettings

MIN_REPLICATES = 10
_NUMBERED = re.compile(r"(.*?)\d+")
_NAMED_AS_REPLICATE = re.compile(r"rep|^(bs|jk|r)w|boot|jack|brr", re.IGNORECASE)


class Replicates(NamedTuple):
    name: str
    """Such as `WGTP1 to WGTP80`."""
    factors: Floats
    """Candidates x replicates: each weight over the full one. NaN for a record that has none."""
    scale: float
    """The variance is this times the sum of the replicates' squared deviations."""


def read_replicates(settings: SampleSettings, sample: Pool) -> Replicates | None:
    """Read the numbered weight columns beside the sample's weight, if there are any."""
    if not (settings.weight and settings.persons and sample.donors is not None):
        return None
    unit: Unit = "households" if settings.households else "persons"
    file = SampleFile(getattr(settings, unit), unit, settings, [], None)
    if (weight := file.find(settings.weight)) is None:
        return None
    full = file.numbers(weight)
    rows = _rows_of(file, settings, sample.donors)
    for names in _families(file):
        values = np.column_stack([file.numbers(name) for name in names]).astype(np.float32)
        # A file may have both the households' replicates and the persons'.
        if np.nansum(np.abs(values.mean(axis=1) - full)) < 0.25 * np.nansum(full):
            factors = values / np.where(full > 0, full, np.nan).astype(np.float32)[:, None]
            factors = np.vstack([factors, np.full(len(names), np.nan, np.float32)])[rows]
            if (spread := float(np.nansum(np.square(factors - 1)))) > 0:
                scale = _scale(np.isfinite(factors[:, 0]).sum() / spread, len(names))
                return Replicates(f"{names[0]} to {names[-1]}", factors, scale)
    return None


def _families(file: SampleFile) -> list[list[str]]:
    families: dict[str, list[str]] = {}
    for name in file.frame.columns:
        numbered = _NUMBERED.fullmatch(name)
        if numbered and (looks_like_weight(numbered[1]) or _NAMED_AS_REPLICATE.search(name)):
            families.setdefault(numbered[1], []).append(name)
    return [names for names in families.values() if len(names) >= MIN_REPLICATES]


def _rows_of(file: SampleFile, settings: SampleSettings, donors: pd.Categorical) -> Ints:
    """Return each candidate's row in the file, or -1, going by its id."""
    frame = file.frame
    name = file.find(settings.household_id) if settings.household_id else id_column(frame)
    ids = pd.Index(frame[name] if name else frame.index + 1).astype(str)
    first = np.flatnonzero(~ids.duplicated())
    rows: Ints = np.append(first, -1)[ids[first].get_indexer(donors.categories)]
    return np.asarray(rows[donors.codes])


def _scale(measured: float, count: int) -> float:
    """Choose the variance scale, given the one at which a lone record's variance is its square.

    Calibrating the replicates blurs that, so a scale near a usual one is taken to be that one:
    successive differences or Fay's method as in the ACS, the bootstrap, or the jackknife.
    """
    usual = np.array([4, 1, count - 1]) / count
    gaps = np.abs(np.log(usual / measured))
    return float(usual[gaps.argmin()] if gaps.min() < np.log(1.6) else measured)
