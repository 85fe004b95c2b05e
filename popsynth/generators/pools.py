"""Drawing from a trained generator the pool of candidates that the allocator chooses from."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from popsynth.allocation.groups import sample_areas
from popsynth.core.arrays import Floats, Ints, coded, group_rows, sum_by
from popsynth.core.controls import ControlTable
from popsynth.core.inputs import Inputs
from popsynth.core.pool import Pool, codes
from popsynth.core.totals import reconcile
from popsynth.errors import InputError, Problem, raise_errors
from popsynth.generators.base import Conditions, Generator
from popsynth.generators.cells import conditions_of, extend_inputs
from popsynth.generators.derived import Link, apply_links, find_links
from popsynth.generators.margins import rake_to_sample
from popsynth.generators.methods import Method
from popsynth.generators.rare_amounts import StandIns
from popsynth.generators.rules import Rule, breaks_rules, rules_allowing, rules_for
from popsynth.generators.rules.in_force import learnt_rules
from popsynth.progress import Progress
from popsynth.study.sections import GeneratorSettings

Draw = Callable[[int, int, Conditions], Pool]
"""Draws candidates, given how many, the area's number and the conditions."""
_MIN_PER_CELL = 100
_UNSEEN_SHARE = 1e-6
MAX_CANDIDATES = 1_500_000
MAX_HOUSEHOLDS = 750_000
"""This is lower because nearly every household is an incidence group of its own."""
MAX_VALUES = 40_000_000
"""The limit on candidates x attributes, counting every member's."""
_MIN_CANDIDATES = 20_000
_MIN_PER_AREA = 1_000
_DRAWS_PER_CELL = 100
_MIN_KEPT = 0.2


class EmptyCell(NamedTuple):
    table: ControlTable
    cell: int
    area: int
    target: float
    """The area's part of the cell's targets."""


def empty_cells(pool: Pool, inputs: Inputs) -> Iterator[EmptyCell]:
    """Yield each cell and sample area that has a target above 0 but no candidate."""
    own_area, zone_area, area_count = sample_areas(pool, inputs.geography)
    for table in (table for table in inputs.controls if not table.sum_of):
        groups, amounts = table.amounts(pool)
        areas = own_area if table.counts == "households" else own_area[pool.owners]
        present = np.zeros((area_count, len(amounts)))
        present[areas[areas >= 0], groups[areas >= 0]] = 1
        targets = targets_by_area(table, zone_area, area_count)
        for cell, area in np.argwhere(((targets > 0) & (present @ amounts == 0)).T):
            yield EmptyCell(table, int(cell), int(area), float(targets[area, cell]))


def targets_by_area(table: ControlTable, zone_area: Ints, area_count: int) -> Floats:
    """Return the targets as areas x cells. A row that spans areas is split by number of zones."""
    known = table.row_of_zone >= 0
    rows = table.row_of_zone[known]
    each = np.nan_to_num(table.targets[rows]) / np.bincount(rows)[rows, None]
    targets = np.zeros((area_count, len(table.cells)))
    np.add.at(targets, zone_area[known], each)
    return targets


def in_cell(pool: Pool, table: ControlTable, cell: int) -> Pool:
    """Return the candidates that count toward a cell."""
    if not len(pool):
        return pool
    groups, amounts = table.amounts(pool)
    rows = np.flatnonzero(amounts[groups, cell])
    return pool.take(rows if table.counts == "households" else np.unique(pool.owners[rows]))


def _by_cell(draw: Draw, inputs: Inputs, *, as_paper: bool) -> Draw:
    """Wrap `draw` to draw cell by cell, if the controls are one table that counts everyone once.

    Each cell is then one incidence group, which the allocator only has to share among the zones.
    Copies of a table for several years count as one table.

    The paper sorts ordinary draws into the cells. Conditioning its generator on the cell would give
    every person the errors of one condition, where a mix of conditions averages them out.
    """
    sample, table = inputs.sample, inputs.controls[0]
    cells = [(cell.values, cell.expression) for cell in table.cells]
    same = all([(c.values, c.expression) for c in t.cells] == cells for t in inputs.controls)
    if not (same and len(cells) > 1 and table.is_complete(sample)):
        return draw
    own_area, zone_area, area_count = sample_areas(sample, inputs.geography)
    targets = np.sum([targets_by_area(t, zone_area, area_count) for t in inputs.controls], axis=0)
    own = [conditions_of(cell, sample) for cell in table.cells]
    groups, shared = _grouped([{}] * len(own) if as_paper else own)

    def draw_cells(count: int, area: int, conditions: Conditions) -> Pool:
        held = table.weighted_totals(sample.take(np.flatnonzero(own_area == area)))
        shares, wanted = held / held.sum(), targets[area] / max(targets[area].sum(), 1)
        sizes = np.maximum(np.ceil(count * np.maximum(shares, wanted)), _MIN_PER_CELL)

        @cache
        def together(group: int) -> Pool:
            size = count if as_paper else int(sizes[groups == group].sum())
            return draw(size, area, {**conditions, **shared[group]})

        parts, problems = [], []
        # Cells that no zone asks for are drawn too, or raking would distort the other cells.
        for cell in np.flatnonzero(shares + wanted).tolist():
            drawn = in_cell(together(groups[cell]), table, cell)
            if drawn.weights.sum() < (_MIN_PER_CELL if as_paper else sizes[cell] / 2):
                drawn = in_cell(
                    draw(int(sizes[cell]), area, {**conditions, **own[cell]}), table, cell
                )
            if len(drawn):
                share = max(shares[cell], _UNSEEN_SHARE)
                parts.append(replace(drawn, weights=drawn.weights * share / drawn.weights.sum()))
            elif wanted[cell]:
                problems.append(_cannot_make(table.name, table.cells[cell].label))
        raise_errors(problems)
        return Pool.concat(parts)

    return draw_cells


def _grouped(cells: list[Conditions]) -> tuple[Ints, list[Conditions]]:
    """Group the cells by the most finely divided attribute, and return each group's condition.

    A GAN takes only one condition, so the women and the men of an age come from the same draws.
    """
    names = dict.fromkeys(name for cell in cells for name in cell)
    finest = max(names, key=lambda name: len({cell.get(name) for cell in cells}), default="")
    asked = list(dict.fromkeys(cell.get(finest) for cell in cells))
    groups = np.array([asked.index(cell.get(finest)) for cell in cells])
    return groups, [{finest: some} if some else {} for some in asked]


def _cannot_make(table: str, cell: str) -> Problem:
    return Problem(
        f"The controls ask for people with {cell}, and the model cannot make one.",
        "Lift any rule against them, merge the cell with a neighbour, or use the autoregressive "
        "method.",
        table,
    )


def generate_pool(
    generator: Generator,
    inputs: Inputs,
    settings: GeneratorSettings,
    seed: int,
    method: Method,
    progress: Progress,
) -> tuple[Pool, Inputs]:
    """Return distinct candidates who keep the rules, weighted to the sample's total by area.

    They may have numbers that the sample lacks, so the inputs are returned with those added.
    """
    sample, whole, as_paper = inputs.sample, inputs.whole_sample, settings.training.as_paper
    area_weights, people = _area_weights(inputs), np.maximum(area_populations(inputs), 1)
    rules, links = rules_for(whole, settings), find_links(whole, settings.derive)
    stand_ins = StandIns.of(inputs, rules, links)
    links = stand_ins.linked(links, whole)
    draw = _make_draw(
        generator, inputs, rules, [] if as_paper else links, stand_ins, seed, progress
    )
    draw_area = _by_cell(draw, inputs, as_paper=as_paper) if method.allocator == "cells" else draw
    counts = _pool_sizes(sample, method, people, area_weights)
    parts = []
    for area in np.flatnonzero(counts).tolist():
        parts.append(_scaled_to(draw_area(int(counts[area]), area, {}), area_weights[area]))
        progress.update(0.7 * counts[: area + 1].sum() / counts.sum())
    pool = Pool.concat(parts)
    if not len(pool):
        remedy = "Lift some rules, train for longer or try another method."
        raise InputError(
            Problem("Everyone that the model made breaks a rule.", remedy, setting="rules")
        )
    if settings.training.balances_pool:
        in_use = np.flatnonzero(sample_areas(sample, inputs.geography)[0] >= 0)
        local = sample if len(in_use) == len(sample) else sample.take(in_use)
        pool = replace(pool, weights=rake_to_sample(pool, local, progress.check))
    progress.update(0.9)

    parts = [pool]
    for table, cell, area, target in empty_cells(pool, inputs):
        if area_weights[area] and (conditions := conditions_of(table.cells[cell], sample)):
            drawn = in_cell(draw(_DRAWS_PER_CELL, area, conditions), table, cell)
            parts.append(_scaled_to(drawn, area_weights[area] * min(target / people[area], 1)))
    pool, inputs = extend_inputs(stand_ins.final(Pool.concat(parts), links), inputs)
    return pool, replace(inputs, problems=(*inputs.problems, *stand_ins.notes))


def _make_draw(
    generator: Generator,
    inputs: Inputs,
    rules: list[Rule],
    links: list[Link],
    stand_ins: StandIns,
    seed: int,
    progress: Progress,
) -> Draw:
    """Return a `Draw` of distinct, consistent candidates who keep the rules and the region."""
    sample, whole, region = inputs.sample, inputs.whole_sample, inputs.region
    rng = np.random.default_rng(seed)
    labels = [None] if sample.areas is None else sample.areas.categories
    own_areas = whole.having(region).areas
    sampled = set() if own_areas is None else set(own_areas.unique())
    # A network now and then gives a resident of group quarters a household's tenure or income.
    in_group_quarters = {
        name: column.cat.categories.isin(column[~whole.is_household].unique())
        for name, column in whole.households.items()
        if not whole.is_household.all()
    }

    def in_area(pool: Pool, area: int) -> Pool:
        if sample.areas is None:
            return pool
        return replace(pool, areas=coded(np.full(len(pool), area), sample.areas.categories))

    def draw(count: int, area: int, conditions: Conditions) -> Pool:
        # An area that has no sample of its own in the region draws on all of it.
        label = labels[area] if labels[area] in sampled else None
        asked = {**region, **{n: some & region.get(n, some) for n, some in conditions.items()}}
        own = int(rng.integers(2**31))
        pool = generator.draw(count, area=label, conditions=asked, seed=own, progress=progress)
        pool = stand_ins.merged(replace(pool, meanings=sample.meanings))
        pool, valid = apply_links(in_area(pool, area) if pool.areas is None else pool, links, asked)
        for name, seen in in_group_quarters.items():
            valid &= pool.is_household | seen[codes(pool.households[name])]
        groups, first = distinct_candidates(pool)
        weights = sum_by(groups, pool.weights * valid)
        pool = replace(pool.take(first[weights > 0]), weights=weights[weights > 0])
        return _apply_rules(rules_allowing(rules, asked, sample), in_area(pool, area))

    return draw


def area_populations(inputs: Inputs) -> Floats:
    """Estimate how many candidates will live in each area, from the controls or the weights."""
    sample, totals = inputs.sample, reconcile(inputs.controls, inputs.sample, whole=False).totals
    _, zone_area, area_count = sample_areas(sample, inputs.geography)
    for unit, amounts in (("households", sample.is_household), ("persons", sample.sizes)):
        if unit in totals:
            given = targets_by_area(totals[unit], zone_area, area_count)[:, 0]
            return given / float(np.average(amounts, weights=sample.weights))
    return _area_weights(inputs)


def distinct_candidates(pool: Pool) -> tuple[Ints, Ints]:
    """Number the candidates so that identical ones share a number, as `group_rows` does."""
    persons, _ = group_rows((codes(c) for _, c in pool.persons.items()), len(pool.persons))
    persons = np.append(persons + 1, 0)
    columns = [pool.is_household.view(np.int8), *(codes(c) for _, c in pool.households.items())]
    columns += [
        persons[np.where(pool.sizes > position, pool.starts[:-1] + position, -1)]
        for position in range(pool.sizes.max(initial=0))
    ]
    return group_rows(columns, len(pool))


def _area_weights(inputs: Inputs) -> Floats:
    areas, _, area_count = sample_areas(inputs.sample, inputs.geography)
    return sum_by(areas[areas >= 0], inputs.sample.weights[areas >= 0], area_count)


def _pool_sizes(sample: Pool, method: Method, people: Floats, area_weights: Floats) -> Ints:
    """Return how many candidates to draw in each area: its population, within the limits."""
    if method.pool_per_record:
        sizes = method.pool_per_record * len(sample) * area_weights / area_weights.sum()
    else:
        sizes = np.maximum(people * max(_MIN_CANDIDATES / people.sum(), 1), _MIN_PER_AREA)
    sizes *= area_weights > 0
    values_each = max((sample.households.size + sample.persons.size) / len(sample), 1)
    most = min(
        MAX_HOUSEHOLDS if sample.has_households else MAX_CANDIDATES, MAX_VALUES / values_each
    )
    return np.asarray(np.ceil(sizes * min(most / sizes.sum(), 1)), np.int64)


def _apply_rules(rules: list[Rule], pool: Pool) -> Pool:
    """Drop the candidates that break a rule. If too few are left, relax the weaker learnt rules."""
    pool = pool.take(np.flatnonzero(~breaks_rules((r for r in rules if r.expected is None), pool)))
    learnt = learnt_rules(rules)
    while pool.weights @ (kept := ~breaks_rules(learnt, pool)) < _MIN_KEPT * pool.weights.sum():
        learnt = learnt[: len(learnt) // 2]
    return pool.take(np.flatnonzero(kept))


def _scaled_to(pool: Pool, total: float) -> Pool:
    return replace(pool, weights=pool.weights * (total / (pool.weights.sum() or 1)))
