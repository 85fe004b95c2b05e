import itertools

import pytest

from popsynth.demo.migration import simulated_panel
from popsynth.migration.evaluate import evaluate
from popsynth.migration.settings import Settings

TARGET = "net migration next year"


@pytest.fixture(scope="session")
def settings_for(tmp_path_factory):
    """Save a frame of simulated towns, and perhaps an auxiliary one, and give their settings."""
    folder, numbers = tmp_path_factory.mktemp("panels"), itertools.count()

    def save(frame):
        path = folder / f"towns{next(numbers)}.csv"
        frame.to_csv(path, index=False)
        return path

    def make(frame, auxiliary=None, **changes):
        usual = {"place": "town", "year": "year", "target": TARGET, "folds": 3}
        other = None if auxiliary is None else save(auxiliary)
        return Settings(table=save(frame), auxiliary=other, **usual | changes)

    return make


@pytest.fixture(scope="session")
def evaluation(settings_for):
    return evaluate(settings_for(simulated_panel(120).query("year > 2019")))
