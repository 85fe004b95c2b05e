"""Finding a control's zones in the crosswalk or, with none, among the other controls' zones."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from popsynth.controls.figures import HEADS, Figures
from popsynth.errors import Problem, listing
from popsynth.geography.levels import Location, at_level, level_named, locate
from popsynth.geography.parts import in_own_state, locate_parts, namesakes
from popsynth.pool import codes


def _name(table: Figures) -> str:
    """What the table or the study calls its level."""
    unnamed = table.zone in (HEADS, "row")
    return table.source.settings.level or ("zone" if unnamed else str(table.zone))


def zone_labels(table: Figures) -> list[str]:
    return table.rows[str(table.zone)].cat.categories.tolist()


def _parts(table: Figures) -> pd.DataFrame:
    return table.rows.drop_duplicates(table.zone)[list(table.parts)].reset_index(drop=True)


def zones_of_controls(tables: Sequence[Figures]) -> pd.DataFrame:
    """The zones of the table that has most, in all its files, with any joined parts.

    A zone that only some other table has may be one of these under another name, so it is left
    for `locate_table` to refuse.
    """
    if not tables:
        return pd.DataFrame(index=pd.RangeIndex(1))
    finest, known = max(map(_united, by_subject(tables)), key=lambda united: len(united[1]))
    level = _name(finest)
    parts = _parts(finest) if finest.is_joined else pd.DataFrame()
    zones = parts.astype(object).reindex(range(len(known)), fill_value="").astype("category")
    return zones.assign(**{level: pd.Categorical(known, known)})


def by_subject(tables: Iterable[Figures]) -> list[list[Figures]]:
    groups: dict[object, list[Figures]] = {}
    for table in tables:
        groups.setdefault(table.subject, []).append(table)
    return list(groups.values())


def _united(files: Sequence[Figures]) -> tuple[Figures, list[str]]:
    """The file with most zones, and those zones followed by the others' on that level."""
    finest = max(files, key=lambda table: len(zone_labels(table)))
    known = zone_labels(finest)
    for table in (table for table in files if table is not finest):
        zones = pd.DataFrame({_name(finest): pd.Categorical(known, known)})
        location = locate(zones, _name(table), zone_labels(table))
        if location and location.level and not location.how:
            known = [*known, *np.array(zone_labels(table), object)[location.match.positions < 0]]
    return finest, known


def _best_location(table: Figures, zones: pd.DataFrame) -> Location | None:
    """By its zone codes or, if some of those are not found, by its zones' other names."""
    labels = zone_labels(table)
    best = locate(zones, _name(table), labels)
    stated = level_named(zones, table.source.settings.level or "")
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
            other = locate(zones, name, names.tolist())
            if other and (best is None or other.fit[0] > best.fit[0]):
                best = other._replace(how=other.how or f"by their {name}")
    return best


def _is_closer(joint: Location | None, alone: Location | None) -> bool:
    """Whether a zone's parts tell a table's zones apart, and more zones than its code does."""
    if joint is None:
        return False
    paired = joint.match.positions[joint.match.positions >= 0]
    others = len(alone.column.cat.categories) if alone and alone.match.matched else 0
    return 0 < len(paired) == len(np.unique(paired)) and len(joint.column.cat.categories) > others


def locate_table(
    table: Figures, zones: pd.DataFrame, has_crosswalk: bool, problems: list[Problem]
) -> Location | None:
    """The table's location, with a note on how it was found and errors for what was not."""
    source, column, labels = table.source, str(table.zone), np.array(zone_labels(table), object)
    location = _best_location(table, zones)
    location = location and in_own_state(location, zones, _parts(table))
    known = "the crosswalk" if has_crosswalk else "the other controls"
    if location is None or not location.match.matched:
        examples = listing((f"{level} {zones[level].iloc[0]}" for level in zones.columns), most=5)
        cause = f"Its zones, such as {column} {labels[0]}, are not those of {known} ({examples})."
        remedy = "Add them as a column to the crosswalk."
        remedy = remedy if has_crosswalk else "Add a crosswalk, or spell them alike."
        likely = (n for n in zones.columns if at_level(zones, n, zone_labels(table)).fit[0] >= 0.5)
        choices = [source.setting(f"They are zones of {level}", level=level) for level in likely]
        remedy += " If they are of one of those levels, give the table that level." * bool(choices)
        problems.append(source.finding(cause, remedy, *choices, place=table.place(0)))
        return None
    used = np.isin(codes(location.column), location.match.positions)
    if location.level and (twin := namesakes(zones, location.level, used)):
        cause = (
            f"Its {column} {twin[0]} may be any of several in {known}, which differ in {twin[1]}."
        )
        problems.append(source.finding(cause, f"Add a column {twin[1]} to the table."))
    if ways := [*filter(None, [location.how]), *location.match.liberties]:
        level = location.level or "a level of their own"
        problems.append(source.note(f"Its zones were matched to {level}, {listing(ways)}."))
    elif location.level != _name(table) and location.level:
        problems.append(source.note(f"Its {column} was taken as the level {location.level}."))
    counts = np.bincount(codes(table.rows[column])[table.row], np.nan_to_num(np.abs(table.values)))
    lost = location.match.positions < 0
    if len(empty := labels[lost & (counts == 0)]):
        cause = f"{column} {listing(empty, most=3)} is empty and not in {known}, so it is left out."
        problems.append(source.note(cause))
    if len(missing := labels[lost & (counts > 0)]):
        problems.append(
            source.finding(
                f"{column} {listing(missing, most=5)} is not in {known}, with a count of "
                f"{counts[lost].sum():,.0f} in all.",
                "Add the zones to the crosswalk, or leave them out."
                if has_crosswalk
                else "Spell the zones alike, list them all in a crosswalk, or leave them out.",
                source.leaving_out("Leave these zones out", column, missing),
                place=table.place_of(column, missing[0]),
                zones=missing,
            )
        )
    return location


def new_level(table: Figures, zones: pd.DataFrame, location: Location) -> str:
    name = _name(table)
    if level_named(zones, name):
        name = f"{name}_{len(location.column.iloc[0])}"
    zones[name] = location.column
    return name
