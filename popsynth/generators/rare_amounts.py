"""Stand-ins for the amounts that few respondents share, so that no model repeats them.

Each rare value gets one stand-in, since the average of many would reveal it. A stand-in may be
another respondent's value by chance. Avoiding those would leave gaps that show who was surveyed.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, coded
from popsynth.core.inputs import Inputs
from popsynth.core.members import spelt_number
from popsynth.core.pool import Pool, codes
from popsynth.core.respondents import MAX_COUNT_SPAN, MIN_RESPONDENTS, count_respondents
from popsynth.core.schema import NUMERIC, Attribute
from popsynth.core.words import Words
from popsynth.errors import Problem, listing
from popsynth.generators.cells import cell_edges, cell_marks, range_edges
from popsynth.generators.coding import MAX_CATEGORIES, adaptive_coding, with_numbers
from popsynth.generators.derived import Link, Statistic, with_column, with_exact_sums
from popsynth.generators.rules import Rule
from popsynth.study.sections import DEFAULT_BANDS

CODE_NAMES = Words(r"""
    \w*codes?$ id$ occ(p|upation)?\d*$ isco\w* naics\w* (soc|sic)p?\d*$ nace\w* indp?\d*$ industry$
    zip\d*$ puma\d*$ tract$ zone$ taz$ beruf$ plz$
""")
# Respondents who share a value of this many digits may well be one household, or imputed.
_MANY_DIGITS, _MIN_RESPONDENTS_IF_PRECISE = 5, 10
_MAX_DIGITS = 10
_MAX_RARE_IF_CODES = 0.1
_REACH, _MAX_RELATIVE_REACH, _MAX_RELATIVE_STEP = 0.05, 0.1, 0.125
_TRIES = 12


class _Replacements(NamedTuple):
    """The replacement of each of one attribute's categories."""

    merged: Ints
    """The common category that it is merged into, or itself."""
    numbers: Floats
    """Its stand-in, or NaN if it has none."""


@dataclass(frozen=True, eq=False)
class StandIns:
    """A sample's stand-ins. A pool keeps the sample's categories until `final` replaces them."""

    moves: dict[str, _Replacements]
    columns: dict[str, pd.Categorical]
    """For each attribute, what each of the sample's categories is finally written as."""

    @classmethod
    def of(cls, inputs: Inputs, rules: Sequence[Rule], links: Sequence[Link]) -> Self:
        sample = inputs.whole_sample
        amounts = {
            name: _Amount.of(sample, own) for name, own in sample.schema.items() if _is_amount(own)
        }
        following = {link.attribute: link for link in links if _rises_with(link, amounts)}
        moves: dict[str, _Replacements] = {}
        for name, amount in amounts.items():
            if name not in following and amount.is_rare.any():
                moves[name] = _replacements(amount, _limits(name, inputs, rules, links, following))
        for name, link in following.items():
            if (source := link.statistic.source) in moves:
                moves[name] = _followed(link, amounts[name], amounts[source], moves[source])
        return cls(moves, {name: _final_labels(sample.schema[name], moves[name]) for name in moves})

    @property
    def notes(self) -> list[Problem]:
        cause = f"Rare values of {listing(self.moves)} were replaced by nearby ones."
        remedy = "If any of these holds codes, set its type to category."
        note = Problem(cause, remedy, severity="note", setting="sample.columns")
        return [note] if self.moves else []

    def merged(self, pool: Pool) -> Pool:
        """Return the pool with the rare values that are merged into common ones replaced."""
        for name, (merged, _) in self.moves.items():
            if (merged != np.arange(len(merged))).any():
                column = pool.column(name)
                pool = with_column(pool, name, coded(merged[codes(column)], column.cat.categories))
        return pool

    def placed(self, pool: Pool) -> Pool:
        """Return the pool with its stand-ins, which are added to the sample's categories."""
        for name, written in self.columns.items():
            pool = with_column(pool, name, written.take(codes(pool.column(name))))
        return pool

    def final(self, pool: Pool, links: Sequence[Link]) -> Pool:
        """Return the pool as it is written: with its stand-ins, and exact sums of those."""
        sums = {
            link.attribute: link.statistic.of(pool)
            for link in links
            if link.is_amount and link.attribute in pool.households
        }
        return with_exact_sums(self.placed(pool), sums)

    def linked(self, links: Sequence[Link], sample: Pool) -> list[Link]:
        """Return the links, with sums and the like computed from the members' stand-ins."""

        def of_stand_ins(link: Link) -> Link:
            statistic = Statistic(lambda pool: link.statistic.of(self.placed(pool)))
            if not link.statistic.by_value or np.array_equal(
                statistic.of(sample), link.statistic.of(sample), equal_nan=True
            ):
                return link
            own = sample.schema[link.attribute].numbers[link.categories]
            if np.allclose(own, link.values, atol=1e-4, equal_nan=True):
                return replace(link, statistic=statistic, is_amount=True)
            # An amount that only nearly equals the statistic cannot be computed for new values.
            return link if link.attribute in self.moves else replace(link, statistic=statistic)

        return list(map(of_stand_ins, links))


def gets_new_numbers(attribute: Attribute, inputs: Inputs) -> bool:
    """Whether some stand-in would be drawn, and so may be a number that the sample lacks."""
    if not _is_amount(attribute):
        return False
    amount = _Amount.of(inputs.whole_sample, attribute)
    moves = _replacements(amount, _limits(attribute.name, inputs, (), (), {}))
    return bool(np.isfinite(moves.numbers).any())


def _is_amount(attribute: Attribute) -> bool:
    """Whether it has numbers that are not plainly counts, perhaps with words like "refused"."""
    values = attribute.numbers[_is_value(attribute)]
    if not len(values) or attribute.type == "amount":
        return len(values) > 0
    is_worded = attribute.type == "category" and 0 < len(attribute.words) <= DEFAULT_BANDS
    if is_worded and attribute.role != "income":
        is_worded = not (attribute.is_code or CODE_NAMES.within(attribute.name))
    is_wide = np.ptp(values if len(values) > 1 else [0, *values]) > MAX_COUNT_SPAN
    is_wide = is_wide or (values % 1).any() or attribute.role == "income"
    return bool((attribute.type in NUMERIC or is_worded) and is_wide)


def _is_value(attribute: Attribute) -> Bools:
    """Mark the categories that are numbers. A labelled one, such as 999 for unknown, is a code."""
    is_code = attribute.is_missing | attribute.categories.isin(attribute.labels)
    return np.isfinite(attribute.numbers) & ~is_code


@dataclass(frozen=True, eq=False)
class _Amount:
    """An attribute's values, rising."""

    attribute: Attribute
    categories: Ints
    values: Floats
    respondents: Ints
    """How many households have each."""
    powers: Ints
    """Each one's roundness: the power of ten of its last digit that is not 0."""
    is_rare: Bools
    may_be_codes: bool
    """Whether a number between two of them may mean nothing, as with unlabelled occupations."""

    @classmethod
    def of(cls, sample: Pool, attribute: Attribute) -> Self:
        counts = count_respondents(sample, attribute.name)
        categories = np.flatnonzero(_is_value(attribute))
        categories = categories[np.argsort(attribute.numbers[categories], kind="stable")]
        values, counts = attribute.numbers[categories], counts[categories]
        powers = _powers(values)
        is_precise = _magnitudes(values) - powers + 1 >= _MANY_DIGITS
        is_rare = counts < np.where(is_precise, _MIN_RESPONDENTS_IF_PRECISE, MIN_RESPONDENTS)
        may_be_codes = len(values) <= MAX_CATEGORIES and attribute.role != "income"
        if may_be_codes and counts @ is_rare > _MAX_RARE_IF_CODES * (counts.sum() - counts.max()):
            frame = sample.persons if attribute.unit == "persons" else sample.households
            few = [name for name in frame if len(sample.categories(str(name))) <= DEFAULT_BANDS]
            may_be_codes = (
                len(values) > DEFAULT_BANDS
                and not adaptive_coding(frame[[attribute.name, *few]], np.ones(len(frame)))
                .attributes[attribute.name]
                .is_banded
            )
        return cls(attribute, categories, values, counts, powers, is_rare, may_be_codes)

    def at_rank(self, ranks: Floats) -> Floats:
        """Return the values at these ranks among the respondents, counting from 1."""
        found: Ints = np.searchsorted(np.cumsum(self.respondents), ranks)
        return self.values.take(found, mode="clip")


def _magnitudes(values: Floats) -> Ints:
    return np.floor(np.log10(np.where(values == 0, 1, np.abs(values)))).astype(np.int64)


def _powers(values: Floats) -> Ints:
    magnitudes = _magnitudes(values)
    powers = np.minimum(magnitudes - _MAX_DIGITS + 1, 0)
    for digits in range(_MAX_DIGITS - 1, 0, -1):
        steps = values / 10.0 ** (power := magnitudes - digits + 1)
        powers = np.where(np.abs(steps - steps.round()) <= 1e-14 * np.abs(steps), power, powers)
    return powers


class _Limits(NamedTuple):
    """The distinctions among an attribute's categories that a stand-in must keep."""

    cells: list[Bools]
    others: list[Bools | Ints]
    """The rules' masks of categories, and the codes of attributes that follow from this one."""
    edges: Floats
    """The numeric limits of cells and bands, rising."""


def _limits(
    name: str,
    inputs: Inputs,
    rules: Sequence[Rule],
    links: Sequence[Link],
    following: dict[str, Link],
) -> _Limits:
    sample = inputs.whole_sample
    every = np.arange(len(sample.categories(name)), dtype=float)

    def ruled(name: str) -> Iterator[Bools]:
        return (marks for r in rules for s, marks in r.sides.items() if s.attribute == name)

    cells, edges = cell_marks(name, inputs), [cell_edges(name, inputs)]
    others: list[Bools | Ints] = list(ruled(name))
    for link in (link for link in links if link.statistic.source == name):
        theirs = link.look_up(every)[0]
        if link.statistic.marks is not None:
            others.append(link.statistic.marks)
        elif link.attribute in following:
            cells += [marks[theirs] for marks in cell_marks(link.attribute, inputs)]
            others += [marks[theirs] for marks in ruled(link.attribute)]
        else:
            others.append(theirs)
            edges.append(range_edges(sample.schema[link.attribute].ranges.values(), lone=False))
    return _Limits(cells, others, np.unique(np.concatenate(edges)))


def _replacements(amount: _Amount, limits: _Limits) -> _Replacements:
    """Give each rare value a nearby stand-in, or else the nearest common value in its cells."""

    def cuts(markings: Sequence[Bools | Ints]) -> Bools:
        """Mark each gap between two neighbouring values that some marking separates."""
        found = np.zeros(len(amount.values) - 1, bool)
        for marks in markings:
            found |= marks[amount.categories[1:]] != marks[amount.categories[:-1]]
        return found

    hard, soft = cuts(limits.cells), cuts(limits.others)
    nearest = _nearest_common(amount, hard)
    # Anyone who knows the run's seed could otherwise reproduce the noise and subtract it.
    secret = hashlib.sha256(amount.values.tobytes() + amount.respondents.tobytes()).digest()
    rng = np.random.default_rng(list(secret))
    numbers = np.full(len(nearest), np.nan)
    pending = amount.is_rare.copy()
    if amount.may_be_codes:
        pending &= (nearest < 0) & (len(limits.edges) > 0)
    for halfway in (np.zeros(len(hard) + 2, bool), np.r_[True, ~hard, True]):
        allowed = _allowed_range(amount.values, hard | soft, limits.edges, halfway)
        numbers[pending] = _draw_nearby(amount, np.flatnonzero(pending), allowed, rng)
        pending &= np.isnan(numbers) & (nearest < 0)
    size = len(amount.attribute.categories)
    moves = _Replacements(np.arange(size), np.full(size, np.nan))
    joining = amount.is_rare & np.isnan(numbers) & (nearest >= 0)
    moves.merged[amount.categories[joining]] = amount.categories[nearest[joining]]
    moves.numbers[amount.categories] = numbers
    return moves


def _nearest_common(amount: _Amount, cuts: Bools) -> Ints:
    """Return the position of each value's nearest common value with no cut between, or -1."""
    values, common = amount.values, np.flatnonzero(~amount.is_rare)
    if not len(common):
        return np.full(len(values), -1)
    above = np.searchsorted(values[common], values)
    beside = common[np.clip([above - 1, above], 0, len(common) - 1)]
    stretches = np.append(0, np.cumsum(cuts))
    distances = np.where(stretches[beside] == stretches, np.abs(values[beside] - values), np.inf)
    nearest = np.take_along_axis(beside, distances.argmin(axis=0)[None], 0)[0]
    return np.where(np.isfinite(distances.min(axis=0)), nearest, -1)


def _allowed_range(
    values: Floats, cuts: Bools, edges: Floats, halfway: Bools
) -> tuple[Floats, Floats]:
    """Return the lowest and the highest stand-in that each value may get.

    A value must stay between the cuts on either side. Only an edge says where in its gap a cut
    lies. Without one, the range ends at its own last value, or in the middle of the gaps marked
    `halfway`, which include those before the first value and after the last.
    """
    outer, edges = np.r_[-np.inf, values, np.inf], np.r_[-np.inf, edges, np.inf]
    below, above = outer[:-1], outer[1:]
    first = edges[np.searchsorted(edges, below, side="right")]
    last = edges[np.searchsorted(edges[:-1], above, side="right") - 1]
    has_edge, middles = last > below, below / 2 + above / 2
    starts = np.where(has_edge, last, np.where(halfway, middles, above))
    ends = np.where(has_edge, np.nextafter(first, -np.inf), np.where(halfway, middles, below))
    gaps = np.flatnonzero(np.r_[True, cuts, True])
    stretches = np.append(0, np.cumsum(cuts))
    return starts[gaps[stretches]], ends[gaps[stretches + 1]]


def _draw_nearby(
    amount: _Amount, some: Ints, allowed: tuple[Floats, Floats], rng: np.random.Generator
) -> Floats:
    """Draw a nearby, equally round number for each of `some` values, or NaN if none is allowed."""
    values, total = amount.values[some], amount.respondents.sum()
    low, high = allowed[0][some], allowed[1][some]
    lower, median, upper = amount.at_rank(total * np.array([0.25, 0.5, 0.75]))
    least, most = np.sort(amount.at_rank(np.array([MIN_RESPONDENTS, total + 1 - MIN_RESPONDENTS])))
    centres = values.clip(least, most).clip(low, high)
    inside = (least <= centres) & (centres <= most) & (total >= 2 * MIN_RESPONDENTS)
    low = np.where(inside, low.clip(min=least), low)
    high = np.where(inside, high.clip(max=most), high)
    reach = _MAX_RELATIVE_REACH * np.abs(centres)
    if upper > lower:
        reach = np.minimum(reach, _REACH * (np.abs(centres - median) + upper - lower))
    # 300,000 has no near neighbour as round as itself, so it becomes 290,000 or 310,000.
    roundest = np.minimum(amount.powers[some], _magnitudes(_MAX_RELATIVE_STEP * centres))
    drawn = np.full(len(values), np.nan)
    # Each value has its own random numbers, so that a change of controls changes few stand-ins.
    uniforms = rng.random((3 * _TRIES, len(amount.values)), np.float32)[:, some]
    for attempt, uniform in enumerate(uniforms):
        if not len(at := np.flatnonzero(np.isnan(drawn))):
            break
        powers = np.maximum(roundest[at] - attempt // _TRIES, amount.powers.min())
        steps = 10.0**powers
        within = np.maximum(reach[at], 1.5 * steps)
        first = np.ceil(np.maximum(centres[at] - within, low[at]) / steps)
        last = np.floor(np.minimum(centres[at] + within, high[at]) / steps)
        multiples = first + np.floor(uniform[at] * (last + 1 - first))
        numbers = _scaled(multiples, powers)
        fits = (low[at] <= numbers) & (numbers <= high[at]) & (multiples % 10 != 0)
        fits &= np.abs(numbers - values[at]) > steps / 2
        drawn[at[fits]] = numbers[fits]
    return drawn


def _scaled(multiples: Floats, powers: Ints) -> Floats:
    """Dividing by 10 gives the float that is written 0.3, and multiplying by 0.1 does not."""
    tens = 10.0 ** np.abs(powers)
    return np.where(powers < 0, multiples / tens, multiples * tens)


def _rises_with(link: Link, amounts: dict[str, _Amount]) -> bool:
    """Whether one amount rises or falls with another, as monthly pay does with yearly pay."""
    source = link.statistic.source
    if link.attribute not in amounts or source not in amounts or link.statistic.marks is not None:
        return False
    along = _along(link, amounts[link.attribute], amounts[source])
    steps = np.sign(np.diff(along[np.isfinite(along)]))
    return bool(abs(steps.sum()) > 0.9 * len(steps))


def _along(link: Link, amount: _Amount, source: _Amount) -> Floats:
    """Return the linked amount at each value of its source."""
    return amount.attribute.numbers[link.look_up(source.categories.astype(float))[0]]


def _followed(link: Link, amount: _Amount, source: _Amount, theirs: _Replacements) -> _Replacements:
    """Return the replacements of an amount that rises with another, so that it still does."""
    size = len(amount.attribute.categories)
    moves = _Replacements(np.arange(size), np.full(size, np.nan))
    own = link.look_up(source.categories.astype(float))[0]
    moves.merged[own] = link.look_up(theirs.merged[source.categories].astype(float))[0]
    along, new = _along(link, amount, source), theirs.numbers[source.categories]
    known = np.isfinite(along)
    between = np.where(known, np.interp(new, source.values[known], along[known]), np.nan)
    powers = np.maximum(amount.powers.min(), _magnitudes(np.nan_to_num(between)) - _MAX_DIGITS + 1)
    moves.numbers[own] = _scaled((between / 10.0**powers).round(), powers)
    return moves


def _final_labels(attribute: Attribute, moves: _Replacements) -> pd.Categorical:
    """Return each category's final label. New numbers are written in the sample's own style."""
    known, moved = attribute.categories, np.flatnonzero(np.isfinite(moves.numbers))
    spelt = dict(zip(attribute.numbers.tolist(), known, strict=True))
    with_point = known.str.endswith(".0").any()
    labels = known.to_numpy(object)[moves.merged]
    labels[moved] = [
        spelt.get(number) or (repr(number) if with_point else spelt_number(number))
        for number in moves.numbers[moved].tolist()
    ]
    return pd.Categorical(labels, with_numbers(known, labels[moved]))
