"""The run folder: one versioned format, for `--out` and the workspace alike."""

from popsynth.run.run import Run

__all__ = ["Run"]
