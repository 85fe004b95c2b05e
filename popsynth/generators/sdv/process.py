"""SDV in a child process, since it has no way of its own to be cancelled or seeded."""

import json
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from popsynth.errors import PopsynthError
from popsynth.files import scratch
from popsynth.generators.base import GpuMemoryError
from popsynth.progress import Progress

SdvModel = Literal["ctgan", "tvae", "copulagan"]
_BATCH = 500
_PACK = 10


class SdvProcess:
    """Fits one model after another, so that SDV's slow import is paid once."""

    def __init__(self, child: "subprocess.Popen[str]", folder: Path) -> None:
        self._child, self._folder = child, folder
        self._messages: queue.Queue[dict[str, Any]] = queue.Queue()
        self.listener = threading.Thread(target=self._listen, daemon=True)
        self.listener.start()

    def sample(
        self,
        model: SdvModel,
        frame: pd.DataFrame,
        *,
        rows: int,
        epochs: int,
        seed: int,
        progress: Progress,
        device: str = "cpu",
        watched: bool = True,
    ) -> pd.DataFrame:
        """Fit a model and draw from it. Float columns are numbers, and all others categories.

        If `watched` is false, `progress` can cancel the job but is not updated.
        """
        assert self._child.stdin is not None
        # SDV reads meaning into column names, and its packed critic needs whole packs.
        frame.set_axis([f"c{i}" for i in range(frame.shape[1])], axis=1).to_parquet(
            self._folder / "real.parquet", index=False
        )
        batch = min(_BATCH, -(-len(frame) // _PACK) * _PACK)
        job = dict(model=model, rows=rows, epochs=epochs, batch=batch, seed=seed, device=device)  # noqa: C408
        (self._folder / "stop").unlink(missing_ok=True)
        # The child is told beforehand, as a stop that it learns of from the file may come late.
        last_epoch = progress.last_step if watched else None
        print(json.dumps(job | {"last_epoch": last_epoch}), file=self._child.stdin, flush=True)
        while "done" not in (message := self._next_message(progress, watched)):
            if watched and "device" in message:
                progress.device = message["device"]
            elif watched:
                progress.count_step()
                progress.record(**message)
                progress.update(message["epoch"] / epochs)
        return pd.read_parquet(self._folder / "fake.parquet").set_axis(frame.columns, axis=1)

    def _next_message(self, progress: Progress, watched: bool) -> dict[str, Any]:
        while True:
            progress.check()
            if watched and progress.stopping_early:
                (self._folder / "stop").touch()
            try:
                message = self._messages.get(timeout=0.1)
            except queue.Empty:
                continue
            if "out_of_memory" in message:
                raise GpuMemoryError
            if "ended" in message:
                log = (self._folder / "log").read_text(errors="replace").strip()
                cause = log.splitlines()[-1] if log else "it may have run out of memory."
                raise PopsynthError(f"SDV stopped unexpectedly: {cause}")
            return message

    def _listen(self) -> None:
        assert self._child.stdout is not None
        for line in self._child.stdout:
            self._messages.put(json.loads(line))
        self._messages.put({"ended": True})


@contextmanager
def sdv_process() -> Iterator[SdvProcess]:
    """Start the child. Leaving the block ends it, whatever it is doing, and removes its files."""
    with (
        scratch() as folder,
        (folder / "log").open("w") as log,
        subprocess.Popen(  # noqa: S603
            [sys.executable, "-m", f"{__package__}.worker", folder],
            cwd=Path(__file__).parents[3],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as child,
    ):
        process = SdvProcess(child, folder)
        try:
            yield process
        finally:
            child.kill()
            process.listener.join()
