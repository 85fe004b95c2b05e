"""The run folder: one versioned format, for `--out` and the workspace alike."""

from popsynth.run.record import RunRecord
from popsynth.run.run import Run

__all__ = ["Run", "RunRecord"]
