import pytest

from popsynth.dashboard.workspace import Workspace
from tests.faults.village import write_village


@pytest.fixture
def study(tmp_path):
    return write_village(tmp_path / "village")


@pytest.fixture
def stored(tmp_path, study):
    return Workspace(home=tmp_path / "home").create(study.copy_to)
