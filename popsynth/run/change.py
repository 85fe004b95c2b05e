"""What scenarios changed in a run, which its intervals treat apart from the base."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from popsynth.core.controls import ControlTable
from popsynth.errors import check_format
from popsynth.run.storage import load_controls, save_controls

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CHANGE = "change"
_FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    """All that scenarios changed since the run that the first of them started from."""

    copies: "csr_array"
    """Zones x candidates: how many were added, less those who were removed."""
    asked: tuple[ControlTable, ...]
    """The targets that levers set. A scenario's other targets are estimates."""

    @classmethod
    def of(
        cls,
        before: "csr_array",
        after: "csr_array",
        asked: Sequence[ControlTable],
        earlier: Self | None,
    ) -> Self:
        """Compare the copies before and after a scenario, and add its base's `earlier` change."""
        copies = (after - before).astype(float)
        if earlier is None:
            return cls(copies, tuple(asked))
        earlier = earlier.padded(after.shape[0])
        return cls(earlier.copies + copies, (*earlier.asked, *asked))

    def padded(self, zones: int) -> Self:
        """Return the change with new zones at the end, in which nothing changed."""
        copies, new = self.copies.copy(), zones - self.copies.shape[0]
        copies.resize((zones, copies.shape[1]))
        asked = tuple(
            replace(table, row_of_zone=np.pad(table.row_of_zone, (0, new), constant_values=-1))
            for table in self.asked
        )
        return replace(self, copies=copies, asked=asked)

    def save(self, folder: Path) -> None:
        from scipy.sparse import save_npz

        folder.mkdir()
        (folder / "change.json").write_text(json.dumps({"format_version": _FORMAT_VERSION}))
        save_npz(folder / "copies.npz", self.copies)
        save_controls(self.asked, [table.targets for table in self.asked], folder)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """Return None for a run that is no scenario, or that was saved without its change."""
        from scipy.sparse import csr_array, load_npz

        if not folder.is_dir():
            return None
        version = json.loads((folder / "change.json").read_bytes())["format_version"]
        check_format(version, _FORMAT_VERSION, str(folder))
        return cls(csr_array(load_npz(folder / "copies.npz")), load_controls(folder)[0])
