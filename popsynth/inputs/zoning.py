"""Placing the controls' zones and years on the crosswalk, or making a crosswalk from them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, coded
from popsynth.core.geography import WHOLE, YEAR, Geography, dated, tidied
from popsynth.core.names import named
from popsynth.core.pool import codes
from popsynth.core.population import OWN_COLUMNS
from popsynth.core.zone_matching import (
    Location,
    at_level,
    in_own_state,
    locate,
    locate_parts,
    namesakes,
)
from popsynth.errors import InputError, Problem, listing
from popsynth.inputs.controls.raw import RawControl
from popsynth.inputs.controls.targets import Placement
from popsynth.inputs.crosswalk import MAX_ZONES
from popsynth.inputs.study_area import study_area
from popsynth.tables.words import HEADS

ZonesFrom = Literal["the crosswalk", "the other controls", "the run"]
"""Where the zones come from that a table's are looked for in."""
# What to do if none of a table's zones is found, and if some are not.
_REMEDIES: dict[ZonesFrom, tuple[str, str]] = {
    "the crosswalk": (
        "Add them as a column to the crosswalk.",
        "Add the zones to the crosswalk, or leave them out.",
    ),
    "the other controls": (
        "Add a crosswalk, or spell them alike.",
        "Spell the zones alike, list them all in a crosswalk, or leave them out.",
    ),
    "the run": ("Spell them as the run does.", "Spell them as the run does, or remove their rows."),
}


def _level_name(table: RawControl) -> str:
    """Return what the study, or else the table, calls the table's level."""
    unnamed = table.zone in (HEADS, "row")
    return table.source.settings.level or ("zone" if unnamed else str(table.zone))


def zone_labels(table: RawControl) -> list[str]:
    return table.rows[str(table.zone)].cat.categories.tolist()


def _parts(table: RawControl) -> pd.DataFrame:
    return table.rows.drop_duplicates(table.zone)[list(table.parts)].reset_index(drop=True)


def zones_of_controls(tables: Sequence[RawControl]) -> pd.DataFrame:
    """Make a crosswalk from the table that has most zones, which may come in several files.

    A zone that only another table has may be one of these misspelt, so `locate_table` refuses it.
    """
    if not tables:
        return pd.DataFrame(index=pd.RangeIndex(1))
    finest, known = max(map(_zones_of_files, by_subject(tables)), key=lambda united: len(united[1]))
    level = _level_name(finest)
    parts = _parts(finest) if finest.is_joined else pd.DataFrame()
    zones = parts.astype(object).reindex(range(len(known)), fill_value="").astype("category")
    return zones.assign(**{level: pd.Categorical(known, known)})


def by_subject(tables: Iterable[RawControl]) -> list[list[RawControl]]:
    groups: dict[object, list[RawControl]] = {}
    for table in tables:
        groups.setdefault(table.subject, []).append(table)
    return list(groups.values())


def _zones_of_files(files: Sequence[RawControl]) -> tuple[RawControl, list[str]]:
    """Return the file with most zones, and all the zones that the files have on its level."""
    finest = max(files, key=lambda table: len(zone_labels(table)))
    known = zone_labels(finest)
    for table in (table for table in files if table is not finest):
        zones = pd.DataFrame({_level_name(finest): pd.Categorical(known, known)})
        location = locate(zones, zone_labels(table), _level_name(table))
        if location and location.level and not location.how:
            known = [*known, *np.array(zone_labels(table), object)[location.match.positions < 0]]
    return finest, known


def _best_location(table: RawControl, zones: pd.DataFrame, least: float) -> Location | None:
    """Locate a table by its zone codes or, if some are not found, by its zones' names."""
    labels = zone_labels(table)
    best = locate(zones, labels, _level_name(table), least=least)
    stated = named(table.source.settings.level or "", zones.columns)
    if stated and not (best and best.level == stated):
        best = at_level(zones, stated, labels)
    if _is_closer(joint := locate_parts(zones, _parts(table)), best):
        return joint
    # One part alone might find a namesake of a zone that the crosswalk lacks.
    if stated or (table.is_joined and best and best.match.matched):
        return best
    for name in table.rows.columns.drop([key for key in (table.zone, table.year) if key]):
        names = table.rows.drop_duplicates(table.zone)[name]
        if (best is None or best.fit[0] < 1) and names.is_unique:
            other = locate(zones, names.tolist(), name)
            if other and (best is None or other.fit[0] > best.fit[0]):
                best = other._replace(how=other.how or f"by their {name}")
    return best


def _is_closer(joint: Location | None, alone: Location | None) -> bool:
    """Tell whether a zone's parts together identify it more finely than its code alone does."""
    if joint is None:
        return False
    paired = joint.match.positions[joint.match.positions >= 0]
    others = len(alone.column.cat.categories) if alone and alone.match.matched else 0
    return 0 < len(paired) == len(np.unique(paired)) and len(joint.column.cat.categories) > others


def locate_table(
    table: RawControl, zones: pd.DataFrame, known: ZonesFrom, problems: list[Problem]
) -> Location | None:
    """Find a table's zones, with a note on how and an error for any that are not found."""
    source, column, labels = table.source, str(table.zone), np.array(zone_labels(table), object)
    # A table for a finished run may well be of only a few of its zones.
    location = _best_location(table, zones, 0 if known == "the run" else 0.9)
    location = location and in_own_state(location, zones, _parts(table))
    if_all_lost, if_some_lost = _REMEDIES[known]
    if location is None or not location.match.matched:
        examples = listing((f"{level} {zones[level].iloc[0]}" for level in zones.columns), most=5)
        cause = f"Its zones, such as {column} {labels[0]}, are not those of {known} ({examples})."
        likely = (n for n in zones.columns if at_level(zones, n, zone_labels(table)).fit[0] >= 0.5)
        choices = [source.setting(f"They are zones of {level}", level=level) for level in likely]
        hint = " If they are of one of those levels, give the table that level." if choices else ""
        problems.append(source.problem(cause, if_all_lost + hint, *choices, place=table.place(0)))
        return None
    used = np.isin(codes(location.column), location.match.positions)
    if location.level and (twin := namesakes(zones, location.level, used)):
        cause = (
            f"Its {column} {twin[0]} may be any of several in {known}, which differ in {twin[1]}."
        )
        problems.append(source.problem(cause, f"Add a column {twin[1]} to the table."))
    if ways := [*filter(None, [location.how]), *location.match.liberties]:
        level = location.level or "a level of their own"
        problems.append(source.note(f"Its zones were matched to {level}, {listing(ways)}."))
    elif location.level != _level_name(table) and location.level:
        problems.append(source.note(f"Its {column} was taken as the level {location.level}."))
    counts = np.bincount(codes(table.rows[column])[table.row], np.nan_to_num(np.abs(table.values)))
    lost = location.match.positions < 0
    if len(empty := labels[lost & (counts == 0)]):
        cause = f"{column} {listing(empty, most=3)} is empty and not in {known}, so it is left out."
        problems.append(source.note(cause))
    if len(missing := labels[lost & (counts > 0)]):
        size = "" if table.year else f", with a count of {counts[lost].sum():,.0f} in all"
        problems.append(
            source.problem(
                f"{column} {listing(missing, most=5)} is not in {known}{size}.",
                if_some_lost,
                source.leaving_out("Leave these zones out", column, missing),
                place=table.place_of(column, missing[0]),
                zones=missing,
            )
        )
    return location


def new_level(table: RawControl, zones: pd.DataFrame, location: Location) -> str:
    name = _level_name(table)
    if named(name, zones.columns):
        name = f"{name}_{len(location.column.iloc[0])}"
    zones[name] = location.column
    return name


class PlacedTables(NamedTuple):
    geography: Geography
    placements: dict[RawControl, Placement]
    """A table whose zones could not be found has none."""


class _OnLevel(NamedTuple):
    """A table's level and zones, before the zones are repeated for each year."""

    level: str | None
    """None for a table of the whole study area."""
    own: Ints
    """For each smallest zone, the position of its code among the table's zones, or -1."""


def zoning_of(
    tables: Sequence[RawControl],
    crosswalk: Geography | None,
    problems: list[Problem],
    only: Sequence[str] = (),
) -> PlacedTables:
    """Place the tables on the zones that they reach, once for each target year.

    If `only` names a study area, the zones are cut down to it.
    """
    zoned = [table for table in tables if table.zone]
    zones = crosswalk.zones.copy(deep=False) if crosswalk else zones_of_controls(zoned)
    shares = crosswalk.shares if crosswalk else np.ones(len(zones))
    everywhere = _OnLevel(None, np.zeros(len(zones), np.int64))
    found = {table: everywhere for table in tables if not table.zone}
    known: ZonesFrom = "the crosswalk" if crosswalk else "the other controls"
    findings: dict[RawControl, list[Problem]] = {table: [] for table in zoned}
    for table in zoned:
        if location := locate_table(table, zones, known, findings[table]):
            level = location.level or new_level(table, zones, location)
            found[table] = _OnLevel(level, location.label_of_zone)
    if only and len(found) == len(tables):
        inside = study_area(only, zones, {table: found[table].own for table in zoned})
        found = _within(inside, found, findings)
        zones, shares = tidied(zones[inside]), shares[inside]
        tables, zoned = list(found), [table for table in found if table.zone]
    problems += chain(*findings.values())
    kept = np.arange(len(zones))
    if zoned and len(found) == len(tables):
        kept = np.flatnonzero(np.any([found[table].own >= 0 for table in zoned], axis=0))
    if len(kept) < len(zones):
        dropped = zones[_finest_first(zones, set())[0]].drop(kept)
        cause = f"{len(dropped):,} rows of the crosswalk are in no control and are left out: "
        problems.append(Problem(f"{cause}{listing(dropped, most=3)}.", severity="note"))
    zones = tidied(zones.take(kept))
    zones = zones[_finest_first(zones, {level for level, _ in found.values()})]
    found = {table: _OnLevel(level, own[kept]) for table, (level, own) in found.items()}
    problems += _check_levels(zones, shares[kept])
    for table, (name, own) in found.items():
        if name and len(absent := zones[name][own < 0].unique()):
            cause = f"It lacks {len(absent):,} of the zones of {name}: {listing(absent, most=3)}."
            remedy = "They are taken as unknown, not as empty. If they are empty, add rows of 0."
            problems.append(table.source.problem(cause, remedy, severity="warning", zones=absent))
    return _by_year(Geography(zones, shares[kept]), found, problems)


def _within(
    inside: Bools, found: dict[RawControl, _OnLevel], findings: dict[RawControl, list[Problem]]
) -> dict[RawControl, _OnLevel]:
    """Keep the tables that have a zone in the study area, and cut them down to it."""
    cut = {t: _cut(t, own, inside, findings[t]) if t.zone else own for t, own in found.items()}
    kept = {
        t: _OnLevel(level, own[inside]) for t, (level, own) in cut.items() if own[inside].max() >= 0
    }
    if not any(table.zone for table in kept):
        cause = "No control has a zone that lies within the study area."
        raise InputError(Problem(cause, "Choose a wider area.", setting="geography.only"))
    return kept


def _cut(table: RawControl, found: _OnLevel, inside: Bools, findings: list[Problem]) -> _OnLevel:
    """Drop the table's zones that reach beyond the study area, since they count outsiders too."""
    own = found.own
    if (own[inside] >= 0).all():
        # It has the whole area, so zones that the crosswalk lacks lie outside.
        findings[:] = [problem for problem in findings if not problem.zones]
    if len(split := np.intersect1d(own[inside & (own >= 0)], own[~inside])):
        names = listing(np.array(zone_labels(table))[split], most=3)
        cause = f"{table.zone} {names} reaches beyond the study area, so its counts are not used."
        findings.append(table.source.problem(cause, severity="warning"))
    return found._replace(own=np.where(np.isin(own, split), -1, own))


def _check_levels(zones: pd.DataFrame, shares: Floats) -> Iterator[Problem]:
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
            remedy = "To split it otherwise, add a column of shares."
            yield Problem(cause, remedy, severity="warning")


def _finest_first(zones: pd.DataFrame, controlled: set[str | None]) -> list[str]:
    return sorted(zones.columns, key=lambda n: (-len(zones[n].cat.categories), n not in controlled))


def _by_year(
    geography: Geography, found: dict[RawControl, _OnLevel], problems: list[Problem]
) -> PlacedTables:
    """Repeat the zones for each target year. A table with no year holds for all of them."""
    years = sorted({year for table in found for year in table.years})
    count, repeats = len(geography), max(len(years), 1)
    if count * repeats > MAX_ZONES:
        cause = f"The study has {count * repeats:,} zones over all its years. "
        raise InputError(Problem(f"{cause}The limit is {MAX_ZONES:,}.", "Split it into several."))
    name = next((table.year for table in found if table.year), None)
    name = YEAR if name == HEADS else name
    if name:
        geography = geography.take(np.tile(np.arange(count), repeats))
        dates = pd.Series(coded(np.repeat(np.arange(repeats), count), pd.Index(years)), name=name)
        zones = geography.zones.drop(columns=name, errors="ignore")
        geography = replace(geography, zones=zones, years=dates)
        cause = f"Each zone gets a population for each {name}: {listing(years)}."
        problems.append(Problem(cause, severity="note"))
        problems += _lacking_years(found, years)
    placements = {
        table: _placement(table, level, np.tile(own, repeats), geography)
        for table, (level, own) in found.items()
    }
    return PlacedTables(geography, placements)


def place_table(
    table: RawControl, geography: Geography, problems: list[Problem]
) -> Placement | None:
    """Place a table that has no years on a geography that is already settled, as a run's is."""
    if not table.zone:
        return _placement(table, None, np.zeros(len(geography), np.int64), geography)
    zones = geography.zones.copy(deep=False)
    if (location := locate_table(table, zones, "the run", problems)) is None:
        return None
    level = location.level or new_level(table, zones, location)
    return _placement(table, level, location.label_of_zone, replace(geography, zones=zones))


def _placement(table: RawControl, level: str | None, own: Ints, geography: Geography) -> Placement:
    """Place a table, given the position among its zones (`own`) of each row of the geography."""
    groups, labels = geography.rows_by([level])
    years = geography.year_labels
    year = 0 if geography.years is None else pd.Index(years).get_indexer(pd.Index(geography.years))
    origins = np.full(len(labels), -1)
    origins[groups] = _rows_by_year(table, years)[year, own]
    used = origins >= 0
    row_of_zone = np.where(used, np.cumsum(used) - 1, -1)[groups]
    zones = tuple(np.array(labels, object)[used])
    return Placement(level or WHOLE, zones, row_of_zone, origins[used])


def _lacking_years(tables: Iterable[RawControl], years: list[str]) -> Iterator[Problem]:
    remedy = "It does not control the population there. To have it do so, add those counts."
    for files in by_subject(tables):
        given = {year for table in files for year in table.years or years}
        for table in files:
            gaps = [year for year in years if year not in given]
            if table.zone and table.year:
                zones, own = zone_labels(table), sorted(table.years)
                lacking = np.argwhere(_rows_by_year(table, own)[:, :-1] < 0)
                gaps += [dated(zones[zone], own[year]) for year, zone in lacking.tolist()]
            if gaps:
                cause = f"It has no counts for {listing(gaps, most=4)}."
                yield table.source.problem(cause, remedy, severity="warning")


def _rows_by_year(table: RawControl, years: list[str]) -> Ints:
    """Return the table's row for each year and zone, or -1. The last column is for other zones."""
    zone = codes(table.rows[table.zone]) if table.zone else np.zeros(len(table.rows), int)
    rows = np.full((max(len(years), 1), int(zone.max()) + 2), -1)
    when = np.searchsorted(years, table.rows[table.year].tolist()) if table.year else slice(None)
    rows[when, zone] = np.arange(len(zone))
    return rows
