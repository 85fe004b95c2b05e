"""Turning a GAN's probabilities into persons who keep the rules.

Each attribute is drawn on its own, so with dozens of them nearly every person breaks some rule.
Discarding those would leave few and untypical persons, so the offending attributes are redrawn.
"""

from collections.abc import Sequence

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints, starts_of
from popsynth.core.kernels import kernel
from popsynth.generators.coding import Coding, split_bands
from popsynth.generators.rules import Rule

# The factor on a category's probability for each rule that it breaks, sweep by sweep. It starts
# mild, so that an attribute in conflict with many others changes before they do.
_FACTORS = (0.2, 0.03, 1e-3, 1e-6, 1e-12)


class Picker:
    """Picks a category of each attribute by its chance, and redraws those that break a rule."""

    def __init__(self, bands: Coding, rules: Sequence[Rule]) -> None:
        pairs = [r.sides for r in rules if [subject.member for subject in r.sides] == [0, 0]]
        pieces = split_bands(
            bands.attributes, [(s.attribute, sides[s]) for sides in pairs for s in sides]
        )
        self.coding = Coding({name: each.attribute for name, each in pieces.items()})
        """The bands, split wherever a rule separates their values."""
        self._starts = starts_of(np.array(self.coding.sizes))
        band_starts = zip(starts_of(np.array(bands.sizes)), pieces.values(), strict=False)
        self._band_of = np.concatenate([start + each.band_of for start, each in band_starts])
        self._shares = np.concatenate([each.shares for each in pieces.values()], dtype=np.float32)

        self._forbidden = np.zeros((len(self._shares), len(self._shares)), bool)
        first = dict(zip(pieces, self._starts, strict=False))
        for sides in pairs:
            one, other = (
                first[name] + np.flatnonzero(marked[pieces[name].examples])
                for (name, _), marked in sides.items()
            )
            self._forbidden[one[:, None], other] = True
        self._forbidden |= self._forbidden.T

    def pick(self, chances: Floats, rng: np.random.Generator) -> Ints:
        """Return rows x attributes in `coding`, given each row's probability of every band."""
        chances = np.ascontiguousarray(chances[:, self._band_of] * self._shares)
        columns = np.empty((len(chances), len(self._starts) - 1), np.int64)
        _pick(columns, chances, self._starts, self._forbidden, rng)
        return columns - self._starts[:-1]


@kernel()
def _pick(
    columns: Ints, chances: Floats, starts: Ints, forbidden: Bools, rng: np.random.Generator
) -> None:
    for row in range(len(columns)):
        person = columns[row]
        for at in range(len(person)):
            column, left = starts[at], rng.random() - chances[row, starts[at]]
            while left > 0 and column + 1 < starts[at + 1]:
                column += 1
                left -= chances[row, column]
            person[at] = column
        for factor in _FACTORS:
            if not _redraw(person, chances[row], starts, forbidden, factor, rng):
                break


@kernel()
def _redraw(
    person: Ints,
    chances: Floats,
    starts: Ints,
    forbidden: Bools,
    factor: float,
    rng: np.random.Generator,
) -> bool:
    """Redraw each attribute that is in a forbidden pair, and return whether there was one."""
    found = False
    for at in range(len(person)):
        if _conflicts(person[at], person, forbidden):
            found, total = True, 0.0
            for column in range(starts[at], starts[at + 1]):
                odds = chances[column] * factor ** _conflicts(column, person, forbidden)
                total += odds
                if rng.random() * total < odds:
                    person[at] = column
    return found


@kernel()
def _conflicts(column: int, person: Ints, forbidden: Bools) -> int:
    count = 0
    for other in person:
        count += forbidden[column, other]
    return count
