from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from popsynth.pipeline import synthesize
from popsynth.validation import Validation
from popsynth.validation.verdict import verdict
from tests.validation.town import HEALTH, RARE, halved, with_slots

GROUP = f"{HEALTH} = {RARE}"


def test_a_rare_group_cut_by_half_is_flagged_by_name(run):
    cut = Validation(with_slots(run, halved(run, HEALTH, RARE)))
    first = cut.fairness().groups.table().iloc[0]
    assert (first["Group"], first["Finding"]) == (GROUP, "Too few")
    assert first["From"] < first["Ratio"] == pytest.approx(0.5, abs=0.03)
    assert first["To"] < 1
    judged = verdict(cut)
    assert "Small groups" in judged.headline
    assert GROUP in next(own.detail for own in judged.checks if own.name == "Small groups")
    assert verdict(Validation(run)).grade == "good"


def test_shares_within_keys_are_conditional(run):
    cut = with_slots(run, halved(run, HEALTH, RARE))
    table = Validation(cut).fairness().within(HEALTH, ["SEX"]).table().set_index("Group")
    women = run.sample.persons.take(cut.population.slots).query("SEX == 'f'")
    row = table.loc[f"SEX = f, {GROUP}"]
    assert row["Synthetic (%)"] == pytest.approx(100 * (women[HEALTH] == RARE).mean())
    assert row["Finding"] == "Too few"


@pytest.mark.parametrize("generated", [False, True])
def test_fair_draws_of_households_are_seldom_flagged(families, generated):
    """A generator is allowed the survey's own noise, so it draws on a bootstrap of the sample."""
    weights = Validation(families).reference("reweighted").pool.weights
    pool = replace(families.sample, donors=None) if generated else None
    alarms = 0
    for random in map(np.random.default_rng, range(20)):
        chances = weights * (random.poisson(1, len(weights)) if generated else 1)
        slots = random.choice(
            len(weights), len(families.population.slots), p=chances / chances.sum()
        )
        alarms += Validation(with_slots(families, slots, pool)).fairness().groups.flagged > 0
    assert alarms <= 1


def test_a_shift_that_the_controls_ask_for_is_named_but_not_flagged(run, files, tmp_path):
    table = pd.read_csv(files / "age_sex.csv")
    table.loc[table["AGE"] == "0-19", "count"] //= 3
    table.to_csv(tmp_path / "aged.csv", index=False)
    aged = synthesize(
        run.study.updated(controls=[{"file": tmp_path / "aged.csv"}]), tmp_path / "run"
    )
    groups = Validation(aged).fairness().groups
    assert groups.flagged == 0
    findings = groups.table(rare_only=False).set_index("Group")["Finding"]
    assert findings["AGE = 0-19"] == "Moved by the controls"
    assert verdict(Validation(aged)).grade == "good"
