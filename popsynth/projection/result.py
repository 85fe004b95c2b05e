"""A finished projection, and its folder."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from popsynth.core.arrays import Bools, Floats, coded, round_in_turn
from popsynth.core.ranges import Range
from popsynth.errors import InputError, Problem, check_format, listing
from popsynth.files import finish_replacing, replacing
from popsynth.projection import ages, wording
from popsynth.projection.backtest import Backtest
from popsynth.projection.history import Counts, History
from popsynth.projection.plans import Plans, capped
from popsynth.projection.region import Region
from popsynth.projection.uncertainty import Uncertainty
from popsynth.run.rows import RowWriter, write_frame
from popsynth.study.scenario import ProjectedVariant as Variant

FORMAT_VERSION = 1
RECORD_FILE, CELLS_FILE, BACKTEST_FILE = "projection.json", "projection.csv", "backtest.csv"
SIDES: dict[Variant, int] = {"low": -1, "middle": 0, "high": 1}
CONTROLS_FILES: dict[Variant, str] = {
    "low": "controls_low.csv",
    "middle": "controls.csv",
    "high": "controls_high.csv",
}
_NAMES = (CELLS_FILE, *CONTROLS_FILES.values(), BACKTEST_FILE, RECORD_FILE)
EVERY_AGE = Range(0, np.inf)


class Record(BaseModel):
    """projection.json: with projection.csv, all that a scenario needs."""

    format_version: int = FORMAT_VERSION
    launch: int
    years: list[int]
    sexes: list[str]
    bands: list[str]
    ceilings: dict[str, float]
    """The most people that a zone can hold, where it has a limit."""
    is_tested: bool
    uncertainty: Uncertainty
    problems: list[Problem]

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            found = json.loads(path.read_bytes())
            check_format(found["format_version"], FORMAT_VERSION, path.name)
            return cls.model_validate(found)
        except (OSError, ValueError, KeyError, TypeError, ValidationError):
            cause = f"This is not a readable {RECORD_FILE}."
            remedy = "Name one that popsynth projection wrote."
            raise InputError(Problem(cause, remedy, str(path))) from None


@dataclass(frozen=True, eq=False, repr=False)
class Projection:
    """Each zone's people by age and sex, in years ahead. `popsynth.project` gives one."""

    history: History
    years: list[int]
    """Those that were asked for."""
    steps: Counts
    region: Region
    plans: Plans
    uncertainty: Uncertainty
    backtest: Backtest
    problems: list[Problem]
    """Every guess and warning."""
    files: list[Path]

    def __repr__(self) -> str:
        zones, years = len(self.history.zones), listing(self.years, most=3)
        return f"<Projection of {zones:,} zones from {self.history.launch} to {years}>"

    @property
    def table(self) -> pd.DataFrame:
        """The rows of projection.csv: each cell's `count`, and an 80% interval."""
        return pd.concat(map(self._cells, self.years), ignore_index=True)

    def controls(self, variant: Variant = "middle") -> pd.DataFrame:
        """Whole numbers of people, which `popsynth.synthesize` takes as a control.

        Parameters
        ----------
        variant
            "low" and "high" have every zone's total at that end of its interval.

        Returns
        -------
        DataFrame
            `zone`, `year`, `age`, `sex` and `count`.
        """
        return pd.concat([self._whole(year, variant) for year in self.years], ignore_index=True)

    def people(self, year: int, variant: Variant = "middle") -> Floats:
        """Zones x sexes x bands, in a year of the history or one ahead."""
        history = self.history
        if year in history.years:
            return history.counts[year]
        check_years([year], history.launch, max(self.steps))
        ahead = year - history.launch
        part, before = ahead % history.step / history.step, year - ahead % history.step
        people = self.steps[before]
        if part:
            between = (1 - part) * people + part * self.steps[before + history.step]
            people = self.plans.within_limits(between, self.region.people[ahead], year)
        if variant == "middle":
            return people
        return capped(self.uncertainty.variant(people, ahead, SIDES[variant]), self.plans.ceilings)

    def series(self, zones: Bools | None = None, span: Range = EVERY_AGE) -> pd.DataFrame:
        """By `year`, past and ahead: the `count` of some ages in some zones, `low` and `high`."""
        history = self.history
        rows = np.zeros(len(history.zones), int) if zones is None else zones - 1
        shares, found = ages.within([span], len(history.bands))[:, 0], []
        for year in sorted({*history.years, *self.years}):
            people, ahead = self.people(year), year - history.launch
            parts, reach = people * shares, 0.0
            if ahead > 0:
                reach = self.uncertainty.of_sums(people, ahead, parts, rows, 1)[0]
            count = parts[rows == 0].sum()
            most = max(self.plans.ceilings[rows == 0].sum(), count)
            found.append((year, count, max(count - reach, 0), min(count + reach, most)))
        return pd.DataFrame(found, columns=["year", "count", "low", "high"]).set_index("year")

    def by_zone(
        self, year: int, span: Range = EVERY_AGE, variant: Variant = "middle"
    ) -> pd.DataFrame:
        """Each zone's people of some ages `before`, at the launch, and in a year ahead."""
        history, people = self.history, self.people(year)
        shares, zones = ages.within([span], len(history.bands))[:, 0], np.arange(len(people))
        ahead = year - history.launch
        reach = self.uncertainty.of_sums(people, ahead, people * shares, zones, len(zones))
        before, middle, count = (
            own.sum(axis=1) @ shares
            for own in (history.counts[history.launch], people, self.people(year, variant))
        )
        columns = {
            "before": before,
            "count": count,
            "low": np.maximum(middle - reach, 0),
            "high": np.minimum(middle + reach, np.maximum(self.plans.ceilings, middle)),
            "growth": 100 * (count / np.where(before >= 1, before, np.nan) - 1),
        }
        return pd.DataFrame(columns, history.zones.rename("zone"))

    def summary(self) -> str:
        """The region's totals, how the method did on the history, and what it rests on."""
        lines = [wording.headline(self.series(), self.history.launch, self.years[-1])]
        lines += [
            wording.verdict(self.backtest, self.history),
            wording.basis(self.region, self.history),
        ]
        return "\n".join(lines)

    def save(self, folder: Path | str, years: Sequence[int] = ()) -> None:
        """Write the projection's files, which appear together or not at all.

        Parameters
        ----------
        folder
            An earlier projection there is replaced. Other files never are.
        years
            By default, those that were asked for.
        """
        out, years, history = Path(folder), [*years] or self.years, self.history
        check_folder(out, self.files)
        limited = np.isfinite(self.plans.ceilings)
        record = Record(
            launch=history.launch,
            years=years,
            sexes=history.sexes,
            bands=history.bands,
            ceilings=dict(zip(history.zones[limited], self.plans.ceilings[limited], strict=True)),
            is_tested=bool(self.backtest.misses),
            uncertainty=self.uncertainty,
            problems=self.problems,
        )
        with replacing(out, lambda _: _NAMES, marker=RECORD_FILE) as made:
            _write(map(self._cells, years), made / CELLS_FILE)
            for variant, name in CONTROLS_FILES.items():
                _write((self._whole(year, variant) for year in years), made / name)
            write_frame(self.backtest.scores.round(3), made / BACKTEST_FILE)
            (made / RECORD_FILE).write_text(record.model_dump_json(), encoding="utf-8")

    def _cells(self, year: int) -> pd.DataFrame:
        people = self.people(year)
        reach = self.uncertainty.of_cells(people, year - self.history.launch)
        columns = {"count": people, "low": np.maximum(people - reach, 0), "high": people + reach}
        return self._frame(year, {name: own.round(3) for name, own in columns.items()})

    def _whole(self, year: int, variant: Variant) -> pd.DataFrame:
        return self._frame(year, {"count": whole_people(self.people(year, variant)).astype(int)})

    def _frame(self, year: int, columns: dict[str, Floats]) -> pd.DataFrame:
        history = self.history
        shape = len(history.zones), len(history.bands), len(history.sexes)
        zone, band, sex = np.indices(shape, np.int32).reshape(3, -1)
        labels = {
            "zone": coded(zone, history.zones),
            "year": year,
            "age": coded(band, history.bands),
        }
        if len(history.sexes) > 1:
            labels["sex"] = coded(sex, history.sexes)
        return pd.DataFrame(labels | {n: own.swapaxes(1, 2).ravel() for n, own in columns.items()})


def whole_people(people: Floats) -> Floats:
    """Rounded so that each of the region's cells, the first axis added up, keeps its total."""
    flat = people.reshape(len(people), -1)
    # Each cell starts from its own remainder, or the same zones would be rounded up in all of them.
    return np.column_stack(
        [round_in_turn(own, np.roll(np.arange(len(own)), -at * 7)) for at, own in enumerate(flat.T)]
    ).reshape(people.shape)


def _write(frames: Iterable[pd.DataFrame], path: Path) -> None:
    with RowWriter(path) as writer:
        for frame in frames:
            writer.write(frame)


def check_years(years: Iterable[int], launch: int, last: int) -> None:
    if wrong := [year for year in years if not launch < year <= last]:
        cause = f"The history ends in {launch}, so {listing(wrong)} cannot be projected."
        remedy = f"Choose years from {launch + 1} to {last}."
        raise InputError(Problem(cause, remedy))


def check_folder(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse a folder in which saving would overwrite anything but an earlier projection."""
    if out.is_file():
        raise InputError(Problem("This is a file.", "Name a folder for the results.", str(out)))
    finish_replacing(out)
    read, is_earlier = {path.resolve() for path in inputs}, (out / RECORD_FILE).exists()
    present = (name for name in _NAMES if (out / name).exists())
    if taken := [name for name in present if not is_earlier or (out / name).resolve() in read]:
        cause = f"The folder holds {listing(taken)}, which this projection would overwrite."
        raise InputError(Problem(cause, "Choose another folder.", str(out)))
