"""Bands cut into pieces, so that a network that draws bands can keep rules on single values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from popsynth.arrays import Bools, Floats, Ints, group_rows, sum_by
from popsynth.generators.coding import Attribute


@dataclass(frozen=True, eq=False)
class Pieces:
    """An attribute's bands, cut wherever a rule or a condition tells their values apart."""

    attribute: Attribute
    """Its codes are the pieces."""
    band_of: Ints
    """Each piece's band."""
    shares: Floats
    """Each piece's share of its band."""
    examples: Ints
    """A category in each piece."""

    @classmethod
    def of(cls, bands: Attribute, marks: Iterable[Bools]) -> Self:
        cuts = [mark.view(np.int8) for mark in marks] if bands.is_banded else []
        piece_of, examples = group_rows([bands.code_of, *cuts], len(bands.code_of))
        if len(examples) == len(piece_of):
            piece_of = examples = np.arange(len(piece_of))
        shares = sum_by(piece_of, bands.within)
        pieces = Attribute(bands.dtype, piece_of, bands.within / shares[piece_of])
        return cls(pieces, bands.code_of[examples], shares, examples)


def cut(attributes: Mapping[str, Attribute], marks: list[tuple[str, Bools]]) -> dict[str, Pieces]:
    """Each attribute's pieces, given the marked categories of some attributes."""
    return {
        name: Pieces.of(bands, (marked for whose, marked in marks if whose == name))
        for name, bands in attributes.items()
    }
