"""Reading a survey or a zonal table as a reference, and laying it over a run's zones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import Floats, Ints, group_rows
from popsynth.core.geography import Geography
from popsynth.core.names import normalize_name
from popsynth.core.pool import Pool, attribute_named, codes, weighted_shares
from popsynth.core.schema import ColumnSettings, Unit
from popsynth.core.zone_matching import locate
from popsynth.errors import InputError, Key, Problem, Remedy, Severity, blaming, listing
from popsynth.inputs.areas import stem
from popsynth.inputs.binding import read_alone
from popsynth.inputs.controls.matching import match_dimension, suggest
from popsynth.inputs.controls.raw import SEEMS_SHARES, RawControl, add_up_as_shares
from popsynth.inputs.controls.title import doubtful_title
from popsynth.inputs.sample.membership import looks_like_id
from popsynth.inputs.sample.read import open_sources, read_sample
from popsynth.inputs.sample.survey_file import SHEETS
from popsynth.inputs.sample.weights import looks_like_weight
from popsynth.run import Run
from popsynth.study.references import ReferenceSettings
from popsynth.study.sections import ControlSettings, SampleSettings
from popsynth.tables.frames import is_same_table
from popsynth.tables.marginals import Known, Marginals, read_marginals
from popsynth.tables.read import read_table
from popsynth.tables.words import A_YEAR
from popsynth.validation.merging import in_sample_bands, with_merges
from popsynth.validation.reference import DATED, Reference, Zoning

_MAX_LABELS = 200
_SHARED_SETTINGS: tuple[Key, ...] = (
    ("sample", "weight"),
    *(("controls", 0, name) for name in ("layout", "attributes", "where")),
)
"""The settings of a sample or a control that a reference has too."""
Places = dict[str, "pd.Series[str]"]
"""For each column of zones or years, where each of a reference's rows lies."""


def read_reference(settings: ReferenceSettings, run: Run) -> Reference:
    """Read a survey or a table, and match it to the run's attributes and zones.

    Errors in matching categories are kept in its `problems`, for the planner to correct.
    """
    kind = kind_of(settings, run)
    problems: list[Problem] = []
    if settings.kind is None:
        cause = f"It was read as a {'survey' if kind == 'survey' else 'table of counts'}."
        problems.append(Problem(cause, file=settings.file.name, severity="note"))
    matched: dict[str, str] = {}
    try:
        if kind == "survey":
            pool, places, is_public = _survey(settings, run, matched, problems)
        else:
            (pool, places), is_public = _table(settings, run, matched, problems), True
    except InputError as error:
        raise InputError(*map(_readdressed, error.problems)) from None
    problems = list(map(_readdressed, problems))
    notes = (
        f"Its {name} was matched to the sample's {own}." for name, own in matched.items() if own
    )
    problems += (Problem(note, file=settings.file.name, severity="note") for note in notes)
    if _is_input(settings, run):
        cause = "This run was made from the same file, so agreeing with it proves little."
        problems.append(
            Problem(cause, "Use data that was held back.", settings.file.name, "", "warning")
        )
    if not pool.attributes:
        cause = "None of its columns is an attribute of the sample."
        remedy = f"Name them as the sample does: {listing(run.sample.attributes)}."
        raise InputError(Problem(cause, remedy, settings.file.name))
    reference = Reference(settings.name, kind, pool, problems=tuple(problems), columns=matched)
    reference = replace(reference, is_confidential=not (is_public or run.study.simulated))
    if settings.where:
        with blaming(settings.file.name):
            where = _on_sample(settings.where, reference.units[0], run)
        reference = replace(reference, where=where)
    return with_merges(placed(reference, places, settings, run.geography), settings, run)


def _on_sample(condition: str, unit: Unit, run: Run) -> str:
    """The condition in the sample's own column names, or an `InputError`."""

    def own(column: expressions.Column) -> expressions.Column:
        name = attribute_named(run.sample, column.name)
        if not name and _level(column.name, run):
            cause = f"Its condition names {column.name}, which is a level of zones."
            remedy = "Give the one zone that it describes instead, or add a column of zones to it."
            raise InputError(Problem(cause, remedy, setting="references.zone"))
        if not name or run.sample.unit_of([name]) not in (unit, "households"):
            raise InputError(Problem(f"The sample's {unit} have no attribute {column.name}."))
        return column._replace(name=name)

    condition = expressions.renamed(condition, own)
    frame = run.sample.frame(expressions.columns(condition), unit)
    expressions.evaluate(condition, frame, run.sample.spellings)
    return condition


def _is_input(settings: ReferenceSettings, run: Run) -> bool:
    sample = run.study.sample
    used = [sample.persons, sample.households, *(each.file for each in run.study.controls)]
    return any(is_same_table(settings.file, table) for table in used)


def kind_of(settings: ReferenceSettings, run: Run) -> Literal["survey", "table"]:
    """Tell a table from a survey. A table has figures, and no two rows with the same labels."""
    if settings.kind or settings.households or settings.weight is not None:
        return settings.kind or "survey"
    try:
        table = read_table(settings.file, prefer=SHEETS["persons"], sheet=settings.layout.sheet)
    except InputError:
        return "table"
    frame = table.frame.rename(columns=run.study.sample.rename)
    attributes = [name for name in frame.columns if attribute_named(run.sample, name)]
    others = [name for name in frame.columns.difference(attributes) if not _level(name, run)]
    if not attributes or "count" in map(normalize_name, others):
        return "table"
    figures = [
        name
        for name in others
        if name in table.frame and np.isfinite(table.numbers(name)).mean() > 0.5
    ]
    counts = [
        name for name in figures if not looks_like_weight(name) and not looks_like_id(frame[name])
    ]
    if not counts or any(map(looks_like_weight, figures)):
        return "survey"
    # The first of several figures may be the zone, under a name that the run does not use.
    keys = frame.columns.difference(counts[1:] or counts)
    return "survey" if frame.duplicated(list(keys)).any() else "table"


def marginals_of(settings: ReferenceSettings, run: Run) -> Marginals:
    known = Known(run.sample.schema, run.geography.zones)
    return read_marginals(settings.file, settings.layout, known=known)


def _table(
    settings: ReferenceSettings, run: Run, matched: dict[str, str], problems: list[Problem]
) -> tuple[Pool, Places]:
    control = ControlSettings(**settings.model_dump(include={"file", "layout", "attributes"}))
    file = settings.file.name
    raw = read_alone(control, run.sample, run.geography, problems)
    if not settings.layout.scale and _holds_shares(raw):
        remedy = "Use a table of counts, or give it the scale 1 if these are counts."
        raise InputError(Problem(SEEMS_SHARES, remedy, file, setting="references.layout"))
    columns, used = {}, []
    for name, column in raw.labels.items():
        found = match_dimension(raw, str(name), run.sample, [])
        attribute = "" if found.attribute in columns else found.attribute or ""
        if attribute:
            columns[attribute] = in_sample_bands(column, run.sample.categories(attribute))
            used.append(found)
        matched |= {} if attribute == name else {str(name): attribute}
    if settings.where is None and run.sample.unit_of(list(columns)) == "persons":
        for asked in doubtful_title(raw, used, "persons", run.sample):
            answers = asked.remedies[0], raw.source.setting("It counts everyone", where="")
            raise InputError(replace(asked, setting="references.where", remedies=answers))
    places = {key: raw.rows[key].take(raw.row) for key in (raw.zone, raw.year) if key}
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(raw.values)))
    return _of_rows(frame, raw.values, run), places


def _holds_shares(raw: RawControl) -> bool:
    """Whether it gives shares for several zones, which would make them all weigh the same."""
    is_whole = add_up_as_shares(raw.row, np.nan_to_num(raw.values))
    return len(raw.rows) > 1 and (raw.is_percent or is_whole)


def _survey(
    settings: ReferenceSettings, run: Run, matched: dict[str, str], problems: list[Problem]
) -> tuple[Pool, Places, bool]:
    """Read a survey: its pool, its rows' zones, and whether it is a known public-use file."""
    levels = [*run.geography.column_names, run.study.geography.sample_column or ""]
    survey = read_sample(_read_as_sample(settings, run), [*run.sample.attributes, *levels])
    problems += [found for found in survey.problems if found.file]
    pool, places = survey.pool, {}
    for name in pool.attributes:
        if level := _level(name, run):
            column = pool.frame([name], "persons")[name]
            places[level] = column.take(pool.starts[:-1])

    attributes = _attributes_of(pool, settings, run)
    matched |= {
        name: own
        for name, own in attributes.items()
        if own != name and (own or not _level(name, run))
    }

    def shared(frame: pd.DataFrame) -> pd.DataFrame:
        names = {attributes[name]: name for name in frame.columns}
        columns = {
            ours: in_sample_bands(frame[name], run.sample.categories(ours))
            for ours, name in names.items()
            if ours
        }
        return pd.DataFrame(columns, index=frame.index, copy=False)

    pool = replace(
        pool, households=shared(pool.households), persons=shared(pool.persons), meanings={}
    )
    if not pool.has_households:
        pool = replace(_of_rows(pool.persons, pool.weights, run), donors=pool.donors)
    return pool, places, bool(survey.settings.public)


def _attributes_of(survey: Pool, settings: ReferenceSettings, run: Run) -> dict[str, str]:
    """Each column's attribute: as stated, by its name, or by its labels as a control's is."""
    found = {
        name: attribute_named(run.sample, settings.attributes.get(name, name)) or ""
        for name in survey.attributes
    }
    for name in survey.attributes:
        is_open = not (found[name] or name in settings.attributes or _level(name, run))
        if is_open and len(survey.categories(name)) <= _MAX_LABELS:
            offers = suggest(name, weighted_shares(survey, name), run.sample)
            safe = [own for own in offers if own.is_safe and own.attribute not in found.values()]
            named = [own for own in safe if own.by_name]
            found[name] = sure[0].attribute if len(sure := named or safe) == 1 else ""
    return found


def _readdressed(problem: Problem) -> Problem:
    """Point a problem found by the sample's or controls' reader at the reference's settings."""
    fields, key = ReferenceSettings.model_fields, problem.setting.partition(".")[2]
    remedies = []
    for remedy in problem.remedies:
        edits = {
            ("references", *own[len(section) :]): value
            for own, value in remedy.edits.items()
            for *section, name in _SHARED_SETTINGS
            if own[: len(section) + 1] == (*section, name)
        }
        if len(edits) == len(remedy.edits):
            remedies.append(replace(remedy, edits=edits))
    setting = f"references.{key}" if key.partition(".")[0] in fields else ""
    return replace(problem, setting=setting, remedies=tuple(remedies))


def answered(settings: ReferenceSettings, remedy: Remedy) -> ReferenceSettings:
    """Apply the planner's answer to a reference's settings."""
    return replace(remedy, edits={key[1:]: to for key, to in remedy.edits.items()}).applied(
        settings
    )


def _read_as_sample(settings: ReferenceSettings, run: Run) -> SampleSettings:
    """The sample's own settings, as far as the survey has the columns that they name."""
    own = run.study.sample
    files = SampleSettings(
        persons=settings.file,
        households=settings.households,
        rename=own.rename,
        recognize=own.recognize,
        every_attribute=True,
        encoding=settings.layout.encoding,
        decimal=settings.layout.decimal or own.decimal,
    )
    sources = [source for source in open_sources(files, []) if source]
    columns = {name: source.frame[name] for source in sources for name in source.frame.columns}

    def kept(name: str | None) -> str | None:
        return name if name in columns else None

    def met(expression: str | None) -> str | None:
        return (
            expression
            if expression and set(expressions.columns(expression)) <= {*columns}
            else None
        )

    housed = bool(settings.households or (kept(own.household_id) and not own.households))
    changes: dict[str, Any] = {
        "weight": kept(own.weight) if settings.weight is None else settings.weight,
        "columns": {
            name: ColumnSettings(missing=stated.missing, labels=stated.labels)
            for name, stated in own.columns.items()
            if name in columns
        },
        "keep_persons": met(own.keep_persons),
        "compute": {name: text for name, text in own.compute.items() if met(text)},
        "bands": {
            name: starts
            for name, starts in own.bands.items()
            if any(name in s.frame and np.isfinite(s.numbers(name)).mean() > 0.5 for s in sources)
        },
        "merge": {
            name: {
                new: list(columns[name].cat.categories.intersection(olds))
                for new, olds in merges.items()
            }
            for name, merges in own.merge.items()
            if name in columns and name not in own.bands
        },
    }
    if housed:
        changes |= {
            "household_id": kept(own.household_id),
            "person_weight": kept(own.person_weight),
            "persons_only": own.persons_only,
            "keep_households": met(own.keep_households),
            "group_quarters": met(own.group_quarters),
            "derive": {
                name: rule
                for name, rule in own.derive.items()
                if kept(rule.of) == rule.of and met(rule.where) == rule.where and not kept(name)
            },
        }
    return files.model_copy(update=changes)


def _level(column: str, run: Run) -> str | None:
    """The level that a column is named for."""
    if normalize_name(column) == normalize_name(run.study.geography.sample_column or ""):
        return run.geography.sample_area
    return next(
        (level for level in run.geography.column_names if stem(level) == stem(column)), None
    )


def _of_rows(frame: pd.DataFrame, weights: Floats, run: Run) -> Pool:
    """Make a pool of these rows. With only household attributes, each is a household."""
    if run.sample.unit_of(list(frame.columns)) == "persons":
        return Pool.of_persons(frame, weights)
    return Pool(
        frame, pd.DataFrame(), np.zeros(len(frame), int), weights, np.ones(len(frame), bool)
    )


def placed(
    reference: Reference,
    columns: Mapping[str, "pd.Series[str]"],
    settings: ReferenceSettings,
    geography: Geography,
) -> Reference:
    """The part of the reference that lies in the run's zones. `columns` hold candidates' places."""
    problems, file, known = list(reference.problems), settings.file.name, geography.columns
    found: dict[str, Ints] = {}
    for name, column in columns.items():
        location = locate(known, column.cat.categories.tolist(), name)
        if location and location.level and location.match.matched:
            own = np.append(np.zeros(len(location.column.cat.categories), int), -1)
            own[codes(location.column)] = codes(known[location.level])
            found[location.level] = own[location.match.positions][codes(column)]
        else:
            labels = listing(column.cat.categories, most=3)
            cause = f"Its {name} ({labels}) is no level of this run, so that column was not used."
            problems.append(Problem(cause, file=file, severity="warning"))
    if whole := _whole_file(settings, geography, list(found), problems):
        found[whole[0]] = np.full(len(reference.pool), whole[1])
    is_dated = geography.years is not None and geography.years.name in found
    if not is_dated and len(years := geography.by_year()) > 1:
        cause, setting = f"This run has the years {listing(years)}", DATED
        if reference.kind == "table":
            remedy = "Choose the one that the table describes."
            raise InputError(Problem(f"{cause}.", remedy, file, setting=setting))
        cause += ", and the survey is compared with all of them together."
        remedy = "Choose its year if it has one."
        problems.append(Problem(cause, remedy, file, severity="warning", setting=setting))
    if not found:
        return replace(reference, problems=tuple(problems))
    levels = [level for level in geography.levels if level in found]
    zoning = Zoning.of(geography if is_dated else replace(geography, years=None), levels)
    both = [np.append(codes(known[name]), own) + 1 for name, own in found.items()]
    groups, _ = group_rows(both, len(geography) + len(reference.pool))
    row_of_group = np.full(groups.max() + 1, -1)
    row_of_group[groups[: len(geography)]] = zoning.row_of_zone
    rows = row_of_group[groups[len(geography) :]]
    problems += _gaps(rows, reference, zoning.zones, file)
    reference = replace(reference, zoning=zoning, rows=rows, problems=tuple(problems))
    # A zone with a suppressed cell has no known shares.
    return reference.within(np.setdiff1d(rows[rows >= 0], rows[np.isnan(reference.pool.weights)]))


def _whole_file(
    settings: ReferenceSettings, geography: Geography, known: list[str], problems: list[Problem]
) -> tuple[str, int] | None:
    """The level and code of the one zone or year that the file describes, if that is known."""
    zones, file = geography.columns, settings.file.name
    levels = [level for level in reversed(zones.columns) if level not in known]
    if settings.zone is None:
        levels = [level for level in levels if level not in geography.levels]
    for label in A_YEAR.findall(file) if settings.zone is None else [settings.zone]:
        for level in levels:
            if label in zones[level].cat.categories:
                cause = f"It is compared with {level} {label} alone."
                problems.append(Problem(cause, file=file, severity="note"))
                return level, zones[level].cat.categories.tolist().index(label)
    if settings.zone:
        cause = f"It describes {settings.zone}, which is no year or zone of this run."
        remedy = "It is compared with the whole run, so some of the difference may be real change."
        problems.append(Problem(cause, remedy, file, severity="warning", setting=DATED))
    return None


def _gaps(rows: Ints, reference: Reference, zones: tuple[str, ...], file: str) -> list[Problem]:
    """Report the zones that only the reference or only the run covers."""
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
