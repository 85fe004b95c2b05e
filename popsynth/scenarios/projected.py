"""The lever that takes zones to a projected year: its ages, and the households that they head."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, sum_by
from popsynth.core.controls import ControlTable
from popsynth.core.geography import WHOLE, Geography
from popsynth.core.labels import match_labels
from popsynth.core.pool import Pool, codes
from popsynth.core.ranges import Range
from popsynth.core.schema import Attribute
from popsynth.errors import InputError, Problem, listing
from popsynth.files import digest
from popsynth.projection import ages
from popsynth.projection.plans import capped
from popsynth.projection.result import SIDES, ProjectionRecord, whole_people
from popsynth.projection.wording import NO_IDENTITY
from popsynth.scenarios.baseline import Baseline, by_row, ratio
from popsynth.scenarios.draft import Draft
from popsynth.scenarios.goals import Goal
from popsynth.scenarios.lever_files import rows_in_zones, zones_of
from popsynth.scenarios.selection import ages_of
from popsynth.scenarios.wording import in_words
from popsynth.study.document import require_files
from popsynth.study.scenario import Projected, ProjectedVariant
from popsynth.tables.read import read_table

# A zone's own rate of heading counts for as much as the region's once it has this many households.
_PRIOR_HOUSEHOLDS = 2


class ProjectedYear(NamedTuple):
    record: ProjectionRecord
    year: int
    zones: pd.Index
    people: Floats
    """Zones x sexes x bands, in the middle variant."""

    @property
    def ahead(self) -> int:
        return self.year - self.record.launch

    def variant(self, name: ProjectedVariant) -> Floats:
        if name == "middle":
            return self.people
        ceilings = np.array([self.record.ceilings.get(zone, np.inf) for zone in self.zones])
        people = self.record.uncertainty.variant(self.people, self.ahead, SIDES[name])
        return capped(people, ceilings)


def read_year(lever: Projected) -> ProjectedYear:
    require_files([lever.file, lever.record])
    record = ProjectionRecord.load(lever.record)
    year = record.years[0] if lever.year is None and len(record.years) == 1 else lever.year
    if year is None or year not in record.years:
        cause = f"It has the years {listing(record.years, most=12)}."
        raise InputError(Problem(cause, "Choose one of them.", lever.file.name))
    return ProjectedYear(record, year, *_cells(lever.file, record, year))


def _cells(file: Path, record: ProjectionRecord, year: int) -> tuple[pd.Index, Floats]:
    table = read_table(file, ["zone", "year", "age", "sex", "count"])
    frame = table.frame if "sex" in table.frame else table.frame.assign(sex=record.sexes[0])
    if len(frame.columns) == 5:
        frame = frame.assign(count=table.numbers("count"))[table.numbers("year") == year]
        zone, zones = pd.factorize(frame["zone"].astype(str))
        sex = pd.Index(record.sexes).get_indexer(pd.Index(frame["sex"]))
        band = pd.Index(record.bands).get_indexer(pd.Index(frame["age"]))
        people = np.full((len(zones), len(record.sexes), len(record.bands)), np.nan)
        people[zone, sex, band] = np.where((sex < 0) | (band < 0), np.nan, frame["count"])
        if people.size == len(frame) > 0 and (people >= 0).all():
            return zones, people
    cause = f"It does not have a count for each zone, age and sex of {year}."
    raise InputError(Problem(cause, "Use it as popsynth projection wrote it.", file.name))


@dataclass(frozen=True, eq=False)
class Binding:
    """A projection's zones, age bands and sexes, matched to those of a run."""

    level: str
    place_of_zone: Ints
    """For each of the run's zones, the projection's, or -1."""
    groups: dict[str, dict[str, list[str]]]
    """The run's age groups, and then any sexes: together, the run's cells."""
    shares: Floats
    """Sexes x bands x the run's cells: how each of the projection's cells is shared out."""
    cell_of_person: Ints
    """For each person of the pool, the run's cell, or -1."""

    @classmethod
    def of(cls, projected: ProjectedYear, pool: Pool, geography: Geography) -> Self:
        if (age := ages_of(pool)) is None:
            remedy = "Give an attribute the role of age."
            raise InputError(Problem("The run has no age.", remedy, setting="sample.columns"))
        groups, spans = _age_groups(age, len(projected.record.bands))
        by_age = ages.within(spans, len(projected.record.bands))
        sexes = _sexes(pool, projected.record.sexes)
        by_sex = np.eye(len(projected.record.sexes))
        by_sex = by_sex if sexes else by_sex.sum(axis=1, keepdims=True)
        shares = np.einsum("bg,st->sbgt", by_age, by_sex).reshape(len(by_sex), len(by_age), -1)
        named, cell = {age.name: groups} | sexes, np.zeros(len(pool.persons), int)
        for name, own in named.items():
            number = {value: at for at, values in enumerate(own.values()) for value in values}
            column = pool.persons[name]
            at = np.array([number.get(value, -1) for value in column.cat.categories])[codes(column)]
            cell = np.where((cell < 0) | (at < 0), -1, cell * len(own) + at)
        return cls(*_places(projected.zones, geography), named, shares, cell)

    def in_cells(self, people: Floats) -> Floats:
        """Add projected people up into the projection's zones x the run's cells."""
        return np.tensordot(people, self.shares, 2)


def _places(zones: pd.Index, geography: Geography) -> tuple[str, Ints]:
    if zones.tolist() == [WHOLE]:
        return WHOLE, np.zeros(len(geography), int)
    if (found := zones_of(geography, zones.rename("zone"))) is None:
        cause = f"The projection's zones, such as {listing(zones[:3])}, are not the run's."
        raise InputError(Problem(cause, "Project the zones of one of the run's levels."))
    return found.level or "zone", found.label_of_zone


def _age_groups(age: Attribute, bands: int) -> tuple[dict[str, list[str]], list[Range]]:
    """Join the run's ages that start in the same band, and return the groups and their spans."""
    joined: dict[int, list[str]] = {}
    for category, span in sorted(age.ranges.items(), key=lambda pair: pair[1]):
        joined.setdefault(min(ages.first_age(span) // ages.WIDTH, bands - 1), []).append(category)
    # The sample may by chance have nobody of a band's first age.
    firsts = {band: age.ranges[own[0]] for band, own in joined.items()}
    starts = [
        band * ages.WIDTH if span.high - span.low <= 1 else ages.first_age(span)
        for band, span in firsts.items()
    ]
    if starts[0]:  # A sample of adults stands for no children.
        starts[0] = ages.first_age(min(firsts.values()))
    spans = list(map(Range, starts, [*starts[1:], np.inf]))
    labels = [
        age.label_of(own[0]) if len(own) == 1 else ages.span_label(span)
        for own, span in zip(joined.values(), spans, strict=True)
    ]
    return dict(zip(labels, joined.values(), strict=True)), spans


def _sexes(pool: Pool, labels: list[str]) -> dict[str, dict[str, list[str]]]:
    """Match the projection's sexes to the run's, or return nothing if any is missing."""
    sex = pool.with_role("sex")
    if sex is None or sex.unit != "persons" or len(labels) == 1:
        return {}
    matches = match_labels(labels, sex)
    if not all(label in matches and matches[label].values for label in labels):
        return {}
    return {sex.name: {label: sorted(matches[label].values) for label in labels}}


def take_on(draft: Draft, lever: Projected, zones: Bools, year: Bools) -> None:
    """Ask for the year's people by age and sex, and for the households that they would head."""
    baseline, words = draft.baseline, in_words(lever)
    require_files([lever.file, lever.record])
    key = "projection", digest(lever.file), digest(lever.record), lever.year
    projected = baseline.remembered(key, lambda: read_year(lever))
    binding = Binding.of(projected, baseline.pool, baseline.geography)
    place = binding.place_of_zone
    # A zone of the projection is taken whole or not at all.
    zones = np.isin(place, place[zones]) & (place >= 0) & year
    table = replace(
        baseline.counting(binding.groups, "persons"),
        level=binding.level,
        zones=tuple(projected.zones),
        targets=whole_people(binding.in_cells(projected.variant(lever.variant))),
        row_of_zone=np.where(zones, place, -1),
    )
    table = rows_in_zones(table, zones, lever.file.name)
    # How zones differ says nothing of how one changes, so nothing else follows across them.
    draft.goals.append(Goal(words, table, leads=False))
    if baseline.pool.has_households:
        households = _households(baseline, binding, table, 1 + lever.headship / 100)
        draft.goals.append(Goal(words, households, leads=False))
    _explain(draft, lever, projected, binding)


def _households(
    baseline: Baseline, binding: Binding, table: ControlTable, factor: float
) -> ControlTable:
    """Project households from the base's headship rates by age and sex, scaled to each zone."""
    pool, cells = baseline.pool, len(table.cells)
    # A household's first person is its head.
    copies = baseline.population.copies if baseline.population.copies.any() else pool.weights
    head = binding.cell_of_person[pool.starts[:-1]]
    heads = sum_by(head + 1, copies * pool.is_household, cells + 1)[1:]
    rates = ratio(heads, copies @ baseline.adds(table))
    had = by_row(table, (baseline.weights @ baseline.each("households"))[:, None])[:, 0]
    usual = baseline.totals(table, baseline.weights) @ rates
    level = (had + _PRIOR_HOUSEHOLDS) / (usual + _PRIOR_HOUSEHOLDS)
    households = np.minimum(factor * level * (table.targets @ rates), table.targets.sum(axis=1))
    total = baseline.counting({}, "households")
    return replace(
        table,
        name=total.name,
        counts="households",
        cells=total.cells,
        targets=households.round()[:, None],
    )


def _explain(draft: Draft, lever: Projected, projected: ProjectedYear, binding: Binding) -> None:
    words, place, pool = in_words(lever), binding.place_of_zone, draft.baseline.pool
    draft.problems.append(Problem(NO_IDENTITY, severity="note"))
    if len(unused := projected.zones.delete(np.unique(place[place >= 0]))):
        draft.warn(words, f"leaves out {listing(unused, most=3)}, which the run does not have.")
    if not lever.zones and (stay := (place < 0) & (draft.baseline.weights.sum(axis=1) > 0)).any():
        names = listing(draft.baseline.names[stay], most=3)
        draft.warn(words, f"has no {names}, which stay as they are.")
    if len(binding.groups) == 1 < len(projected.record.sexes) and pool.with_role("sex"):
        sexes = listing(projected.record.sexes)
        draft.warn(words, f"sets only the ages, since the run's sexes are not {sexes}.")
