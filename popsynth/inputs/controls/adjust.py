"""Adjusting targets by another table: shares to counts, counts to its totals, and means to sums."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from popsynth.core.arrays import Floats, group_rows, round_in_turn
from popsynth.core.conflicts import Overlay
from popsynth.core.controls import ControlTable
from popsynth.core.pool import Pool
from popsynth.core.ranges import label_numbers
from popsynth.errors import InputError, Problem, Remedy, collecting, listing
from popsynth.inputs.controls.raw import SEEMS_SHARES, add_up_as_shares
from popsynth.inputs.controls.source import Source
from popsynth.inputs.controls.targets import Control

_Change = Callable[[Source, ControlTable, Sequence[ControlTable], Pool], tuple[Floats, str]]
"""A table's new targets, given all the tables, with a note on what was done."""
# Shares may lack a small remainder. In fewer zones than this, totals just under 100 may be chance.
_MIN_ZONES = 10
# Totals of 100 are counts if the other tables imply as much, to within this factor.
_PLAUSIBLE = 1.5
_PERCENT = re.compile(r"percent|pct|share|%|prozent|anteil|pourcent|porcent", re.IGNORECASE)


def adjusted(controls: Sequence[Control], pool: Pool, problems: list[Problem]) -> list[Control]:
    """Turn shares into counts, then scale counts, and then turn means into sums."""
    by_name = {control.table.name: control for control in controls}
    shares = _holding_shares(controls, pool, problems)

    def change(name: str, how: _Change, hidden: Collection[str] = ()) -> None:
        control = by_name[name]
        tables = [each.table for key, each in by_name.items() if key not in hidden]
        with collecting(problems):
            targets, note = how(control.source, control.table, tables, pool)
            by_name[name] = replace(control, table=replace(control.table, targets=targets))
            problems.append(control.source.note(note))

    for name in shares:
        change(name, _shares_as_counts, hidden=shares)
    with collecting(problems):
        for name in _scaling_order([c for name, c in by_name.items() if name not in shares]):
            change(name, _scaled)
    for name in [name for name, control in by_name.items() if control.source.settings.mean_of]:
        change(name, _means_as_sums)
    return list(by_name.values())


def _scaling_order(controls: Sequence[Control]) -> list[str]:
    """List the tables to scale, each after the one that it is scaled to."""
    sources = {c.table.name: c.source for c in controls if c.source.settings.scale_to}
    follows = {name: [str(source.settings.scale_to)] for name, source in sources.items()}
    try:
        return [name for name in TopologicalSorter(follows).static_order() if name in sources]
    except CycleError as error:
        source, *_ = circle = [sources[name] for name in error.args[1][1:]]
        cause = f"The scaling of {listing(each.name for each in circle)} goes in a circle."
        undo = source.setting("Do not scale it", scale_to=None)
        raise InputError(source.problem(cause, "Leave the trusted table unscaled.", undo)) from None


def _holding_shares(controls: Sequence[Control], pool: Pool, problems: list[Problem]) -> list[str]:
    """Name the tables whose zones all add up to 100 or to 1, and not by chance."""
    likely = [control for control in controls if _may_hold_shares(control)]
    counts = [c.table for c in controls if c not in likely and not c.table.sum_of]

    def is_sure(control: Control) -> bool:
        table = control.table
        if _suggests_shares(control):
            return True
        ratios = np.concatenate([[], *(_implied_ratios(table, other, pool) for other in counts)])
        if len(ratios):
            return bool(abs(np.log(ratios)).max() > np.log(_PLAUSIBLE))
        if len(table.zones) > 1 and control.raw.says_counts:
            cause = "Each of its zones adds up to 100. By its heading, these are taken as counts."
            remedy = "If they are percentages, add a table of each zone's total."
            problems.append(control.source.problem(cause, remedy, severity="warning"))
            return False
        # One zone of 100 in whole numbers is a toy example.
        return len(table.zones) > 1 or bool(np.nansum(table.targets % 1))

    return [control.table.name for control in likely if is_sure(control)]


def _may_hold_shares(control: Control) -> bool:
    settings, table = control.source.settings, control.table
    if settings.cells or settings.layout.scale or table.sum_of or len(table.cells) < 2:
        return False
    raw, exactly = control.raw, not _suggests_shares(control)
    return add_up_as_shares(raw.row, raw.values, exactly=exactly)


def _suggests_shares(control: Control) -> bool:
    raw = control.raw
    is_named = raw.is_percent or _PERCENT.search(f"{control.table.name} {raw.about}")
    zones = np.count_nonzero(np.bincount(raw.row, raw.values) > 0)
    return bool(is_named or (zones >= _MIN_ZONES and not raw.says_counts))


def _implied_ratios(table: ControlTable, other: ControlTable, pool: Pool) -> Floats:
    """Divide each area's total, as `other` and the sample imply it, by the table's own."""
    own, theirs = (each.weighted_totals(pool).sum() for each in (table, other))
    ratios = _factors(table, other, Overlay.of(table, other)) * own / max(theirs, 1e-9)
    found: Floats = ratios[ratios > 0]
    return found


def _shares_as_counts(
    source: Source, table: ControlTable, tables: Sequence[ControlTable], pool: Pool
) -> tuple[Floats, str]:
    """Multiply shares by each zone's total in the table to scale to, or else in the finest."""
    asked, counted = source.settings.scale_to, _contributions(table, pool)
    for other in sorted(tables, key=lambda other: (other.name != asked, -len(other.zones))):
        if other.counts != table.counts or not np.array_equal(_contributions(other, pool), counted):
            continue
        overlay = Overlay.of(table, other)
        if len(np.unique(overlay.areas[0])) == len(table.zones) and overlay.covered.any():
            targets: Floats = table.targets * _factors(table, other, overlay)
            if not np.nansum(other.targets % 1):
                targets = round_in_turn(targets, np.arange(len(targets)))
            return targets, f"It holds shares, which became counts by the totals of {other.name}."
    whom = f"all {table.counts}" if table.is_complete(pool) else f"just the same {table.counts}"
    remedy = f"Add a table that counts {whom} in the same zones or smaller ones, or say that "
    remedy += "these are counts."
    remedy += "" if table.is_complete(pool) else " If they are shares of all, set covers_all."
    counts = Remedy("They are counts", {("controls", source.number, "layout", "scale"): 1})
    raise InputError(source.problem(SEEMS_SHARES, remedy, counts))


def _contributions(table: ControlTable, pool: Pool) -> Floats:
    """Return how much each of the sample's records adds to a zone's total in this table."""
    groups, amounts = table.amounts(pool)
    counted: Floats = amounts.sum(axis=1)[groups]
    return counted


def _scaled(
    source: Source, table: ControlTable, tables: Sequence[ControlTable], pool: Pool
) -> tuple[Floats, str]:
    """Scale to the trusted table, in the smallest areas that are whole zones of both."""
    name, undo = source.settings.scale_to, source.setting("Do not scale it", scale_to=None)
    trusted = next((other for other in tables if other.name == name), None)
    if trusted is None:
        remedy = f"The tables are {listing(other.name for other in tables)}."
        raise InputError(source.problem(f'There is no table "{name}" to scale to.', remedy, undo))
    if trusted.counts != table.counts or not all(t.is_complete(pool) for t in (table, trusted)):
        cause = f"It cannot be scaled to {name}: both have to count all {table.counts} once."
        raise InputError(source.problem(cause, "Remove scale_to.", undo))
    overlay = Overlay.of(table, trusted)
    targets = table.targets * np.nan_to_num(_factors(table, trusted, overlay), nan=1.0)
    if not any(np.nansum(given.targets % 1) for given in (table, trusted)):
        targets = round_in_turn(targets, np.argsort(overlay.areas[0], kind="stable"))
    change = f", from {np.nansum(table.targets):,.0f} to {np.nansum(targets):,.0f} {table.counts}"
    has_years = len(set(table.zones)) < len(table.zones)
    note = f"As the study asks, it was scaled to the totals of {name}"
    return targets, f"{note} in each year." if has_years else f"{note}{change}."


def _factors(table: ControlTable, trusted: ControlTable, overlay: Overlay) -> Floats:
    """Return the factor that brings each row to the trusted total, or NaN if there is none."""
    own, theirs = (overlay.sums(i, t.targets.sum(axis=1)) for i, t in enumerate((table, trusted)))
    return (theirs / np.where(own > 0, own, np.nan))[overlay.areas[0], None]


def _means_as_sums(
    source: Source, table: ControlTable, tables: Sequence[ControlTable], pool: Pool
) -> tuple[Floats, str]:
    """Multiply each mean by the count that another table gives for the same zone and cell."""
    name, cells = str(table.sum_of), replace(table, sum_of=None)
    for other in tables:
        usable = other.counts == table.counts and not other.sum_of
        if usable and (counts := _counts(cells, other, pool)) is not None:
            note = f"Its means of {name} became sums, by the counts in {other.name}."
            return table.targets * counts * _share_with_value(cells, name, pool), note
    cause = f"A mean of {name} needs the number of {table.counts} that it is the mean of."
    remedy = "Add a table that counts them, in the same zones or smaller ones."
    raise InputError(source.problem(cause, remedy))


def _share_with_value(table: ControlTable, name: str, pool: Pool) -> Floats:
    """Estimate from the sample what share of each cell has a value, since a mean is of those."""
    labels = pd.Index(pool.categories(name))
    numeric = frozenset(labels[~np.isnan(label_numbers(labels))])
    cells = tuple(
        replace(cell, values={**cell.values, name: cell.values.get(name, numeric) & numeric})
        for cell in table.cells
    )
    having = replace(table, cells=cells).weighted_totals(pool)
    return having / np.maximum(table.weighted_totals(pool), 1e-9)


def _counts(table: ControlTable, other: ControlTable, pool: Pool) -> Floats | None:
    """Add up the other table into this one's zones and cells. Return None if they do not nest."""
    overlay = Overlay.of(table, other)
    if len(np.unique(overlay.areas[0])) < len(table.zones) or not overlay.covered.any():
        return None
    (own_groups, own), (their_groups, theirs) = table.amounts(pool), other.amounts(pool)
    _, first = group_rows([own_groups, their_groups], len(own_groups))
    own, theirs = own[own_groups[first]], theirs[their_groups[first]]
    inside = theirs.T @ (1 - own) == 0
    # A cell with no sample lies anywhere, so it is counted only toward a cell of everyone.
    inside &= (theirs.sum(axis=0) > 0)[:, None] | (own[theirs.any(axis=1)] > 0).all(axis=0)
    if (theirs @ inside != own).any():
        return None
    sums = [overlay.sums(1, other.targets[:, cells].sum(axis=1)) for cells in inside.T]
    return np.column_stack(sums)[overlay.areas[0]]
