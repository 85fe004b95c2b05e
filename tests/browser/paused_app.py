"""`popsynth app`, but allocation waits while a file named "pause" is in the working folder.

Runs take under a second, so this is how a test can act in mid-job without racing it.
"""

import time
from pathlib import Path

from popsynth import pipeline
from popsynth.cli import main

allocate = pipeline.allocate


def allocate_after_pause(*arguments, progress, **options):
    while Path("pause").exists():
        progress.update(0.4)
        time.sleep(0.05)
    return allocate(*arguments, progress=progress, **options)


if __name__ == "__main__":
    pipeline.allocate = allocate_after_pause
    main()
