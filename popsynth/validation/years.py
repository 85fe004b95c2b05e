"""A run's target years, each beside the later survey of that year."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from popsynth.core.geography import YEAR
from popsynth.core.metrics.fidelity import coverage, srmse
from popsynth.core.pool import codes
from popsynth.errors import InputError, Problem, listing
from popsynth.study import Study
from popsynth.study.references import ReferenceSettings
from popsynth.study.sections import GeographySettings
from popsynth.tables.words import A_YEAR
from popsynth.validation import scores
from popsynth.validation.comparison import Comparison
from popsynth.validation.validation import Validation


def by_year(
    validation: Validation, references: Sequence[ReferenceSettings]
) -> dict[str, Comparison]:
    """Each target year of the run against the first of the references that describes it."""
    run = validation.run
    if (years := run.geography.years) is None:
        return {}
    found: dict[str, Comparison] = {}
    for reference in (each.reference for each in validation.usable(references)[0]):
        if (zoning := reference.zoning) is None or not zoning.is_dated:
            continue
        for code, year in enumerate(years.cat.categories):
            rows = np.unique(zoning.row_of_zone[(codes(years) == code) & (zoning.row_of_zone >= 0)])
            if len(rows) and year not in found:
                found[year] = Comparison(run, reference.within(rows), reference.units[0])
    return dict(sorted(found.items()))


def year_attributes(years: Mapping[str, Comparison]) -> pd.DataFrame:
    """One row a year and attribute."""
    tables = {year: scores.attribute_scores(comparison) for year, comparison in years.items()}
    return pd.concat(tables, names=["Year", None]).reset_index("Year")


def year_joints(years: Mapping[str, Comparison]) -> pd.DataFrame:
    """One row a year: the joint distribution of all the attributes."""
    rows = []
    for year, comparison in years.items():
        actual, count = comparison.actual, len(comparison.attributes)
        found = coverage(actual, comparison.synthetic, comparison.sample)
        rows.append(
            {
                "Year": year,
                "Reference": comparison.reference.title,
                "Combinations, actual": found.actual_combinations,
                "Combinations, synthetic": found.synthetic_combinations,
                "SRMSE": srmse(actual, comparison.synthetic, count),
                "SRMSE, resample": srmse(actual, comparison.resample, count),
            }
        )
    return pd.DataFrame(rows)


def dated(references: Sequence[ReferenceSettings]) -> dict[str, ReferenceSettings]:
    """The references whose settings or file name give a year."""
    named = ((A_YEAR.search(each.zone or each.file.name), each) for each in references)
    return {year.group(): each for year, each in named if year}


def survey_marginals(surveys: Mapping[str, Comparison], attributes: Sequence[str]) -> pd.DataFrame:
    """A tidy control table of each year's survey, by these attributes alone."""
    tables = {}
    for year, survey in surveys.items():
        if lacking := [name for name in attributes if name not in survey.attributes]:
            cause = f"It has no {listing(lacking)}."
            raise InputError(Problem(cause, "Choose other attributes.", survey.reference.title))
        counts = survey.actual.joint([survey.attributes.index(name) for name in attributes])
        labels = [survey.groupings[name].labels for name in attributes]
        cells = pd.MultiIndex.from_product(labels, names=list(attributes))
        tables[year] = pd.Series(counts.ravel().round().astype(int), cells)
    return pd.DataFrame({"count": pd.concat(tables, names=[YEAR])}).reset_index()


def study_of_years(study: Study, marginals: Path, method: str) -> Study:
    """The study with no zones, and no control but the file of `survey_marginals`."""
    # A column with one value is not read as the years, so a lone year has to be stated.
    first, *others = pd.read_csv(marginals, usecols=[YEAR])[YEAR].unique().tolist()
    return study.updated(
        method=method,
        size=None,
        sample={"persons_only": True},
        controls=[{"file": marginals, "year": None if others else first}],
        geography=GeographySettings(),
    )
