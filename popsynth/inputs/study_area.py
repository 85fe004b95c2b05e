"""The study area: the part of the files' zones that a study is about."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Ints
from popsynth.core.geography import Geography
from popsynth.core.pool import codes
from popsynth.core.zone_codes import match_codes
from popsynth.core.zone_matching import locate, select_zones
from popsynth.errors import InputError, Problem, listing
from popsynth.inputs.controls.raw import RawControl

_MAX_OFFERED = 300
_SETTING = "geography.only"


def study_area(
    names: Sequence[str], zones: pd.DataFrame, tables: Mapping[RawControl, Ints]
) -> Bools:
    """Mark the smallest zones in the named places. `tables` give their zones in each control."""
    inside = np.zeros(len(zones), bool)
    for name in names:
        found = _by_code(name, zones)
        for table, own in tables.items() if found is None else ():
            if (found := _by_name(name, table, own)) is not None:
                break
        if found is None:
            known = listing((f"{level} {zones[level].iloc[0]}" for level in zones.columns), most=5)
            cause = f'The study area is "{name}", which neither the crosswalk nor a control has.'
            remedy = f"Give a zone's code or name{known and f', such as {known}'}."
            raise InputError(Problem(cause, remedy, setting=_SETTING))
        inside |= found
    return inside


def wider_zones(geography: Geography | None) -> list[str]:
    """List study areas to offer, as `LEVEL=ZONE`, from each level that has few zones."""
    levels = geography.zones.items() if geography else ()
    few = ((name, own.cat.categories) for name, own in levels if 1 < own.nunique() <= _MAX_OFFERED)
    widest_first = sorted(few, key=lambda own: len(own[1]))
    return [f"{name}={zone}" for name, zones in widest_first for zone in zones]


def _by_code(name: str, zones: pd.DataFrame) -> Bools | None:
    """Find a zone by its code or as `LEVEL=ZONE`, also on a level that longer codes imply."""
    level, _, code = (part.strip() for part in name.rpartition("="))
    try:
        found = select_zones(Geography(zones, np.ones(len(zones))), [code], level or None)
    except InputError:
        location = None if level or zones.columns.empty else locate(zones, [code], least=0)
        return location.label_of_zone >= 0 if location and location.match.matched else None
    levels = [own for own in zones.columns if code in zones[own].cat.categories]
    if not level and any(not np.array_equal(zones[own] == code, found) for own in levels):
        cause = f'The study area "{code}" is a zone of each of {listing(levels)}.'
        raise InputError(Problem(cause, f'Write it as "{levels[0]}={code}".', setting=_SETTING))
    return found


def _by_name(name: str, table: RawControl, own: Ints) -> Bools | None:
    """Find a zone by a name in a control, or part of one: `Tract 1; Salt Lake County; Utah`."""
    rows = table.rows.drop_duplicates(table.zone)
    for column in rows.columns.drop([key for key in (table.zone, table.year) if key]):
        parts = rows[column].astype(str).str.split(r"\s*[;,]\s*", regex=True)
        whole = parts.set_axis(codes(rows[str(table.zone)])).explode()
        known = whole.unique().tolist()
        if (at := match_codes([name], known).positions[0]) >= 0:
            return np.isin(own, whole.index[whole == known[at]])
    return None
