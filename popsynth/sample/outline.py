"""The sample's files at a glance, known even while their settings are in doubt."""

from dataclasses import dataclass

import pandas as pd

from popsynth.pool import Unit
from popsynth.sample.read import open_sources
from popsynth.study.sample import SampleSettings

PREVIEW_ROWS = 100


@dataclass(frozen=True, eq=False)
class FileOutline:
    rows: int
    head: pd.DataFrame


def outline(settings: SampleSettings) -> dict[Unit, FileOutline]:
    """Each file's length and first rows, with its columns renamed."""
    return {
        source.unit: FileOutline(len(source.frame), source.frame.head(PREVIEW_ROWS).astype(str))
        for source in reversed(open_sources(settings, []))
        if source is not None
    }
