"""Each measure of disclosure, for the respondents who were used and for those who were held out."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, group_rows, sum_by
from popsynth.core.pool import Pool, codes
from popsynth.core.ranges import label_numbers
from popsynth.validation.disclosure.exposure import MIN_HELD_OUT, Exposure

BANDS = 10
"""An attribute with more numbers than this is guessed to within one of as many equal bands."""
# Three, since half a dozen measures are looked at together.
_STANDARD_ERRORS = 3
_MAX_SOUGHT = 1500
_MAX_SEARCHED = 150_000
_MANY_NUMBERS = 200


class Measure(NamedTuple):
    name: str
    used: float
    held_out: float
    """Both in percent. The second is what chance alone gives."""
    excess: float = np.nan
    """In points, where 100 is the most that there can be."""
    margin: float = np.nan
    """The excess that chance could make."""

    @property
    def is_beyond_chance(self) -> bool:
        return self.excess > self.margin


class _Column(NamedTuple):
    """One attribute of the respondents and of the population, on shared codes. A row a person."""

    real: Ints
    made: Ints
    numbers: Floats
    """Each code's value, or NaN for a category."""


class Measures:
    """The measures of one exposure. The slow ones are computed once."""

    def __init__(self, exposure: Exposure) -> None:
        self.exposure = exposure
        self._real, self._made = exposure.respondents, exposure.made
        self._columns = {name: self._shared(name) for name in self._real.attributes}
        self._owners = self._real.owners

    @cached_property
    def of_records(self) -> list[Measure]:
        return [*self._copies(), *self._rare_amounts(), *self._closeness()]

    def inference(self, sensitive: str, known: Sequence[str]) -> Measure:
        """How often `sensitive` is guessed right from the `known` attributes.

        The guess is the commonest value among the synthetic people who match.
        """
        real, made = self._in_bands(self._columns[sensitive])
        keys = [np.append(self._columns[name].real, self._columns[name].made) for name in known]
        if self.exposure.place:
            places = [np.asarray(pool.areas)[pool.owners] for pool in (self._real, self._made)]
            keys.append(pd.factorize(np.concatenate(places))[0])
        groups, first = group_rows(keys, len(real) + len(made))
        theirs, ours = np.split(groups, [len(real)])
        weights = self._made.weights[self._made.owners]
        cells, rows = group_rows([ours, made], len(made))
        rising = rows[np.argsort(sum_by(cells, weights), kind="stable")]
        guesses = np.full(len(first), sum_by(made, weights).argmax())
        guesses[ours[rising]] = made[rising]  # The commonest is written last.
        return self._share(f"{sensitive} guessed right", guesses[theirs] == real, self._owners)

    def _copies(self) -> Iterator[Measure]:
        real, made = self._records
        copied = np.isin(real, made)
        yield self._share("Persons copied exactly", copied, self._owners)
        if self._are_enough(owners := self._owners[alone := np.bincount(real)[real] == 1]):
            yield self._share("One-of-a-kind persons copied exactly", copied[alone], owners)
        if self._are_enough(homes := np.flatnonzero(self._real.is_household)):
            # A sum of random numbers tells sets of members apart, whatever their order.
            size = max(real.max(), made.max()) + 1
            marks = np.random.default_rng(0).integers(2**63, size=size, dtype=np.uint64)
            theirs, ours = (
                np.diff(np.append(np.uint64(0), marks[records].cumsum())[pool.starts])
                for records, pool in ((real, self._real), (made, self._made))
            )
            found = np.isin(theirs[homes], ours[self._made.is_household])
            yield self._share("Whole households copied exactly", found, homes)

    def _rare_amounts(self) -> Iterator[Measure]:
        found, owners = [np.zeros(0, bool)], [np.zeros(0, int)]
        for name, (real, made, numbers) in self._columns.items():
            is_number = np.isfinite(numbers)
            if self._real.schema[name].type == "amount" or is_number.sum() > _MANY_NUMBERS:
                rows = np.arange(len(real))
                if name in self._real.households:
                    rows = self._real.starts[:-1][self._real.sizes > 0]
                values = real[rows]
                rows = rows[(np.bincount(values)[values] == 1) & is_number[values]]
                found.append(np.isin(real[rows], made))
                owners.append(self._owners[rows])
        if self._are_enough(whose := np.concatenate(owners)):
            yield self._share("One-of-a-kind amounts repeated", np.concatenate(found), whose)

    def _closeness(self) -> Iterator[Measure]:
        from popsynth.validation.disclosure.nearest import nearest

        rng, held = np.random.default_rng(0), self.exposure.is_held_out[self._owners]
        real, made = self._records
        sought = np.concatenate(
            [rng.permutation(np.flatnonzero(side))[:_MAX_SOUGHT] for side in (held, ~held)]
        )
        searched = rng.permutation(np.unique(made, return_index=True)[1])[:_MAX_SEARCHED]
        columns = [(own, _positions(own)) for own in self._columns.values()]
        # Copies are looked for among everyone, even where the search takes only some.
        is_new = ~np.isin(real[sought], made)
        few = np.stack([at[own.real[sought[is_new]]] for own, at in columns], axis=1)
        many = np.stack([at[own.made[searched]] for own, at in columns], axis=1)
        distances, held = np.zeros(len(sought)), held[sought]
        distances[is_new] = nearest(few, many)
        means = (100 * float(distances[side].mean()) for side in (~held, held))
        yield Measure("Distance to the nearest synthetic person", *means)
        # The two sides' mean ranks differ by the area under the ROC curve, less a half.
        ranks = pd.Series(-distances).rank(pct=True).to_numpy()
        *_, excess, margin = self._share("", ranks, self._owners[sought])
        yield Measure("Telling who was in the survey", 50 + excess, 50.0, 2 * excess, 2 * margin)

    def _share(self, name: str, values: Bools | Floats, owners: Ints) -> Measure:
        """Compare used and held-out respondents, with a margin clustered by household."""
        held, values = self.exposure.is_held_out[owners], 100.0 * values
        used, chance = float(values[~held].mean()), float(values[held].mean())
        spread = (sum_by(owners, values - values.mean()) ** 2).sum() / len(values)
        error = np.sqrt(spread * (1 / held.sum() + 1 / (~held).sum()))
        return Measure(name, used, chance, used - chance, _STANDARD_ERRORS * float(error))

    def _are_enough(self, owners: Ints) -> bool:
        held = self.exposure.is_held_out[owners]
        return bool(min(held.sum(), (~held).sum()) >= MIN_HELD_OUT)

    @cached_property
    def _records(self) -> tuple[Ints, Ints]:
        """Number the persons, so that those equal in every attribute share a number."""
        split = len(self._real.persons)
        columns = (np.append(own.real, own.made) for own in self._columns.values())
        groups, _ = group_rows(columns, split + len(self._made.persons))
        return groups[:split], groups[split:]

    def _shared(self, name: str) -> _Column:
        """Code an attribute alike on both sides. Numbers match by value, not spelling."""
        pools: tuple[Pool, Pool] = self._real, self._made
        real, made = (pool.frame([name], "persons")[name] for pool in pools)
        labels = real.cat.categories.append(made.cat.categories)
        is_code = self._real.schema[name].is_code
        numbers = np.full(len(labels), np.nan) if is_code else label_numbers(labels)
        shared, _ = pd.factorize(np.where(np.isnan(numbers), labels, numbers.astype(object)))
        values = np.empty(shared.max() + 1)
        values[shared] = numbers
        theirs, ours = np.split(shared.astype(np.int32), [len(real.cat.categories)])
        return _Column(theirs[codes(real)], ours[codes(made)], values)

    @staticmethod
    def _in_bands(column: _Column) -> tuple[Ints, Ints]:
        values = column.numbers[column.real]
        if len(np.unique(values := values[np.isfinite(values)])) <= 2 * BANDS:
            return column.real, column.made
        edges = np.unique(np.quantile(values, np.arange(1, BANDS) / BANDS))
        words = BANDS + np.arange(len(column.numbers))
        bands = np.where(np.isnan(column.numbers), words, np.searchsorted(edges, column.numbers))
        return bands[column.real], bands[column.made]


def _positions(column: _Column) -> Floats:
    """Place each code on a line: numbers by rank from 0 to 1, and categories far apart."""
    positions = 2.0 + 2 * np.arange(len(column.numbers))
    values = column.numbers[column.real]
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) > 1:
        ranks = counts.cumsum() - counts / 2
        ranks = (ranks - ranks[0]) / (ranks[-1] - ranks[0])
        is_number = np.isfinite(column.numbers)
        positions[is_number] = np.interp(column.numbers[is_number], distinct, ranks)
    return positions.astype(np.float32)
