"""A method added as docs/architecture.md says: one file, and one line in the table."""

import json
import sys

import numpy as np
import pandas as pd
import pytest

from popsynth.core.pool import Pool
from popsynth.generators.coding import Coding
from popsynth.generators.methods import METHODS, Method
from popsynth.pipeline import synthesize
from tests.generators import survey


class Independent:
    """Draws each attribute on its own, by its weighted shares."""

    def __init__(self, coding, shares):
        self.coding, self.shares = coding, shares

    @classmethod
    def fit(cls, sample, settings, seed, progress):
        coding = Coding.of(sample.persons, sample.weights)
        columns = coding.encode(sample.persons).T
        return cls(coding, [np.bincount(column, sample.weights).tolist() for column in columns])

    def draw(self, count, *, area, conditions, seed, progress):
        rng, allowed = np.random.default_rng(seed), self.coding.chances(conditions)
        odds = [np.array(shares) * allowed.get(at, 1) for at, shares in enumerate(self.shares)]
        drawn = np.column_stack([rng.choice(len(o), count, p=o / o.sum()) for o in odds])
        return Pool.of_persons(self.coding.decode(drawn, rng, conditions))

    def save(self, folder):
        (folder / "shares.json").write_text(json.dumps(self.shares))

    @classmethod
    def load(cls, folder, sample, settings):
        shares = json.loads((folder / "shares.json").read_text())
        return cls(Coding.of(sample.persons, sample.weights), shares)


def test_a_new_method_gets_the_store_the_rules_the_balancing_and_the_allocator(
    tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "popsynth.generators.independent", sys.modules[__name__])
    method = Method("independent", "Independent", "A baseline.", "independent:Independent")
    monkeypatch.setitem(METHODS, method.name, method)
    table = pd.DataFrame({"zone": "a", "stage": ["child", "adult", "old"], "count": [9, 3000, 70]})
    study = survey.study(tmp_path, "independent", [table])

    persons = survey.output(synthesize(study, tmp_path / "first", models=tmp_path / "models"))
    assert persons.stage.value_counts().to_dict() == {"child": 9, "adult": 3000, "old": 70}
    assert set(persons.work[persons.stage != "adult"]) == {"no"}
    skiers = (persons.skis == "yes")[persons.region == "north"]
    assert skiers.mean() == pytest.approx(0.9, abs=0.04)

    monkeypatch.delattr(Independent, "fit")
    again = synthesize(study, tmp_path / "second", models=tmp_path / "models")
    assert survey.output(again).equals(persons)
