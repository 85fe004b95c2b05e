"""Files into one zip, for a download."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path


def files_in(folder: Path) -> dict[str, Path]:
    """Every file under a folder, by its relative name."""
    files = filter(Path.is_file, sorted(folder.rglob("*")))
    return {file.relative_to(folder).as_posix(): file for file in files}


def zipped(files: Path | Mapping[str, Path]) -> bytes:
    """A zip of a folder, or of files under the given names."""
    buffer = io.BytesIO()
    # The fastest level packs a population nearly as tightly, and someone is waiting.
    with zipfile.ZipFile(
        buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for name, file in (files_in(files) if isinstance(files, Path) else files).items():
            archive.write(file, name)
    return buffer.getvalue()
