"""A finished projection, and its folder."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from popsynth.core.arrays import Bools, Floats, Ints, coded
from popsynth.core.ranges import Range, parse_range
from popsynth.errors import InputError, Problem, check_format, listing
from popsynth.files import check_replaceable, replacing
from popsynth.projection import ages, wording
from popsynth.projection.backtest import Backtest
from popsynth.projection.history import Counts, ZoneHistory
from popsynth.projection.plans import Plans, capped
from popsynth.projection.region import Region
from popsynth.projection.uncertainty import Uncertainty, sum_rows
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
"""Some zones' codes, or None for all zones."""
# A percentage of fewer people than this would say little, and would set a map's scale.
_MIN_FOR_GROWTH = 10
NO_DISTRICT = "(other zones)"


class ProjectionRecord(BaseModel):
    """The content of projection.json. A scenario needs only this and projection.csv."""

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
        except (OSError, ValueError, KeyError, TypeError):
            cause = f"This is not a readable {RECORD_FILE}."
            remedy = "Name one that popsynth projection wrote."
            raise InputError(Problem(cause, remedy, str(path))) from None


@dataclass(frozen=True, eq=False, repr=False)
class Projection:
    """Each zone's people by age and sex, in years ahead. `popsynth.project` gives one."""

    history: ZoneHistory
    years: list[int]
    """The years that were asked for."""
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
        """Return zones x sexes x bands, for a year of the history or one ahead."""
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
        """Return a copy that also has this year."""
        return replace(self, years=sorted({*self.years, year}))

    def pyramid(self, year: int, zones: Zones = None, variant: Variant = "middle") -> Floats:
        """Return the people of some zones, or of all, as sexes x bands."""
        found: Floats = self.people(year, variant)[self._inside(zones)].sum(axis=0)
        return found

    def series(
        self, zones: Zones = None, span: Range | str = EVERY_AGE, variant: Variant = "middle"
    ) -> pd.DataFrame:
        """Count some ages in some zones for every year, past and ahead, with `low` and `high`.

        `span` is a range of whole bands, such as "5-19" or "75+". A variant other than the middle
        one adds a column of its own.
        """
        rows, found = self._inside(zones) - 1, {}
        for year in sorted({*self.history.years, *self.years}):
            found[year] = {name: own[0] for name, own in self._sums(year, span, rows).items()}
            if variant != "middle":
                people = self.pyramid(year, zones, variant).sum(axis=0)
                found[year][f"{variant} variant"] = people @ self._bands_in(span)
        return pd.DataFrame.from_dict(found, "index").rename_axis("year")

    def by_zone(
        self,
        year: int,
        span: Range | str = EVERY_AGE,
        variant: Variant = "middle",
        *,
        districts: "Mapping[str, str] | pd.Series[str] | None" = None,
    ) -> pd.DataFrame:
        """Count the people of some ages in each zone, or in each district if those are given.

        `districts` maps zones to any larger areas. The columns are `before` (at the launch),
        `count`, the middle variant's 80% interval as `low` and `high`, and `growth` in %.
        """
        labels = self.history.zones.rename("zone")
        if districts is not None:
            areas = pd.Series(districts).astype(str).rename(str)
            self._inside(areas.index)
            labels = pd.Index(areas.reindex(labels, fill_value=NO_DISTRICT), name=areas.name)
        rows, names = labels.factorize(sort=districts is not None)
        table = pd.DataFrame(self._sums(year, span, rows), pd.Index(names, name=labels.name))
        table["count"] = self._counts(year, span, rows, variant)
        table.insert(0, "before", self._counts(self.history.launch, span, rows))
        base = table["before"].where(table["before"] >= _MIN_FOR_GROWTH)
        return table.assign(growth=100 * (table["count"] / base - 1))

    def summary(self) -> str:
        """Describe the region's totals, the test on the history, and the assumptions."""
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
        record = ProjectionRecord(
            launch=history.launch,
            years=years,
            sexes=history.sexes,
            bands=history.bands,
            ceilings=dict(zip(history.zones[limited], ceilings[limited], strict=True)),
            is_tested=bool(self.backtest.hindcasts),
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

    def _bands_in(self, span: Range | str) -> Bools:
        """Mark the bands that make up a range of ages. One that cuts a band is refused."""
        found = parse_range(span) if isinstance(span, str) else span
        if not isinstance(found, Range):
            remedy = 'Write it as "5-19" or "75+".'
            raise InputError(Problem(f"{span!r} is not a range of ages.", remedy))
        shares = ages.within([found], len(self.history.bands))[:, 0].round(9)
        if (cut := shares % 1 > 0).any():
            cause = f"The projection does not divide the ages {self.history.bands[cut.argmax()]}."
            remedy = "Ask for whole bands, or make the year's population and estimate from that."
            raise InputError(Problem(cause, remedy))
        return np.asarray(shares > 0)

    def _counts(
        self, year: int, span: Range | str, rows: Ints, variant: Variant = "middle"
    ) -> Floats:
        """Add up some ages over groups of zones. `rows` gives each zone its group, or -1."""
        by_zone = self.people(year, variant).sum(axis=1) @ self._bands_in(span)
        return sum_rows(by_zone, rows, max(rows.max(), 0) + 1)

    def _sums(self, year: int, span: Range | str, rows: Ints) -> dict[str, Floats]:
        """Return `_counts` with the `low` and `high` ends of their intervals."""
        count, ahead = self._counts(year, span, rows), year - self.history.launch
        margin = np.zeros_like(count)
        if ahead > 0:
            parts = (people := self.people(year)) * self._bands_in(span)
            margin = self.uncertainty.of_sums(people, ahead, parts, rows, len(count))
        high = np.clip(sum_rows(self.plans.ceilings, rows, len(count)), count, count + margin)
        return {"count": count, "low": np.maximum(count - margin, 0), "high": high}

    def _cells(self, year: int) -> pd.DataFrame:
        people = self.people(year)
        margin = self.uncertainty.of_cells(people, year - self.history.launch)
        columns = {"count": people, "low": np.maximum(people - margin, 0), "high": people + margin}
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
    """Round so that the region keeps each cell's total, and each zone nearly keeps its own.

    Zones are the first axis. In each cell, the zones that have lost most so far are rounded up.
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
    check_replaceable(out, _NAMES, RECORD_FILE, inputs, "projection")
