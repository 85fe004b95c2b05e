"""The links, flags and settings that the manual names exist, and it names every method."""

import re
from functools import cache
from importlib.util import find_spec

import pytest
from typer.main import get_command

from popsynth.cli import application
from popsynth.generators.methods import METHODS
from popsynth.study import Study
from tests.docs.manual import PAGES, ROOT, prose

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
FLAG = r"(?<![\w#-])--[a-z][a-z-]*"


def options_of(command):
    yield from command.params
    for each in getattr(command, "commands", {}).values():
        yield from options_of(each)


@cache
def flags():
    options = options_of(get_command(application()))
    return {flag for option in options for flag in (*option.opts, *option.secondary_opts)}


@cache
def keys():
    """Of study.toml and of scenario.toml, which a study holds."""
    schema = Study.model_json_schema()
    sections = (schema, *schema["$defs"].values())
    return {"format_version", *(key for each in sections for key in each.get("properties", ()))}


@cache
def source(*folders):
    files = (file for folder in folders for file in ROOT.glob(f"{folder}/*.py"))
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@each_page
def test_its_flags_exist(page):
    of_benchmarks = re.findall(FLAG, source("benchmarks", "benchmarks/features"))
    assert set(re.findall(FLAG, prose(page))) - {*flags(), *of_benchmarks, "--help"} == set()


@each_page
def test_its_settings_exist(page):
    text = prose(page)
    named = re.findall(r"`\[\[?([a-z_.]+)\]\]?`", text) + re.findall(r"`([a-z_.]+) = [^{]", text)
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *rows = (line.split("|") for line in table.splitlines())
        for column in (at for at, title in enumerate(header) if title.strip().lower() == "key"):
            named += (name for row in rows for name in re.findall(r"`([a-z_.]+)`", row[column]))
    assert {key for name in named for key in name.split(".")} - keys() == set()


@each_page
def test_its_modules_exist(page):
    for name in re.findall(r"-m ((?:benchmarks|tests)\.[a-z_.]+)", prose(page)):
        assert find_spec(name), name


def test_every_flag_has_help():
    options = options_of(get_command(application()))
    assert [option.opts for option in options if not getattr(option, "help", None)] == []


def test_every_method_is_described():
    text = prose(ROOT / "docs/methods.md")
    assert [name for name in METHODS if f"`{name}`" not in text] == []


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"(docs/{page.name})" not in prose(readme)] == []


def test_every_dependency_has_its_licence_listed():
    names = re.findall(r"^[\w-]+", (ROOT / "requirements.txt").read_text(), re.MULTILINE)
    text = prose(ROOT / "docs/licences.md")
    assert [name for name in names if f"`{name}`" not in text] == []
