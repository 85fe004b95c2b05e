"""Drawing from the trained networks under rules and conditions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from popsynth.core.arrays import Bools, Floats, Ints, coded, starts_of
from popsynth.core.pool import Pool
from popsynth.generators.autoregressive.kernel import FORBIDDEN, NetworkArrays, draw_rows
from popsynth.generators.autoregressive.network import NetworkLayout, Shape, Weights
from popsynth.generators.base import Conditions
from popsynth.generators.coding import Coding, Pieces, split_bands
from popsynth.generators.rules.learning import NUMBERED_MEMBERS
from popsynth.generators.rules.rule import Rule, Subject


class DrawnColumn(NamedTuple):
    """One of a network's columns, as it is drawn or given."""

    band_of: Ints
    """The network's code for each code here."""
    pieces: Pieces | None = None
    subjects: tuple[Subject, ...] = ()
    """The names by which rules refer to it."""


class Sampler:
    """Draws from one network. Rules are added to the linear skip as very negative logits."""

    def __init__(
        self, shape: Shape, weights: Weights, columns: Sequence[DrawnColumn], rules: Iterable[Rule]
    ) -> None:
        given, units = len(shape.context), shape.units
        self._columns, self._given = columns, given
        self._starts = starts_of(np.array([len(column.band_of) for column in columns]))
        inputs = np.concatenate(
            [start + c.band_of for start, c in zip(shape.input_starts, columns, strict=False)]
        )
        outputs = inputs[self._starts[given] :] - shape.input_starts[given]
        state = np.concatenate([np.arange(units), units + outputs])
        self._arrays = NetworkArrays(
            weights.start[state],
            np.ascontiguousarray(weights.push[inputs][:, state]),
            np.ascontiguousarray(weights.read[:, outputs]),
            shape.unit_starts,
            self._starts[given:] - self._starts[given] + units,
        )
        for position, column in enumerate(columns[given:], given):
            if column.pieces:
                self._arrays.start[self._logits(position)] += np.log(column.pieces.shares)
        self._position = {name: at for at, column in enumerate(columns) for name in column.subjects}
        for rule in rules:
            if all(subject in self._position for subject in rule.sides):
                self._forbid({self._position[s]: self._marked(s, m) for s, m in rule.sides.items()})

    def draw(
        self, context: Ints, conditions: Mapping[str, Bools], uniforms: Floats, weights: Floats
    ) -> Ints:
        """Draw a row for each context, and update `uniforms` and `weights` as `draw_rows` does."""
        allowed = np.ones(len(self._arrays.start), bool)
        for name, marks in conditions.items():
            if (position := self._position.get(Subject(name), -1)) >= self._given:
                allowed[self._logits(position)] = self._marked(Subject(name), marks)
        inputs = np.ascontiguousarray(context + self._starts[: self._given])
        drawn = np.empty((len(context), len(self._columns) - self._given), np.int16)
        draw_rows(self._arrays, inputs, allowed[len(self._arrays.read) :], uniforms, weights, drawn)
        return drawn

    def _forbid(self, marked: dict[int, Bools]) -> None:
        first, last = min(marked), max(marked)
        if last < self._given:
            return
        if first == last:
            self._arrays.start[self._logits(last)][marked[last]] = FORBIDDEN
        else:
            pushes = self._arrays.push[self._starts[first] : self._starts[first + 1]]
            pushes[:, self._logits(last)][np.outer(marked[first], marked[last])] = FORBIDDEN

    def _logits(self, position: int) -> slice:
        starts = self._arrays.logit_starts
        return slice(starts[position - self._given], starts[position - self._given + 1])

    def _marked(self, subject: Subject, marks: Bools) -> Bools:
        column = self._columns[self._position[subject]]
        assert column.pieces is not None
        marked = np.zeros(len(column.band_of), bool)
        marked[: len(column.pieces.examples)] = marks[column.pieces.examples]
        return marked


class Drawing:
    """Both networks, ready to draw under one set of rules and conditions."""

    def __init__(
        self,
        layout: NetworkLayout,
        weights: Sequence[Weights],
        rules: list[Rule],
        conditions: Conditions,
    ) -> None:
        self._layout = layout
        attributes = {**layout.households.attributes, **layout.persons.attributes}
        self._conditions: dict[str, Bools] = {
            name: attributes[name].dtype.categories.isin(labels)
            for name, labels in conditions.items()
        }
        marks = [(s.attribute, marked) for rule in rules for s, marked in rule.sides.items()]
        pieces = split_bands(attributes, [*self._conditions.items(), *marks])
        self._household_coding, self._person_coding = (
            Coding({name: pieces[name].attribute for name in coding.attributes})
            for coding in (layout.households, layout.persons)
        )
        self._households = Sampler(layout.household_shape, weights[0], self._home(pieces), rules)
        self._members = [
            Sampler(layout.member_shape, weights[1], self._member(pieces, number), rules)
            for number in range(1, min(layout.sizes.max(), NUMBERED_MEMBERS + 1) + 1)
        ]

    def candidates(self, areas: Ints, uniforms: Floats, rng: np.random.Generator) -> Pool:
        """Draw a candidate for each area code, weighted by its chance of meeting the conditions."""
        layout, weights = self._layout, np.ones(len(uniforms))
        given = areas.astype(np.int16)[:, None]
        homes = np.hstack(
            [given, self._households.draw(given, self._conditions, uniforms, weights)]
        )
        sizes = layout.sizes[homes[:, 1]]
        starts = starts_of(sizes)
        # A random member is made to meet the conditions, and the weights correct for the choice.
        chosen = np.full(len(sizes), -1)
        if self._conditions.keys() & layout.persons.attributes.keys():
            chosen = (rng.random(len(sizes)) * sizes).astype(np.int64)
            weights *= sizes
        persons = np.zeros((starts[-1], len(layout.persons.attributes)), np.int16)
        for position in range(sizes.max() if persons.size else 0):
            sampler = self._members[min(position, len(self._members) - 1)]
            for conditions, taken in ((self._conditions, True), ({}, False)):
                some = np.flatnonzero((sizes > position) & ((chosen == position) == taken))
                rows, own_uniforms, own_weights = (
                    starts[some] + position,
                    uniforms[some],
                    weights[some],
                )
                positions, absent = np.full(len(some), position), self._person_coding.sizes
                context = layout.member_context(homes[some], persons, rows, positions, absent)
                persons[rows] = sampler.draw(context, conditions, own_uniforms, own_weights)
                uniforms[some], weights[some] = own_uniforms, own_weights
        return Pool(
            households=self._household_coding.decode(homes[:, 2:], rng),
            persons=self._person_coding.decode(persons, rng),
            sizes=sizes,
            weights=weights,
            is_household=layout.is_household[homes[:, 1]],
            areas=None if layout.areas is None else coded(areas, layout.areas),
        )

    def _home(self, pieces: dict[str, Pieces]) -> list[DrawnColumn]:
        """Return the household network's columns, in the order of `NetworkLayout`."""
        shape = self._layout.household_shape
        return [DrawnColumn(np.arange(size)) for size in (shape.context[0], shape.outputs[0])] + [
            DrawnColumn(pieces[name].band_of, pieces[name], (Subject(name),))
            for name in self._layout.households.attributes
        ]

    def _member(self, pieces: dict[str, Pieces], number: int) -> list[DrawnColumn]:
        """Return the member network's columns, with the rules' names for member `number`."""
        columns, attributes = self._home(pieces), self._layout.persons.attributes
        if counters := self._layout.member_shape.context[len(columns) : len(columns) + 2]:
            columns += [DrawnColumn(np.arange(size)) for size in counters]
            for is_first in (number > 1, False):
                columns += [
                    DrawnColumn(
                        np.append(pieces[name].band_of, bands.size),
                        pieces[name],
                        (Subject(name, 1),) if is_first else (),
                    )
                    for at, (name, bands) in enumerate(attributes.items())
                    if at in self._layout.carried
                ]
        return columns + [
            DrawnColumn(pieces[name].band_of, pieces[name], (Subject(name), Subject(name, number)))
            for name in attributes
        ]
