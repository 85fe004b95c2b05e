"""Unpacks a zip from someone else, within the size limits and inside one folder."""

import zipfile
import zlib
from collections.abc import Callable
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import IO

from popsynth.errors import InputError, Problem, is_out_of_space
from popsynth.files import stays_inside
from popsynth.tables.limits import check_size, too_large

MAX_FILES = 20_000
_DAMAGE = zipfile.BadZipFile, zlib.error, LZMAError, EOFError, RuntimeError, ValueError, IndexError


def unzip(
    archive: Path | IO[bytes],
    name: str,
    folder: Path,
    remedy: str,
    wanted: Callable[[PurePosixPath], bool] = lambda _: True,
) -> None:
    """Unpack the `wanted` files into `folder`, unless they are too many or any path leaves it."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            for member in zipped.infolist():
                if not stays_inside(member.filename):
                    cause = f'"{member.filename}" is a path outside the zip.'
                    raise InputError(Problem(cause, remedy, name))
                # Some Windows programs write their own separator.
                member.filename = member.filename.replace("\\", "/")
            members = [m for m in zipped.infolist() if wanted(PurePosixPath(m.filename))]
            if len(members) > MAX_FILES:
                raise too_large(name, len(members), MAX_FILES, "files")
            check_size(name, bytes=sum(member.file_size for member in members))
            zipped.extractall(folder, members)
    except _DAMAGE:
        cause = "It is not a zip file, or is damaged or locked with a password."
        raise InputError(Problem(cause, remedy, name)) from None
    except OSError as error:
        if is_out_of_space(error):
            raise
        cause = f"It cannot be unpacked: {error.strerror or error}."
        raise InputError(Problem(cause, remedy, name)) from None
