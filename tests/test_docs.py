import io
import re
import shlex
import zipfile
from pathlib import Path

import pytest

from popsynth.cli import main
from popsynth.demo.town import templates
from popsynth.generators.methods import METHODS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def test_the_examples_run_on_the_templates(tmp_path, monkeypatch):
    zipfile.ZipFile(io.BytesIO(templates())).extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/command-line.md"
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line, comments=True)[1:])
        assert stop.value.code == 0, line
    for code in blocks(page, "python"):
        exec(code, {})
    assert (tmp_path / "run/report.html").exists()
    assert (tmp_path / "from-python/persons.csv").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_method_is_described():
    text = (ROOT / "docs/methods.md").read_text()
    assert [name for name in METHODS if f"`{name}`" not in text] == []
