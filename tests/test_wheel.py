import subprocess
import sys
import zipfile
from pathlib import Path

from tests.conftest import skip_or_fail

ROOT = Path(__file__).parents[1]


def test_the_wheel_carries_the_dashboard(tmp_path):
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT]
    built = subprocess.run(command, capture_output=True, text=True)
    if "No matching distribution" in built.stderr:
        skip_or_fail("pip cannot fetch the build backend")
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        carried = set(wheel.namelist())
    patterns = ("app.py", "pages/*.py", "assets/*.*", ".streamlit/config.toml")
    needed = {path.relative_to(ROOT).as_posix() for p in patterns for path in ROOT.glob(p)}
    assert {f"popsynth/_dashboard/{name}" for name in needed} <= carried
