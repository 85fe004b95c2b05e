"""The checks against an outside reference: its shares, cross-tables, totals and zones."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from popsynth.core.arrays import Floats, sum_by
from popsynth.core.metrics.fidelity import Records, shares, tvc
from popsynth.validation.check import GRADES, AttributeMatch, Check, graded, match, matches, weakest
from popsynth.validation.comparison import Comparison, ZoneCounts, drawn_copies
from popsynth.validation.scores import tvcs

_MAX_GUESSED = 0.3
_MIN_UNCOVERED = 0.01
_ADVICE = "Check that it counts the same people, zones and year. If it does, control on {}."


def against(comparison: Comparison) -> Iterator[Check]:
    yield _shares(comparison)
    if len(comparison.attributes) > 1:
        yield _cross_tables(comparison)
    by_zone = list(map(comparison.by_zone, comparison.attributes)) if comparison.has_zones else []
    if comparison.reference.kind == "table":
        yield _totals(comparison, by_zone)
    if by_zone:
        yield _within_zones(comparison, by_zone)
    if max(comparison.reference.guessed.values(), default=0) > _MAX_GUESSED:
        yield _guesses(comparison)


def uncovered(comparison: Comparison) -> Iterator[str]:
    """Say what share of the people live in zones that the reference does not cover."""
    run, zoning = comparison.run, comparison.reference.zoning
    if zoning is not None and run.has_population:
        people, inside = run.population.sum_by_zone(run.pool.sizes), zoning.row_of_zone >= 0
        total = sum(
            people[own].sum() for own in run.geography.by_year().values() if inside[own].any()
        )
        if (share := 1 - people[inside].sum() / max(total, 1)) >= _MIN_UNCOVERED:
            yield f"It says nothing of the zones where {share:.0%} of the people live."


def _guesses(comparison: Comparison) -> Check:
    """Flag a large guess about labels. Guesses go by what fits, so they flatter the match."""
    name, share = max(comparison.reference.guessed.items(), key=lambda each: each[1])
    finding = f"It has no label for the {name} of {share:.0%} of the {comparison.unit}, who were "
    finding += "merged or left out by a guess."
    advice = "Say under which label it counts them, or that it does not cover them."
    title, limit = f"{comparison.reference.title}: guesses", f"Good up to {_MAX_GUESSED:.0%}."
    return Check(title, "fair", finding, limit, advice)


def _shares(comparison: Comparison) -> Check:
    """Check each attribute's shares. A table is exact, and a survey has sampling error."""
    title = comparison.reference.title
    if comparison.reference.kind == "table":
        name, found, _ = weakest(comparison, np.ones(len(comparison.attributes)))
        finding = f"Over the whole area: {match(name, found, 'the table')}"
        check = graded(title, finding, found, (0.95, 0.9), "{:.0%}", _ADVICE.format(name))
        bars = np.full(len(comparison.attributes), np.nan)
    else:
        name, found, bar = weakest(comparison, bars := tvcs(comparison, comparison.resurvey))
        finding = f"{match(name, found, 'the survey')} Its own sampling error allows {bar:.1%}."
        advice = _ADVICE.format(name)
        check = graded(title, finding, bar - found, (0.05, 0.1), "{:.0%} lower", advice)
    return check._replace(matches=matches(comparison, title, bars))


def _cross_tables(comparison: Comparison) -> Check:
    actual, names = comparison.actual, comparison.attributes
    if comparison.reference.kind == "table":
        chance = replace(actual, weights=drawn_copies(actual.weights, actual.total))
    else:
        chance = comparison.resurvey

    def matched(side: Records, one: int, other: int) -> float:
        spans = tuple(slice(*actual.starts[at : at + 2]) for at in (one, other))
        return float(tvc(actual.pairs[spans].ravel(), side.pairs[spans].ravel()))

    found, bar, pair = min(
        (
            (matched(comparison.synthetic, *pair), matched(chance, *pair), pair)
            for pair in combinations(range(len(names)), 2)
        ),
        key=lambda each: each[0] - each[1],
    )
    table = " by ".join(names[at] for at in pair)
    finding = f"The weakest, {table}, is a {found:.1%} match. Chance allows {bar:.1%}."
    name, advice = f"{comparison.reference.title}: cross-tables", _ADVICE.format(table)
    return graded(name, finding, bar - found, (0.1, 0.2), "{:.0%} lower", advice)


def _totals(comparison: Comparison, by_zone: list[ZoneCounts]) -> Check:
    actual, made = (np.array([side.total]) for side in (comparison.actual, comparison.synthetic))
    finding = f"It counts {actual[0]:,.0f} {comparison.unit}, and the population {made[0]:,.0f}."
    if by_zone:
        actual, made = by_zone[0].actual.sum(axis=1), by_zone[0].synthetic.sum(axis=1)
        gap = np.abs(actual - made).sum() / actual.sum()
        finding += f" Zone by zone, they differ by {gap:.1%}."
    beyond = np.maximum(np.abs(actual - made) - np.sqrt(actual), 0).sum() / actual.sum()
    name, advice = f"{comparison.reference.title}: totals", _ADVICE.format("its totals")
    return graded(name, finding, beyond, (0.05, 0.1), "{:.0%} beyond chance", advice)


def _within_zones(comparison: Comparison, by_zone: list[ZoneCounts]) -> Check:
    """Check each attribute's shares zone by zone.

    The limits are wide, since no method can know how zones differ where no control says so. They
    are tight for a population that does worse than the same shares in every zone would.
    """
    title, sizes, checks = f"{comparison.reference.title}: by zone", _sizes(comparison), []
    each = []
    for counts in by_zone:
        name, (found, chance, flat) = counts.attribute, _matches(counts, sizes)
        each.append(AttributeMatch(name, title, found, chance))
        finding = f"The weakest attribute, {name}, matches by {found:.1%} within zones. Chance "
        finding += f"allows {chance:.1%}, and the same shares in every zone would give {flat:.1%}."
        for gap, limits, form in (
            (chance - found, (0.1, 0.25), "{:.0%} below chance"),
            (flat - found, (0.03, 0.06), "{:.0%} below the same shares"),
        ):
            check = graded(title, finding, gap, limits, form, _ADVICE.format(f"{name} by zone"))
            checks.append((GRADES.index(check.grade), gap / limits[0], check))
    return max(checks)[2]._replace(matches=tuple(each))


def _sizes(comparison: Comparison) -> Floats:
    """How many independent observations the reference has in each of its zones."""
    reference = comparison.reference
    assert reference.rows is not None
    assert reference.zoning is not None
    count, pool = len(reference.zoning.zones), reference.pool
    totals = sum_by(reference.rows, pool.weights, count)
    if reference.kind == "table":
        return totals
    return totals**2 / np.maximum(sum_by(reference.rows, pool.weights**2, count), 1e-300)


def _matches(counts: ZoneCounts, sizes: Floats) -> tuple[float, float, float]:
    """Size-weighted mean TVC of zones: achieved, by chance, and with the same shares everywhere."""
    used = (counts.actual.sum(axis=1) > 0) & (counts.synthetic.sum(axis=1) > 0)
    if not used.any():
        return 0.0, 1.0, 1.0
    actual, made, random = counts.actual[used], counts.synthetic[used], np.random.default_rng(0)
    people = made.sum(axis=1).round().astype(np.int64)
    own = random.multinomial(np.maximum(sizes[used].round(), 1).astype(np.int64), shares(actual))
    # The population is a draw as well, so two draws set the bar.
    other = random.multinomial(people, shares(actual))
    flat = random.multinomial(people, shares(made.sum(axis=0)))
    pairs = (actual, made), (own.astype(float), other.astype(float)), (actual, flat.astype(float))
    found, chance, same = (np.average(tvc(*two), weights=actual.sum(axis=1)) for two in pairs)
    return float(found), float(chance), float(same)
