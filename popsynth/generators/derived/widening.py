"""Telling the sample and the controls of sums that only generated households have."""

from dataclasses import replace

import numpy as np

from popsynth.controls.table import Cell
from popsynth.inputs import Inputs
from popsynth.pool import Pool, codes, label_numbers


def widened(pool: Pool, inputs: Inputs) -> tuple[Pool, Inputs]:
    """Give the sample the pool's categories, and put each new sum in the cells of its neighbours.

    A cell knows only the sample's values. The few households whose sum lies between two cells, or
    past the last value, cannot be counted for certain and leave the pool.
    """
    for name in pool.households.columns:
        if len(pool.categories(name)) > len(inputs.sample.categories(name)):
            pool, inputs = _widened(name, pool, inputs)
    return pool, inputs


def _widened(name: str, pool: Pool, inputs: Inputs) -> tuple[Pool, Inputs]:
    labels, known = pool.households[name].cat.categories, inputs.sample.households[name]
    is_new, values = ~labels.isin(known.cat.categories), label_numbers(labels)
    old = np.flatnonzero(~is_new & np.isfinite(values))
    old = old[np.argsort(values[old])]
    above = np.searchsorted(values[old], values)
    unsure = np.zeros(len(labels), bool)

    def wider(cell: Cell) -> Cell:
        if name not in cell.values:
            return cell
        inside = np.pad(labels[old].isin(cell.values[name]), 1)
        unsure[is_new & (inside[above] != inside[above + 1])] = True
        gained = labels[is_new & inside[above] & inside[above + 1]]
        return replace(cell, values={**cell.values, name: cell.values[name].union(gained)})

    controls = tuple(replace(t, cells=tuple(map(wider, t.cells))) for t in inputs.controls)
    households = inputs.sample.households.assign(**{name: known.cat.set_categories(labels)})
    return (
        pool.take(np.flatnonzero(~unsure[codes(pool.households[name])])),
        replace(inputs, sample=replace(inputs.sample, households=households), controls=controls),
    )
