import pandas as pd
import pytest

from popsynth.errors import InputError
from popsynth.pipeline import synthesize
from popsynth.study import Study
from tests.populationsim.projects import run_project, write_project, write_repopulation


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return run_project(write_project(tmp_path_factory.mktemp("base") / "town"))


def rows(run, name="households.csv"):
    return pd.read_csv(run.folder / name, index_col=0)


def assert_kept(before, after, kept):
    pd.testing.assert_frame_equal(after.loc[before.index[kept], before.columns], before[kept])


@pytest.mark.parametrize(("mode", "in_zone_2"), [("append", 49), ("replace", 9)])
def test_a_project_changes_its_zones_alone(base, tmp_path, mode, in_zone_2):
    run = run_project(write_repopulation(tmp_path / "more", mode), base)
    for name in ("households.csv", "persons.csv"):
        before = rows(base, name)
        assert_kept(before, rows(run, name), (before.TAZ != 2) | (mode == "append"))
    after = rows(run)
    assert after.groupby("TAZ").size().to_dict() == {
        1: 40,
        2: in_zone_2,
        3: 40,
        4: 40,
        5: 40,
        6: 40,
        7: 5,
    }
    new = after.drop(rows(base).index, errors="ignore")
    assert (new.VEH == 0).groupby(new.TAZ).agg(["size", "sum"]).to_numpy().tolist() == [
        [9, 4],
        [5, 0],
    ]
    assert list(run.fit.target) == list(run.fit.achieved) == [9, 5, 4, 0]
    # The base did not keep VEH, and its households get theirs from their donors.
    seed = pd.read_csv(base.study.sample.households, index_col="hhnum")
    assert list(rows(run, "hh.csv").VEH) == list(seed.VEH[after.sample_id])
    assert list(rows(run, "pp.csv").columns[-2:]) == ["SERIALNO", "per_num"]


def test_chosen_zones_meet_what_is_left_of_wider_controls_under_new_ids(base, tmp_path):
    used, earlier = set(rows(base).index), base
    for turn in (1, 2):
        study = base.study.updated(seed=turn, repopulate={"zones": {"TAZ": ["01", "4"]}})
        run = synthesize(study, tmp_path / str(turn), base=earlier)
        after = rows(run)
        assert_kept(rows(base), after, ~rows(base).TAZ.isin([1, 4]))
        fresh = set(after.index[after.TAZ.isin([1, 4])])
        assert len(fresh) == 80
        assert not fresh & used
        owners = after.TEN.isin([1, 2]).groupby(after.TRACT).sum()
        assert list(owners) == list(pd.read_csv(base.study.controls[3].file).owned)
        assert run.record.control_error == 0
        used, earlier = used | fresh, run
    # The zones that the base chose are no business of a project that builds on it.
    more = run_project(write_repopulation(tmp_path / "more", "append"), earlier)
    assert more.record.households == 240 + 14


def test_an_ordinary_study_with_another_sample_changes_the_zones_of_its_controls(tmp_path):
    def run(name, sample, controls, base=None):
        for stem, text in (("sample", sample), ("controls", controls)):
            (tmp_path / f"{name} {stem}.csv").write_text(text)
        study = Study(
            sample={"persons": tmp_path / f"{name} sample.csv"},
            controls=[{"file": tmp_path / f"{name} controls.csv"}],
        )
        return synthesize(study, tmp_path / name, base=base)

    base = run("base", "sex,job\nf,baker\nm,cook\n", "zone,sex,count\nA,f,2\nA,m,1\nB,f,1\nB,m,1\n")
    later = "zone,sex,count\nC,f,1\nC,m,0\nB,f,0\nB,m,2\n"
    after = rows(run("later", "job,sex\npilot,m\nactor,f\n", later, base), "persons.csv")
    assert_kept(rows(base, "persons.csv"), after, rows(base, "persons.csv").zone == "A")
    assert after.job[after.zone != "A"].to_dict() == {
        200000003: "pilot",
        200000004: "pilot",
        300000001: "actor",
    }
    with pytest.raises(InputError, match="do not both have age and job"):
        run("other", "age,sex\n3,m\n4,f\n", later, base)


def test_unknown_zones_and_a_missing_base_are_refused(base, tmp_path):
    study = base.study.updated(repopulate={"zones": {"TAZ": ["99"]}})
    with pytest.raises(InputError, match="no TAZ 99"):
        synthesize(study, tmp_path / "run", base=base)
    with pytest.raises(InputError, match="that run as the base"):
        synthesize(study, tmp_path / "run")
