import pandas as pd
import pytest

from popsynth.demo.town import write_demo
from popsynth.pipeline import synthesize
from popsynth.scenarios.apply import apply_scenario
from popsynth.study.scenario import Scenario


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    return synthesize(write_demo(folder / "files"), folder / "run")


@pytest.fixture
def what_if(town, tmp_path):
    """Apply levers to the town, or to `base`, and return the run."""
    runs = []

    def apply(*levers, base=town, **settings):
        scenario = Scenario.checked({"levers": list(levers), **settings})
        runs.append(apply_scenario(base, scenario, tmp_path / f"run{len(runs)}"))
        return runs[-1]

    return apply


@pytest.fixture(scope="session")
def rows():
    """A run's file as it was written, which is what the tests go by."""
    return lambda run, name="households": pd.read_csv(run.folder / f"{name}.csv", dtype=str)
