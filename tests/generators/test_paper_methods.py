"""The papers' methods from files to files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from popsynth.errors import InputError
from popsynth.generators.ctgan import CtGan
from popsynth.generators.methods import METHODS
from popsynth.pipeline import synthesize
from tests.generators import survey

BRIEFLY = {"epochs": 25}


def cells(**zones):
    """A table of stage by tenure, given each zone's six counts."""
    index = pd.MultiIndex.from_product(
        [zones, ["child", "adult", "old"], ["own", "rent"]], names=["zone", "stage", "tenure"]
    )
    return pd.Series(np.concatenate(list(zones.values())), index, name="count").reset_index()


TABLE = cells(big=[50, 200, 100, 600, 900, 3], tiny=[0, 0, 0, 3, 0, 0], empty=[0] * 6)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


def run_of(folder, models, method, *controls, **settings):
    study = survey.study(folder, method, controls, training=BRIEFLY, **settings)
    return synthesize(study, folder / "out", models=models)


def assert_meets(run, table):
    keys = [name for name in table if name != "count"]
    wanted = table.astype(dict.fromkeys(keys, str)).set_index(keys)["count"]
    assert survey.output(run).groupby(keys).size().to_dict() == wanted[wanted > 0].to_dict()


@pytest.mark.parametrize("method", ["ctgan", "wgan"])
def test_every_zone_gets_its_exact_cells(tmp_path, models, method):
    assert_meets(run_of(tmp_path, models, method, TABLE), TABLE)


@pytest.mark.parametrize("method", ["fbs-co", "hybrid"])
def test_swap_methods_give_each_zone_a_verdict(tmp_path, models, method):
    run = run_of(tmp_path, models, method, TABLE)
    verdicts = pd.read_csv(run.folder / "rssz.csv").set_index("zone").status.to_dict()
    assert verdicts == {"big": "successful", "tiny": "successful", "empty": "no population"}
    assert ("sample_id" in survey.output(run)) == (method == "fbs-co")


def test_one_model_serves_several_target_years_in_one_run(tmp_path, models):
    years = cells(**{"2030": [5, 20, 10, 60, 9, 3], "2040": [4, 15, 10, 50, 30, 20]})
    years = years.rename(columns={"zone": "year"})
    assert_meets(run_of(tmp_path, models, "ctgan", years), years)


def test_several_tables_are_met_by_the_exact_allocator(tmp_path, models):
    skis = pd.DataFrame({"zone": ["big"] * 2, "skis": ["yes", "no"], "count": [1800, 53]})
    table = TABLE[TABLE.zone == "big"]
    run = run_of(tmp_path, models, "ctgan", table, skis)
    assert_meets(run, table)
    assert_meets(run, skis)


def test_a_cell_that_the_model_cannot_make_is_named(tmp_path, models, monkeypatch):
    draw = CtGan.draw

    def no_old_renters(self, count, *, conditions, **rest):
        pool = draw(self, count, conditions=conditions, **rest)
        return pool.take(
            np.flatnonzero((pool.persons.stage != "old") | (pool.persons.tenure != "rent"))
        )

    monkeypatch.setattr(CtGan, "draw", no_old_renters)
    with pytest.raises(InputError, match="stage=old, tenure=rent, and the model cannot make one"):
        run_of(tmp_path, models, "ctgan", TABLE)


def test_the_paper_sorts_ordinary_draws_into_cells_and_asks_only_for_rare_ones(
    tmp_path, monkeypatch
):
    draw, asked = CtGan.draw, []

    def no_ordinary_old_renters(self, count, *, conditions, **rest):
        asked.append(conditions)
        pool = draw(self, count, conditions=conditions, **rest)
        rare = (pool.persons.stage == "old") & (pool.persons.tenure == "rent")
        return pool if conditions else pool.take(np.flatnonzero(~rare))

    monkeypatch.setattr(CtGan, "draw", no_ordinary_old_renters)
    study = survey.study(tmp_path, "ctgan", [TABLE], training={"preset": "paper", "epochs": 1})
    assert_meets(synthesize(study, tmp_path / "out"), TABLE)
    assert asked == [{}, {"stage": {"old"}, "tenure": {"rent"}}]


@pytest.mark.parametrize("method", ["ctgan", "autoregressive"])
def test_an_area_without_sample_draws_on_the_whole(tmp_path, method):
    frame = survey.persons(300)
    frame["coast"] = np.where(frame.region == "north", "rocky", "sandy")
    table = pd.DataFrame({"region": ["north", "south", "west"], "count": [100, 100, 400]})
    study = survey.study(tmp_path, method, [table], frame, training={"epochs": 3})
    study = study.updated(geography={"sample_area": "region"})
    persons = survey.output(synthesize(study, tmp_path / "out"))
    assert persons.groupby("region").coast.agg(set).to_dict() == {
        "north": {"rocky"},
        "south": {"sandy"},
        "west": {"rocky", "sandy"},
    }
    northern = study.updated(preparation={"region": {"region": ["north"]}})
    persons = survey.output(synthesize(northern, tmp_path / "northern"))
    assert (len(persons), set(persons.coast)) == (600, {"rocky"})


@pytest.mark.parametrize("method", ["wgan", "resample"])
def test_a_region_is_extracted_from_the_whole_country(tmp_path, models, method):
    region = {"region": {"region": ["north"]}}
    persons = survey.output(run_of(tmp_path, models, method, size=2000, preparation=region))
    assert (len(persons), set(persons.region)) == (2000, {"north"})
    assert (persons.skis == "yes").mean() == pytest.approx(0.9, abs=0.04)


def test_the_manual_lists_every_method():
    manual = (Path(__file__).parents[2] / "docs" / "methods.md").read_text(encoding="utf-8")
    assert [name for name in METHODS if f"`{name}`" not in manual] == []
