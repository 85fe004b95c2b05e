"""Recommending a method for a study, with the reasons."""

from typing import NamedTuple

import numpy as np

from popsynth.core.inputs import Inputs
from popsynth.core.pool import Pool
from popsynth.errors import listing
from popsynth.generators.cells import conditions_of
from popsynth.generators.coding import Coding
from popsynth.generators.methods import Method, method_named
from popsynth.generators.pools import area_populations, distinct_candidates, empty_cells

_MIN_ROWS = 200
_ROWS_PER_CATEGORY = 5
"""With fewer, the sample teaches too few rules, and a model makes people who cannot exist."""
_MANY_COPIES = 5
_MUCH_UNSEEN = 0.1


class MethodAdvice(NamedTuple):
    method: Method
    reasons: list[str]
    """Plain sentences, which may hold the planner's own labels."""


def recommend(inputs: Inputs, *, weights_only: bool = False) -> MethodAdvice:
    """Recommend the autoregressive method if the sample is too thin to copy, else resampling."""
    sample, resample = inputs.sample, method_named("resample")
    unit = "household" if sample.has_households else "person"
    if weights_only:
        return MethodAdvice(resample, ["Survey weighting keeps the sample's own records."])
    if doubt := too_small(inputs.whole_sample):
        return MethodAdvice(resample, [doubt])

    copies = area_populations(inputs).sum() / len(inputs.geography.by_year()) / len(sample)
    # Good-Turing: the share of records that are unique estimates the share that the sample lacks.
    groups, _ = distinct_candidates(sample)
    unseen = np.average(np.bincount(groups)[groups] == 1, weights=sample.weights)
    unseen *= max(1 - 1 / copies, 0)
    reasons = [
        f"Resampling would copy each sample {unit} about {copies:,.0f} times."
        if copies >= 1.5
        else "The sample is about as large as the population, or larger.",
        f"An estimated {unseen:.0%} of real {unit}s have a combination of attributes that the "
        "sample lacks.",
    ]
    cells = dict.fromkeys((empty.table, empty.cell) for empty in empty_cells(sample, inputs))
    lacking = [t.cells[cell].label for t, cell in cells if conditions_of(t.cells[cell], sample)]
    if lacking:
        where = "" if sample.areas is None else " in some sample area"
        reasons.append(
            f"The controls ask for {listing(lacking, most=3)}, which the sample lacks{where}. "
            "Resampling cannot meet that."
        )
    else:
        reasons.append("No control cell needs a new kind of record.")
    is_thin = copies >= _MANY_COPIES and unseen >= _MUCH_UNSEEN
    return MethodAdvice(method_named("autoregressive") if lacking or is_thin else resample, reasons)


def too_small(sample: Pool) -> str | None:
    """Return a warning if the sample is too small to train a model on."""
    if len(sample) < _MIN_ROWS:
        return f"A sample under {_MIN_ROWS} {sample.unit} trains no model well."
    frames = sample.persons, sample.households
    categories = sum(sum(Coding.of(frame, np.ones(len(frame))).sizes) for frame in frames)
    records = max(map(len, frames))
    if records < (needed := _ROWS_PER_CATEGORY * categories):
        return (
            f"The sample has {records:,} records for {categories:,} categories. With under "
            f"{needed:,}, a model makes people who cannot exist. Fewer attributes need fewer."
        )
    return None


def privacy_note(method: Method) -> str:
    """Return what anyone who shares a method's output has to know."""
    holds = (
        "The output holds real survey records, copied as they are, so it is as confidential as "
        "the sample."
        if method.generator is None
        else "The output is drawn from a model, but some rows will match real survey records."
    )
    return f"{holds} No method here guarantees privacy."
