"""Targets that depend on another table: scaled to its totals, or means turned into sums."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from popsynth.arrays import Floats, Ints, group_rows
from popsynth.controls.conflicts import Overlay
from popsynth.controls.source import Source
from popsynth.controls.table import ControlTable
from popsynth.errors import InputError, Problem, listing
from popsynth.pool import Pool, label_numbers


def scaled(
    source: Source, table: ControlTable, tables: Sequence[ControlTable], pool: Pool
) -> tuple[ControlTable, Problem]:
    """Scale in the least areas that are whole zones of both tables, where both are known."""
    name, undo = source.settings.scale_to, source.setting("Do not scale it", scale_to=None)
    trusted = next((other for other in tables if other.name == name), None)
    if trusted is None:
        remedy = f"The tables are {listing(other.name for other in tables)}."
        raise InputError(source.finding(f'There is no table "{name}" to scale to.', remedy, undo))
    if trusted.counts != table.counts or not (
        table.is_complete(pool) and trusted.is_complete(pool)
    ):
        cause = f"It cannot be scaled to {name}: both have to count all {table.counts} once."
        raise InputError(source.finding(cause, "Remove scale_to.", undo))
    overlay = Overlay.of(table, trusted)
    own, theirs = (overlay.sums(i, t.targets.sum(axis=1)) for i, t in enumerate((table, trusted)))
    factor = np.nan_to_num(theirs / np.where(own > 0, own, np.nan), nan=1.0)
    targets: Floats = table.targets * factor[overlay.areas[0], None]
    if not any(np.nansum(given.targets % 1) for given in (table, trusted)):
        targets = _whole(targets, np.argsort(overlay.areas[0], kind="stable"))
    cause = f"As the study asks, it was scaled to the totals of {name}, from "
    cause += f"{np.nansum(table.targets):,.0f} to {np.nansum(targets):,.0f} {table.counts}."
    return replace(table, targets=targets), source.note(cause)


def _whole(targets: Floats, rows: Ints) -> Floats:
    """Round the running sum over `rows`, which keeps every whole total along the way."""
    running = np.floor(np.nancumsum(targets[rows]) + 0.500001)
    whole = np.empty_like(targets)
    whole[rows] = np.diff(running, prepend=0).reshape(targets.shape)
    return np.where(np.isnan(targets), np.nan, whole)


def as_sums(
    source: Source, means: ControlTable, tables: Sequence[ControlTable], pool: Pool
) -> tuple[ControlTable, Problem]:
    """Multiply each mean by the count that another table gives for the same zone and cell."""
    name = str(means.sum_of)
    cells = replace(means, sum_of=None)
    for other in tables:
        usable = other.counts == means.counts and not other.sum_of
        if usable and (counts := _counts(cells, other, pool)) is not None:
            # A mean is over those who have a value, whose share only the sample tells.
            labels = pd.Index(pool.categories(name))
            known = labels[~np.isnan(label_numbers(labels))]
            narrowed = tuple(
                replace(
                    c, values={**c.values, name: c.values.get(name, frozenset(known)) & {*known}}
                )
                for c in cells.cells
            )
            everyone = cells.weighted_totals(pool)
            share = replace(cells, cells=narrowed).weighted_totals(pool) / np.maximum(
                everyone, 1e-9
            )
            note = f"Its means of {name} became sums, by the counts in {other.name}."
            return replace(means, targets=means.targets * counts * share), source.note(note)
    cause = f"A mean of {name} needs the number of {means.counts} that it is the mean of."
    remedy = "Add a table that counts them, in the same zones or smaller ones."
    raise InputError(source.finding(cause, remedy))


def _counts(table: ControlTable, other: ControlTable, pool: Pool) -> Floats | None:
    """The table's zones x cells as sums of the other's, if its zones and cells are made of them."""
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
