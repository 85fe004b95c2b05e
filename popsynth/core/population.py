"""A population: a pool, and which candidate holds each slot of each zone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Ints, starts_of
from popsynth.core.geography import Geography, typed_years
from popsynth.core.ids import NO_HOUSEHOLD, SLOTS_PER_ZONE, GivenIds, Ids, member_keys, members
from popsynth.core.pool import Pool

if TYPE_CHECKING:
    from scipy.sparse import csr_array

RETIRED = -1
OWN_COLUMNS = ("household_id", "person_id", "member", "sample_id")
_BATCH_VALUES = 8_000_000


class Rows(NamedTuple):
    """Some consecutive rows of the output files."""

    households: pd.DataFrame | None
    persons: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """A pool, and the candidate in each slot of each zone.

    Rows are made only while `batches` is read. Everything else works on `counts`.
    """

    pool: Pool
    geography: Geography
    slots: Ints
    """The candidate in each slot, zone after zone, or `RETIRED`."""
    starts: Ints
    """Each zone's first slot, with the end as a last entry."""
    given: GivenIds | None = None
    """The ids that an imported population came with."""

    @classmethod
    def of_residents(
        cls, pool: Pool, geography: Geography, zones: Ints, households: Ids, persons: Ids
    ) -> Self:
        """Each candidate once, in its zone, under these ids of candidates and of person rows."""
        order = np.argsort(zones, kind="stable")
        if pool.has_households and households.dtype != object:
            households = np.where(pool.is_household, households, NO_HOUSEHOLD)
        counts = np.bincount(zones, minlength=len(geography))
        given = GivenIds(
            counts, households[order], pool.sizes[order], persons[pool.member_rows(order)]
        )
        return cls(pool, geography, order.astype(np.int32), starts_of(counts), given)

    def __repr__(self) -> str:
        return f"<Population: {self.copies.sum():,} copies of {len(self.pool):,} candidates>"

    @cached_property
    def counts(self) -> "csr_array":
        """Zones x candidates: how many copies of each candidate live in each zone."""
        from scipy.sparse import csr_array

        living = self.slots != RETIRED
        entries = (np.ones(living.sum(), np.int32), self.slots[living])
        counts = csr_array(
            (*entries, starts_of(living)[self.starts]), shape=(len(self.geography), len(self.pool))
        )
        counts.sum_duplicates()
        return counts

    @cached_property
    def copies(self) -> Ints:
        """How many copies of each candidate there are in all."""
        return np.bincount(self.slots[self.slots != RETIRED], minlength=len(self.pool))

    @property
    def person_count(self) -> int:
        return int(self.copies @ self.pool.sizes)

    def sum_by_zone(self, amounts: Ints) -> Ints:
        """What each zone's residents add up to, given a whole amount for each candidate.

        One pass over the slots is several times as fast as making `counts`.
        """
        each = np.append(amounts, 0).astype(np.int32)  # The last entry is for retired slots.
        return np.diff(starts_of(each[self.slots])[self.starts])

    def in_zones(self, zones: Bools) -> Self:
        """Those who live in these zones, under the ids that they have in the whole."""
        if zones.all():
            return self
        sizes = np.diff(self.starts)
        slots = self.slots[np.repeat(zones, sizes)]
        return replace(self, slots=slots, starts=starts_of(sizes * zones))

    def batches(self, *, typed: bool = False) -> Iterator[Rows]:
        """The output rows in order, in at least one batch of bounded size."""
        return (self.rows(positions, typed=typed) for positions in self.stretches())

    def stretches(self) -> Iterator[Ints]:
        """The positions in `slots` of each of the `batches`."""
        width = len(self.pool.attributes) + len(self.geography.levels) + 8
        step = max(int(_BATCH_VALUES / width / max(self.pool.sizes.mean(), 1)), 1)
        for start in range(0, max(len(self.slots), 1), step):
            yield np.arange(start, min(start + step, len(self.slots)))

    def keys(self, positions: Ints) -> Ints:
        """The permanent number of each slot that is in use. It is the id, unless one was given."""
        positions = positions[self.slots[positions] != RETIRED]
        zones = np.searchsorted(self.starts, positions, side="right") - 1
        keys: Ints = (zones + 1) * SLOTS_PER_ZONE + positions - self.starts[zones] + 1
        return keys

    def frames(self) -> Rows:
        """All the rows at once, with numbers as numbers."""

        def plain(frame: pd.DataFrame) -> pd.DataFrame:
            """Use pandas' nullable integers only where a value is missing."""
            whole = [
                name for name, own in frame.items() if own.dtype == "Int64" and not own.hasnans
            ]
            return frame.astype(dict.fromkeys(whole, np.int64)) if whole else frame

        households, persons = self.rows(np.arange(len(self.slots)), typed=True)
        return Rows(None if households is None else plain(households), plain(persons))

    def rows(self, positions: Ints, *, typed: bool = False) -> Rows:
        """The output rows of these positions in `slots`: text, or with `typed` numbers too."""
        positions = positions[self.slots[positions] != RETIRED]
        pool, candidates, keys = self.pool, self.slots[positions], self.keys(positions)
        zones, sizes = keys // SLOTS_PER_ZONE - 1, pool.sizes[candidates]
        if self.given:
            ids, person_ids = self.given.of(keys, sizes)
        else:
            ids, person_ids = keys, member_keys(keys, sizes)
        homes, people = pool.typed if typed else (pool.households, pool.persons)
        places = self.geography.columns
        if typed and (years := self.geography.years) is not None:
            places = places.assign(**{str(years.name): typed_years(years)})

        def described(zones: Ints, attributes: pd.DataFrame, rows: Ints) -> dict[str, object]:
            return _taken(places, zones) | _taken(attributes, rows)

        if not pool.has_households:
            persons = {"person_id": ids} | described(zones, people, candidates)
            return Rows(None, pd.DataFrame(persons | self._donors(candidates), copy=False))

        housed = pool.is_household[candidates]
        households = (
            {"household_id": ids[housed]}
            | described(zones[housed], homes, candidates[housed])
            | self._donors(candidates[housed])
        )
        persons = {
            "person_id": person_ids,
            "household_id": _with_gaps(np.repeat(ids, sizes), np.repeat(~housed, sizes)),
            "member": members(sizes),
        } | described(np.repeat(zones, sizes), people, pool.member_rows(candidates))
        return Rows(pd.DataFrame(households, copy=False), pd.DataFrame(persons, copy=False))

    def _donors(self, candidates: Ints) -> dict[str, object]:
        return {} if self.pool.donors is None else {"sample_id": self.pool.donors[candidates]}


def _with_gaps(ids: Ids, gaps: Bools) -> object:
    if ids.dtype == object:
        return np.where(gaps, np.array(None), ids)
    return pd.arrays.IntegerArray(ids, gaps)


def _taken(frame: pd.DataFrame, rows: Ints) -> dict[str, object]:
    return {name: frame[name].array.take(rows) for name in frame.columns}
