"""Turning the sample's rows into weighted candidates: households, or persons on their own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, coded, group_rows, sum_by
from popsynth.core.pool import Pool, codes
from popsynth.core.schema import MISSING
from popsynth.errors import InputError, Problem, raise_errors
from popsynth.inputs.sample.membership import (
    MAX_MEMBERS,
    household_id,
    id_column,
    link,
    member_column,
    report_missing,
    report_repeats,
)
from popsynth.inputs.sample.survey_file import SampleFile
from popsynth.inputs.sample.weights import (
    guess_weight,
    looks_like_weight,
    read_weights,
    weight_columns,
)
from popsynth.study.sections import SampleSettings


@dataclass(frozen=True, eq=False)
class Candidates:
    """A pool that still has every column of the files, and the columns chosen to make it."""

    pool: Pool
    person_weights: Floats
    chosen: dict[str, str]
    """The settings `weight`, `person_weight` and `household_id`, where there is one."""
    rows: Ints
    """Each person's row in the file."""
    member: str | None = None


def lone_persons(persons: SampleFile, settings: SampleSettings) -> Candidates:
    weight = _weight_column(persons, settings.weight)
    weights = read_weights(persons, weight) if weight else np.ones(len(persons.frame))
    raise_errors(persons.problems)
    _report_unweighted(persons, weights == 0)
    if named := persons.find("household_id"):
        remedy = "To keep households together, name it as the household id."
        persons.report(f"Each row is taken as one person, and {named} is not used.", remedy, "note")
    frame = persons.frame
    if (name := id_column(frame)) is not None:
        donors = pd.Categorical(frame[name])
    else:
        rows = pd.Index(frame.index + 1).astype("string[pyarrow]")
        donors = coded(np.arange(len(frame)), rows)
    pool = Pool.of_persons(frame, weights, donors)
    pool = pool if weights.all() else pool.take(np.flatnonzero(weights))
    return Candidates(pool, pool.weights, {"weight": weight}, frame.index.to_numpy()[weights > 0])


def households_with_members(
    households: SampleFile | None, persons: SampleFile, settings: SampleSettings
) -> Candidates:
    """Link the two files. With a person file alone, group it by the household id."""
    if households is None:
        assert settings.household_id
        name = persons.require(settings.household_id, "the household id")
        households, owners = _grouped(persons, name)
    else:
        name = household_id(households, persons, settings.household_id)
        owners = link(households, persons, name)
    name = households.require(name, "the household id")
    if settings.person_id is not None:
        owners = _without_residents(persons, owners, name)
    owners = _without_orphans(persons, owners, households.name)
    report_repeats(persons, owners)
    weights, own_weights, chosen = _weights(households, persons, owners, settings)
    raise_errors(persons.problems)

    sizes = np.bincount(owners, minlength=len(weights))
    wanted = np.ones(len(weights), bool)
    if settings.keep_households:
        wanted = households.where(settings.keep_households)
    personal = sum_by(owners, own_weights, len(sizes))
    in_quarters = _group_quarters(households, settings, weights, sizes, personal)
    if settings.keep_persons:
        cause = "Households with no person to keep are left out."
        households.report(cause, severity="note", rows=wanted & (sizes == 0))
    else:
        has_id = (households.frame[name] != MISSING).to_numpy()
        report_missing(households, persons, sizes, wanted & has_id)
    _report_unweighted(households, wanted & (sizes > 0) & (weights == 0) & ~in_quarters)
    cause = f"A household has more than {MAX_MEMBERS} members."
    remedy = "Check the household id, or mark such records as group quarters."
    households.report(cause, remedy, rows=wanted & ~in_quarters & (sizes > MAX_MEMBERS))
    raise_errors(persons.problems)

    own_weights = weights[owners] if not own_weights.any() else own_weights
    if settings.persons_only:
        _report_unweighted(persons, (wanted & (weights > 0))[owners] & (own_weights == 0))
    unit_weights = np.where(in_quarters[owners], own_weights, weights[owners])
    rows = np.flatnonzero(wanted[owners] & (unit_weights > 0))
    member = member_column(persons)
    rows = rows[np.lexsort((persons.numbers(member)[rows] if member else rows, owners[rows]))]
    # Each resident of group quarters is a candidate of their own.
    starts = np.flatnonzero(
        np.diff(owners[rows], prepend=-1).astype(bool) | in_quarters[owners[rows]]
    )
    homes = owners[rows[starts]]
    pool = Pool(
        households=households.frame.take(homes).reset_index(drop=True),
        persons=persons.frame.take(rows).reset_index(drop=True),
        sizes=np.diff(starts, append=len(rows)),
        weights=unit_weights[rows[starts]],
        is_household=~in_quarters[homes],
        donors=pd.Categorical(households.frame[name])[homes],
    )
    in_file = persons.frame.index.to_numpy()[rows]
    return Candidates(pool, own_weights[rows], chosen | {"household_id": name}, in_file, member)


def _weight_column(file: SampleFile, given: str | None) -> str:
    if given is not None:
        return given and file.require(given, "the weight")
    found = guess_weight(file)
    if found is None:
        remedy = "If the survey has weights, name the column."
        cause = "No column looks like a weight, so all rows weigh alike."
        file.report(cause, remedy, "note", setting="sample.weight")
        distinct = [len(column.cat.categories) for _, column in file.frame.items()]
        if len(distinct) > 10 and np.median(distinct) > 50:
            remedy = "If it is, give it as a control."
            file.report("It looks like a table of counts, not a sample.", remedy, "warning")
    else:
        file.report(f"{found} is taken as the weight.", severity="note")
        if file.find("zone") and not looks_like_weight(found):
            cause = "It has zones and counts, so it looks like a table of counts, not a sample."
            file.report(cause, "If it is, give it as a control.", "warning")
    return found or ""


def _weights(
    households: SampleFile, persons: SampleFile, owners: Ints, settings: SampleSettings
) -> tuple[Floats, Floats, dict[str, str]]:
    """Return the households' weights, the persons' (all 0 if none), and the columns used."""
    given, count = settings.weight, len(households.frame)
    own = weight_columns(persons)
    from_members = persons.find(given) and not households.find(given) if given else False
    if from_members or (given is None and own and not weight_columns(households)):
        weight = _weight_column(persons, given)
        persons.report(f"A household weighs the mean of its members' {weight}.", severity="note")
        values = read_weights(persons, weight)
        means = np.bincount(owners, values, count) / np.bincount(owners, minlength=count).clip(1)
        return means, values, {"weight": weight}
    weight = _weight_column(households, given)
    weights = read_weights(households, weight) if weight else np.ones(count)
    personal = settings.person_weight
    if personal is None:
        personal = own[0] if len(own) == 1 else ""
    personal = personal and persons.require(personal, "the person weight")
    values = read_weights(persons, personal) if personal else np.zeros(len(owners))
    return weights, values, {"weight": weight, "person_weight": personal}


def _group_quarters(
    households: SampleFile, settings: SampleSettings, weights: Floats, sizes: Ints, personal: Floats
) -> Bools:
    if settings.group_quarters is not None:
        given = settings.group_quarters
        return households.where(given) if given else np.zeros(len(sizes), bool)
    # Census files give each resident a record with no weight of its own.
    in_quarters: Bools = (weights == 0) & (personal > 0)
    if in_quarters.sum() < 10 or (sizes[in_quarters] > 1).any():
        return np.zeros(len(sizes), bool)
    cause = (
        f"{in_quarters.sum():,} one-person records have a person weight and no household weight, "
        "so they are taken as residents of group quarters, who count as persons only."
    )
    households.report(cause, severity="note")
    return in_quarters


def _grouped(persons: SampleFile, name: str) -> tuple[SampleFile, Ints]:
    """Split the columns that never differ within a household off into a table of households."""
    frame = persons.frame
    owners, first = group_rows([codes(frame[name])], len(frame))
    may_be_shared = frame.columns if len(first) < len(frame) else [name]
    shared = [n for n in may_be_shared if (codes(frame[n])[first[owners]] == codes(frame[n])).all()]
    households = persons.split_off(shared, first)
    return households, np.where(frame[name] == MISSING, -1, owners)


def _without_residents(persons: SampleFile, owners: Ints, name: str) -> Ints:
    """Drop an imported population's persons with no household, who cannot serve as a sample."""
    own = persons.find(name)
    in_quarters = (persons.frame[own] == MISSING).to_numpy() if own else owners < 0
    cause = "Persons with no household are not copied, so a zone that is made again has none."
    persons.report(cause, severity="warning", rows=in_quarters)
    persons.keep(~in_quarters)
    return owners[~in_quarters]


def _without_orphans(persons: SampleFile, owners: Ints, households: str) -> Ints:
    lost = owners < 0
    if lost.mean() > 0.5:
        cause = f"{lost.sum():,} of {len(lost):,} persons have no household in {households}."
        remedy = "Check that the files belong together, and which column is the household id."
        raise InputError(Problem(cause, remedy, persons.name))
    cause = f"Persons whose household is not in {households} are left out."
    persons.report(cause, "Add their households to keep them.", "warning", rows=lost)
    persons.keep(~lost)
    return owners[~lost]


def _report_unweighted(file: SampleFile, rows: Bools) -> None:
    cause = "Rows whose weight is zero or missing stand for nobody, and are left out."
    file.report(cause, "Give them a weight to keep them.", "warning", rows=rows)
