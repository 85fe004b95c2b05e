import subprocess
import sys

PROGRAM = """
import sys
from collections import namedtuple
import numpy as np
from popsynth.core.kernels import kernel

Row = namedtuple("Row", "values")

@kernel()
def spread(row):
    return np.max(row.values) - np.sum(row.values[:2] * 2)

print(spread(Row(np.array([1.0, 2.0, 9.0]))), "numba.np.arraymath" in sys.modules)
"""


def test_a_cached_kernel_runs_without_the_compiler_and_survives_an_upgrade(tmp_path):
    def run():
        command = [sys.executable, "-c", "import program"]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    (program := tmp_path / "program.py").write_text(PROGRAM)
    assert [run(), run()] == ["3.0 True\n", "3.0 False\n"]
    program.write_text(PROGRAM.replace("Row", "Renamed"))
    assert run() == "3.0 True\n"
