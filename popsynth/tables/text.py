"""Reads text files in any ordinary encoding, which chardet detects."""

import codecs
import re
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
_DETECTED_FROM = 2**25
"""How many bytes chardet reads. All of a very large file would take as long as parsing it."""


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise ValueError(f'"{encoding}" is no encoding. Give one such as utf-8 or cp1250') from None
    return codecs.lookup(encoding).name


Encoding = Annotated[str, AfterValidator(_known)]


def detect_encoding(path: Path, file: str) -> str:
    from chardet import detect

    with path.open("rb") as stream:
        head = stream.read(_DETECTED_FROM + 1)
    found = detect(
        head, max_bytes=_DETECTED_FROM, include_encodings=_CANDIDATES, compat_names=False
    )
    if found["encoding"] is None:
        raise InputError(Problem("This is not a text file.", "Save it as UTF-8 text.", file))
    return found["encoding"].replace("ascii", "utf-8")


def code_page_note(text: str, encoding: str, file: str) -> list[Problem]:
    """Say which code page was guessed, with some words by which the planner can judge it."""
    if encoding.startswith("utf"):
        return []
    accented = re.finditer(r"\w*[^\x00-\x7f]\w*", text[:1_000_000])
    words = dict.fromkeys(found[0] for found in islice(accented, 50))
    such = f", in which it has {listing(list(words)[:3])}" if words else ""
    cause = f"It was read as {ENCODINGS.get(encoding, encoding)} text ({encoding}){such}."
    # A few accents are little to go by, and Western files are the commonest.
    severity: Severity = "note" if encoding == "cp1252" else "warning"
    return [Problem(cause, "If letters look wrong, choose its encoding.", file, "", severity)]


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a file's text, with plain line ends."""
    try:
        encoding = encoding or detect_encoding(path, path.name)
        return path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise undecodable(path.name, encoding) from None
    except OSError as error:
        raise unopened(path, error) from None


def undecodable(file: str, encoding: str | None) -> InputError:
    cause = f"It is not text in the encoding {encoding}."
    return InputError(Problem(cause, "Choose its encoding, or save it as UTF-8.", file))


def unopened(path: Path, error: OSError) -> InputError:
    cause = f"It cannot be opened: {(error.strerror or str(error)).lower()}."
    return InputError(Problem(cause, f"Check the path {path}.", path.name))
