import pytest

from popsynth.pipeline import synthesize
from popsynth.study import Study
from tests.validation.town import write_town


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return tmp_path_factory.mktemp("town")


@pytest.fixture(scope="session")
def run(files):
    return synthesize(write_town(files), files / "run")


@pytest.fixture(scope="session")
def families(shared, tmp_path_factory):
    case = shared / "cases" / "families"
    study = Study().updated(
        sample={"persons": case / "persons.csv", "households": case / "households.csv"},
        controls=[
            {"file": case / f"{name}.csv"} for name in ("size", "income", "tenure", "age_sex")
        ],
    )
    return synthesize(study, tmp_path_factory.mktemp("families") / "run")
