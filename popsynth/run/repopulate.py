"""Making some zones of a base run again, or adding to them, while the others stay as they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from popsynth.allocation.household_sizes import with_sizes_shifted
from popsynth.core.arrays import Bools, Floats, Ints, ranges, starts_of, sum_by
from popsynth.core.conflicts import find_conflicts
from popsynth.core.controls import ControlTable, rows_of
from popsynth.core.fit import achieved
from popsynth.core.geography import Geography, tidied
from popsynth.core.inputs import Inputs
from popsynth.core.pool import Pool, codes
from popsynth.core.population import RETIRED, Population
from popsynth.core.totals import reconcile
from popsynth.core.zone_codes import match_codes
from popsynth.core.zone_matching import select_zones
from popsynth.errors import InputError, Problem, blaming, listing
from popsynth.generators.cells import extend_table
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.study import Study
from popsynth.study.document import require_files
from popsynth.study.sections import RepopulateSettings
from popsynth.tables.frames import Frame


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
        """Cut the inputs down to the chosen zones. Return None if there is no base run."""
        if base is None:
            if study.repopulate:
                cause = "This study changes some zones of an earlier run."
                raise InputError(Problem(cause, "Give that run as the base.", setting="base"))
            return None
        base.require_whole()
        if study.allocation.weights_only:
            cause = "Survey weighting makes no households to put into a base run."
            raise InputError(Problem(cause, "Run it without a base."))
        settings = study.repopulate or RepopulateSettings()
        geography, numbers = joined(base.geography, inputs.geography)
        own = np.flatnonzero(chosen_zones(inputs, settings))
        kept = in_terms_of(base.population, inputs.sample)
        starts = np.pad(kept.starts, (0, len(geography) - len(kept.geography)), "edge")
        slots = kept.slots.copy()
        if settings.mode == "replace":
            slots[ranges(starts[numbers[own]], np.diff(starts)[numbers[own]])] = RETIRED

        controls, already, narrowed = [], [], []
        if settings.mode == "add":
            tables = aims = tuple(_share_of(table, own, inputs) for table in inputs.controls)
        else:
            tables, aims = inputs.controls, _reconciled(inputs, progress)
        for table, aim in zip(tables, aims, strict=True):
            if not (table.row_of_zone[own] >= 0).any():
                continue
            table = rows_of(table, own)
            row_of_zone = np.full(len(geography), -1)
            row_of_zone[numbers] = table.row_of_zone
            controls.append(replace(table, row_of_zone=row_of_zone))
            counted = slots if settings.mode == "replace" else slots[:0]
            knowing = extend_table(controls[-1], inputs.sample, kept.pool)[0]
            already.append(achieved(knowing, kept.pool, counted, starts))
            left = np.maximum(rows_of(aim, own).targets - already[-1], 0)
            narrowed.append(replace(table, targets=left, row_of_zone=table.row_of_zone[own]))
        if not narrowed:
            cause = "No control covers the chosen zones."
            raise InputError(Problem(cause, "Add controls for them.", place="repopulate.zones"))

        part = inputs.geography.take(own)
        part = replace(part, zones=tidied(part.zones))
        _, gaps = find_conflicts(narrowed, inputs.sample, part, bounded=study.allocation.limits_use)
        inputs = replace(
            inputs,
            geography=part,
            controls=tuple(narrowed),
            size_gaps=tuple(gaps),
            problems=(*inputs.problems, _note(settings, part.zone_count, geography.zone_count)),
        )
        population = replace(kept, geography=geography, slots=slots, starts=starts)
        return cls(inputs, population, numbers[own], tuple(controls), tuple(already))

    def merged(self, new: Population) -> tuple[Population, tuple[ControlTable, ...], list[Floats]]:
        """Return the kept and new households together, with the controls and their totals."""
        kept, arrivals = self._kept, new.slots
        pool = kept.pool
        if new.pool is not pool:
            pool, arrivals = concatenated(pool, new.pool), arrivals + len(pool)
        whole = with_arrivals(replace(kept, pool=pool), self._chosen, arrivals, new.starts)
        sample = self.inputs.sample
        totals: list[Floats] = [
            already
            + achieved(extend_table(table, sample, new.pool)[0], new.pool, new.slots, new.starts)
            for table, already in zip(self.inputs.controls, self._already, strict=True)
        ]
        return (
            whole,
            tuple(extend_table(table, sample, pool)[0] for table in self._controls),
            totals,
        )


def with_arrivals(kept: Population, zones: Ints, arrivals: Ints, firsts: Ints) -> Population:
    """Add candidates to these zones. `firsts` gives each zone's start among the `arrivals`.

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


def _reconciled(inputs: Inputs, progress: Progress) -> tuple[ControlTable, ...]:
    """Return the reconciled targets that a run of all the zones would use.

    Where tables disagree, the kept zones miss a wider table on purpose. With its raw targets,
    the chosen zones would have to make up for all of that.
    """
    shifted = with_sizes_shifted(inputs, progress)
    return reconcile(shifted, inputs.sample, whole=False).tables


def _finest(inputs: Inputs) -> ControlTable | None:
    levels = inputs.geography.levels
    return next((t for level in levels for t in inputs.controls if t.level == level), None)


def _share_of(table: ControlTable, chosen: Ints, inputs: Inputs) -> ControlTable:
    """Scale a wider table to the chosen zones' share of it, by the finest table's totals."""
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


def chosen_zones(inputs: Inputs, settings: RepopulateSettings) -> Bools:
    """Mark the zones that the settings name, or else those of the finest controls."""
    with blaming(place="repopulate.zones"):
        chosen = [
            select_zones(inputs.geography, own, at) for at, own in settings.zones.items() if own
        ]
    if not chosen:
        finest = _finest(inputs)
        chosen = [
            t.known_zones for t in inputs.controls if finest is None or t.level == finest.level
        ]
    return np.asarray(np.any(chosen, axis=0))


def in_terms_of(base: Population, sample: Pool) -> Population:
    """Return the base population with the sample's attributes. The same survey may add more."""
    old = base.pool
    if old.has_households != sample.has_households:
        cause = f"The base run is of {old.unit}, and this study makes {sample.unit}."
        raise InputError(Problem(cause, "Make persons only in both, or in neither."))
    if old.donors is not None and sample.donors is not None:
        rows = donor_rows(old.donors, sample.donors)
        used = np.flatnonzero(base.copies)
        if (rows[used] >= 0).all() and _has_same_values(old.take(used), sample.take(rows[used])):
            slots = np.append(rows, RETIRED).astype(base.slots.dtype)[base.slots]
            return replace(base, pool=sample, slots=slots)
    differing = {*old.households.columns} ^ {*sample.households.columns}
    if differing := differing | {*old.persons.columns} ^ {*sample.persons.columns}:
        cause = f"The study and its base run do not both have {listing(sorted(differing))}."
        raise InputError(Problem(cause, "Use the same sample and attributes as the base run."))
    return base


def donor_rows(donors: pd.Categorical, among: pd.Categorical) -> Ints:
    """Return each donor's position among the others, or -1. Equal ids are paired in order."""
    return _ranked(among).get_indexer(_ranked(donors))


def _ranked(donors: pd.Categorical) -> pd.MultiIndex:
    ranks = pd.Series(donors.codes).groupby(donors.codes).cumcount()
    return pd.MultiIndex.from_arrays([np.asarray(donors), ranks])


def _has_same_values(old: Pool, new: Pool) -> bool:
    """Whether the new pool's candidates have all the old attributes, with the old values."""
    if (old.sizes != new.sizes).any() or (old.is_household != new.is_household).any():
        return False
    for before, after in ((old.households, new.households), (old.persons, new.persons)):
        for name in before.columns:
            if name not in after:
                return False
            as_after = after[name].cat.categories.get_indexer(before[name].cat.categories)
            if (as_after[codes(before[name])] != codes(after[name])).any():
                return False
    return True


def concatenated(old: Pool, new: Pool) -> Pool:
    """Join two pools. The new pool's categories come first, then any others of the old."""
    kinds = {
        name: pd.CategoricalDtype(list(dict.fromkeys(new.categories(name) + old.categories(name))))
        for name in new.attributes
    }

    def aligned(frame: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
        columns = {n: frame[n].cat.set_categories(kinds[n].categories) for n in like.columns}
        return pd.DataFrame(columns, index=frame.index)

    def as_objects(ids: pd.Categorical | None) -> pd.Categorical | None:
        """Ids come in several kinds of text, which pandas will not unite."""
        return None if ids is None else pd.Categorical(np.asarray(ids, object))

    return Pool.concat(
        [
            replace(
                pool,
                households=aligned(pool.households, new.households),
                persons=aligned(pool.persons, new.persons),
                meanings=new.meanings,
                areas=as_objects(pool.areas),
                donors=as_objects(pool.donors),
            )
            for pool in (old, new)
        ]
    )


def joined(base: Geography, new: Geography) -> tuple[Geography, Ints]:
    """Return the base's zones followed by any new ones, and where each zone of `new` is."""
    if (base.years is None) != (new.years is None):
        cause = f"Only the {'study' if base.years is None else 'base run'} has target years."
        raise InputError(Problem(cause, "Give both their controls by year, or neither."))
    year = [] if base.years is None else [str(base.years.name)]
    old, own = base.columns, new.zones.assign(**dict.fromkeys(year, new.years))
    if old.columns.empty and own.columns.empty:
        return base, np.zeros(1, np.int64)
    respelt = pd.DataFrame({n: _spelt_as(old[n], own[n]) for n in old.columns if n in own})
    # A smallest zone is known by its own code, unless the crosswalk splits such zones.
    keys = [*base.levels[:1], *year]
    keys = list(old.columns) if keys and old.duplicated(keys).any() else keys
    _require_levels(keys or ["no level"], respelt, base)
    if respelt.duplicated(keys).any():
        cause = f"This study divides the base run's zones ({listing(keys)}) further."
        raise InputError(Problem(cause, "Use the base run's crosswalk."))
    known = pd.MultiIndex.from_frame(old[keys].astype(str))
    numbers = known.get_indexer(pd.MultiIndex.from_frame(respelt[keys]))
    added = numbers < 0
    if not added.any():
        return base, numbers
    _require_levels(base.levels, respelt, base)
    numbers[added] = len(base) + np.arange(added.sum())
    zones = tidied(
        pd.concat([old.astype(str), respelt[added]], ignore_index=True).astype("category")
    )
    years = zones.pop(year[0]) if year else None
    shares = np.concatenate([base.shares, new.shares[added]])
    return replace(base, zones=zones, shares=shares, years=years), numbers


def _require_levels(levels: Sequence[str], zones: pd.DataFrame, base: Geography) -> None:
    if absent := [level for level in levels if level not in zones]:
        cause = (
            f"The study's zones cannot be placed among the base run's without {listing(absent)}."
        )
        remedy = f"Give a crosswalk with the base run's levels: {listing(base.levels) or 'none'}."
        if len(base.levels) == 1:
            remedy = f"Call the controls' column of zones {base.levels[0]}, or give a crosswalk."
        raise InputError(Problem(cause, remedy))


def _spelt_as(base: "pd.Series[str]", new: "pd.Series[str]") -> pd.Index:
    own, known = new.cat.categories, base.cat.categories
    found = match_codes(list(own), list(known)).positions
    return own.where(found < 0, known[found])[codes(new)]


def with_base(
    study: Study, contents: Mapping[Path, bytes], base: Run
) -> tuple[Study, dict[Path, bytes]]:
    """Put the base run's study inside this one, so that the run can be repeated alone.

    Also return the files of both as they were read. A file that both have is kept once.
    """
    earlier, both = base.study.updated(references=[]), dict(contents)
    require_files(file for file in earlier.files if file not in base.contents)
    places: dict[Path | Frame, Path] = {}
    for file in earlier.files:
        read = base.contents[file] if file in base.contents else file.read_bytes()
        place = next((own for own in both if own.name == file.name and both[own] == read), file)
        # The file was edited between the two runs, so its path cannot stand for both versions.
        while both.setdefault(place, read) != read:
            place = place.parent / "as the base read it" / place.name
        places[file] = place
    return study.updated(base=earlier.with_paths(lambda each: places.get(each, each))), both
