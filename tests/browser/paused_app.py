"""`popsynth app`, with jobs that obey files in the working folder, and no network.

While "pause" is there a job waits: most take under a second, so this is how a test can act in
mid-job without racing it. With "fail" it then runs out of memory, and with "fault" it meets a bug.
"""

import sys
import time
from pathlib import Path

from popsynth.cli import main
from popsynth.dashboard.jobs import QUEUE

COMMAND = [sys.executable, __file__, "app", "--no-browser", "--port"]
STAGE = "Fitting to the controls"
submit = QUEUE.submit


def submit_obedient(job, task):
    def obedient(job, out, progress):
        while Path("pause").exists():
            progress.label = STAGE
            progress.update(0.4)
            time.sleep(0.05)
        if Path("fail").exists():
            raise MemoryError
        if Path("fault").exists():
            raise ZeroDivisionError
        task(job, out, progress)

    submit(job, obedient)


def watch_network(event, arguments):
    """Stop the server from reaching beyond loopback, in words that fail the test."""
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        address = arguments if event == "socket.getaddrinfo" else arguments[1]
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "localhost", None):
            sys.stderr.write(f"Traceback: the server reached for {address[0]}\n")
            raise PermissionError(address)


if __name__ == "__main__":
    sys.addaudithook(watch_network)
    QUEUE.submit = submit_obedient
    main()
