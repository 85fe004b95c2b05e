import json

import pandas as pd
import pytest
import shapely

from popsynth import inputs
from popsynth.demo.town import write_demo
from popsynth.files import digest


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module")
def truth(study):
    return pd.read_parquet(study.references[0].file)


def test_the_town_is_the_same_every_time(study, tmp_path):
    assert list(map(digest, write_demo(tmp_path).files)) == list(map(digest, study.files))


def test_the_study_reads_without_a_warning(study):
    found = inputs.load(study)
    assert [str(problem) for problem in found.problems if problem.severity != "note"] == []
    people = found.controls[0].targets.sum(axis=1)
    assert (len(people), people.min(), people.max()) == (90, 0, pytest.approx(4400, abs=8))


def test_the_weighted_survey_stands_for_the_town(study, truth):
    survey = pd.read_csv(study.sample.persons)
    assert len(survey) == pytest.approx(24_000, rel=0.05)
    for name in ("AGE", "SEX", "DRVLIC", "LIFECATG", "EDULEVEL", "WORK"):
        gaps = survey.groupby(name)["weight"].sum() - truth[name].astype(str).value_counts()
        assert gaps.abs().max(skipna=False) < 0.02 * len(truth)


def test_children_neither_drive_nor_work_and_zones_differ(truth):
    children = truth[truth["AGE"].isin(["0-6", "7-15"])]
    assert set(zip(children["DRVLIC"], children["WORK"], strict=True)) == {("no", "not working")}
    older = (truth["AGE"] == "65+").groupby(truth["zone"], observed=True).mean()
    assert older.quantile(0.9) > 2 * older.quantile(0.1)


def test_later_surveys_grow_older(study, truth):
    last = pd.concat(pd.read_csv(reference.file) for reference in study.references[-3:])
    assert (last["AGE"] == "65+").mean() > (truth["AGE"] == "65+").mean() + 0.015


def test_the_shapes_tile_the_town(study):
    features = json.loads(study.geography.shapes.read_text())["features"]
    shapes = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert len(shapes) == 90
    assert shapely.is_valid(shapes).all()
    assert shapely.union_all(shapes).area == pytest.approx(shapely.area(shapes).sum(), rel=1e-3)
