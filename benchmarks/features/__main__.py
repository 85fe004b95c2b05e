"""Every feature's time through the library, the command line and the pages, at three sizes."""

import argparse
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.features.commands import time_commands
from benchmarks.features.library import EPOCHS, time_library
from benchmarks.features.pages import time_pages
from benchmarks.features.region import SIZES, write_region
from benchmarks.features.table import Time, print_times
from popsynth.errors import InputWarning

WAYS = {"library": time_library, "command": time_commands, "pages": time_pages}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.features", description=__doc__)
    parser.add_argument("--size", choices=SIZES, action="append", help="all three by default")
    parser.add_argument("--through", choices=WAYS, action="append", help="all three by default")
    parser.add_argument("--cpu", action="store_true", help="show CPU seconds, on a busy machine")
    options = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    sizes, ways = options.size or list(SIZES), options.through or list(WAYS)

    if "library" in ways:
        measure("small", ["library"])  # Only loads the libraries and the compiled code.
    times: dict[tuple[str, str], dict[str, Time]] = defaultdict(dict)
    for size in sizes:
        for way, time in measure(size, ways):
            times[way, time.feature][size] = time
    print_times(times, cpu=options.cpu)
    print(f"{'CPU seconds' if options.cpu else 'Seconds'} on a simulated region.", end=" ")
    print(f"Models train for {EPOCHS} epochs, fewer than by default.")
    for size in sizes:
        print(f"- {size}: about {SIZES[size]}")


def measure(size: str, ways: list[str]) -> list[tuple[str, Time]]:
    found = []
    with TemporaryDirectory() as scratch:
        inputs = Path(scratch, "inputs")
        study = write_region(inputs, SIZES[size])
        for way in ways:
            for time in WAYS[way](study, inputs, Path(scratch, way)):
                seconds = f"{time.seconds:.2f} s, {time.cpu_seconds:.2f} s of CPU"
                print(f"{size}, {way}, {time.feature}: {seconds}", file=sys.stderr)
                found.append((way, time))
    return found


if __name__ == "__main__":
    main()
