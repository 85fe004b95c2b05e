import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from packaging.requirements import Requirement

from tests.conftest import skip_or_fail

ROOT = Path(__file__).parents[1]
FIRST_PAGE = """
from streamlit.testing.v1 import AppTest
from popsynth.files import DASHBOARD
app = AppTest.from_file(DASHBOARD / "app.py", default_timeout=120).run()
print(DASHBOARD.parents[1].name, len(app.exception), app.button[0].label, sep="|")
"""


def test_the_pinned_set_is_whole_and_within_the_ranges():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [*map(Requirement, project["dependencies"] + extras["neural"] + extras["sdv"])]
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = {pin.name: pin for pin in (Requirement(line) for line in lines if line[0] != "#")}
    assert set(pins) == {each.name for each in wanted}
    for each in wanted:
        (pin,) = pins[each.name].specifier
        assert (pin.operator, pin.version in each.specifier) == ("==", True), each.name


def test_the_wheel_carries_a_dashboard_that_starts_outside_the_checkout(tmp_path):
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT]
    built = subprocess.run(command, capture_output=True, text=True)
    if "No matching distribution" in built.stderr:
        skip_or_fail("pip cannot fetch the build backend")
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        carried = set(wheel.namelist())
        wheel.extractall(installed := tmp_path / "Mes données")
    patterns = ("app.py", "pages/*.py", "assets/*.*", ".streamlit/config.toml")
    needed = {path.relative_to(ROOT).as_posix() for p in patterns for path in ROOT.glob(p)}
    assert {f"popsynth/_dashboard/{name}" for name in needed} <= carried

    started = subprocess.run(
        [sys.executable, "-c", FIRST_PAGE],
        cwd=installed,
        env=os.environ | {"PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert started.stdout == "Mes données|0|Open the demo\n", started.stderr
