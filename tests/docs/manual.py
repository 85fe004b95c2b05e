"""The manual's pages, and the examples in them."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_, *_SECTIONS = Path(__file__).with_name("released.md").read_text(encoding="utf-8").split("\n## ")
RELEASED = dict(section.split("\n", 1) for section in _SECTIONS)
_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    text: str


def blocks(page_text):
    found = _FENCED.findall(page_text)
    return [Block(language, textwrap.dedent(text)) for _, language, text in found]


def prose(page):
    return _FENCED.sub("", page.read_text(encoding="utf-8"))
