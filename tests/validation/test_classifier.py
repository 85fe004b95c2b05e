from dataclasses import replace

import numpy as np
import pytest

from popsynth.progress import Progress
from popsynth.study.references import ReferenceSettings
from popsynth.validation import Validation
from popsynth.validation.classifier import split, train_classifier
from tests.validation.town import with_slots


def test_no_donor_is_on_both_sides_of_the_split(families):
    rows = split(Validation(families).against())
    trained, tested = (set(rows.donors[rows.is_tested == side]) for side in (0, 1))
    real, made = (set(rows.donors[rows.is_synthetic == side]) for side in (0, 1))
    assert not trained & tested
    assert made <= real
    assert len(real) == len(families.sample)


def test_a_fair_population_cannot_be_told_from_a_table(run, files):
    comparison = Validation(run).against(ReferenceSettings(file=files / "actual.csv"))
    assert train_classifier(comparison, Progress()).accuracy == pytest.approx(0.5, abs=0.02)


def test_a_broken_link_between_attributes_gives_them_away(run):
    persons = run.sample.persons.copy()
    persons["WORK"] = persons["WORK"].array[np.random.default_rng(0).permutation(len(persons))]
    pool = replace(run.sample, persons=persons, donors=None)
    broken = Validation(with_slots(run, run.population.slots, pool))
    found = train_classifier(broken.against(), Progress())
    # Work follows age 11 times in 15, and would by chance 5 times.
    assert found.accuracy == pytest.approx(0.7, abs=0.03)
    assert "it can tell" in found.summary
    assert set(found.frames()[0].abs().mean().nlargest(2).index) == {"AGE", "WORK"}
