"""The one-click remedies that the checks offer. Each returns none where it would not help."""

from collections.abc import Sequence

import numpy as np

from popsynth.controls.cells import Control
from popsynth.controls.conflicts import Conflict
from popsynth.controls.coverage import REST
from popsynth.controls.dimensions import Dimension
from popsynth.controls.suggest import weighted_shares
from popsynth.errors import listing
from popsynth.geography import Geography
from popsynth.geography.levels import level_named, straddling
from popsynth.pool import Pool, codes
from popsynth.study.remedy import Key, Remedy

_LOWER = 0.1


def lowering(what: str, *controls: Control) -> list[Remedy]:
    """Offered once: only for tables whose importance the planner has not set."""
    edits: dict[Key, object] = {
        ("controls", c.source.number, "importance"): c.table.importance * _LOWER
        for c in controls
        if c.source.settings.importance is None and not c.source.settings.cells
    }
    return [Remedy(f"Lower the importance of {what}", edits)] if edits else []


def scaling(control: Control, kept: Control, peers: Sequence[Control]) -> list[Remedy]:
    """Scale a table to the one whose totals are kept, or all its `peers` to it."""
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
    figures = control.figures
    if figures.zone is None:
        return []
    rows = control.table.row_of_zone[np.isin(conflict.table.row_of_zone, conflict.rows)]
    zones = figures.rows[figures.zone].take(control.origins[np.unique(rows[rows >= 0])])
    if zones.nunique() == figures.rows[figures.zone].nunique():
        return []
    label = f"Leave these zones out of {control.source.name}"
    return [control.source.leaving_out(label, figures.zone, zones)]


def borrowing(geography: Geography, borrowed_from: str | None) -> list[Remedy]:
    """From the next level that holds whole sample areas, or from the whole sample."""
    area, zones = geography.sample_area, geography.zones
    if area is None or borrowed_from == "":
        return []
    tried = geography.levels.index(level_named(zones, borrowed_from or area) or area)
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
    for d, marked in rare.items():
        hosts = [
            g
            for g, share in enumerate(shares[d])
            if share and g not in marked and d.groups[g] != [REST]
        ]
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
