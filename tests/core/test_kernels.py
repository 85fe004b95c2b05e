import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from popsynth.core.kernels import kernel

@kernel()
def spread(values):
    return np.max(values) - np.sum(values[:2] * 2)

print(spread(np.array([1.0, 2.0, 9.0])), "numba.np.arraymath" in sys.modules)
"""


def test_a_cached_kernel_runs_without_the_compiler(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    runs = [subprocess.check_output([sys.executable, program], text=True) for _ in range(2)]
    assert runs == ["3.0 True\n", "3.0 False\n"]
