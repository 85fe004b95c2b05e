"""Bytes to text."""

from pathlib import Path


def read_text(path: Path) -> str:
    from charset_normalizer import from_path

    return str(from_path(path).best())
