"""The changes to studies that Undo takes back.

They are kept in memory only, so a removed upload leaves the disk at once and nothing outlives the
dashboard.
"""

import threading
from dataclasses import dataclass, replace
from pathlib import Path

MAX_STEPS = 100
"""For each study."""
MAX_BYTES = 1_000_000_000
"""Of removed uploads, for all studies together."""


@dataclass(frozen=True, eq=False)
class Step:
    """One change to a settings file: the study's, the projection's or a saved scenario."""

    folder: Path
    """The study's folder."""
    path: Path
    before: bytes | None
    after: bytes | None
    """The file's content on either side of the change, or None where there was no file."""
    files: dict[Path, bytes]
    """The uploads that the change removed."""


def content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


class History:
    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._mutex = threading.RLock()

    def add(self, step: Step) -> None:
        with self._mutex:
            self._steps.append(step)
            for old in self._of(step.folder)[:-MAX_STEPS]:
                self._steps.remove(old)
            while sum(len(file) for own in self._steps for file in own.files.values()) > MAX_BYTES:
                del self._steps[0]

    def amend(self, automatic: Step) -> None:
        """Join a change that the planner did not ask for to the step that led to it."""
        with self._mutex:
            for step in [own for own in self._steps if own.path == automatic.path][-1:]:
                self._steps[self._steps.index(step)] = replace(step, after=automatic.after)

    def last(self, folder: Path) -> Step | None:
        """Return the newest step, unless another program has changed its file since."""
        # The scenarios of a deleted run went with its folder, and do not come back.
        steps = [step for step in self._of(folder) if step.path.parent.is_dir()]
        return steps[-1] if steps and steps[-1].after == content_of(steps[-1].path) else None

    def forget(self, folder: Path, step: Step | None = None) -> None:
        """Forget one step, or all of a study's."""
        with self._mutex:
            gone = [step] if step else self._of(folder)
            self._steps = [own for own in self._steps if own not in gone]

    def _of(self, folder: Path) -> list[Step]:
        with self._mutex:
            return [step for step in self._steps if step.folder == folder]


HISTORY = History()
