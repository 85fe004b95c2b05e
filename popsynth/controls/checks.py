"""The checks before a run: each conflict in words, with its zones, its size and its remedies."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from popsynth.controls.cells import Control
from popsynth.controls.conflicts import THIN_BELOW, Conflict, find_conflicts
from popsynth.controls.dimensions import Dimension
from popsynth.controls.suggest import weighted_shares
from popsynth.errors import listing
from popsynth.geography import Geography
from popsynth.geography.levels import straddling
from popsynth.pool import Pool, codes
from popsynth.study.controls import GeographySettings
from popsynth.study.remedy import Finding, Key, Remedy

_LOWER = 0.1


def check_controls(
    controls: Sequence[Control], pool: Pool, geography: Geography, settings: GeographySettings
) -> Iterator[Finding]:
    by_name = {control.table.name: control for control in controls}
    yield from _nesting(controls, geography)
    for conflict in find_conflicts([control.table for control in controls], pool, geography):
        control = by_name[conflict.table.name]
        if conflict.other is None:
            cause, advice, remedies = _sample(conflict, control, pool, geography, settings)
        elif conflict.kind == "totals":
            alike = [c for c in controls if c.table.counts == control.table.counts]
            peers = [c for c in alike if c is not control and c.table.is_complete(pool)]
            cause, advice, remedies = _totals(
                conflict, control, by_name[conflict.other.name], peers
            )
        elif conflict.kind == "margins":
            cause, advice, remedies = _margins(conflict, control, by_name[conflict.other.name])
        else:
            cause, advice, remedies = _housing(
                conflict, control, by_name[conflict.other.name], pool
            )
        zones = [conflict.table.zones[row] for row in conflict.rows]
        cause = cause.replace("{zones}", _zones(zones), 1)
        yield control.source.finding(cause, advice, *remedies, severity="warning", zones=zones)


Wording = tuple[str, str, list[Remedy]]


def _zones(zones: Sequence[str]) -> str:
    return (
        f"zone {zones[0]}"
        if len(zones) == 1
        else f"{len(zones):,} zones ({listing(zones, most=3)})"
    )


def _nesting(controls: Sequence[Control], geography: Geography) -> Iterator[Finding]:
    area = geography.sample_area
    used = {control.table.level for control in controls} | {area}
    for one, other in combinations([level for level in geography.levels if level in used], 2):
        columns = [geography.zones[level] for level in (one, other)]
        split = [
            a.cat.categories[straddling(codes(a), codes(b))] for a, b in (columns, columns[::-1])
        ]
        if split[0].empty or split[1].empty:
            continue
        lesser = other if other != area else one
        remedies = _lowering(
            f"the {lesser} tables", [c for c in controls if c.table.level == lesser]
        )
        if area in (one, other):
            edits: dict[Key, object] = {("geography", "sample_area"): ""}
            remedies.append(Remedy("Let every zone draw on the whole sample", edits))
        yield Finding(
            f"The levels {one} and {other} do not nest: {one} is split in {_zones([*split[0]])}, "
            f"and {other} in {_zones([*split[1]])}.",
            "The run copes by fitting the pieces together, so nothing has to change.",
            severity="warning",
            zones=tuple(
                f"{level} {z}" for level, zs in zip((one, other), split, strict=True) for z in zs
            ),
            remedies=tuple(remedies),
        )


def _lowering(what: str, controls: Sequence[Control]) -> list[Remedy]:
    """Offered once: only for tables whose importance the planner has not set."""
    edits: dict[Key, object] = {
        ("controls", c.source.number, "importance"): c.table.cells[0].importance * _LOWER
        for c in controls
        if c.source.settings.importance is None and not c.source.settings.cells
    }
    return [Remedy(f"Lower the importance of {what}", edits)] if edits else []


def _totals(conflict: Conflict, control: Control, kept: Control, peers: list[Control]) -> Wording:
    source, unit, name = control.source, conflict.table.counts, kept.source.name
    cause = (
        f"Its totals disagree with {name} in {{zones}}: {conflict.given:,.0f} {unit} here and "
        f"{conflict.possible:,.0f} there, {conflict.size:,.0f} apart zone by zone."
    )
    scaling = source.setting(f"Scale it to {name}", scale_to=kept.source.settings.scale_to or name)
    edits: dict[Key, object] = {
        ("controls", c.source.number, "scale_to"): source.name for c in peers
    }
    edits[("controls", source.number, "scale_to")] = None
    trusting = Remedy("Trust it, and scale the others", edits)
    return cause, f"The fit keeps the totals of {name}.", [scaling, trusting]


def _margins(conflict: Conflict, control: Control, other: Control) -> Wording:
    cause = (
        f"Its counts by {conflict.attribute} disagree with {other.source.name} in {{zones}}, "
        f"by {conflict.size:,.0f} {conflict.table.counts} over all categories."
    )
    remedies = [remedy for one in (control, other) for remedy in _lowering(one.source.name, [one])]
    return cause, "The more important table is met more closely.", remedies


def _without_zones(control: Control, conflict: Conflict) -> list[Remedy]:
    figures = control.figures
    if figures.zone is None:
        return []
    rows = control.table.row_of_zone[np.isin(conflict.table.row_of_zone, conflict.rows)]
    zones = figures.rows[figures.zone].take(control.origins[np.unique(rows[rows >= 0])])
    if zones.nunique() == figures.rows[figures.zone].nunique():
        return []
    label = f"Leave these zones out of {control.source.name}"
    return [control.source.leaving_out(label, figures.zone, zones)]


def _housing(conflict: Conflict, people: Control, households: Control, pool: Pool) -> Wording:
    name = households.source.name
    cause = f"It has {conflict.given:,.0f} people in {{zones}}, where "
    advice = "The fit keeps the number of households, so some controls there will be missed."
    if conflict.kind == "no households":
        cause += f"{name} has no households."
        if not pool.is_household.all():
            advice = "They will live in group quarters, as far as the sample has such residents."
    else:
        bound = "need at least" if conflict.kind == "too few people" else "hold at most"
        cause += f"the households of {name} {bound} {conflict.possible:,.0f}."
    remedies = [*_without_zones(people, conflict), *_without_zones(households, conflict)]
    if conflict.kind != "no households":
        remedies += _lowering(people.source.name, [people])
    return cause, advice, remedies


def _sample(
    conflict: Conflict,
    control: Control,
    pool: Pool,
    geography: Geography,
    settings: GeographySettings,
) -> Wording:
    table, area = conflict.table, geography.sample_area
    cells = np.flatnonzero(conflict.marked.any(axis=0))
    labels = listing((f'"{table.cells[cell].label}"' for cell in cells), most=4)
    lack = "no record" if conflict.kind == "empty" else f"fewer than {THIN_BELOW} records"
    amount = f"of {table.sum_of}" if table.sum_of else table.counts
    cause = (
        f"In {{zones}} the sample{f' of the same {area}' if area else ''} has {lack} for {labels}, "
    )
    cause += f"where the table asks for {conflict.given:,.0f} {amount}."
    advice = "Those few will be copied many times."
    if conflict.kind == "empty":
        advice = "Resampling will miss these cells."
    remedies = []
    if area and settings.borrow_from != "" and table.weighted_totals(pool)[cells].any():
        inner = codes(geography.zones[area])
        used_up = geography.levels.index(settings.borrow_from or area) + 1
        wider = [
            level
            for level in geography.levels[used_up:]
            if 1 < geography.zones[level].nunique() < geography.zones[area].nunique()
            and not len(straddling(inner, codes(geography.zones[level])))
        ]
        for level in [*wider[:1], ""]:
            label = f"Borrow from the same {level}" if level else "Borrow from the whole sample"
            remedies.append(Remedy(label, {("geography", "borrow_from"): level}))
    remedies += _merging(control, cells.tolist(), pool)
    return cause, advice, remedies or _lowering(control.source.name, [control])


def _merging(control: Control, cells: list[int], pool: Pool) -> list[Remedy]:
    """Merge the rarest label of each cell with the nearest that has sample and is not so marked."""
    options = [dimension for dimension in control.dimensions if len(dimension.groups) > 1]
    if not options or control.source.settings.mean_of:
        return []
    shares, titles = {}, {}
    for d in options:
        each, groups = weighted_shares(pool, str(d.attribute)), range(len(d.groups))
        shares[d] = [sum(each[value] for value in d.values(group)) for group in groups]
        titles[d] = {d.title(group): group for group in groups}
    rare: dict[Dimension, set[int]] = {}
    for cell in cells:
        named = control.table.cells[cell].categories
        at = {d: titles[d][named[str(d.attribute)]] for d in options}
        rarest = min((shares[d][group], n) for n, (d, group) in enumerate(at.items()))[1]
        rare.setdefault(options[rarest], set()).add(at[options[rarest]])
    edits: dict[Key, object] = {}
    words = []
    for d, groups_ in rare.items():
        hosts = [g for g, share in enumerate(shares[d]) if share and g not in groups_]
        merged: dict[int, list[str]] = {}
        for group in sorted(groups_) if hosts else []:
            host = min((abs(other - group), other) for other in hosts)[1]
            merged.setdefault(host, [*d.groups[host]]).extend(d.groups[group])
            words.append(f"{d.title(group)} with {d.title(host)}")
        for labels in merged.values():
            entries = [entry for label in labels for entry in d.chosen.get(label, [label])]
            entries = list(dict.fromkeys(entries))
            edits |= {("categories", str(d.attribute), label): entries for label in labels}
    return [Remedy(f"Merge {listing(words, most=2)}", edits)] if words else []
