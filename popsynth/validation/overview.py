"""A comparison's tables under their headings, for the page, the report and the terminal."""

from typing import NamedTuple

import pandas as pd

from popsynth.validation import scores
from popsynth.validation.comparison import Comparison, ZoneCounts
from popsynth.validation.fairness import MAX_LISTED, JudgedGroups
from popsynth.validation.wording import aids


class Topic(NamedTuple):
    heading: str
    table: pd.DataFrame
    aids: dict[str, str]
    """A sentence on how to read each of its figures."""


def attributes(comparison: Comparison) -> Topic:
    how = aids("TVC", "Adherence", "Fresh resample")
    if banded := [name for name, each in comparison.groupings.items() if each.is_banded]:
        how["Bands"] = f"These have many values and are compared in bands: {', '.join(banded)}."
    worst_first = scores.attribute_scores(comparison).sort_values("TVC", kind="stable")
    return Topic("Each attribute", worst_first.reset_index(drop=True), how)


def joints(comparison: Comparison) -> Topic:
    how = aids("SRMSE", "Pearson's r", "R squared", "Fresh resample")
    return Topic("Attributes together", scores.joint_scores(comparison), how)


def combinations(comparison: Comparison) -> Topic:
    unseen = [] if comparison.reference.is_own_sample else ["Unseen combinations"]
    how = aids("Combinations", "Precision", "Recall", *unseen, "Copies")
    return Topic("Variety and copying", scores.combination_scores(comparison), how)


def zones(counts: ZoneCounts) -> Topic:
    how = aids("R squared", "Pearson's r", "TVC", "Absolute error", "Fresh resample")
    return Topic(f"{counts.attribute} by zone", scores.zone_summary(counts), how)


def small_groups(groups: JudgedGroups, *, rare_only: bool = True) -> Topic:
    heading = f"{groups.flagged:,} of {len(groups.cells):,} groups flagged"
    table, how = groups.table(rare_only=rare_only), aids("Ratio", "Flags")
    if len(table) == MAX_LISTED:
        how["Listed"] = f"Only the first {MAX_LISTED:,} groups, though all are judged."
    return Topic(heading, table, how)


def topics(comparison: Comparison) -> list[Topic]:
    """Every topic except fairness. The one by zone is of the first uncontrolled attribute."""
    found = [attributes(comparison)]
    if len(comparison.attributes) > 1:
        found += [joints(comparison), combinations(comparison)]
    if comparison.has_zones:
        found.append(zones(comparison.by_zone(comparison.uncontrolled_first[0])))
    return found


def statement(comparison: Comparison) -> str:
    """What is being compared, in a sentence."""
    reference = comparison.reference
    where = ""
    if (zoning := reference.zoning) and not reference.is_own_sample:
        count = len(zoning.zones)
        covered = f"{count:,} zones, by {zoning.level}" if count > 1 else zoning.zones[0]
        where = f" It covers {covered}."
    what = f"{comparison.unit.capitalize()} are compared with “{reference.title}”"
    return f"{what}: {reference.description}.{where}"
