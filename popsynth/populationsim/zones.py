"""A project's crosswalk, cut down as PopulationSim cuts it."""

from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.errors import InputError, Problem, listing
from popsynth.geography.codes import match_codes
from popsynth.pool import codes
from popsynth.populationsim.folder import SETTINGS, ProjectFolder
from popsynth.populationsim.sources import Source
from popsynth.run.rows import write_frame


def zone_table(crosswalk: Source, levels: list[str]) -> pd.DataFrame:
    """The crosswalk's distinct rows, finest level first, under the project's names."""
    columns = {
        level: crosswalk.table.frame[crosswalk.column(level, SETTINGS, "geographies")]
        for level in reversed(levels)
    }
    return pd.DataFrame(columns).drop_duplicates()


def controlled(zones: pd.DataFrame, level: str, data: Source) -> pd.DataFrame:
    """The zones that the finest control file lists."""
    labels = zones[level].cat.categories
    matched = match_codes(list(labels), _listed(data, level)).positions >= 0
    if not matched.any():
        cause = f"None of its zones is in the crosswalk, whose {level} has {listing(labels)}."
        raise InputError(Problem(cause, "Use the same codes in both.", data.table.name))
    return zones[matched[codes(zones[level])]]


def strays(zones: pd.DataFrame, level: str, data: Source) -> list[str]:
    """The zones of a control file that are not among `zones`."""
    listed = _listed(data, level)
    positions = match_codes(listed, list(zones[level].unique())).positions
    return [listed[at] for at in np.flatnonzero(positions < 0)]


def saved(zones: pd.DataFrame, crosswalk: Source, folder: ProjectFolder) -> Path:
    path = folder.new_file(f"{crosswalk.path.name.partition('.')[0]}.csv")
    write_frame(zones, path)
    return path


def _listed(data: Source, level: str) -> list[str]:
    return list(data.table.frame[data.column(level, SETTINGS, "geographies")].unique())
