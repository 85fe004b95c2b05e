import pandas as pd
import pytest

from popsynth.inputs.sample.read import read_sample
from popsynth.study.sections import SampleSettings

HOMES = pd.DataFrame({"hh_id": [1, 2], "weight": [2, 6], "cars": [0, 1]})
PEOPLE = pd.DataFrame({"hh_id": [1, 2, 2], "age": [70, 35, 4]})


def workbook(path, sheets):
    with pd.ExcelWriter(path) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return path


def warnings(sample):
    return [problem.cause for problem in sample.problems if problem.severity == "warning"]


@pytest.mark.parametrize("names", [("Households", "Persons"), ("HH data", "Household members")])
def test_one_workbook_holds_both_files(tmp_path, names):
    path = workbook(tmp_path / "survey.xlsx", dict(zip(names, (HOMES, PEOPLE), strict=True)))
    both = read_sample(SampleSettings(persons=path, households=path))
    assert both.pool.weights.tolist() == [2, 6]
    assert both.pool.persons["age"].tolist() == ["70", "35", "4"]
    assert not warnings(both)

    alone = read_sample(SampleSettings(persons=path))
    assert len(alone.pool.persons) == 3
    assert "Its sheet of households is not in use." in warnings(alone)


def test_a_codebook_is_not_taken_for_the_persons(tmp_path):
    codes = pd.DataFrame({"code": [1], "meaning": ["Male"]})
    path = workbook(tmp_path / "survey.xlsx", {"Data": PEOPLE, "Person codes": codes})
    assert "age" in read_sample(SampleSettings(persons=path)).pool.attributes
