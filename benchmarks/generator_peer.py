"""Fit a peer's generator and draw from it: `generator_peer.py PEER SAMPLE SIZE SEED EPOCHS OUT`.

It runs in the peer's own environment, and prints the seconds of fitting and drawing last.
0 epochs leaves the peer's default.
"""

import sys
import time
from pathlib import Path

import pandas as pd


def tabular_argn(sample, size, seed, epochs):
    from mostlyai.engine import TabularARGN

    began = time.perf_counter()
    model = TabularARGN(random_state=seed, **({"max_epochs": epochs} if epochs else {}))
    model.fit(sample)
    return model.sample(n_samples=size), time.perf_counter() - began


def sdv_ctgan(sample, size, seed, epochs):
    import torch
    from sdv.metadata import Metadata
    from sdv.single_table import CTGANSynthesizer

    torch.manual_seed(seed)
    began = time.perf_counter()
    columns = {name: {"sdtype": "categorical"} for name in sample.columns}
    metadata = Metadata.load_from_dict({"tables": {"persons": {"columns": columns}}})
    model = CTGANSynthesizer(metadata, **({"epochs": epochs} if epochs else {}))
    model.fit({"persons": sample})
    return model.sample(size)["persons"], time.perf_counter() - began


if __name__ == "__main__":
    peer, file, size, seed, epochs, out = sys.argv[1:]
    sample = pd.read_csv(file, dtype=str, keep_default_na=False)
    sample = sample.drop(columns="weight", errors="ignore")
    run = {"mostlyai": tabular_argn, "sdv": sdv_ctgan}[peer]
    persons, seconds = run(sample, int(size), int(seed), int(epochs))
    Path(out).mkdir()
    persons.to_parquet(Path(out) / "persons.parquet")
    print(f"\nseconds {seconds}")
