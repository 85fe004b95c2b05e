"""Finding what a lever names: a table, an attribute, its categories, and the ages."""

import re
from collections.abc import Sequence

from popsynth.controls.ranges import parse_range, parse_ranges
from popsynth.errors import InputError, Problem, listing
from popsynth.pool import MISSING, Pool, shown
from popsynth.tables.text import plain

MOST_CATEGORIES = 24
_AGE = re.compile(r"(^|_| )(p|person)?_?(age|agep|alter|edad|idade|eta|ika|alder)(_| |g|b|c|\d|$)")
_SEX = re.compile(r"(^|_| )(p|person)?_?(sex|sexe|sexo|gender|geschlecht|sukupuoli)(_| |$)")


def named(name: str, known: Sequence[str], what: str) -> str:
    """The run's own spelling, whatever the letter case and spacing."""
    alike = [name] if name in known else [each for each in known if plain(each) == plain(name)]
    if len(alike) != 1:
        remedy = f"It has {listing(known, most=MOST_CATEGORIES)}."
        raise InputError(Problem(f'The run has no {what} "{name}".', remedy))
    return alike[0]


def pair_shown(pair: tuple[str, str]) -> str:
    return f"{pair[0]}: {shown(pair[1])}"


def categories_of(pool: Pool) -> list[tuple[str, str]]:
    """Every attribute with each of its categories, the households' first."""
    attributes = [*pool.households.columns, *pool.persons.columns]
    return [(name, label) for name in attributes for label in groups_of(pool, name)]


def categories_meant(pool: Pool, attribute: str, label: str) -> list[str]:
    """One category, one of the groups that `groups_of` shows, or all in a range such as "65+"."""
    if group := groups_of(pool, attribute).get(label):
        return group
    known = pool.categories(attribute)
    if label not in known and (wanted := parse_ranges([label]).get(label)):
        spans = {each: span for each in known if (span := parse_range(each))}
        met = [each for each, span in parse_ranges(spans).items() if span.overlaps(wanted)]
        ends = ((max(spans[each].low, 0), spans[each].high) for each in met)
        if met and all(wanted.low <= low and high <= wanted.high for low, high in ends):
            return met
    return [named(label, known, attribute)]


def groups_of(pool: Pool, attribute: str) -> dict[str, list[str]]:
    """An attribute's categories, joined with their neighbours if there are too many to show."""
    known = pool.categories(attribute)
    if len(known) <= MOST_CATEGORIES:
        return {label: [label] for label in known}
    spans = parse_ranges(known)
    ordered = sorted(spans, key=spans.__getitem__)
    step = -(-len(ordered) // (MOST_CATEGORIES - 4)) or 1
    bands = [ordered[start : start + step] for start in range(0, len(ordered), step)]
    groups = {band[0] if len(band) == 1 else f"{band[0]} to {band[-1]}": band for band in bands}
    rest = [label for label in known if label not in spans]
    groups |= {label: [label] for label in rest[:MOST_CATEGORIES]}
    return groups | ({"all others": rest[MOST_CATEGORIES:]} if rest[MOST_CATEGORIES:] else {})


def age_attribute(pool: Pool) -> str | None:
    found = (str(name) for name in pool.persons if _AGE.search(str(name).casefold()))
    return next((name for name in found if len(parse_ranges(pool.categories(name))) > 1), None)


def sex_attribute(pool: Pool) -> str | None:
    found = (str(name) for name in pool.persons if _SEX.search(str(name).casefold()))
    return next((name for name in found if len({*pool.categories(name)} - {MISSING}) == 2), None)
