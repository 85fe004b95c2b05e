"""Putting each conflict between controls into words, with its zones, its size and its remedies."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from popsynth.core.conflicts import THIN_BELOW, Conflict, SizeGap
from popsynth.core.controls import ControlTable
from popsynth.core.geography import Geography
from popsynth.core.names import named
from popsynth.core.pool import Pool, codes, weighted_shares
from popsynth.core.zone_matching import straddling
from popsynth.errors import Key, Problem, Remedy, listing
from popsynth.inputs.controls.coverage import REST
from popsynth.inputs.controls.label_column import LabelColumn
from popsynth.inputs.controls.targets import Control

WHOLE_SAMPLE = Remedy("Let every zone draw on the whole sample", {("geography", "sample_area"): ""})
Wording = tuple[str, str, list[Remedy]]
"""A cause, advice, and the remedies on offer."""
_LOWER = 0.1


def check_controls(
    controls: Sequence[Control],
    conflicts: Sequence[Conflict],
    gaps: Sequence[SizeGap],
    pool: Pool,
    geography: Geography,
    borrowed_from: str | None,
) -> Iterator[Problem]:
    """Yield a warning for each conflict. With target years, its `place` is its year."""
    by_name, given = {c.table.name: c for c in controls}, [c.table for c in controls]
    yield from _nesting(controls, geography)
    most = max((table.importance for table in given if table.counts == "persons"), default=0)
    yield from (_sizes(gap, by_name[gap.table.name], pool, most) for gap in gaps)
    shifted = {(gap.table.name, gap.year) for gap in gaps}
    for conflict in (each for each in conflicts if each.table.name in by_name):
        control = by_name[conflict.table.name]
        other = by_name[conflict.other.name] if conflict.other else None
        if other is None:
            wording = _too_little_sample(conflict, control, pool, geography, borrowed_from)
        elif conflict.kind == "totals":
            wording = _totals(conflict, control, other, controls, pool)
        elif conflict.kind == "margins":
            wording = _margins(conflict, control, other)
        elif conflict.kind == "no households" or (other.table.name, conflict.year) not in shifted:
            wording = _housing(conflict, control, other, pool)
        else:
            continue
        cause, advice, offered = wording
        yield control.source.problem(
            cause, advice, *offered, severity="warning", place=conflict.year, zones=conflict.zones
        )


def _in_words(zones: Sequence[str]) -> str:
    if len(zones) == 1:
        return f"zone {zones[0]}"
    return f"{len(zones):,} zones ({listing(zones, most=3)})"


def _nesting(controls: Sequence[Control], geography: Geography) -> Iterator[Problem]:
    area, zones = geography.sample_area, geography.zones
    used = {control.table.level for control in controls} | {area}
    for one, other in combinations([level for level in geography.levels if level in used], 2):
        split = {
            a: zones[a].cat.categories[straddling(codes(zones[a]), codes(zones[b]))].tolist()
            for a, b in ((one, other), (other, one))
        }
        if not all(split.values()):
            continue
        lesser = other if other != area else one
        own = (control for control in controls if control.table.level == lesser)
        offered = lowering(f"the {lesser} tables", *own)
        if area in split:
            offered.append(WHOLE_SAMPLE)
        yield Problem(
            f"The levels {one} and {other} do not nest: {one} is split in {_in_words(split[one])}, "
            f"and {other} in {_in_words(split[other])}.",
            "The run copes by fitting the pieces together, so nothing has to change.",
            severity="warning",
            zones=tuple(f"{level} {zone}" for level in split for zone in split[level]),
            remedies=tuple(offered),
        )


def check_zones(tables: Sequence[ControlTable], geography: Geography) -> Iterator[Problem]:
    if tables and (unknown := ~np.any([table.known_zones for table in tables], axis=0)).any():
        rows, names = geography.rows_by(geography.levels[:1])
        names = geography.titles(rows, names)
        zones = tuple(names[row] for row in np.unique(rows[unknown]))
        cause = f"No control has a known count for {_in_words(zones)}, so nobody will live there."
        remedy = "Give its counts, or add a table on a wider level."
        yield Problem(cause, remedy, severity="warning", zones=zones)


def _sizes(gap: SizeGap, control: Control, pool: Pool, most_important: float) -> Problem:
    """Word a size gap as the mean size of the top class, which a planner can judge."""
    table, top = gap.table, int(gap.mean_sizes.argmax())
    usual, zones = gap.mean_sizes[top], [table.zones[row] for row in gap.rows]
    cause = (
        f"Its households hold about {gap.held:,.0f} people, and {gap.people.name} has "
        f"{gap.wanted:,.0f}{'' if pool.is_household.all() else ' outside group quarters'}."
    )
    implied = usual + (gap.wanted - gap.held) / (np.nansum(table.targets[:, top]) or np.nan)
    if implied >= 1 and abs(implied - usual) >= 0.1:
        cause += f' To meet both, "{table.cells[top].label}" would have to average {implied:.1f} '
        cause += f"people, where the sample has {usual:.1f}."
    if zones:
        cause += f" The two are far apart in {_in_words(zones)}."
    advice = (
        "They are likely of different years, or estimated with different weights. The fit keeps "
        "the number of households and the people, and shifts every size class a little."
    )
    label = "Meet the size classes as they are"
    keeping = control.source.setting(label, importance=2 * most_important)
    return control.source.problem(
        cause, advice, keeping, severity="warning", place=gap.year, zones=zones
    )


def _totals(
    conflict: Conflict, control: Control, kept: Control, controls: Sequence[Control], pool: Pool
) -> Wording:
    unit, name = conflict.table.counts, kept.source.name
    cause = (
        f"Its totals disagree with {name} in {_in_words(conflict.zones)}: {conflict.given:,.0f} "
        f"{unit} here and {conflict.possible:,.0f} there, {conflict.size:,.0f} apart zone by zone."
    )
    peers = [c for c in controls if c.table.counts == unit and c.table.is_complete(pool)]
    return cause, f"The fit keeps the totals of {name}.", scaling(control, kept, peers)


def _margins(conflict: Conflict, control: Control, other: Control) -> Wording:
    cause = (
        f"Its counts by {conflict.attribute} disagree with {other.source.name} in "
        f"{_in_words(conflict.zones)}, by {conflict.size:,.0f} {conflict.table.counts} over all "
        "categories."
    )
    offered = [each for one in (control, other) for each in lowering(one.source.name, one)]
    return cause, "The more important table is met more closely.", offered


def _housing(conflict: Conflict, people: Control, households: Control, pool: Pool) -> Wording:
    name = households.source.name
    cause = f"It has {conflict.given:,.0f} people in {_in_words(conflict.zones)}, where "
    advice = "The fit keeps the number of households, so some controls there will be missed."
    offered = [r for one in (people, households) for r in leaving_zones_out(one, conflict)]
    if conflict.kind == "no households":
        if not pool.is_household.all():
            advice = "They will live in group quarters, as far as the sample has such residents."
        return f"{cause}{name} has no households.", advice, offered
    bound = "need at least" if conflict.kind == "too few people" else "hold at most"
    cause += f"the households of {name} {bound} {conflict.possible:,.0f}."
    return cause, advice, offered + lowering(people.source.name, people)


def _too_little_sample(
    conflict: Conflict,
    control: Control,
    pool: Pool,
    geography: Geography,
    borrowed_from: str | None,
) -> Wording:
    table, area = conflict.table, geography.sample_area
    cells = np.flatnonzero(conflict.marked.any(axis=0))
    labels = listing((f'"{table.cells[cell].label}"' for cell in cells), most=4)
    lack, advice = f"fewer than {THIN_BELOW} records", "Those few will be copied many times."
    if conflict.kind == "empty":
        lack, advice = "no record", "Resampling will miss these cells."
    amount = f"of {table.sum_of}" if table.sum_of else table.counts
    cause = (
        f"In {_in_words(conflict.zones)} the sample{f' of the same {area}' if area else ''} has "
        f"{lack} for {labels}, where the table asks for {conflict.given:,.0f} {amount}."
    )
    offered = merging(control, cells.tolist(), pool)
    if table.weighted_totals(pool)[cells].any():
        offered[:0] = borrowing(geography, borrowed_from)
    return cause, advice, offered or lowering(control.source.name, control)


def lowering(what: str, *controls: Control) -> list[Remedy]:
    """Offer to lower the importance of those tables for which the planner has set none."""
    edits: dict[Key, object] = {
        ("controls", c.source.number, "importance"): c.table.importance * _LOWER
        for c in controls
        if c.source.settings.importance is None and not c.source.settings.cells
    }
    return [Remedy(f"Lower the importance of {what}", edits)] if edits else []


def scaling(control: Control, kept: Control, peers: Sequence[Control]) -> list[Remedy]:
    """Offer to scale a table to the one whose totals are kept, or all its `peers` to it."""
    source, name = control.source, kept.source.name
    edits: dict[Key, object] = {
        ("controls", c.source.number, "scale_to"): source.name for c in peers
    }
    edits["controls", source.number, "scale_to"] = None
    return [
        source.setting(f"Scale it to {name}", scale_to=kept.source.settings.scale_to or name),
        Remedy("Trust it, and scale the others", edits),
    ]


def leaving_zones_out(control: Control, conflict: Conflict) -> list[Remedy]:
    raw = control.raw
    if raw.zone is None:
        return []
    rows = control.table.row_of_zone[np.isin(conflict.table.row_of_zone, conflict.rows)]
    zones = raw.rows[raw.zone].take(control.origins[np.unique(rows[rows >= 0])])
    if zones.nunique() == raw.rows[raw.zone].nunique():
        return []
    label = f"Leave these zones out of {control.source.name}"
    return [control.source.leaving_out(label, raw.zone, zones)]


def borrowing(geography: Geography, borrowed_from: str | None) -> list[Remedy]:
    """Offer to borrow from the next level made of whole sample areas, or the whole sample."""
    area, zones = geography.sample_area, geography.zones
    if area is None or borrowed_from == "":
        return []
    tried = geography.levels.index(named(borrowed_from or area, zones.columns) or area)
    wider = [
        level
        for level in geography.levels[tried + 1 :]
        if 1 < zones[level].nunique() < zones[area].nunique()
        and not len(straddling(codes(zones[area]), codes(zones[level])))
    ]
    sources = {f"the same {level}": level for level in wider[:1]} | {"the whole sample": ""}
    return [
        Remedy(f"Borrow from {words}", {("geography", "borrow_from"): level})
        for words, level in sources.items()
    ]


def merging(control: Control, cells: list[int], pool: Pool) -> list[Remedy]:
    """Offer to merge each thin cell's rarest label with the nearest label that is not thin."""
    options = [dimension for dimension in control.dimensions if len(dimension.groups) > 1]
    if not options or control.source.settings.mean_of:
        return []
    shares, titles = {}, {}
    for d in options:
        each, groups = weighted_shares(pool, str(d.attribute)), range(len(d.groups))
        shares[d] = [sum(each[value] for value in d.values(group)) for group in groups]
        titles[d] = {d.title(group): group for group in groups}
    rare: dict[LabelColumn, set[int]] = {}
    for cell in cells:
        labels_of_cell = control.table.cells[cell].categories
        at = {d: titles[d][labels_of_cell[str(d.attribute)]] for d in options}
        rarest = min((shares[d][group], n) for n, (d, group) in enumerate(at.items()))[1]
        rare.setdefault(options[rarest], set()).add(at[options[rarest]])
    edits: dict[Key, object] = {}
    words = []
    for d, marked in rare.items():
        sampled = (group for group, share in enumerate(shares[d]) if share)
        hosts = [group for group in sampled if group not in marked and d.groups[group] != [REST]]
        merged: dict[int, list[str]] = {}
        for group in sorted(marked) if hosts else []:
            host = min((abs(other - group), other) for other in hosts)[1]
            merged.setdefault(host, [*d.groups[host]]).extend(d.groups[group])
            words.append(f"{d.title(group)} with {d.title(host)}")
        for labels in merged.values():
            entries = [entry for label in labels for entry in d.chosen.get(label, [label])]
            entries = list(dict.fromkeys(entries))
            edits |= {("categories", str(d.attribute), label): entries for label in labels}
    return [Remedy(f"Merge {listing(words, most=2)}", edits)] if words else []
