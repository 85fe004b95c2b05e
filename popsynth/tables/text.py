"""Bytes to text."""

import codecs
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from popsynth.errors import InputError, Problem, Severity, listing

# What spreadsheets and statistical offices write.
ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Chinese",
    "cp949": "Korean",
}
_CANDIDATES = [*ENCODINGS, "ascii", "utf-8-sig", "utf-16-le", "utf-16-be"]
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
"""A sign of UTF-16, or of a file that is not text."""
_LOOKED_AT = 2**16


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise ValueError(f'"{encoding}" is no encoding. Give one such as utf-8 or cp1250') from None
    return codecs.lookup(encoding).name


Encoding = Annotated[str, AfterValidator(_known)]


def decode(data: bytes, file: str, encoding: str | None = None) -> tuple[str, str]:
    """The text, and its encoding, which is detected unless it is given."""
    encoding = encoding or _detected(data)
    if encoding is None:
        raise InputError(Problem("This is not a text file.", "Save it as UTF-8 text.", file))
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except UnicodeError:
        cause = f"It is not text in the encoding {encoding}."
        raise InputError(
            Problem(cause, "Choose its encoding, or save it as UTF-8.", file)
        ) from None


def _detected(data: bytes) -> str | None:
    """Hardly any other text is valid UTF-8, and chardet's models take a while to load."""
    if data and not _CONTROL.search(data, 0, _LOOKED_AT):
        with suppress(UnicodeError):
            return "ascii" if data.isascii() else data.decode() and "utf-8"
    from chardet import detect

    found = detect(data, max_bytes=len(data) + 1, include_encodings=_CANDIDATES, compat_names=False)
    return found["encoding"]


def guessed(text: str, encoding: str, file: str) -> list[Problem]:
    """If a code page was guessed: words by which the planner can judge it."""
    if encoding.startswith(("utf", "ascii")):
        return []
    words = dict.fromkeys(
        found[0] for found in islice(re.finditer(r"\w*[^\x00-\x7f]\w*", text[:1_000_000]), 50)
    )
    such = f", in which it has {listing(list(words)[:3])}" if words else ""
    cause = f"It was read as {ENCODINGS.get(encoding, encoding)} text ({encoding}){such}."
    # A few accents are little to go by, and Western files are the commonest.
    severity: Severity = "note" if encoding == "cp1252" else "warning"
    return [Problem(cause, "If letters look wrong, choose its encoding.", file, "", severity)]


def read_text(path: Path, encoding: str | None = None) -> str:
    """A text file in any ordinary encoding, with plain line ends."""
    try:
        return re.sub(r"\r\n?", "\n", decode(path.read_bytes(), path.name, encoding)[0])
    except OSError as error:
        raise unopened(path, error) from None


def unopened(path: Path, error: OSError) -> InputError:
    cause = f"It cannot be opened: {(error.strerror or str(error)).lower()}."
    return InputError(Problem(cause, f"Check the path {path}.", path.name))
