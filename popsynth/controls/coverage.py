"""Sample categories that no label of a table covers.

The table may count everyone, so that nobody is in them, or it may be of a subset.
"""

from collections.abc import Iterator
from dataclasses import replace

from popsynth.controls.dimensions import Dimension, shown
from popsynth.controls.matching import Match
from popsynth.controls.source import Source
from popsynth.controls.suggest import weighted_shares
from popsynth.controls.table import Cell, ControlTable
from popsynth.errors import Problem, listing
from popsynth.expressions import MISSING_LABELS
from popsynth.pool import Pool
from popsynth.study.remedy import Finding

REST = "(other)"
# A question that did not apply, such as work to children, leaves more of the sample empty.
_MOST_UNANSWERED = 0.02
_MOST_NAMED = 200


def uncovered(dimension: Dimension, pool: Pool) -> list[str]:
    covered = frozenset().union(*(match.values for match in dimension.matches.values()))
    return [value for value in pool.categories(str(dimension.attribute)) if value not in covered]


def completed(source: Source, dimension: Dimension, pool: Pool, notes: list[Problem]) -> Dimension:
    """With one more label for the uncovered categories, if the table counts everyone.

    The file has no figure for that label, so its targets are 0.
    """
    settings, name, rest = source.settings, str(dimension.attribute), uncovered(dimension, pool)
    if not rest or settings.covers_all is False:
        return dimension
    if settings.covers_all:
        cause = f"As the study asks, nobody has {name} {listing(map(shown, rest))}."
    else:
        shares = weighted_shares(pool, name)
        share = sum(shares[value] for value in rest)
        is_part = (
            settings.where or settings.sum_of or settings.mean_of or _is_cut(source, dimension)
        )
        if is_part or not {*rest} <= {*MISSING_LABELS} or not 0 < share < _MOST_UNANSWERED:
            return dimension
        cause = f"The {share:.1%} of the sample with no {name} are in no label, and are not drawn."
    notes.append(source.note(cause))
    matches = dimension.matches | {REST: Match(frozenset(rest), "chosen")}
    return replace(dimension, matches=matches, groups=[*dimension.groups, [REST]])


def check_coverage(
    source: Source, table: ControlTable, dimension: Dimension, pool: Pool, *, has_total: bool
) -> Iterator[Finding]:
    """An error if no table counts everyone, since the population's size then hangs on it."""
    settings, name, rest = source.settings, str(dimension.attribute), uncovered(dimension, pool)
    if not rest or settings.covers_all is False:
        return
    sets = [*(frozenset([value]) for value in rest[:_MOST_NAMED]), frozenset(rest)]
    cells = tuple(Cell("", {}, {name: values}, table.cells[0].expression) for values in sets)
    *each, total = replace(table, cells=cells, sum_of=None).weighted_totals(pool)
    if not total:
        return
    values = [value for value, weight in zip(rest, each, strict=False) if weight] or rest
    # Ranges such as "16-64" and "65+" plainly leave others out.
    by_range = any(m.how == "range" and len(m.values) > 1 for m in dimension.matches.values())
    is_subset = _is_cut(source, dimension) or (by_range and not {*values} <= {*MISSING_LABELS})
    yield source.finding(
        f"No label covers the sample's {name} {listing(map(shown, values))} ({total:,.0f} "
        f"{table.counts}, weighted), so the table neither limits them nor gives a total.",
        "Add them to a label, or say whether the table counts everyone, on the Controls page, or "
        "as covers_all in study.toml.",
        source.setting("It counts everyone: make none of them", covers_all=True),
        source.setting("It is of a subset: make them as well", covers_all=False),
        severity="warning" if has_total or table.sum_of or is_subset else "error",
    )


def _is_cut(source: Source, dimension: Dimension) -> bool:
    """Whether the planner has left labels out, which makes it a table of a subset."""
    return bool(source.settings.leave_out.get(dimension.name))
