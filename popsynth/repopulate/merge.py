"""Narrowing a study to the chosen zones, and merging their households into the base."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from popsynth.allocation.sizes import with_sizes_shifted
from popsynth.arrays import Bools, Floats, Ints, ranges, starts_of, sum_by
from popsynth.controls.fit import achieved
from popsynth.controls.table import ControlTable
from popsynth.controls.totals import reconcile
from popsynth.errors import InputError, Problem, listing
from popsynth.geography.crosswalk import tidied
from popsynth.geography.levels import at_levels, level_named
from popsynth.inputs import Inputs
from popsynth.pool import codes
from popsynth.population import RETIRED, Population
from popsynth.progress import Progress
from popsynth.repopulate.pools import concatenated, in_terms_of
from popsynth.repopulate.zones import joined, rows_of
from popsynth.run import Run
from popsynth.study import Study
from popsynth.study.repopulate import RepopulateSettings


@dataclass(frozen=True, eq=False)
class Repopulation:
    """A study cut down to some zones. Allocate its `inputs` as usual, then call `merged`."""

    inputs: Inputs
    """The chosen zones, and what is left of each control for them to meet."""
    _kept: Population
    """The base on all zones, old and new, with the replaced households retired."""
    _chosen: Ints
    """Each chosen zone's number there."""
    _controls: tuple[ControlTable, ...]
    _already: tuple[Floats, ...]
    """What the kept households add to each of them."""

    @classmethod
    def of(cls, inputs: Inputs, study: Study, base: Run | None, progress: Progress) -> Self | None:
        """None if there is no base run."""
        if base is None:
            if study.repopulate:
                cause = "This study changes some zones of an earlier run."
                raise InputError(Problem(cause, "Give that run with --base, or on Synthesize."))
            return None
        if study.allocation.weights_only:
            cause = "Survey weighting makes no households to put into a base run."
            raise InputError(Problem(cause, "Run it without a base."))
        settings = study.repopulate or RepopulateSettings()
        geography, numbers = joined(base.geography, inputs.geography)
        own = np.flatnonzero(_chosen(inputs, settings))
        kept = in_terms_of(base.population, inputs.sample)
        starts = np.pad(kept.starts, (0, len(geography) - len(kept.geography)), "edge")
        slots = kept.slots.copy()
        if settings.mode == "replace":
            slots[ranges(starts[numbers[own]], np.diff(starts)[numbers[own]])] = RETIRED

        controls, already, narrowed = [], [], []
        if settings.mode == "add":
            tables = aims = tuple(_share_of(table, own, inputs) for table in inputs.controls)
        else:
            tables, aims = inputs.controls, _aims(inputs, study, progress)
        for table, aim in zip(tables, aims, strict=True):
            if not (table.row_of_zone[own] >= 0).any():
                continue
            table = rows_of(table, own)
            row_of_zone = np.full(len(geography), -1)
            row_of_zone[numbers] = table.row_of_zone
            controls.append(replace(table, row_of_zone=row_of_zone))
            counted = slots if settings.mode == "replace" else slots[:0]
            already.append(achieved(controls[-1], kept.pool, counted, starts))
            left = np.maximum(rows_of(aim, own).targets - already[-1], 0)
            narrowed.append(replace(table, targets=left, row_of_zone=table.row_of_zone[own]))
        if not narrowed:
            cause = "No control covers the chosen zones."
            raise InputError(Problem(cause, "Add controls for them.", place="repopulate.zones"))

        whole = inputs.geography
        part = replace(whole, zones=tidied(whole.zones.take(own)), shares=whole.shares[own])
        inputs = replace(
            inputs,
            geography=part,
            controls=tuple(narrowed),
            problems=(*inputs.problems, _note(settings, len(own), len(geography))),
        )
        population = Population(kept.pool, geography, slots, starts)
        return cls(inputs, population, numbers[own], tuple(controls), tuple(already))

    def merged(self, new: Population) -> tuple[Population, tuple[ControlTable, ...], list[Floats]]:
        """The whole population, the controls on its zones, and what each of them achieved."""
        kept, arrivals = self._kept, new.slots
        pool = kept.pool
        if new.pool is not pool:
            pool, arrivals = concatenated(pool, new.pool), arrivals + len(pool)
        whole = with_arrivals(replace(kept, pool=pool), self._chosen, arrivals, new.starts)
        totals: list[Floats] = [
            already + achieved(table, new.pool, new.slots, new.starts)
            for table, already in zip(self.inputs.controls, self._already, strict=True)
        ]
        return whole, self._controls, totals


def with_arrivals(kept: Population, zones: Ints, arrivals: Ints, firsts: Ints) -> Population:
    """Add candidates, listed zone after zone as slots are, to these zones.

    They take slots after all that a zone has ever had, so no id is used twice.
    """
    old, added = np.diff(kept.starts), np.diff(firsts)
    sizes = old.copy()
    sizes[zones] += added
    starts = starts_of(sizes)
    slots = np.empty(starts[-1], kept.slots.dtype)
    slots[ranges(starts[:-1], old)] = kept.slots
    slots[ranges((starts[:-1] + old)[zones], added)] = arrivals
    return replace(kept, slots=slots, starts=starts)


def _aims(inputs: Inputs, study: Study, progress: Progress) -> tuple[ControlTable, ...]:
    """What a run of all the zones would aim at.

    Where tables disagree, the kept zones miss a wider one on purpose. Taken as given, it would
    leave the chosen zones to make up for all of that.
    """
    given = inputs.sample, inputs.geography, inputs.controls
    shifted = with_sizes_shifted(*given, study.allocation, progress)
    return reconcile(shifted, inputs.sample, whole=False).tables


def _finest(inputs: Inputs) -> ControlTable | None:
    levels = inputs.geography.levels
    return next((t for level in levels for t in inputs.controls if t.level == level), None)


def _share_of(table: ControlTable, chosen: Ints, inputs: Inputs) -> ControlTable:
    """The chosen zones' part of a wider table, since those who join its other zones are not made.

    The finest table gives the parts.
    """
    finest = _finest(inputs)
    if finest is None or finest.level == table.level:
        return table
    own, rows = finest.row_of_zone + 1, table.row_of_zone + 1
    totals = np.append(0, np.nansum(np.abs(finest.targets), axis=1))
    sizes = totals[own] / np.bincount(own)[own]
    whole = sum_by(rows, sizes, len(table.zones) + 1)[1:]
    joining = np.isin(own, own[chosen]) * sizes
    part = sum_by(rows, joining, len(table.zones) + 1)[1:]
    shares = np.divide(part, whole, out=np.ones_like(part), where=whole > 0)
    return replace(table, targets=table.targets * shares[:, None])


def _note(settings: RepopulateSettings, chosen: int, zones: int) -> Problem:
    added = "added to, and the fit is that of the added households"
    done = f"{'was' if chosen == 1 else 'were'} {added if settings.mode == 'add' else 'made anew'}"
    cause = f"Of {zones:,} zones, {chosen:,} {done}. All other households are the base run's."
    if settings.mode == "replace":
        cause += " A wider control counts those too, so it keeps their misses."
    return Problem(cause, severity="note")


def _chosen(inputs: Inputs, settings: RepopulateSettings) -> Bools:
    """The zones that the settings name, or else those of the finest controls."""
    zones = inputs.geography.zones
    chosen = np.zeros(len(zones), bool)
    for spelt, wanted in settings.zones.items():
        level, names = level_named(zones, spelt) or spelt, list(dict.fromkeys(wanted))
        spellings = [one for one in at_levels(zones, names) if one.level == level] if names else []
        best = max(spellings, key=lambda one: one.match.matched, default=None)
        found = best.match.positions if best else np.full(len(names), -1)
        if absent := [zone for zone, at in zip(names, found, strict=True) if at < 0]:
            remedy = f"Name zones of the controls, at the levels {listing(zones.columns)}."
            cause = f"The study has no {level} {listing(absent)}."
            raise InputError(Problem(cause, remedy, place="repopulate.zones"))
        chosen |= np.isin(codes(best.column), found) if best else False
    if not any(settings.zones.values()):
        finest = _finest(inputs)
        for table in inputs.controls:
            if finest is None or table.level == finest.level:
                chosen |= table.known_zones
    return chosen
