import os
import subprocess
import sys
from pathlib import Path


def test_damaged_input_gives_a_result_or_a_message():
    """In a process of its own, since it caps its memory."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    done = subprocess.run(
        [sys.executable, "-m", "tests.faults.fuzz", "25"],
        cwd=Path(__file__).parents[2],
        env=os.environ | threads,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
