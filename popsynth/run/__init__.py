"""A run: making one, and its folder, which is the same for `--out` and the workspace."""

from popsynth.run.run import Run

__all__ = ["Run"]
