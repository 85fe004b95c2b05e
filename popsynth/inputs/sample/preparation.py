"""Preparing the sample for a method: missing values, held-out records and the region."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from popsynth.core.arrays import Bools, Floats, Ints, coded
from popsynth.core.labels import categories_meant
from popsynth.core.pool import Pool, codes
from popsynth.core.ranges import label_numbers
from popsynth.core.schema import MISSING
from popsynth.errors import InputError, Problem, blaming, listing
from popsynth.inputs.sample.shaping import blanked, without
from popsynth.study.sections import PreparationSettings

_REGION = "preparation.region"
How = Literal["iterative", "nearest"]
_ROUNDS = 2
_MAX_TREE_ROWS = 5000
_LEAF_ROWS = 8
_MAX_NEIGHBOURS = 1500
_MAX_CLASSES = 12
_CHUNK = 2000


def prepare(
    pool: Pool, settings: PreparationSettings, needed: Collection[str] = ()
) -> tuple[Pool, list[Problem]]:
    """Drop, impute and hold out as the study says, with notes. `needed` attributes are kept."""
    pool, notes = _without_gaps(pool, settings, needed)
    if not settings.hold_out:
        return pool, notes
    held = is_held_out(pool, settings.hold_out)
    rest = pool.take(np.flatnonzero(~held))
    if not rest.weights.any():
        cause = "The sample is too small to hold any of it out."
        raise InputError(Problem(cause, "Use all of it.", place="preparation.hold_out"))
    note = Problem(f"{held.sum():,} of the sample's records were held out.", severity="note")
    scale = pool.weights.sum() / rest.weights.sum()
    return replace(rest, weights=rest.weights * scale), [*notes, note]


def is_held_out(pool: Pool, share: float) -> Bools:
    """Mark candidates by a hash of their id, so that every method and seed loses the same ones."""
    if pool.donors is None:
        return np.zeros(len(pool), bool)
    draws = pd.util.hash_array(pool.donors.categories.astype(str).to_numpy(object)) / 2.0**64
    return np.asarray(draws[pool.donors.codes] < share)


def _without_gaps(
    pool: Pool, settings: PreparationSettings, needed: Collection[str]
) -> tuple[Pool, list[Problem]]:
    notes = []
    if settings.drop_above is None and settings.missing == "keep":
        return pool, []
    shares = missing_shares(pool)
    if settings.drop_above is not None:
        dropped = shares.index[(shares > settings.drop_above) & ~shares.index.isin(needed)]
        if len(dropped) == len(shares):
            cause = "Every attribute has more missing values than the limit."
            raise InputError(Problem(cause, "Raise the limit.", place="preparation.drop_above"))
        if len(dropped):
            pool, shares = without(pool, dropped), shares.drop(dropped)
            cause = (
                f"Left out for being over {settings.drop_above:.0%} missing: {listing(dropped)}."
            )
            notes.append(Problem(cause, severity="note"))
    if settings.missing != "keep" and len(gappy := shares.index[(shares > 0) & (shares < 1)]):
        pool = imputed(blanked(pool, {n: pool.schema[n].missing for n in gappy}), settings.missing)
        cause = f"Missing values were imputed ({settings.missing}) in {listing(gappy)}."
        notes.append(Problem(cause, severity="note"))
    return pool, notes


def missing_shares(pool: Pool) -> "pd.Series[float]":
    """Return each attribute's share of rows without a value."""
    frames = pool.persons, pool.households[pool.is_household]
    shares = {
        name: pool.schema[name].is_missing[codes(frame[name])].mean()
        for frame in frames
        for name in frame.columns
    }
    return pd.Series(shares, dtype=float)


def region_of(pool: Pool, region: Mapping[str, Sequence[str]]) -> dict[str, frozenset[str]]:
    """Return the study's region in the sample's own names and categories."""
    found = {}
    with blaming(place=_REGION):
        for name, labels in region.items():
            attribute = pool.attribute(name)
            meant = (categories_meant(label, attribute) for label in labels)
            found[attribute.name] = frozenset().union(*meant)
        if not len(pool.having(found)):
            raise InputError(Problem("Nobody in the sample is in this region.", "Widen it."))
    return found


def imputed(pool: Pool, how: How) -> Pool:
    """Fill in missing values. Households come first, since they help to impute their members."""
    rng = np.random.default_rng(0)  # The sample is the same for every run of a study.
    pool = replace(pool, households=_filled(pool.households, pool.is_household, how, rng))
    everyone = np.ones(len(pool.persons), bool)
    persons = _filled(pool.frame(pool.attributes, "persons"), everyone, how, rng)
    return replace(pool, persons=persons[pool.persons.columns])


def _filled(frame: pd.DataFrame, rows: Bools, how: How, rng: np.random.Generator) -> pd.DataFrame:
    """Fill the gaps in `rows`. Other rows, such as those with no household, stay empty."""
    gaps = (frame[rows] == MISSING).to_numpy(bool)
    columns = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
    if not len(columns):
        return frame
    features = [_features(column[rows]) for _, column in frame.items()]
    find = _by_trees if how == "iterative" else _by_distance
    donors, frame = find(features, gaps, columns, rng), frame.copy()
    for position, taken_from in donors.items():
        column = frame[frame.columns[position]]
        values = codes(column).copy()
        values[rows] = values[rows][taken_from]
        filled = coded(values, column.cat.categories)
        frame[column.name] = filled.remove_categories(MISSING) if rows.all() else filled
    return frame


def _features(column: "pd.Series[str]") -> Floats:
    """Encode a number as its rank, and the commonest words as indicators. A gap is 0."""
    labels = column.cat.categories
    counts = np.bincount(codes(column), minlength=len(labels)) * (labels != MISSING)
    shares, values = counts / max(counts.sum(), 1), label_numbers(labels)
    if np.isfinite(values[counts > 0]).all():
        order = np.argsort(values)
        table = np.empty((len(labels), 1))
        table[order, 0] = 2 * np.cumsum(shares[order]) - shares[order]
    else:
        commonest = np.argsort(-counts, kind="stable")[: min((counts > 0).sum(), _MAX_CLASSES)]
        table = (np.arange(len(labels))[:, None] == commonest).astype(float)
    table = (table - shares @ table) * (labels != MISSING)[:, None]
    return table.astype(np.float32)[codes(column)]


def _by_trees(
    features: list[Floats], gaps: Bools, columns: Ints, rng: np.random.Generator
) -> dict[int, Ints]:
    """Impute by chained equations: a tree predicts each attribute in turn from the others.

    A gap takes the value of a random row in its leaf, which keeps the attribute's spread.
    """
    from sklearn.tree import ExtraTreeRegressor

    donors = {}
    for position in np.tile(columns[np.argsort(gaps[:, columns].sum(axis=0))], _ROUNDS):
        gap, others = gaps[:, position], _others(features, position)
        known = rng.permutation(np.flatnonzero(~gap))[:_MAX_TREE_ROWS]
        tree = ExtraTreeRegressor(min_samples_leaf=_LEAF_ROWS, random_state=rng.integers(2**31))
        leaves = tree.fit(others[known], features[position][known]).apply(others)
        known = known[np.argsort(leaves[known], kind="stable")]
        first, end = (np.searchsorted(leaves[known], leaves[gap], s) for s in ("left", "right"))
        donors[position] = np.arange(len(gap))
        donors[position][gap] = known[rng.integers(first, end)]
        features[position] = features[position][donors[position]]
    return donors


def _by_distance(
    features: list[Floats], gaps: Bools, columns: Ints, rng: np.random.Generator
) -> dict[int, Ints]:
    """Fill each gap from the nearest row that has a value, breaking ties at random."""
    donors = {}
    for position in columns:
        gap, others = np.flatnonzero(gaps[:, position]), _others(features, position)
        having = np.flatnonzero(~gaps[:, position])
        donors[position] = np.arange(len(gaps))
        for rows in np.split(gap, range(_CHUNK, len(gap), _CHUNK)):
            known = rng.choice(having, min(len(having), _MAX_NEIGHBOURS), replace=False)
            distances = others[rows] @ (-2 * others[known].T) + (others[known] ** 2).sum(axis=1)
            # Each row reads the same noise from its own starting place.
            noise = rng.random(2 * len(known), np.float32) * 1e-3
            windows = np.lib.stride_tricks.sliding_window_view(noise, len(known))
            distances += windows[rng.integers(len(known), size=len(rows))]
            donors[position][rows] = known[distances.argmin(axis=1)]
    return donors


def _others(features: list[Floats], position: int) -> Floats:
    """Stack the other attributes' features, with a constant so that there is always one."""
    constant = np.zeros((len(features[position]), 1), np.float32)
    return np.hstack([constant, *features[:position], *features[position + 1 :]])
