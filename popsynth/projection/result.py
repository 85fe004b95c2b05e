"""A finished projection, and its folder."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from popsynth.core.arrays import Bools, Floats, coded
from popsynth.core.ranges import Range, parse_range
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
Zones = Iterable[str] | None
"""Their codes, or None for all."""
# A percentage of fewer people than this would say little, and would set a map's scale.
_MIN_FOR_GROWTH = 10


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
        if variant not in SIDES:
            raise InputError(
                Problem(f'There is no variant "{variant}".', f"There are {listing(SIDES)}.")
            )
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

    def with_year(self, year: int) -> Self:
        """As if this year had been asked for too."""
        return replace(self, years=sorted({*self.years, year}))

    def pyramid(self, year: int, zones: Zones = None, variant: Variant = "middle") -> Floats:
        """Sexes x bands, of some zones or all."""
        found: Floats = self.people(year, variant)[self._inside(zones)].sum(axis=0)
        return found

    def series(
        self, zones: Zones = None, span: Range | str = EVERY_AGE, variant: Variant = "middle"
    ) -> pd.DataFrame:
        """By `year`, past and ahead: the `count` of some ages in some zones, `low` and `high`.

        Those are of the middle variant. Any other adds a column of its own name. `span` is a
        range of ages, such as "6-17" or "75+".
        """
        history, rows = self.history, self._inside(zones) - 1
        shares, found = self._shares(span), {}
        for year in sorted({*history.years, *self.years}):
            people, ahead = self.people(year), year - history.launch
            count, reach = people[rows == 0].sum(axis=(0, 1)) @ shares, 0.0
            if ahead > 0:
                reach = self.uncertainty.of_sums(people, ahead, people * shares, rows, 1)[0]
            high = min(count + reach, max(self.plans.ceilings[rows == 0].sum(), count))
            found[year] = {"count": count, "low": max(count - reach, 0), "high": high}
            if variant != "middle":
                own = self.pyramid(year, zones, variant).sum(axis=0) @ shares
                found[year][f"{variant} variant"] = own
        return pd.DataFrame.from_dict(found, "index").rename_axis("year")

    def by_zone(
        self, year: int, span: Range | str = EVERY_AGE, variant: Variant = "middle"
    ) -> pd.DataFrame:
        """Each zone's people aged `span`: `before`, at the launch, and in `year`."""
        history, people = self.history, self.people(year)
        shares, zones = self._shares(span), np.arange(len(people))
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
            "growth": 100 * (count / np.where(before >= _MIN_FOR_GROWTH, before, np.nan) - 1),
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

    def save(self, folder: Path | str) -> None:
        """Write the projection's files, which appear together or not at all.

        Parameters
        ----------
        folder
            An earlier projection there is replaced. Other files never are.
        """
        check_folder(out := Path(folder), self.files)
        with replacing(out, lambda _: _NAMES, marker=RECORD_FILE) as made:
            self.write_cells(made, self.years)
            for variant, name in CONTROLS_FILES.items():
                _write((self._whole(year, variant) for year in self.years), made / name)
            write_frame(self.backtest.scores.round(3), made / BACKTEST_FILE)

    def write_cells(self, folder: Path, years: list[int]) -> None:
        """Write projection.csv and projection.json for some years."""
        history, ceilings = self.history, self.plans.ceilings
        limited = np.isfinite(ceilings)
        record = Record(
            launch=history.launch,
            years=years,
            sexes=history.sexes,
            bands=history.bands,
            ceilings=dict(zip(history.zones[limited], ceilings[limited], strict=True)),
            is_tested=bool(self.backtest.misses),
            uncertainty=self.uncertainty,
            problems=self.problems,
        )
        _write(map(self._cells, years), folder / CELLS_FILE)
        (folder / RECORD_FILE).write_text(record.model_dump_json(), encoding="utf-8")

    def _inside(self, zones: Zones) -> Bools:
        known = self.history.zones
        if zones is None:
            return np.ones(len(known), bool)
        wanted = [zones] if isinstance(zones, str) else list(map(str, zones))
        if unknown := [zone for zone in wanted if zone not in known]:
            remedy = f"Its zones are {listing(known, most=3)}."
            raise InputError(Problem(f"The history has no zone {listing(unknown)}.", remedy))
        return known.isin(wanted)

    def _shares(self, span: Range | str) -> Floats:
        """The share of each band that has those ages."""
        found = span if isinstance(span, Range) else parse_range(str(span))
        if found is None or not isinstance(span, Range | str):
            remedy = 'Write it as "6-17" or "75+".'
            raise InputError(Problem(f"{span!r} is not a range of ages.", remedy))
        return ages.within([found], len(self.history.bands))[:, 0]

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
    """Rounded so that the region keeps each cell's total, and each zone nearly its own.

    Zones are the first axis. In each cell, those that are owed most so far are rounded up.
    """
    flat = people.reshape(len(people), -1)
    whole, owed = np.floor(flat), np.zeros(len(flat))
    for cell, parts in enumerate((flat - whole).T):
        owed += parts
        order = np.argsort(np.where(parts > 0, -owed, np.inf), kind="stable")
        up = order[: round(parts.sum())]
        whole[up, cell] += 1
        owed[up] -= 1
    return whole.reshape(people.shape)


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
