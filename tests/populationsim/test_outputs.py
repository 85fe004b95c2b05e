import numpy as np
import pandas as pd
import pytest

from popsynth.pipeline import synthesize
from popsynth.populationsim.project import read_project
from popsynth.run.weights import effective_size
from tests.populationsim.projects import run_project, write_project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return write_project(tmp_path_factory.mktemp("outputs") / "town")


@pytest.fixture(scope="module")
def run(project):
    return run_project(project)


def test_households_and_persons_are_copies_of_the_seed(project, run):
    households, persons = (pd.read_csv(run.folder / name) for name in ("hh.csv", "pp.csv"))
    assert list(households) == ["HHID", "PUMA", "TRACT", "TAZ", "SERIALNO", "NP", "WGTP", "hh_id"]
    assert list(persons) == ["PUMA", "TRACT", "TAZ", "HHID", "SERIALNO", "per_num", "AGEP", "hh_id"]
    seed = pd.read_csv(project / "data/households.csv", index_col="hhnum")
    own = ["PUMA", "SERIALNO", "NP", "WGTP"]
    assert households[own].equals(seed.loc[households.hh_id, own].reset_index(drop=True))
    members = pd.read_csv(project / "data/persons.csv").rename(columns={"hhnum": "hh_id"})
    expected = households[["HHID", "hh_id"]].merge(members)
    assert persons[["HHID", "SERIALNO", "AGEP"]].equals(expected[["HHID", "SERIALNO", "AGEP"]])
    assert households.HHID.equals(pd.read_csv(run.folder / "households.csv").household_id)
    expanded = pd.read_csv(run.folder / "final_expanded_household_ids.csv")
    assert expanded.equals(households[["PUMA", "TRACT", "TAZ", "hh_id"]])


def test_summaries_agree_with_the_files(project, run):
    persons = pd.read_csv(run.folder / "pp.csv")
    children = (persons.AGEP < 18).groupby(persons.TAZ).sum()
    by_taz = pd.read_csv(run.folder / "final_summary_TAZ.csv", index_col="id")
    assert list(by_taz.children_result) == list(children)
    assert list(by_taz.children_control) == list(pd.read_csv(project / "data/taz.csv").KIDS)
    assert not by_taz.filter(like="_diff").any(axis=None)

    by_puma = pd.read_csv(run.folder / "final_summary_TAZ_PUMA.csv", index_col="id")
    assert by_puma.num_hh_result.to_dict() == {600: 120, 700: 120}
    workers = pd.read_csv(project / "data/region.csv").WORK[0]
    assert by_puma.workers_control.sum() == pytest.approx(workers)
    region = pd.read_csv(run.folder / "final_summary_REGION_1.csv", index_col="control_name")
    assert region.loc["workers", ["control_value", "TAZ_integer_weight"]].tolist() == [workers] * 2

    weights = pd.read_csv(run.folder / "final_TAZ_weights.csv", index_col=["TAZ", "hh_id"])
    copies = pd.read_csv(run.folder / "hh.csv").groupby(["TAZ", "hh_id"]).size()
    assert weights.integer_weight.to_dict() == copies.to_dict()


def test_our_own_files_are_never_replaced(tmp_path):
    files = {"households": {"columns": ["NP"]}, "persons": {"columns": ["AGEP", "HEIGHT"]}}
    tables = {"action": "include", "tables": ["household_groups"]}
    project = write_project(
        tmp_path / "town", output_synthetic_population=files, output_tables=tables
    )
    study = read_project(project, tmp_path / "scratch")
    run = synthesize(study.updated(project={"consecutive_ids": True}), tmp_path / "run")
    assert "sample_id" in pd.read_csv(run.folder / "households.csv")
    theirs = pd.read_csv(run.folder / "populationsim/households.csv")
    assert list(theirs.HH_ID) == list(range(1, 241))
    persons = pd.read_csv(run.folder / "populationsim/persons.csv")
    assert list(persons.groupby("HH_ID").size()) == list(theirs.NP)
    said = " ".join(problem.cause for problem in run.record.problems)
    assert "HEIGHT" in said
    assert "household_groups cannot be made" in said


def test_weights_keep_their_bounds_and_every_table_can_be_written(tmp_path):
    settings = {
        "NO_INTEGERIZATION_EVER": True,
        "min_expansion_factor": 0.5,
        "max_expansion_factor": 2,
    }
    tables = {"action": "skip", "tables": ["crosswalk"], "prefix": ""}
    run = run_project(write_project(tmp_path / "town", output_tables=tables, **settings))
    assert not {"crosswalk.csv", "hh.csv"} & {*run.record.files}
    weights = pd.read_csv(run.folder / "PUMA_weights.csv", index_col="hh_id")
    scaled = weights.sample_weight * 120 / weights.groupby("PUMA").sample_weight.transform("sum")
    assert (weights.balanced_weight / scaled).between(0.5 - 1e-6, 2 + 1e-6).all()
    incidence = pd.read_csv(run.folder / "incidence_table.csv", index_col="hh_id")
    by_taz = pd.read_csv(run.folder / "TAZ_weights.csv")
    children = (
        (by_taz.balanced_weight * by_taz.hh_id.map(incidence.children)).groupby(by_taz.TAZ).sum()
    )
    assert np.allclose(children, pd.read_csv(tmp_path / "town/data/taz.csv").KIDS, atol=0.05)
    spread = pd.read_csv(run.folder / "weights_summary.csv", index_col="area").loc["all"]
    assert spread.effective_size == pytest.approx(199 / (1 + spread.cv**2))


def test_effective_size_by_hand():
    assert effective_size(np.array([1.0, 1.0, 2.0])) == pytest.approx(16 / 6)


def test_the_published_projects_beat_populationsim(shared, tmp_path):
    def run(folder, base=None):
        study = read_project(folder, tmp_path / "scratch", base=base and base.study)
        return synthesize(study, tmp_path / folder.name, base=base)

    # PopulationSim 0.10 misses the TAZ controls of `test` by 1,897 and those of `calm` by 2,474.
    examples = shared / "data/populationsim"
    summary = pd.read_csv(run(examples / "test").folder / "final_summary_TAZ.csv")
    assert summary.filter(like="_diff").abs().sum().sum() <= 1150
    calm = run(shared / "cases/calm")
    assert calm.record.households == 62_041
    assert calm.record.control_error <= 45
    more = run(examples / "calm_repop", calm)
    assert (more.record.households, more.record.control_error) == (62_041 + 1_200, 0)


def test_tables_keep_the_projects_order_of_controls(tmp_path):
    tables = {"tables": ["control_spec", "summary_REGION_1", "summary_TAZ", "incidence_table"]}
    run = run_project(write_project(tmp_path / "town", output_tables=tables))
    given = pd.read_csv(tmp_path / "town/configs/controls.csv", comment="#")
    spec, region, by_taz, incidence = (
        pd.read_csv(run.folder / f"final_{name}.csv") for name in tables["tables"]
    )
    assert list(spec) == list(given)
    assert spec[["target", "control_field"]].equals(given[["target", "control_field"]])
    assert list(region.control_name) == list(incidence)[1:7] == list(given.target)
    assert list(by_taz)[2:6] == [f"{name}_control" for name in given.target[:4]]
