"""Reading the sample as its settings say, guessing what they leave open."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.members import derived
from popsynth.core.names import normalize_name
from popsynth.core.order import in_display_order
from popsynth.core.pool import PERSONAL, Pool, codes
from popsynth.core.population import OWN_COLUMNS
from popsynth.core.ranges import label_numbers
from popsynth.core.schema import ColumnSettings, Unit
from popsynth.core.words import SIZE_NAMES, role_named
from popsynth.errors import InputError, Problem, Remedy, collecting, listing, raise_errors
from popsynth.inputs.sample import shaping
from popsynth.inputs.sample.candidates import Candidates, households_with_members, lone_persons
from popsynth.inputs.sample.codebook import columns_of_codebooks, with_codebooks
from popsynth.inputs.sample.meanings import declared_columns, with_meanings
from popsynth.inputs.sample.membership import (
    HOUSEHOLD_ID_NAMES,
    MEMBER_NAMES,
    PERSON_ID_NAMES,
    looks_like_id,
)
from popsynth.inputs.sample.survey_file import SampleFile
from popsynth.inputs.sample.weights import (
    extreme_weights,
    looks_like_weight,
    possible_weights,
    weight_doubt,
)
from popsynth.study.sections import SampleSettings

Use = Literal["attribute", "weight", "id", "left out"]


@dataclass(frozen=True)
class FileColumn:
    name: str
    unit: Unit
    """Whom it describes in the files, which `persons_only` does not change."""
    use: Use


@dataclass(frozen=True, eq=False)
class Sample:
    pool: Pool
    settings: SampleSettings
    """With the weight, the household id, the attributes and their types and roles filled in."""
    columns: tuple[FileColumn, ...]
    problems: tuple[Problem, ...]
    wanted: tuple[str, ...] | None = None
    """The attributes that are kept whether or not a control needs them; None for all."""
    doubts: Mapping[str, Problem] = field(default_factory=dict)
    """The warning on each column that may be the weight, where none was found."""


def read_sample(
    settings: SampleSettings, needed: Collection[str] | None = None, *, roles: bool = False
) -> Sample:
    """Read and shape the sample. Columns named in `needed` are kept if it has them.

    With `needed`, columns that nothing uses may go unread, and so be absent from `Sample.columns`.
    `roles` also keeps every column that is named for a role.
    """
    problems: list[Problem] = []
    households, persons = open_sources(
        settings, problems, None if needed is None or roles else _columns_in_use(settings, needed)
    )
    return sample_from(households, persons, settings, problems, needed, roles=roles)[0]


def sample_from(
    households: SampleFile | None,
    persons: SampleFile,
    settings: SampleSettings,
    problems: list[Problem],
    needed: Collection[str] | None = None,
    *,
    roles: bool = False,
) -> tuple[Sample, Candidates]:
    """Make the sample from open files. Also return its candidates with all their columns."""
    files = [file for file in (households, persons) if file]
    if households is None and all(map(persons.has_sheet_of, get_args(Unit))):
        cause = "Its sheet of households is not in use."
        remedy = "Give the same file as the households too."
        both = Remedy("Use that sheet too", {("sample", "households"): settings.persons})
        warning = Problem(cause, remedy, persons.name, severity="warning", remedies=(both,))
        problems.append(replace(warning, setting="sample.households"))
    if idle := [old for old, new in settings.rename.items() if not any(f.find(new) for f in files)]:
        cause = f"The study renames {listing(idle)}, which the sample does not have."
        problems.append(Problem(cause, "Correct or remove it.", severity="warning"))
    given, settings = settings, with_codebooks(settings, files, problems)
    spellings, formulas = shaping.spellings_under(settings), dict(settings.compute)
    for file in files:
        file.frame, done = shaping.computed(file.frame, formulas, spellings)
        file.spellings, formulas = spellings, {n: f for n, f in formulas.items() if n not in done}
    if settings.keep_persons:
        persons.keep(persons.where(settings.keep_persons))
    if persons.frame.empty:
        linked = None
    elif households is None and not settings.household_id:
        linked = lone_persons(persons, settings)
    else:
        linked = households_with_members(households, persons, settings)
    if linked is None or len(linked.pool) == 0:
        remedy = "Check the weight column and any conditions on the rows to keep."
        raise InputError(Problem("No row of the sample is left.", remedy, persons.name))

    doubts = {}
    if settings.weight is None and not linked.chosen["weight"]:
        described = [*settings.columns, *settings.bands, *settings.merge, *settings.compute]
        found = ((n, file) for file in files for n in possible_weights(file, described))
        doubts = {name: weight_doubt(name, file.name) for name, file in found}
        problems += doubts.values()

    pool = _with_distinct_names(linked, problems)
    declared = declared_columns(pool, settings, problems)
    missing = {name: column.missing for name, column in declared.items()}
    # Missing codes go before shaping, so that none is banded, and again for the new categories.
    pool = _shaped(shaping.blanked(pool, missing), settings, formulas, problems)
    pool = shaping.blanked(pool, missing)
    needed = [*(needed or ()), *(name for name in pool.attributes if roles and role_named(name))]
    # Residents keep the type of their quarters, whatever else the study keeps.
    has_residents = pool.has_households and not pool.is_household.all()
    quarters = [
        name
        for name in (pool.households.columns if has_residents else ())
        if (declared[name].role if name in declared else (role_named(name) or [""])[0])
        == "group_quarters"
    ]
    columns = _column_uses(pool, linked, settings, [*needed, *quarters], problems)
    raise_errors(problems)
    attributes = [column.name for column in columns if column.use == "attribute"]
    pool = replace(
        pool,
        households=_tidy_attributes(pool.households, attributes, settings, problems),
        persons=_tidy_attributes(pool.persons, attributes, settings, problems),
    )
    pool = with_meanings(pool, declared, settings, problems)
    raise_errors(problems)
    settled = {
        name: declared.get(name, ColumnSettings()).model_copy(
            update={"type": own.type, "role": own.role or ""}
        )
        for name, own in pool.meanings.items()
    }
    if settings.persons_only:
        frame = pool.frame(pool.attributes, "persons")
        donors = None if pool.donors is None else pool.donors[pool.owners]
        pool = replace(
            Pool.of_persons(frame, linked.person_weights, donors), meanings=pool.meanings
        )
        pool = pool.take(np.flatnonzero(pool.weights))
    weight = (settings.persons_only and linked.chosen.get("person_weight")) or linked.chosen[
        "weight"
    ]
    if weight:
        source = next((file for file in files if weight in file.frame), persons)
        problems += extreme_weights(source, weight, pool)
    wanted = None
    if settings.attributes is not None:
        wanted = (*settings.attributes, *settings.derive, *settings.compute, *quarters)
    keys = {key: own for key, own in linked.chosen.items() if not (key == "weight" and doubts)}
    changes = {**keys, "attributes": attributes, "columns": declared | settled}
    filled = given.model_copy(update=changes | {"public": settings.public})
    return Sample(pool, filled, tuple(columns), tuple(problems), wanted, doubts), linked


def open_sources(
    settings: SampleSettings, problems: list[Problem], columns: Collection[str] | None = None
) -> tuple[SampleFile | None, SampleFile]:
    """Open the household file, if there is one, and the person file, and rename their columns."""
    if settings.persons is None:
        cause = "The sample has no persons yet."
        raise InputError(Problem(cause, "Give them.", setting="sample.persons"))
    sources: dict[Unit, SampleFile] = {}
    for unit in get_args(Unit):
        if path := getattr(settings, unit):
            with collecting(problems):
                sources[unit] = SampleFile(path, unit, settings, problems, columns)
    raise_errors(problems)
    households, persons = sources.get("households"), sources["persons"]
    is_one_sheet = households and households.sheet == persons.sheet and len(persons.sheets) > 1
    if households and is_one_sheet and settings.households == settings.persons:
        unsure = persons if "persons" not in settings.sheets else households
        raise InputError(unsure.which_sheet())
    return households, persons


def _columns_in_use(settings: SampleSettings, needed: Collection[str]) -> set[str] | None:
    """List the columns to read, or return None for all while anything is left to guess."""
    keys = settings.weight, settings.person_weight, settings.household_id
    if settings.households is None or settings.attributes is None or None in keys:
        return None
    conditions = [settings.keep_households, settings.keep_persons, settings.group_quarters]
    conditions += [*(rule.where for rule in settings.derive.values()), *settings.compute.values()]
    names = [*keys, *needed, *settings.attributes, *settings.merge, *settings.bands]
    names += [*settings.columns, *columns_of_codebooks()]
    names += [*HOUSEHOLD_ID_NAMES, *MEMBER_NAMES, *PERSON_ID_NAMES, *SIZE_NAMES]
    names += [rule.of for rule in settings.derive.values()]
    names += [name for text in conditions if text for name in expressions.columns(text)]
    names += [old.split(".", 1)[-1] for old in settings.rename] + list(settings.rename)
    return {form for name in names if name for form in (name, name.removeprefix(PERSONAL))}


def _with_distinct_names(linked: Candidates, problems: list[Problem]) -> Pool:
    """Keep a column of both files as the household's. If the persons' differs, prefix it."""
    pool, persons = linked.pool, dict(linked.pool.persons.items())
    in_households = {normalize_name(name): name for name in pool.households.columns}
    for name in pool.persons.columns:
        if (twin := in_households.get(normalize_name(name))) is None:
            continue
        theirs, own = pool.households[twin], persons.pop(name)
        as_theirs = theirs.cat.categories.get_indexer(own.cat.categories)[codes(own)]
        if (
            twin != linked.chosen["household_id"]
            and (as_theirs != codes(theirs)[pool.owners]).any()
        ):
            persons[PERSONAL + name] = own
            if not looks_like_weight(name):
                cause = f"Both sample files have {name}, so the persons' is called person_{name}."
                problems.append(Problem(cause, severity="note"))
    if "member" in persons and not _is_numeric(persons["member"]):
        persons["sample_member"] = persons.pop("member")
        cause = "The sample's member is written as sample_member, since the output has its own."
        problems.append(Problem(cause, severity="note"))
    return replace(pool, persons=pd.DataFrame(persons, index=pool.persons.index, copy=False))


def _shaped(
    pool: Pool, settings: SampleSettings, formulas: Mapping[str, str], problems: list[Problem]
) -> Pool:
    """Derive attributes, compute the `formulas` that need both files, then band and merge.

    Derived and computed attributes thus see the members' own values, before bands and merges.
    """
    frames = [pool.households.copy(deep=False), pool.persons.copy(deep=False)]
    spellings = shaping.spellings_under(settings)
    for name, rule in settings.derive.items():
        with collecting(problems, place=f"derived attribute {name}"):
            if not pool.has_households or name in pool.persons:
                cause = "Only a household can have one, under a name that persons do not use."
                raise InputError(Problem(cause, "Add the households, or choose another name."))
            frames[0][name] = derived(pool, rule, spellings)
    for name, formula in formulas.items():
        with collecting(problems, place=f"computed column {name}"):
            both = replace(pool, households=frames[0], persons=frames[1])
            read = expressions.columns(formula)
            if unknown := [column for column in read if column not in both.attributes]:
                raise InputError(_unknown(unknown, both))
            unit = both.unit_of(read)
            rows, _ = shaping.computed(both.frame(read, unit), {name: formula}, spellings)
            frames = [frame.drop(columns=name, errors="ignore") for frame in frames]
            frames[unit == "persons"][name] = rows[name]

    for name in dict.fromkeys([*settings.bands, *settings.merge]):
        with collecting(problems, place=f"attribute {name}"):
            if (frame := next((frame for frame in frames if name in frame), None)) is None:
                raise InputError(_unknown([name], pool))
            if name in settings.bands:
                frame[name] = shaping.banded(frame[name], settings.bands[name])
            if name in settings.merge:
                frame[name] = shaping.merged(frame[name], settings.merge[name])
    return replace(pool, households=frames[0], persons=frames[1])


def _column_uses(
    pool: Pool,
    linked: Candidates,
    settings: SampleSettings,
    needed: list[str],
    problems: list[Problem],
) -> list[FileColumn]:
    wanted = [*needed, *(settings.attributes or []), *settings.derive, *settings.compute]
    asked = set(map(normalize_name, wanted))
    weights = (linked.chosen["weight"], linked.chosen.get("person_weight"))
    has = {normalize_name(name) for name in pool.attributes}
    if unknown := [name for name in settings.attributes or [] if normalize_name(name) not in has]:
        problems.append(_unknown(unknown, pool))

    def use(name: str, column: "pd.Series[str]") -> Use:
        if normalize_name(name) in map(normalize_name, OWN_COLUMNS):
            return "id"
        if normalize_name(name) in asked:
            return "attribute"
        if name in weights:
            return "weight"
        if name in (linked.chosen.get("household_id"), linked.member) or looks_like_id(column):
            return "id"
        body_weight = normalize_name(name) == "weight" and "height" in has
        spare_weight = looks_like_weight(name) and not body_weight and _is_numeric(column)
        return "attribute" if settings.attributes is None and not spare_weight else "left out"

    frames: dict[Unit, pd.DataFrame] = {"households": pool.households, "persons": pool.persons}
    columns = [
        FileColumn(name, unit, use(name, frame[name]))
        for unit, frame in frames.items()
        for name in frame.columns
    ]
    if all(column.use != "attribute" for column in columns):
        remedy = "Add columns that describe people, such as age, or choose them as attributes."
        problems.append(Problem("The sample has no attribute.", remedy))
    elif settings.attributes is None:
        kept = listing((c.name for c in columns if c.use == "attribute"), most=20)
        left = [c.name for c in columns if c.use in ("id", "left out")]
        others = f" Left out as ids or other weights: {listing(left)}." if left else ""
        problems.append(Problem(f"The attributes are {kept}.{others}", severity="note"))
    return columns


def _is_numeric(column: "pd.Series[str]") -> bool:
    return bool(np.isfinite(label_numbers(column.cat.categories[:20])).mean() > 0.5)


def _tidy_attributes(
    frame: pd.DataFrame, attributes: list[str], settings: SampleSettings, problems: list[Problem]
) -> pd.DataFrame:
    """Keep just the attributes, with their categories in one spelling and in display order."""
    columns = {}
    for name in frame.columns.intersection(attributes, sort=False):
        column = frame[name]
        if name not in settings.merge:
            respelt, given_up = shaping.in_one_case(column)
            if given_up:
                cause = f"In {name}, {listing(given_up)} and the same word in another form are one."
                remedy = f"To keep them apart, give {name} an empty merge."
                apart = Remedy("Keep them apart", {("sample", "merge", name): {}})
                warning = Problem(cause, remedy, severity="warning", setting="sample.merge")
                problems.append(replace(warning, remedies=(apart,)))
                column = pd.Series(respelt)
        columns[name] = in_display_order(column)
    return pd.DataFrame(columns, index=frame.index, copy=False)


def _unknown(names: list[str], pool: Pool) -> Problem:
    cause = f"The sample has no column {listing(names)}."
    return Problem(cause, f"It has {listing(pool.attributes, most=20)}.")
