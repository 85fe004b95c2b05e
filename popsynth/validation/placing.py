"""Laying a reference's zones and years over a run's."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.arrays import Ints, group_rows
from popsynth.controls.figures import A_YEAR
from popsynth.controls.years import year_level
from popsynth.errors import InputError, Problem, Severity, listing
from popsynth.geography import Geography
from popsynth.geography.levels import locate
from popsynth.pool import codes
from popsynth.study.references import ReferenceSettings
from popsynth.validation.reference import Reference, Zoning


def placed(
    reference: Reference,
    columns: Mapping[str, "pd.Series[str]"],
    settings: ReferenceSettings,
    geography: Geography,
) -> Reference:
    """The part of the reference that lies in the run's zones. `columns` hold candidates' places."""
    problems, file = list(reference.problems), settings.file.name
    found: dict[str, Ints] = {}
    for name, column in columns.items():
        location = locate(geography.zones, name, column.cat.categories.tolist())
        if location and location.level and location.match.matched:
            own = np.append(np.zeros(len(location.column.cat.categories), int), -1)
            own[codes(location.column)] = codes(geography.zones[location.level])
            found[location.level] = own[location.match.positions][codes(column)]
        else:
            cause = (
                f"Its {name} ({listing(column.cat.categories, most=3)}) is no level of this run."
            )
            problems.append(Problem(cause, "It is added up over it.", file, severity="warning"))
    if whole := _whole_file(settings, geography, list(found), problems):
        found[whole[0]] = np.full(len(reference.pool), whole[1])
    if (
        (year := year_level(geography))
        and year not in found
        and geography.zones[year].nunique() > 1
    ):
        cause = f"This run has the years {listing(geography.zones[year].cat.categories)}"
        if reference.kind == "table":
            remedy = "Choose the one that the table describes, or set its zone in study.toml."
            raise InputError(Problem(f"{cause}.", remedy, file))
        cause += ", and the survey is compared with all of them together."
        problems.append(Problem(cause, "Choose its year if it has one.", file, severity="warning"))
    if not found:
        return replace(reference, problems=tuple(problems))

    levels = [level for level in geography.levels if level in found]
    row_of_zone, zones = geography.rows_by(levels)
    both = [np.append(codes(geography.zones[level]), found[level]) + 1 for level in levels]
    groups, _ = group_rows(both, len(geography) + len(reference.pool))
    row_of_group = np.full(groups.max() + 1, -1)
    row_of_group[groups[: len(geography)]] = row_of_zone
    rows = row_of_group[groups[len(geography) :]]
    problems += _gaps(rows, reference, zones, file)
    zoning = Zoning(" / ".join(levels), zones, row_of_zone)
    reference = replace(reference, zoning=zoning, rows=rows, problems=tuple(problems))
    # A zone with a suppressed cell has no known shares.
    known = np.setdiff1d(rows[rows >= 0], rows[np.isnan(reference.pool.weights)])
    return reference.within(known)


def _whole_file(
    settings: ReferenceSettings, geography: Geography, known: list[str], problems: list[Problem]
) -> tuple[str, int] | None:
    """The level and code of the zone that the settings, or a year in the file's name, give."""
    zones, file = geography.zones, settings.file.name
    levels = [level for level in reversed(geography.levels) if level not in known]
    if settings.zone is None:
        levels = [level for level in levels if level == year_level(geography)]
    for label in A_YEAR.findall(file) if settings.zone is None else [settings.zone]:
        for level in levels:
            if label in zones[level].cat.categories:
                cause = f"It is compared with {level} {label} alone."
                problems.append(Problem(cause, file=file, severity="note"))
                return level, zones[level].cat.categories.tolist().index(label)
    if settings.zone:
        cause = f"It describes {settings.zone}, which is no year or zone of this run."
        remedy = "Some of the difference may be real change."
        problems.append(Problem(cause, remedy, file, severity="warning"))
    return None


def _gaps(rows: Ints, reference: Reference, zones: tuple[str, ...], file: str) -> list[Problem]:
    """What the reference and the run do not both cover."""
    weights, causes = reference.pool.weights, dict[str, Severity]()
    if outside := np.nansum(weights[rows < 0]):
        share = outside / np.nansum(weights)
        causes[f"{share:.1%} of it lies outside this run's zones."] = "warning"
    if len(suppressed := np.unique(rows[np.isnan(weights) & (rows >= 0)])):
        causes[f"It has unknown cells in {listing(zones[row] for row in suppressed)}."] = "warning"
    absent = np.setdiff1d(np.arange(len(zones)), rows)
    if 0 < len(absent) < len(zones) - 1:
        causes[f"It has no rows for {listing((zones[row] for row in absent), most=3)}."] = "note"
    remedy = "That part is left out of the comparison."
    return [Problem(cause, remedy, file, severity=each) for cause, each in causes.items()]
