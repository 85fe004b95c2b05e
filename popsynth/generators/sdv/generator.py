"""The adapter for SDV's models. They can only be saved as pickles, so their rows are stored."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from popsynth.allocation.integerization import systematic
from popsynth.core.arrays import Floats, Ints
from popsynth.core.pool import Pool, codes, numbers
from popsynth.core.schema import MISSING
from popsynth.generators.base import Conditions
from popsynth.generators.coding import MAX_CODES, Coding, check_code_count, code_names
from popsynth.generators.sdv.process import SdvModel, sdv_process
from popsynth.progress import Progress
from popsynth.study.sections import GeneratorSettings

EPOCHS = {"default": 300, "quick": 10, "paper": 400}
_MIN_ROWS, _ROWS_PER_RECORD, _MAX_ROWS = 20_000, 10, 1_000_000
_AREA = "\0area"
_ROWS_FILE = "rows.parquet"


class SdvGenerator:
    model: ClassVar[SdvModel]

    def __init__(self, drawn: Ints, sample: Pool) -> None:
        """`drawn` has a column of category codes for each attribute, then for the area."""
        self.drawn = drawn
        dtypes = _with_areas(sample).dtypes.items()
        self.rows = pd.DataFrame(
            {
                name: pd.Categorical.from_codes(column, dtype=dtype)
                for (name, dtype), column in zip(dtypes, drawn.T, strict=True)
            }
        )

    @classmethod
    def fit(cls, sample: Pool, settings: GeneratorSettings, seed: int, progress: Progress) -> Self:
        training, rng = settings.training, np.random.default_rng(seed)
        frame = _with_areas(sample)
        coding = Coding.of(frame, sample.weights, bands=training.bands, unbanded=code_names(sample))
        check_code_count(MAX_CODES, Coding.of(sample.persons, sample.weights).sizes_by_name)
        real = pd.DataFrame(coding.encode(frame), columns=frame.columns)
        numeric = [n for n, a in coding.attributes.items() if a.is_banded and _is_numeric(frame[n])]
        real = real.assign(**{name: numbers(frame[name]) for name in numeric})
        # SDV takes no weights, so it gets the rows in proportion to them.
        copies = systematic(sample.weights, len(real), rng)
        real = real.take(rng.permutation(np.repeat(np.arange(len(real)), copies)))
        with sdv_process() as sdv:
            fake = sdv.sample(
                cls.model,
                real,
                rows=int(np.clip(_ROWS_PER_RECORD * len(real), _MIN_ROWS, _MAX_ROWS)),
                epochs=training.epochs or EPOCHS[training.preset],
                seed=seed,
                progress=progress,
                device=training.device,
            )
        drawn = [
            _nearest(frame[name], fake[name].to_numpy(float))
            if name in numeric
            else attribute.decode(fake[name].to_numpy(np.int64), rng).codes
            for name, attribute in coding.attributes.items()
        ]
        return cls(np.column_stack(drawn), sample)

    def draw(
        self, count: int, *, area: str | None, conditions: Conditions, seed: int, progress: Progress
    ) -> Pool:
        """Draw evenly from the stored rows that meet the conditions, in the area if it has any."""
        rows, rng = self.rows, np.random.default_rng(seed)
        meets = np.ones(len(rows), bool)
        for name, labels in conditions.items():
            meets &= rows[name].isin(labels).to_numpy()
        in_area = area is not None and _AREA in rows
        if in_area and (local := meets & (rows[_AREA] == area).to_numpy()).any():
            meets = local
        chosen = np.resize(rng.permutation(np.flatnonzero(meets)), count if meets.any() else 0)
        persons = rows.take(chosen)
        if _AREA not in persons:
            return Pool.of_persons(persons)
        areas = pd.Categorical(persons.pop(_AREA))
        if in_area:
            areas[:] = area
        return replace(Pool.of_persons(persons), areas=areas)

    def save(self, folder: Path) -> None:
        pd.DataFrame(self.drawn).rename(columns=str).to_parquet(folder / _ROWS_FILE)

    @classmethod
    def load(cls, folder: Path, sample: Pool, settings: GeneratorSettings) -> Self:
        return cls(pd.read_parquet(folder / _ROWS_FILE).to_numpy(), sample)


class Tvae(SdvGenerator):
    model = "tvae"


class CopulaGan(SdvGenerator):
    model = "copulagan"


class SdvCtGan(SdvGenerator):
    model = "ctgan"


def _with_areas(sample: Pool) -> pd.DataFrame:
    if sample.areas is None:
        return sample.persons
    return sample.persons.assign(**{_AREA: sample.areas})


def _is_numeric(column: "pd.Series[str]") -> bool:
    return column.name != _AREA and bool((np.isfinite(numbers(column)) | (column == MISSING)).all())


def _nearest(column: "pd.Series[str]", values: Floats) -> Ints:
    """Return the code of the column's nearest value. NaN sorts last, and so finds `MISSING`."""
    known, first = np.unique(numbers(column), return_index=True)
    finite = known[np.isfinite(known)]
    nearest = np.searchsorted((finite[1:] + finite[:-1]) / 2, values)
    return codes(column)[first[np.where(np.isnan(values), -1, nearest)]]
