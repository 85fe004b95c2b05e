"""Reading a large sample, beside pyarrow reading the same file, and reading large controls.

Each reader runs in a process of its own. Its time leaves out imports; its memory is the whole
process at its peak. The quickest of three tries counts. Beside the Windows-1252 and the titled
CSV, pyarrow reads the clean one.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import print_table, timed

# A child's peak memory starts from its parent's, so even the files are made in a child.
MAKE = """
import sys, numpy as np, pyarrow as pa, pyarrow.csv, pyarrow.parquet
folder, rows = sys.argv[1], int(sys.argv[2])
rng = np.random.default_rng(0)
columns = {
    "person_id": np.arange(rows) + 10**12,
    "weight": rng.uniform(1, 200, rows).round(2),
    "income": rng.lognormal(10, 1, rows).round(-1).astype(int),
    "age": rng.integers(0, 100, rows),
}
for number in range(36):
    size = int(rng.choice([2, 3, 5, 9, 24, 120]))
    codes = rng.integers(0, size, rows)
    labels = pa.array([f"kind {code}" for code in range(size)])
    columns[f"v{number}"] = labels.take(codes) if number % 3 == 0 else codes
sample = pa.table(columns)
unquoted = pyarrow.csv.WriteOptions(quoting_style="none")
pyarrow.csv.write_csv(sample, f"{folder}/sample.csv", unquoted)
text = open(f"{folder}/sample.csv", "rb").read()
open(f"{folder}/latin.csv", "wb").write(text.replace(b"kind", "känd".encode("cp1252")))
open(f"{folder}/titled.csv", "wb").write(b"A survey\\n" + text + b"Source: simulated\\n")
pyarrow.parquet.write_table(sample, f"{folder}/sample.parquet")
zone, age = np.divmod(np.arange(rows // 2), 20)
ages = pa.array([f"{5 * band}-{5 * band + 4}" for band in range(20)]).take(age)
controls = pa.table({"zone": zone, "AGE": ages, "count": rng.poisson(40, len(zone))})
pyarrow.csv.write_csv(controls, f"{folder}/controls.csv", unquoted)
"""
MEASURE = """
import sys, time, pathlib
{imports}
path = pathlib.Path(sys.argv[1])
wall, cpu = time.perf_counter(), time.process_time()
result = {call}
print(time.perf_counter() - wall, time.process_time() - cpu)
"""
PYARROW = {
    ".csv": ("from pyarrow.csv import read_csv", "read_csv(path)"),
    ".parquet": ("from pyarrow.parquet import read_table", "read_table(path)"),
}
PROFILE = (
    "from popsynth.inputs.sample.profile import profile\n"
    "from popsynth.inputs.sample.read import read_sample\n"
    "from popsynth.study.sections import SampleSettings",
    "profile(read_sample(SampleSettings(persons=path)).pool)",
)
MARGINALS = ("from popsynth.tables.marginals import read_marginals", "read_marginals(path)")


def measure(imports, call, path):
    code = MEASURE.format(imports=imports, call=call)
    timings = [timed(sys.executable, "-c", code, path) for _ in range(3)]
    return min((*map(float, each.output.split()[-2:]), each.megabytes) for each in timings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    results = []
    with tempfile.TemporaryDirectory() as folder:
        timed(sys.executable, "-c", MAKE, folder, rows)
        for name, job, reader in (
            ("sample.csv", f"read and profile {rows:,} x 40, CSV", PROFILE),
            ("sample.parquet", f"read and profile {rows:,} x 40, Parquet", PROFILE),
            ("latin.csv", "the same CSV in Windows-1252", PROFILE),
            ("titled.csv", "the same CSV with a title and a footer", PROFILE),
            ("controls.csv", f"read and check {rows // 2:,} control cells", MARGINALS),
        ):
            path = Path(folder, name)
            clean = Path(folder, "sample.csv") if name in ("latin.csv", "titled.csv") else path
            ours, theirs = measure(*reader, path), measure(*PYARROW[path.suffix], clean)
            results.append({"job": job})
            for unit, own, other in zip(("s", "CPU s", "MB"), ours, theirs, strict=True):
                results[-1] |= {unit: own, f"pyarrow {unit}": other, f"{unit} ratio": own / other}
    print_table(results)


if __name__ == "__main__":
    main()
