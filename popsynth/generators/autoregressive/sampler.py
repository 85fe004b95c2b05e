"""A trained network made ready to draw under rules and conditions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from popsynth.arrays import Bools, Floats, Ints, starts_of
from popsynth.generators.autoregressive.kernel import FORBIDDEN, Tables, draw_rows
from popsynth.generators.autoregressive.network import Shape, Weights
from popsynth.generators.pieces import Pieces
from popsynth.generators.rules.rule import Rule, Subject


class Column(NamedTuple):
    """One of a network's columns, as it is drawn or given."""

    band_of: Ints
    """The network's code for each code here."""
    pieces: Pieces | None = None
    subjects: tuple[Subject, ...] = ()
    """What rules call it."""


class Sampler:
    """Rules lie in the linear skip: a code that is known pushes those it forbids out of reach."""

    def __init__(
        self, shape: Shape, weights: Weights, columns: Sequence[Column], rules: Iterable[Rule]
    ) -> None:
        given, units = len(shape.context), shape.units
        self._columns, self._given = columns, given
        self._starts = starts_of(np.array([len(column.band_of) for column in columns]))
        inputs = np.concatenate(
            [start + c.band_of for start, c in zip(shape.input_starts, columns, strict=False)]
        )
        outputs = inputs[self._starts[given] :] - shape.input_starts[given]
        state = np.concatenate([np.arange(units), units + outputs])
        self._tables = Tables(
            weights.start[state],
            np.ascontiguousarray(weights.push[inputs][:, state]),
            np.ascontiguousarray(weights.read[:, outputs]),
            shape.unit_starts,
            self._starts[given:] - self._starts[given] + units,
        )
        for position, column in enumerate(columns[given:], given):
            if column.pieces:
                self._tables.start[self._logits(position)] += np.log(column.pieces.shares)
        self._position = {name: at for at, column in enumerate(columns) for name in column.subjects}
        for rule in rules:
            if all(subject in self._position for subject in rule.sides):
                self._forbid({self._position[s]: self._marked(s, m) for s, m in rule.sides.items()})

    def draw(
        self, context: Ints, conditions: Mapping[str, Bools], spots: Floats, weights: Floats
    ) -> Ints:
        """A row for each context. `spots` and `weights` change as `draw_rows` says."""
        allowed = np.ones(len(self._tables.start), bool)
        for name, marks in conditions.items():
            if (position := self._position.get(Subject(name), -1)) >= self._given:
                allowed[self._logits(position)] = self._marked(Subject(name), marks)
        inputs = np.ascontiguousarray(context + self._starts[: self._given])
        drawn = np.empty((len(context), len(self._columns) - self._given), np.int16)
        draw_rows(self._tables, inputs, allowed[len(self._tables.read) :], spots, weights, drawn)
        return drawn

    def _forbid(self, marked: dict[int, Bools]) -> None:
        first, last = min(marked), max(marked)
        if last < self._given:
            return
        if first == last:
            self._tables.start[self._logits(last)][marked[last]] = FORBIDDEN
        else:
            pushes = self._tables.push[self._starts[first] : self._starts[first + 1]]
            pushes[:, self._logits(last)][np.outer(marked[first], marked[last])] = FORBIDDEN

    def _logits(self, position: int) -> slice:
        starts = self._tables.logit_starts
        return slice(starts[position - self._given], starts[position - self._given + 1])

    def _marked(self, subject: Subject, marks: Bools) -> Bools:
        column = self._columns[self._position[subject]]
        assert column.pieces is not None
        marked = np.zeros(len(column.band_of), bool)
        marked[: len(column.pieces.examples)] = marks[column.pieces.examples]
        return marked
