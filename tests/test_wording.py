"""The library's messages serve every front end, so they name no page and no flag."""

import ast
import re
from pathlib import Path

import pytest

import popsynth
from popsynth.cli.terminal import worded
from popsynth.errors import InputError, Problem, Remedy

PACKAGE = Path(popsynth.__file__).parent
OF_A_FRONT_END = re.compile(r"\b[A-Z]\w+ page\b|(?<![\w-])--[a-z]|\b[Uu]pload|\b[Cc]lick")


def messages(file):
    """Every text in the file but its docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = (node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return [node.value for node in texts if isinstance(node.value, str)]


@pytest.mark.parametrize("front_end", [False, True])
def test_only_the_front_ends_name_pages_and_flags(front_end):
    files = [
        file
        for file in PACKAGE.rglob("*.py")
        if (file.relative_to(PACKAGE).parts[0] in ("cli", "dashboard")) == front_end
        and file.parent.name != "demo"  # Its templates come with a read-me.
    ]
    found = [text for file in files for text in messages(file) if OF_A_FRONT_END.search(text)]
    assert bool(found) == front_end, found


def test_each_front_end_says_in_its_own_way_what_to_change():
    answer = Remedy("2023", {("controls", 0, "layout", "keep", "year"): ["2023"]})
    asked = Problem("Which year?", file="a.csv", setting="controls.layout", remedies=(answer,))
    assert worded(asked).splitlines() == [
        "a.csv: Which year? In study.toml, that is controls.layout.",
        '  2023: controls 1, layout.keep.year = ["2023"]',
    ]
    unweighted = Problem("No weight.", "Name it.", setting="sample.weight")
    assert worded(unweighted) == "No weight. Name it. The flag is --weight."
    assert str(InputError(unweighted)) == "No weight. Name it. The setting is sample.weight."
