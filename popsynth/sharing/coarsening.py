"""Making a population coarser before it is shared: fewer attributes, wider bands, larger zones."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field, FiniteFloat

from popsynth.core.arrays import Bools, Floats, Ints, coded, groups_in_order, linked, starts_of
from popsynth.core.controls import ControlTable
from popsynth.core.geography import WHOLE, Geography, tidied
from popsynth.core.members import spelt_number
from popsynth.core.names import named
from popsynth.core.pool import Pool, codes
from popsynth.core.population import RETIRED, Population
from popsynth.core.ranges import label_numbers
from popsynth.core.schema import Attribute
from popsynth.core.settings import Section
from popsynth.errors import InputError, Problem, listing
from popsynth.inputs.sample.shaping import banded, merged, without
from popsynth.run import Run
from popsynth.validation.disclosure import Exposure


class Coarsening(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    drop: list[str] = Field(default_factory=list)
    """Attributes and levels that are left out."""
    bands: dict[str, Annotated[list[FiniteFloat], Field(min_length=1)]] = Field(
        default_factory=dict
    )
    """For a numeric attribute, the values at which a new band starts."""
    merge: dict[str, dict[str, list[str]]] = Field(default_factory=dict)
    """For an attribute, each new category and the categories that it replaces."""

    def fitted_to(self, run: Run) -> Self:
        """Return it with names as the run spells them. Refuse what cannot be done to the run."""
        pool, names = run.pool, [*run.pool.attributes, *run.geography.levels]
        if unknown := [name for name in self.drop if not named(name, names)]:
            cause = f"There is no attribute or level {listing(unknown)} to leave out."
            raise InputError(Problem(cause, f"There are {listing(names, most=30)}."))
        drop = list(dict.fromkeys(named(name, names) or name for name in self.drop))
        if not {*pool.attributes} - {*drop}:
            raise InputError(Problem("That leaves no attribute to share.", "Keep at least one."))
        bands, merge = (
            {
                name: own
                for key, own in asked.items()
                if (name := pool.attribute(key).name) not in drop
            }
            for asked in (self.bands, self.merge)
        )
        if wordy := [name for name in bands if np.isnan(pool.schema[name].numbers).all()]:
            cause = f"There are no numbers in {listing(wordy)} to put into bands."
            raise InputError(Problem(cause, "Merge its categories instead."))
        fitted = self.checked({"drop": drop, "bands": bands, "merge": merge})
        for name, merges in fitted.merge.items():
            merged(fitted._in_bands(pool.schema[name]), merges)
        return fitted

    def in_words(self) -> Iterator[str]:
        """Yield a sentence for each change. Merged categories may be rare, so are not named."""
        if self.drop:
            yield f"Left out of the shared files: {listing(self.drop, most=50)}."
        for name, starts in self.bands.items():
            edges = listing(map(spelt_number, sorted(set(starts))), most=50)
            yield f"{name} is in bands that start at {edges}."
        for name, merges in self.merge.items():
            yield f"Categories of {name} were merged into {listing(merges, most=50)}."

    def hidden_in(self, pool: Pool) -> dict[str, list[str]]:
        """Return each attribute's categories that are merged away or left out."""
        renamed = {
            name: [old for new, olds in merges.items() for old in olds if old != new]
            for name, merges in self.merge.items()
        }
        return renamed | {name: pool.categories(name) for name in self.drop if name in pool.schema}

    def of_pool(self, pool: Pool) -> Pool:
        meanings, coarser = dict(pool.schema), without(pool, self.drop)
        for name in dict.fromkeys([*self.bands, *self.merge]):
            own, labels = meanings[name], self._in_bands(meanings[name])
            present = {
                new: [old for old in olds if old in labels.cat.categories]
                for new, olds in self.merge.get(name, {}).items()
            }
            new = merged(labels, present)
            frame = coarser.persons if own.unit == "persons" else coarser.households
            frame[name] = coded(new.codes[codes(frame[name])], new.categories)
            is_ordered = name in self.bands or own.type != "category"
            labelled = {code: text for code, text in own.labels.items() if code not in present}
            meanings[name] = replace(
                own,
                type="ordered" if is_ordered else "category",
                labels={} if name in self.bands else labelled,
            )
        return replace(coarser, meanings=meanings)

    def of_exposure(self, exposure: Exposure, geography: Geography) -> Exposure:
        """Coarsen both sides. Join the sample areas that no remaining level tells apart."""
        real, made = self.of_pool(exposure.respondents), self.of_pool(exposure.made)
        kept = [level for level in geography.levels if level not in self.drop]
        if not (exposure.place and kept):
            return Exposure(real, exposure.is_held_out, made)
        areas = geography.zones[exposure.place]
        # Each level that is left may tell areas apart, so a place is where all of them agree.
        parts = [linked([codes(areas), codes(geography.zones[level])]) for level in kept]
        joined, first = groups_in_order(parts, len(areas))
        place_of = dict(zip(areas, joined, strict=True))
        real, made = (
            replace(pool, areas=pd.Categorical(pd.Series(pool.areas).map(place_of)))
            for pool in (real, made)
        )
        level = exposure.place if len(first) == areas.nunique() else kept[0]
        return Exposure(real, exposure.is_held_out, made, level)

    def of_population(self, population: Population) -> tuple[Population, Ints]:
        """Return the coarser population and each old zone's new one. Ids hide the dropped zones."""
        old, pool = population.geography, self.of_pool(population.pool)
        kept = replace(old, zones=old.zones.drop(columns=self.drop, errors="ignore"))
        zones, first = groups_in_order(map(codes, (c for _, c in kept.columns.items())), len(old))
        geography = kept.take(first)
        geography = replace(geography, zones=tidied(geography.zones), sample_area=None)
        if len(first) == len(old):
            return Population(pool, geography, population.slots, population.starts), zones
        # In their old order, ids would give the smaller zones away. The seed is the owner's secret.
        secret = hashlib.sha256(population.slots.tobytes() + population.starts.tobytes())
        rng = np.random.default_rng(int.from_bytes(secret.digest()))
        order = rng.permutation(np.flatnonzero(population.slots != RETIRED))
        homes = np.repeat(zones, np.diff(population.starts))[order]
        slots = population.slots[order[np.argsort(homes, kind="stable")]]
        starts = starts_of(np.bincount(homes, minlength=len(first)))
        return Population(pool, geography, slots, starts), zones

    def _in_bands(self, attribute: Attribute) -> "pd.Series[str]":
        """Return each category's band. Words and missing codes stay as they are."""
        categories = attribute.categories
        labels, order = categories.to_numpy(object, copy=True), categories
        if starts := self.bands.get(attribute.name):
            is_number: Bools = np.isfinite(attribute.numbers) & ~attribute.is_missing
            numbers = coded(np.arange(is_number.sum()), categories[is_number])
            bands = banded(pd.Series(numbers), starts)
            labels[is_number] = np.asarray(bands)
            order = bands.categories[:-1].append(categories[~is_number]).unique()
        return pd.Series(pd.Categorical(labels, order), name=attribute.name)


def starts_in(text: str) -> list[float]:
    """Read the starts of bands from text such as `18, 65`."""
    parts = [own for own in re.split(r"[\s,;]+", text) if own]
    starts = label_numbers(pd.Index(parts, dtype=object))
    # 20,000 would otherwise be read as 20 and 0.
    if not parts or np.isnan(starts).any() or (np.diff(starts) <= 0).any():
        remedy = "Write them in rising order, with no separator of thousands: 20000, 50000."
        raise InputError(Problem(f'"{text}" is not a list of the starts of bands.', remedy))
    return [float(own) for own in starts]


def fit_in(
    geography: Geography, zones: Ints, table: ControlTable, achieved: Floats
) -> tuple[ControlTable, Floats]:
    """Return a table's fit in a coarser geography. `zones` gives each old zone its new one.

    A table whose level is gone is added up to the finest level that its zones lie within.
    """
    stays = table.level in (*geography.levels, WHOLE)
    old, inside = table.row_of_zone, table.row_of_zone >= 0
    for level in [table.level] if stays else [*geography.levels, WHOLE]:
        rows, names = geography.rows_by([None if level == WHOLE else level])
        new = np.full(len(table.zones), -1)
        new[old[inside]] = rows[zones[inside]]
        if (new[old[inside]] == rows[zones[inside]]).all():
            break
    is_known = ~np.isnan(table.targets) & (new >= 0)[:, None]
    used, at = np.unique(new, return_inverse=True)
    sums = np.zeros((3, len(used), len(table.cells)))
    for total, own in zip(sums, (is_known, table.targets, achieved), strict=True):
        np.add.at(total, at, np.where(is_known, own, 0))
    coarser = replace(
        table,
        level=level,
        zones=tuple(names[row] for row in used),
        targets=np.where(sums[0] > 0, sums[1], np.nan),
        row_of_zone=pd.Index(used).get_indexer(pd.Index(rows)),
    )
    return coarser, sums[2]
