"""The child process of `process`. It reads jobs and reports progress as lines of JSON."""

import json
import os
import queue
import shutil
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch
from sdv import single_table
from sdv.metadata import Metadata

from popsynth.generators.base import GpuMemoryError
from popsynth.generators.device import running_on
from popsynth.progress import Progress

_SYNTHESIZERS = {
    "ctgan": single_table.CTGANSynthesizer,
    "tvae": single_table.TVAESynthesizer,
    "copulagan": single_table.CopulaGANSynthesizer,
}
_LOSSES = {
    "Generator Loss": "generator_loss",
    "Discriminator Loss": "critic_loss",
    "Loss": "training_loss",
}


def run_job(job: dict[str, Any], folder: Path, tell: Callable[..., None]) -> None:
    real = pd.read_parquet(folder / "real.parquet")
    kinds = {
        name: {"sdtype": "numerical" if real[name].dtype.kind == "f" else "categorical"}
        for name in real.columns
    }
    progress = Progress()
    # SDV would start workers of its own, which a cancel would leave behind.
    with running_on(job["device"], progress) as device, joblib.parallel_config("sequential"):
        tell(device=progress.device)
        synthesizer = _SYNTHESIZERS[job["model"]](
            Metadata.load_from_dict({"tables": {"table": {"columns": kinds}}}),
            epochs=job["epochs"],
            batch_size=job["batch"],
            enable_gpu=device.type == "cuda",
        )

        def watched(epochs: range, **_: object) -> Iterator[int]:
            for epoch in epochs:
                yield epoch
                losses = synthesizer._model.loss_values
                last = losses[losses["Epoch"] == epoch].mean()
                tell(epoch=epoch + 1, **{_LOSSES[k]: v for k, v in last.items() if k in _LOSSES})
                if epoch + 1 == job["last_epoch"] or (folder / "stop").exists():
                    return

        # The progress bar around its epochs is the only hook that SDV's training has.
        for module in ("ctgan", "tvae"):
            vars(import_module(f"ctgan.synthesizers.{module}"))["tqdm"] = watched
        np.random.seed(job["seed"] % 2**32)  # noqa: NPY002 - SDV uses the global generators
        torch.manual_seed(job["seed"] % 2**64)
        synthesizer.fit({"table": real})
        synthesizer.sample(job["rows"])["table"].to_parquet(folder / "fake.parquet")


def serve(folder: Path) -> None:
    jobs: queue.Queue[str] = queue.Queue()
    pipe, sys.stdout = sys.stdout, sys.stderr

    def listen() -> None:
        for line in sys.stdin:
            jobs.put(line)
        # The parent has died: leave neither a training nor survey records behind.
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    def tell(**message: object) -> None:
        print(json.dumps(message), file=pipe, flush=True)

    warnings.simplefilter("ignore")
    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            run_job(json.loads(jobs.get()), folder, tell)
        except GpuMemoryError:
            tell(out_of_memory=True)
        else:
            tell(done=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
