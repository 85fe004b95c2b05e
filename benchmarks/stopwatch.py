"""Run a command, and write its seconds, CPU seconds and peak megabytes to a file.

python stopwatch.py FILE COMMAND...

Linux counts a parent's memory in its child's peak, so the parent has to be as small as this.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    began = time.perf_counter()
    status = subprocess.call(sys.argv[2:])
    seconds = time.perf_counter() - began
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
    Path(sys.argv[1]).write_text(f"{seconds} {cpu_seconds} {megabytes}")
    sys.exit(status)
