"""From any trained generator to the pool that the allocator chooses from."""

from dataclasses import replace

import numpy as np

from popsynth.allocation.places import sample_areas
from popsynth.arrays import Floats, Ints, coded, group_rows, sum_by
from popsynth.controls.totals import reconcile
from popsynth.errors import InputError, Problem
from popsynth.generators.base import Conditions, Generator
from popsynth.generators.cells import Draw, drawing_by_cell
from popsynth.generators.derived import agreeing, links_in, with_exact_sums
from popsynth.generators.empty_cells import conditions_of, empty_cells, meeting, targets_by_area
from popsynth.generators.margins import tilted
from popsynth.generators.methods import Method
from popsynth.generators.rules import Rule, breaking, rules_for, yielding_to
from popsynth.generators.rules.changes import learnt_about
from popsynth.inputs import Inputs
from popsynth.pool import Pool, codes
from popsynth.progress import Progress
from popsynth.sample.preparation import in_region
from popsynth.study import Study

MOST_CANDIDATES = 1_500_000
MOST_VALUES = 40_000_000
"""Candidates x attributes, with each member's counted."""
_LEAST_CANDIDATES = 20_000
_LEAST_AN_AREA = 1_000
_DRAWS_A_CELL = 100
_LEAST_KEPT = 0.2


def build_pool(
    generator: Generator, inputs: Inputs, study: Study, method: Method, progress: Progress
) -> Pool:
    """Distinct candidates who keep the rules, with weights that add up to the sample's by area."""
    sample = inputs.sample
    area_weights, people = _area_weights(inputs), np.maximum(populations(inputs), 1)
    draw = _drawing(generator, inputs, study, progress)
    draw_area = draw
    if method.allocator == "cells":
        draw_area = drawing_by_cell(draw, inputs, as_paper=study.training.as_paper)
    counts = _pool_sizes(sample, method, people, area_weights)
    parts = []
    for area in np.flatnonzero(counts).tolist():
        parts.append(_scaled_to(draw_area(int(counts[area]), area, {}), area_weights[area]))
        progress.update(0.7 * counts[: area + 1].sum() / counts.sum())
    pool = Pool.concat(parts)
    if not len(pool):
        remedy = "Lift some rules on the Synthesize page, train for longer or try another method."
        raise InputError(Problem("Everyone that the model made breaks a rule.", remedy))
    if study.training.tilts_pool:
        in_use = np.flatnonzero(sample_areas(sample, inputs.geography)[0] >= 0)
        local = sample if len(in_use) == len(sample) else sample.take(in_use)
        pool = replace(pool, weights=tilted(pool, local, progress.check))
    progress.update(0.9)

    parts = [pool]
    for table, cell, area, target in empty_cells(pool, inputs):
        if area_weights[area] and (conditions := conditions_of(table.cells[cell], sample)):
            drawn = meeting(draw(_DRAWS_A_CELL, area, conditions), table, cell)
            parts.append(_scaled_to(drawn, area_weights[area] * min(target / people[area], 1)))
    return with_exact_sums(Pool.concat(parts), links_in(inputs.whole_sample, study.sample))


def _drawing(generator: Generator, inputs: Inputs, study: Study, progress: Progress) -> Draw:
    """The generator's draws in the study's region: consistent, merged and within the rules."""
    sample, whole, region = inputs.sample, inputs.whole_sample, inputs.region
    rules, rng = rules_for(whole, study), np.random.default_rng(study.seed)
    links = [] if study.training.as_paper else links_in(whole, study.sample)
    labels = [None] if sample.areas is None else sample.areas.categories
    own_areas = in_region(whole, region).areas
    sampled = set() if own_areas is None else set(own_areas.unique())

    def placed(pool: Pool, area: int) -> Pool:
        if sample.areas is None:
            return pool
        return replace(pool, areas=coded(np.full(len(pool), area), sample.areas.categories))

    def draw(count: int, area: int, conditions: Conditions) -> Pool:
        # An area that has no sample of its own in the region draws on all of it.
        label = labels[area] if labels[area] in sampled else None
        asked = {**region, **{n: some & region.get(n, some) for n, some in conditions.items()}}
        seed = int(rng.integers(2**31))
        pool = generator.draw(count, area=label, conditions=asked, seed=seed, progress=progress)
        pool, valid = agreeing(placed(pool, area) if pool.areas is None else pool, links, asked)
        groups, first = distinct_candidates(pool)
        weights = sum_by(groups, pool.weights * valid)
        pool = replace(pool.take(first[weights > 0]), weights=weights[weights > 0])
        return _keeping_rules(yielding_to(rules, asked, sample), placed(pool, area))

    return draw


def populations(inputs: Inputs) -> Floats:
    """About how many candidates will live in each area, by the controls or else the weights."""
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
    """As many as will live in each area, but enough to choose from and no more than the caps."""
    if method.pool_per_record:
        sizes = method.pool_per_record * len(sample) * area_weights / area_weights.sum()
    else:
        sizes = np.maximum(people * max(_LEAST_CANDIDATES / people.sum(), 1), _LEAST_AN_AREA)
    sizes *= area_weights > 0
    values_each = max((sample.households.size + sample.persons.size) / len(sample), 1)
    most = min(MOST_CANDIDATES, MOST_VALUES / values_each)
    return np.asarray(np.ceil(sizes * min(most / sizes.sum(), 1)), np.int64)


def _keeping_rules(rules: list[Rule], pool: Pool) -> Pool:
    """The candidates that keep the rules. If too few do, only the surer learnt rules count."""
    pool = pool.take(np.flatnonzero(~breaking((r for r in rules if r.expected is None), pool)))
    learnt = learnt_about(rules, ())
    while pool.weights @ (kept := ~breaking(learnt, pool)) < _LEAST_KEPT * pool.weights.sum():
        learnt = learnt[: len(learnt) // 2]
    return pool.take(np.flatnonzero(kept))


def _scaled_to(pool: Pool, total: float) -> Pool:
    return replace(pool, weights=pool.weights * (total / (pool.weights.sum() or 1)))
