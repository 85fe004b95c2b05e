import pytest

import popsynth
from tests.sharing.survey import write_study


@pytest.fixture(scope="package")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("survey"))


@pytest.fixture(scope="package")
def copied(study, tmp_path_factory):
    return popsynth.synthesize(study, tmp_path_factory.mktemp("copied") / "run")
