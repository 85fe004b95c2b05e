"""Bytes to text, and names as people type them."""

import re
from pathlib import Path

from popsynth.errors import InputError, Problem

# What spreadsheets and statistical offices write, likeliest first.
_ENCODINGS = ["utf_16", "cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "cp850"]


def decode(data: bytes, file: str) -> str:
    """The detector's own `best()` garbles some valid UTF-8 and many Western files."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=0.5)
    if not matches:
        raise InputError(Problem("This is not a text file.", "Save it as UTF-8 text.", file))
    return str(min(matches, key=lambda m: (round(m.chaos, 1), _ENCODINGS.index(m.encoding))))


def read_text(path: Path) -> str:
    """A text file in any ordinary encoding, with plain line ends."""
    try:
        return re.sub(r"\r\n?", "\n", decode(path.read_bytes(), path.name))
    except OSError as error:
        raise unopened(path, error) from None


def unopened(path: Path, error: OSError) -> InputError:
    cause = f"It cannot be opened: {(error.strerror or str(error)).lower()}."
    return InputError(Problem(cause, f"Check the path {path}.", path.name))
