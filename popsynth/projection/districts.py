"""Finds the districts, or other larger areas, that a projection's zones lie in."""

import pandas as pd

from popsynth.core.geography import Geography
from popsynth.core.zone_matching import locate


def districts_of(zones: pd.Index, geography: Geography) -> dict[str, "pd.Series[str]"]:
    """Map the zones to their areas, for each level of the geography that they nest in.

    An area that also has other zones is marked, because its sum will be too low.
    """
    found = locate(geography.zones, zones.tolist(), least=0.5) if geography.levels else None
    if found is None:
        return {}
    zone, levels = pd.Series(found.label_of_zone), {}
    for level in geography.levels:
        areas = geography.zones[level].astype(str).reset_index(drop=True)
        areas = areas.mask(areas.isin(areas[zone < 0]), areas + " (in part)")
        of_zone = areas[zone >= 0].groupby(zone)
        if of_zone.nunique().max() == 1 and 1 < of_zone.first().nunique() < of_zone.ngroups:
            levels[level] = of_zone.first().rename(dict(enumerate(zones))).rename(level)
    return levels
