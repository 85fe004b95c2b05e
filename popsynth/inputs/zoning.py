"""Laying the controls' zones and years over the crosswalk, or making one from them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.arrays import Floats, Ints, coded
from popsynth.controls.cells import Placement
from popsynth.controls.figures import HEADS, YEAR, Figures
from popsynth.errors import InputError, Problem, listing
from popsynth.geography import WHOLE, Geography
from popsynth.geography.crosswalk import MOST_ZONES, tidied
from popsynth.inputs.locating import (
    by_subject,
    locate_table,
    new_level,
    zone_labels,
    zones_of_controls,
)
from popsynth.pool import codes
from popsynth.population import OWN_COLUMNS


@dataclass(frozen=True, eq=False)
class Zoning:
    geography: Geography
    year: str | None
    """The level of target years."""
    placements: dict[Figures, Placement]
    """A table whose zones could not be found has none."""


class _Found(NamedTuple):
    """Where a table lies, before its years are laid over the zones."""

    level: str | None
    """None for a table of the whole study area."""
    own: Ints
    """For each smallest zone, the position of its code among the table's zones, or -1."""


def zoning_of(
    tables: Sequence[Figures], crosswalk: Geography | None, problems: list[Problem]
) -> Zoning:
    """The zones that some control reaches, once for each target year, and each table's place."""
    zoned = [table for table in tables if table.zone]
    zones = crosswalk.zones.copy(deep=False) if crosswalk else zones_of_controls(zoned)
    shares = crosswalk.shares if crosswalk else np.ones(len(zones))
    everywhere = _Found(None, np.zeros(len(zones), np.int64))
    found = {table: everywhere for table in tables if not table.zone}
    for table in zoned:
        if location := locate_table(table, zones, crosswalk is not None, problems):
            level = location.level or new_level(table, zones, location)
            own = np.full(len(location.column.cat.categories) + 1, -1)
            own[location.match.positions] = np.arange(len(location.match.positions))
            found[table] = _Found(level, own[codes(location.column)])
    kept = np.arange(len(zones))
    if zoned and len(found) == len(tables):
        kept = np.flatnonzero(np.any([found[table].own >= 0 for table in zoned], axis=0))
    if len(kept) < len(zones):
        dropped = zones[_finest_first(zones, set())[0]].drop(kept)
        cause = f"{len(dropped):,} rows of the crosswalk are in no control and are left out: "
        problems.append(Problem(f"{cause}{listing(dropped, most=3)}.", severity="note"))
    zones = tidied(zones.take(kept))
    zones = zones[_finest_first(zones, {level for level, _ in found.values()})]
    found = {table: _Found(level, own[kept]) for table, (level, own) in found.items()}
    problems += _oddities(zones, shares[kept])
    for table, (name, own) in found.items():
        if name and len(absent := zones[name][own < 0].unique()):
            cause = f"It lacks {len(absent):,} of the zones of {name}: {listing(absent, most=3)}."
            remedy = "They are taken as unknown, not as empty. If they are empty, add rows of 0."
            problems.append(table.source.finding(cause, remedy, severity="warning", zones=absent))
    return _by_year(Geography(zones, shares[kept]), found, problems)


def _oddities(zones: pd.DataFrame, shares: Floats) -> Iterator[Problem]:
    for level in zones.columns:
        if level in OWN_COLUMNS:
            cause = f"A level cannot be called {level}, which is a column of the output."
            yield Problem(cause, "Rename that column of zones.")
        labels = zones[level].cat.categories.tolist()
        unpadded = {label.lstrip("0") for label in labels if label.startswith("0")} - {""}
        if twins := sorted(unpadded.intersection(labels)):
            cause = f"{level} has {listing(twins, most=3)} both with and without leading zeros."
            remedy = "They are taken as different zones. If they are one, spell them alike."
            yield Problem(cause, remedy, severity="warning")
        if blank := int((zones[level] == "").sum()):
            cause = f"The crosswalk gives no {level} in {blank:,} of its rows."
            yield Problem(cause, "No control on that level reaches them.", severity="warning")
    if len(zones.columns) and (shares == 1).all():
        finest = zones.iloc[:, 0]
        if len(twice := finest[finest.duplicated()].unique()):
            cause = f"{finest.name} {listing(twice, most=3)} is in several rows of the crosswalk, "
            cause += "and is split evenly between them where no control decides."
            yield Problem(
                cause, "To split it otherwise, add a column of shares.", severity="warning"
            )


def _finest_first(zones: pd.DataFrame, controlled: set[str | None]) -> list[str]:
    return sorted(zones.columns, key=lambda n: (-len(zones[n].cat.categories), n not in controlled))


def _by_year(geography: Geography, found: dict[Figures, _Found], problems: list[Problem]) -> Zoning:
    """Repeat the zones for each target year. A table with no year holds for all of them."""
    years = sorted({year for table in found for year in table.years})
    count, repeats = len(geography), max(len(years), 1)
    if count * repeats > MOST_ZONES:
        cause = f"The study has {count * repeats:,} zones over all its years. "
        raise InputError(Problem(f"{cause}The limit is {MOST_ZONES:,}.", "Split it into several."))
    name = next((table.year for table in found if table.year), None)
    name = YEAR if name == HEADS else name
    if name:
        zones = geography.zones.take(np.tile(np.arange(count), repeats)).reset_index(drop=True)
        zones[name] = coded(np.repeat(np.arange(repeats), count), pd.Index(years))
        geography = Geography(zones, np.tile(geography.shares, repeats))
        cause = f"Each zone gets a population for each {name}: {listing(years)}."
        problems.append(Problem(cause, severity="note"))
        problems += _lacking_years(found, years)
    placements = {}
    for table, (level, own) in found.items():
        groups, labels = geography.rows_by([level, name])
        origins = np.full(len(labels), -1)
        origins[groups] = _rows_by_year(table, years)[:, own].ravel()
        used = origins >= 0
        row_of_zone = np.where(used, np.cumsum(used) - 1, -1)[groups]
        names = tuple(np.array(labels, object)[used])
        placements[table] = Placement(level or WHOLE, names, row_of_zone, origins[used])
    return Zoning(geography, name, placements)


def _lacking_years(tables: Iterable[Figures], years: list[str]) -> Iterator[Problem]:
    remedy = "It does not control the population there. To have it do so, add those counts."
    for files in by_subject(tables):
        given = {year for table in files for year in table.years or years}
        for table in files:
            gaps = [year for year in years if year not in given]
            if table.zone and table.year:
                zones, own = zone_labels(table), sorted(table.years)
                lacking = np.argwhere(_rows_by_year(table, own)[:, :-1] < 0)
                gaps += [f"{zones[zone]} / {own[year]}" for year, zone in lacking.tolist()]
            if gaps:
                cause = f"It has no counts for {listing(gaps, most=4)}."
                yield table.source.finding(cause, remedy, severity="warning")


def _rows_by_year(table: Figures, years: list[str]) -> Ints:
    """Years x the table's zones: its row, or -1. A last column of -1 is for zones that it lacks."""
    zone = codes(table.rows[table.zone]) if table.zone else np.zeros(len(table.rows), int)
    rows = np.full((max(len(years), 1), int(zone.max()) + 2), -1)
    when = np.searchsorted(years, table.rows[table.year].tolist()) if table.year else slice(None)
    rows[when, zone] = np.arange(len(zone))
    return rows
