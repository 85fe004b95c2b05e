"""The changes to studies that Undo takes back.

They are kept in memory only, so a removed upload leaves the disk at once and nothing outlives the
dashboard.
"""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from popsynth.errors import InputError
from popsynth.study.document import Document

MAX_STEPS = 100
"""For each study."""
MAX_BYTES = 1_000_000_000
"""Of removed uploads, for all studies together."""


@dataclass(frozen=True, eq=False)
class Step:
    folder: Path
    before: Document
    after: Document
    """The study, or other settings that are kept beside it, such as the projection's."""
    files: dict[Path, bytes]
    """The uploads that the change removed."""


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

    def amend(self, folder: Path, after: Document) -> None:
        """Make a change that the planner did not ask for part of the one that led to it."""
        with self._mutex:
            for step in [own for own in self._of(folder) if own.after.FILE == after.FILE][-1:]:
                self._steps[self._steps.index(step)] = replace(step, after=after)

    def last(self, folder: Path) -> Step | None:
        """The newest step, unless another program has changed its settings since."""
        for step in self._of(folder)[-1:]:
            with suppress(InputError, OSError):
                if step.after == step.after.load(folder / step.after.FILE):
                    return step
        return None

    def forget(self, folder: Path, step: Step | None = None) -> None:
        """One step, or all of a study's."""
        with self._mutex:
            gone = [step] if step else self._of(folder)
            self._steps = [own for own in self._steps if own not in gone]

    def _of(self, folder: Path) -> list[Step]:
        with self._mutex:
            return [step for step in self._steps if step.folder == folder]


HISTORY = History()
