"""A population, a reference and the sample on shared codes: what every score and plot reads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from popsynth.core import expressions
from popsynth.core.arrays import Bools, Floats, Ints, coded, split_by, sum_by
from popsynth.core.metrics.fidelity import Records, shares
from popsynth.core.metrics.ratios import effective_size
from popsynth.core.pool import Pool, codes
from popsynth.core.schema import MISSING, Unit
from popsynth.errors import InputError, Problem
from popsynth.generators.coding import AttributeCodes
from popsynth.run import Run
from popsynth.validation.reference import Reference, Zoning, original_weights

MAX_BANDS = 24
MAX_CATEGORIES = 60
_LONGEST_NUMBER = 7


class Grouping(NamedTuple):
    labels: list[str]
    of_sample: Ints
    """The group of each of the sample's categories."""
    of_reference: Ints
    is_banded: bool


def grouping(
    column: "pd.Series[str]",
    weights: Floats,
    labels: list[str],
    matches: Mapping[str, frozenset[str]] | None,
) -> Grouping:
    """Group a sample column with a reference's labels, which match by name if not by `matches`.

    Numbers with many values are then banded, and the rarest of many categories pooled.
    """
    categories = column.cat.categories
    if matches is None:
        names = categories.append(pd.Index(labels, dtype=object).difference(categories))
        ours, theirs = np.arange(len(categories)), names.get_indexer(pd.Index(labels))
    else:
        names, ours, theirs = _linked(categories, labels, matches)
    shared = pd.Series(coded(ours[codes(column)], names))
    coding = AttributeCodes.of(shared, weights, MAX_BANDS, MAX_CATEGORIES)
    band = coding.code_of.astype(np.int8)
    titles = [_title(names[members]) for members in split_by(coding.code_of)]
    if len(set(titles)) < len(titles):
        titles = [f"{title} ({number})" for number, title in enumerate(titles, 1)]
    return Grouping(titles, band[ours], band[theirs], coding.is_banded)


def _linked(
    categories: pd.Index, labels: list[str], matches: Mapping[str, frozenset[str]]
) -> tuple[pd.Index, Ints, Ints]:
    """Group each label with its categories, and with other labels that share one."""
    ours = np.arange(len(categories))
    theirs = np.arange(len(labels)) + len(categories)
    for position, label in enumerate(labels):
        if len(joined := ours[categories.isin(matches.get(label, ()))]):
            theirs[position] = joined.min()
            for groups in (ours, theirs):
                groups[np.isin(groups, joined)] = joined.min()
    _, groups = np.unique(np.concatenate([ours, theirs]), return_inverse=True)
    ours, theirs = np.split(groups, [len(ours)])
    names: list[str] = []
    for group in range(groups.max() + 1):
        own, other = list(categories[ours == group]), np.array(labels, object)[theirs == group]
        name = other[0] if len(other) == 1 else " + ".join(own)
        names.append(f"{name} (reference)" if name in names else name)
    return pd.Index(names, dtype=object), ours, theirs


def _title(members: pd.Index) -> str:
    """A name for a group of labels. A band of numbers is named by its ends."""
    if len(members) == 1:
        return str(members[0])
    values = pd.to_numeric(members.to_series(), errors="coerce").to_numpy(float)
    if MISSING in members or not np.isfinite(values).all():
        return f"({len(members):,} rarer categories)"
    return " to ".join(_short(members[int(at)]) for at in (values.argmin(), values.argmax()))


def _short(number: str) -> str:
    if len(number) <= _LONGEST_NUMBER:
        return number
    return f"{float(number):.0f}" if abs(float(number)) >= 1000 else f"{float(number):.4g}"


class ZoneCounts(NamedTuple):
    """Zones x categories of one attribute, in the zones of the reference."""

    attribute: str
    zones: tuple[str, ...]
    categories: list[str]
    actual: Floats
    synthetic: Floats
    resample: Floats


def drawn_copies(weights: Floats, size: float) -> Floats:
    """How often each candidate comes up in a fixed random draw by weight."""
    return np.random.default_rng(0).multinomial(max(round(size), 1), shares(weights)).astype(float)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A population beside a reference, on the zones, attributes and people that both cover.

    Its four sides are `actual` (the reference), `synthetic`, `sample` and `resample`.
    """

    run: Run
    reference: Reference
    unit: Unit

    def __repr__(self) -> str:
        return f"<Comparison of {self.unit} with {self.reference.title}>"

    @cached_property
    def attributes(self) -> list[str]:
        theirs, ours = self.reference.pool, self.run.sample
        if self.unit == "households":
            return [name for name in ours.households.columns if name in theirs.households]
        return [name for name in ours.attributes if name in theirs.attributes]

    @cached_property
    def uncontrolled_first(self) -> list[str]:
        """The attributes, the uncontrolled first: they are the real test of a population."""
        controlled = {name for table in self.run.controls for name in table.attributes}
        return sorted(self.attributes, key=controlled.__contains__)

    @cached_property
    def groupings(self) -> dict[str, Grouping]:
        sample, reference = self.run.sample, self.reference
        frame = sample.frame(self.attributes, self.unit)
        weights = self.row_weights(sample, sample.weights)
        return {
            name: grouping(
                frame[name],
                weights,
                reference.pool.categories(name),
                reference.matches.get(name),
            )
            for name in self.attributes
        }

    @cached_property
    def actual(self) -> Records:
        pool = self.reference.pool
        if self.reference.is_own_sample:
            return self.weighted(pool.weights)
        maps = [each.of_reference for each in self.groupings.values()]
        return self._records(pool, self._coded(pool, maps), pool.weights)

    @cached_property
    def sample(self) -> Records:
        pool = self.run.sample
        return self._records(pool, self._coded(pool), original_weights(self.run))

    @cached_property
    def copies(self) -> Floats:
        """The copies of each of the run's candidates in the zones that the reference covers."""
        zoning = self.reference.zoning
        if zoning is None or (zoning.row_of_zone >= 0).all():
            return self.run.copies
        if not self.run.has_population:
            cause = "It covers only some zones, and survey weighting gives weights for all at once."
            raise InputError(Problem(cause, "Use one that covers them all.", self.reference.title))
        return np.asarray((zoning.row_of_zone >= 0) @ self.run.population.counts, float)

    @cached_property
    def synthetic(self) -> Records:
        pool = self.run.pool
        coded = self.sample.codes if pool is self.run.sample else self._coded(pool)
        return self._records(pool, coded, self.copies)

    @cached_property
    def resample(self) -> Records:
        """A draw from the weighted sample, of the population's size.

        Against the sample itself it is no larger than the survey's effective size, since the
        survey's own noise is then what a fair population may differ by.
        """
        weights, size = original_weights(self.run), self.copies.sum()
        if self.reference.is_own_sample:
            size = min(size, effective_size(weights))
        return self.weighted(drawn_copies(weights, size))

    @cached_property
    def resurvey(self) -> Records:
        """The reference survey drawn again, which shows how far chance alone moves it."""
        pool = self.reference.pool
        copies = drawn_copies(pool.weights, effective_size(pool.weights))
        return replace(self.actual, weights=self.row_weights(pool, copies))

    def with_own_sample(self, reference: Reference) -> Self:
        """The comparison with the sample under other weights, reusing what is already computed."""
        other = replace(self, reference=reference)
        for name in ("groupings", "sample", "synthetic", "resample"):
            vars(other)[name] = getattr(self, name)
        return other

    def weighted(self, weights: Floats) -> Records:
        """The sample with other weights for its candidates."""
        return replace(self.sample, weights=self.row_weights(self.run.sample, weights))

    def row_weights(self, pool: Pool, weights: Floats) -> Floats:
        """Spread candidates' weights over rows, with 0 for a row that is not counted."""
        return weights[self.owners(pool)] * self._counted(pool)

    def owners(self, pool: Pool) -> Ints:
        """Each row's candidate."""
        return pool.owners if self.unit == "persons" else np.arange(len(pool))

    @cached_property
    def zonings(self) -> dict[str, Zoning]:
        """The levels that the population can be seen by, with the reference's own first."""
        geography, own = self.run.geography, self.reference.zoning
        if not self.run.has_population:
            return {}
        first = {} if own is None else {own.level: own}
        levels = [[level] for level in geography.levels] + [[]] * (len(geography.by_year()) > 1)
        others = (Zoning.of(geography, own) for own in levels)
        return first | {other.level: other for other in others if other.level not in first}

    @property
    def has_zones(self) -> bool:
        """Whether the reference tells zones apart."""
        zoning = self.reference.zoning
        return zoning is not None and len(zoning.zones) > 1 and self.run.has_population

    def shares(self, attribute: str, level: str | None = None, zone: int = 0) -> pd.DataFrame:
        """`actual` and `synthetic` shares by category, in all or in one zone of `zonings`.

        The actual shares are the whole area's unless the reference has zones of that level.
        """
        column = self.attributes.index(attribute)
        actual, synthetic = self.actual.margins[column], self.synthetic.margins[column]
        present = actual + synthetic > 0
        if level is not None:
            synthetic = self.synthetic_by_zone(attribute, self.zonings[level])[zone]
            if self.zonings[level] is self.reference.zoning:
                actual = self._actual_by_zone(column)[zone]
        columns = {"actual": shares(actual), "synthetic": shares(synthetic)}
        return pd.DataFrame(columns, pd.Index(self.titles(attribute)))[present]

    def titles(self, attribute: str) -> list[str]:
        """An attribute's categories, with codes replaced by their labels."""
        labels = self.run.sample.schema[attribute].labels
        return [labels.get(own, own) for own in self.groupings[attribute].labels]

    def by_zone(self, attribute: str) -> ZoneCounts:
        """Count an attribute by zone on each side. A survey is scaled to the population."""
        zoning, column = self.reference.zoning, self.attributes.index(attribute)
        assert zoning is not None
        actual = self._actual_by_zone(column)
        synthetic = self.synthetic_by_zone(attribute, zoning)
        if self.reference.kind != "table":
            actual *= synthetic.sum() / actual.sum()
        totals = synthetic.sum(axis=1).round().astype(np.int64)
        resample = np.random.default_rng(0).multinomial(totals, shares(self.sample.margins[column]))
        present = (actual + synthetic).any(axis=0) | resample.any(axis=0)
        labels = np.array(self.titles(attribute), object)[present].tolist()
        sides = (side[:, present].astype(float) for side in (actual, synthetic, resample))
        return ZoneCounts(attribute, zoning.zones, labels, *sides)

    def synthetic_by_zone(self, attribute: str, zoning: Zoning) -> Floats:
        """The population's counts of an attribute, as zones x categories."""
        from scipy.sparse import csr_array

        pool, column = self.run.pool, self.attributes.index(attribute)
        size = len(self.groupings[attribute].labels)
        entries = self._counted(pool), (self.owners(pool), self.synthetic.codes[:, column])
        adds = csr_array(entries, shape=(len(pool), size), dtype=np.int32)
        totals = np.zeros((len(zoning.zones) + 1, size))
        np.add.at(totals, zoning.row_of_zone, (self.run.population.counts @ adds).toarray())
        return totals[:-1]

    def _actual_by_zone(self, column: int) -> Floats:
        reference, size = self.reference, self.actual.sizes[column]
        assert reference.zoning is not None
        assert reference.rows is not None
        cells = reference.rows[self.owners(reference.pool)] * size + self.actual.codes[:, column]
        totals = sum_by(cells, self.actual.weights, len(reference.zoning.zones) * size)
        return totals.reshape(-1, size)

    def _counted(self, pool: Pool) -> Bools:
        """The rows that are of the unit, and in no category that the reference leaves out."""
        counted = (
            pool.is_household if self.unit == "households" else np.ones(len(pool.persons), bool)
        )
        for name, categories in self.reference.left_out.items():
            if name in self.attributes:
                counted = counted & ~pool.frame([name], self.unit)[name].isin(categories).to_numpy()
        if (where := self.reference.where) and pool is not self.reference.pool:
            names = expressions.columns(where)
            counted = counted & expressions.evaluate(
                where, pool.frame(names, self.unit), self.run.sample.spellings
            )
        return counted

    def _coded(self, pool: Pool, maps: list[Ints] | None = None) -> Ints:
        maps = maps or [each.of_sample for each in self.groupings.values()]
        frame = pool.frame(self.attributes, self.unit)
        return np.stack([m[codes(frame[n])] for n, m in zip(self.attributes, maps, strict=True)]).T

    def _records(self, pool: Pool, coded: Ints, weights: Floats) -> Records:
        sizes = [len(each.labels) for each in self.groupings.values()]
        records = Records(coded, self.row_weights(pool, weights), sizes)
        if records.total == 0:
            cause = f"There are no {self.unit} that both the population and this reference cover."
            raise InputError(Problem(cause, "Check its zones and merges.", self.reference.title))
        return records
