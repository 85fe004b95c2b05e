"""The checks that need nothing but the run: its files, its controls and its sample."""

from collections.abc import Iterator

import numpy as np

from popsynth.core.metrics.fidelity import srmse
from popsynth.core.metrics.ratios import effective_size
from popsynth.core.metrics.rssz import SUCCESS_BELOW
from popsynth.errors import listing
from popsynth.run import Run
from popsynth.validation.check import Check, graded, match, matches, weakest
from popsynth.validation.fairness import FLAGS
from popsynth.validation.impossible import impossible_people
from popsynth.validation.scores import tvcs
from popsynth.validation.validation import Validation
from popsynth.validation.zone_fit import control_error, zone_fit

FEW_RESPONDENTS = 10
LARGE_ZONE = 200
"""Persons. A smaller zone has few respondents because it has few people."""
_SEE_MISSES = "See why the controls were missed, and mend the tables or widen the sample."
_OTHER_METHOD = "Try another method: resampling keeps the sample's own patterns."


def files(run: Run) -> Iterator[Check]:
    if changed := run.changed_files():
        finding = f"Since the run wrote them, these have changed or gone: {listing(changed)}."
        yield Check("Files", "poor", finding, "Good if none has.", "Make the run again.")


def controls(run: Run) -> Iterator[Check]:
    error = control_error(run)
    finding = f"The counts miss the controls by {error:.2%} of the targets."
    yield graded("Controls", finding, error, (0.005, 0.02), "{:.1%}", _SEE_MISSES)
    if run.has_population and len(run.geography) > 1:
        # A run that changes some zones of another has no controls on the rest.
        controlled = np.any([table.row_of_zone >= 0 for table in run.controls], axis=0)
        scores = zone_fit(run)["RSSZ"][controlled].dropna()
        each = ", counting each year's apart," if run.record.years else ""
        met = int((scores < SUCCESS_BELOW).sum())
        finding = f"{met:,} of {len(scores):,} inhabited zones{each} fit their controls"
        finding += " (RSSZ below 1)."
        if others := (~controlled).sum():
            finding += f" The run has no controls on {others:,} more."
        share = met / max(len(scores), 1)
        yield graded("Zones", finding, share, (0.95, 0.8), "{:.0%}", _SEE_MISSES)


def sample(validation: Validation) -> Iterator[Check]:
    comparison = validation.against("reweighted")
    name, tvc, bar = weakest(comparison, bars := tvcs(comparison, comparison.resample))
    finding = f"{match(name, tvc, 'the reweighted sample')} A fresh resample gets {bar:.1%}."
    check = graded("Attributes", finding, bar - tvc, (0.02, 0.05), "{:.0%} lower", _OTHER_METHOD)
    yield check._replace(matches=matches(comparison, "The sample", bars))
    if len(comparison.attributes) > 1:
        sides = comparison.synthetic, comparison.resample
        made, noise = (srmse(comparison.actual, side, 2) for side in sides)
        finding = f"Cross-tables differ from the reweighted sample's by {made:.1%} of an average "
        finding += f"cell (SRMSE). A fresh resample gets {noise:.1%}."
        name, form = "Pairs of attributes", "{:.0%} higher"
        yield graded(name, finding, made - noise, (0.05, 0.15), form, _OTHER_METHOD)
    groups = validation.fairness().groups
    finding = f"{groups.flagged:,} of {len(groups.cells):,} groups are flagged as too rare or too "
    finding, detail = f"{finding}common.", ""
    if groups.flagged:
        table = groups.table()
        names = table[table["Finding"].isin(FLAGS)]["Group"]
        detail = f"First of all: {listing(f'“{name}”' for name in names.head(3))}."
    share = groups.flagged / max(len(groups.cells), 1)
    advice = "If you study those groups, add a control on them, or resample."
    # Zones' controls move a few groups that the whole area's cannot explain, by no model's fault.
    good = 0.01 * (comparison.run.pool.donors is not None)
    check = graded("Small groups", finding, share, (good, 0.05), "{:.0%} flagged", advice)
    yield check._replace(detail=detail)


def impossible(run: Run) -> Iterator[Check]:
    """Check a generator's people against the rules. Copies of survey records need no check."""
    if run.pool is not run.sample:
        found = impossible_people(run)
        finding = f"{found.count:,} persons ({found.share:.2%}) break a rule that the sample keeps."
        detail = f"Most often: {'; '.join(found.worst)}." if found.count else ""
        advice = "Train with the learnt rules on, or resample."
        check = graded("Impossible people", finding, found.share, (0.001, 0.005), "{:.1%}", advice)
        yield check._replace(detail=detail)


def respondents(run: Run) -> Iterator[Check]:
    """Check that large zones are not copies of a few respondents.

    A sample of few rows, such as a cross-table, is not checked, since every zone would fail.
    """
    is_copied = run.has_population and run.pool.donors is not None
    if not is_copied or effective_size(run.sample.weights) < 5 * FEW_RESPONDENTS:
        return
    counts, sizes = run.population.counts, run.pool.sizes.astype(float)
    people = counts @ sizes
    squares = counts.astype(float).power(2) @ sizes**2
    # Among a zone's households, a large one is not a sign of leaning on it.
    homes = np.asarray(counts.sum(axis=1), float).ravel()
    is_large = (people >= LARGE_ZONE) & (homes >= 5 * FEW_RESPONDENTS)
    thin = np.flatnonzero(is_large & (people**2 < FEW_RESPONDENTS * squares))
    finding = f"{len(thin):,} of {is_large.sum():,} zones of {LARGE_ZONE} people or more rest, in "
    finding += f"effect, on under {FEW_RESPONDENTS} respondents."
    detail = ""
    if len(thin):
        zone = int(thin[np.argmax(squares[thin] / people[thin] ** 2)])
        top = np.sort(counts[[zone]].toarray().ravel() * sizes)[-2:].sum() / people[zone]
        detail = f"In {zone_fit(run)['Zone'].iloc[zone]}, two make up {top:.0%} of the people."
    share = people[thin].sum() / max(people.sum(), 1)
    advice = "Do not read much into those zones, or give them fewer controls or a larger sample."
    check = graded("Respondents", finding, share, (0.005, 0.1), "{:.1%} of all people", advice)
    yield check._replace(detail=detail)
