import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def skip_or_fail(reason):
    """Something a test needs is missing, which CI must not let pass."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of benchmark cases and real files, which is not part of the project."""
    folder = Path(os.environ.get("POPSYNTH_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "cases").is_dir():
        skip_or_fail(f"no benchmark cases in {folder}; set POPSYNTH_SHARED")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _private_workspace(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POPSYNTH_HOME", str(tmp_path_factory.mktemp("workspace")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_search_for_components():
    """Each AppTest would search every installed package for components. The pages use none."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("streamlit.components.v2.manifest_scanner.scan_component_manifests", list)
        yield


@pytest.fixture(autouse=True)
def _own_main_module(monkeypatch):
    """Streamlit's AppTest leaves its page as __main__, which spawned processes would then run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
