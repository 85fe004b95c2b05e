"""Answers to questions about a population, with intervals."""

from collections.abc import Sequence

import pandas as pd

from popsynth.core.schema import Unit
from popsynth.estimates.counting import tabulate
from popsynth.run import Run


def estimate(
    run: Run,
    *,
    count: Unit,
    where: str | None,
    by: Sequence[str],
    mean: str | None,
    level: str | None,
) -> pd.DataFrame:
    found = tabulate(run.population, count=count, where=where, by=by, mean=mean, level=level)
    if run.year:
        in_year = found[run.geography.column_names[-1]].astype(str) == run.year
        return found[in_year].reset_index(drop=True)
    return found
