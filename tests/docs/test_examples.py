"""Every example is run in a folder of the files that it names.

That is each block of the manual, each of the released manual, and each public docstring's.
"""

import doctest
import inspect
import io
import pkgutil
import re
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from streamlit.testing.v1 import AppTest

import popsynth
from popsynth.dashboard.tasks import synthesize as runs
from popsynth.dashboard.workspace import Workspace
from popsynth.demo.history import simulated_history
from popsynth.demo.migration import simulated_panel
from popsynth.demo.town import templates
from popsynth.pipeline import synthesize
from popsynth.study import Study
from popsynth.study.scenario import Scenario
from tests.docs.manual import PAGES, RELEASED, ROOT, blocks
from tests.faults.village import ended, exit_code, write_village
from tests.populationsim.projects import write_project, write_repopulation

NOT_RUN = {
    "py -m pip install .": "tests/test_wheel.py builds and starts what this installs",
    "streamlit run app.py": "tests/browser/test_starting.py runs it",
}
PUBLIC = [
    "popsynth",
    "popsynth.pipeline:synthesize",
    "popsynth.pipeline:import_population",
    "popsynth.projection.projecting:project",
    "popsynth.study:Study",
    "popsynth.inputs:check",
    "popsynth.run:Run.open",
    "popsynth.run:Run.save",
    "popsynth.run:Run.validate",
    "popsynth.run:Run.estimate",
    "popsynth.run:Run.summary",
    "popsynth.run:Run.in_year",
    "popsynth.progress:Progress",
    "popsynth.validation:Validation",
    "popsynth.validation.scores:attribute_scores",
    "popsynth.scenarios.apply:apply_scenario",
    "popsynth.sharing.folder:share",
    "popsynth.sharing.risk:measure_risk",
    "popsynth.export.formats:export",
    "popsynth.migration.evaluate:evaluate",
    "popsynth.populationsim.project:read_project",
    "popsynth.tables.read:read_table",
    "popsynth.tables.marginals:read_marginals",
]
TEXTS = {page.name: page.read_text(encoding="utf-8") for page in PAGES} | RELEASED
WARDS = "Ward,Total,Males,Females\nAshby,250,120,130\n"


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The templates, a run of them, and the few other files that examples name."""
    folder = tmp_path_factory.mktemp("examples")
    zipfile.ZipFile(io.BytesIO(templates())).extractall(folder)
    study = Study.load(folder / "study.toml").updated(training={"epochs": 1})
    study.save(folder / "study.toml")
    synthesize(study, folder / "run")
    simulated_panel(towns=20).query("year >= 2021").to_csv(folder / "towns.csv", index=False)
    simulated_history().to_csv(folder / "history.csv", index=False)
    write_project(folder / "my_project")
    write_repopulation(folder / "my_repop_project", "replace")
    (folder / "wards.csv").write_text(WARDS)
    wards = pd.read_csv(folder / "wards.csv")
    years = pd.concat(wards.assign(year=year) for year in (2022, 2023))
    years[["year", *wards]].to_excel(folder / "wards.xlsx", index=False)
    pyreadstat.write_sav(pd.read_csv(folder / "persons.csv", nrows=50), folder / "persons.sav")
    return folder


@pytest.fixture(autouse=True)
def _no_server(monkeypatch):
    """`popsynth app` has its flags read and stops there. tests/browser/ starts real servers."""
    monkeypatch.setattr("popsynth.dashboard.ui.server.serve", lambda *_, **__: None)


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    """No example may look up or reach any address. An attempt is noted, and goes nowhere."""
    attempts = []
    for name in ("socket.getaddrinfo", "socket.socket.connect"):
        monkeypatch.setattr(name, lambda *address, **_: attempts.append(address))
    yield
    assert not attempts


def run_command(line):
    program, *words = shlex.split(line.replace("py -m popsynth", "popsynth"), comments=True)
    if program == "popsynth":
        if words[0] == "synthesize" and "--method" in words:
            words += ["--epochs", "1"]
        assert exit_code(*words) == 0, line
    elif program == "make":
        subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)
    else:
        assert " ".join([program, *words]) in NOT_RUN, f"Nothing runs this: {line}"


def run_page_script(code, folder):
    """Add it to a copy of the dashboard, and open it on a finished run."""
    shutil.copytree(ROOT / "pages", folder / "pages")
    (folder / "pages/99_Example.py").write_text(f"from popsynth.dashboard import ui\n{code}")
    stored = Workspace().create(write_village(folder / "village").copy_to)
    assert ended(runs.start(stored, stored.study)) == "done"
    app = AppTest.from_file(shutil.copy(ROOT / "app.py", folder), default_timeout=120)
    app.query_params["study"] = stored.id
    app.switch_page("pages/99_Example.py").run()
    assert not app.exception
    assert not app.error
    assert app.title


def read_settings(text, folder):
    """A scenario stays as scenario.toml, for the page's commands."""
    document = Scenario if "[[levers]]" in text else Study
    file = folder / ("scenario.toml" if document is Scenario else "example.toml")
    file.write_text(text, encoding="utf-8")
    document.load(file)


@pytest.fixture
def folder(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(copy := shutil.copytree(examples, tmp_path / "examples"))
    return copy


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_describes_itself_and_its_example_runs(name, folder):
    public = pkgutil.resolve_name(name)
    text = inspect.getdoc(public)
    if inspect.isroutine(public):
        described = text.partition("Parameters\n")[2].partition("Returns\n")[0]
        heads = " ".join(line for line in described.splitlines() if not line.startswith(" "))
        taken = set(inspect.signature(public).parameters) - {"self"}
        assert taken == set(re.findall(r"\w+", heads))
        assert "Returns\n" in text
    given = {"popsynth": popsynth, "pd": pd, "Path": Path, "run": popsynth.Run.open("run")}
    names = vars(inspect.getmodule(public)) | given | {"persons": pd.read_csv("persons.csv")}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    failed, tried = doctest.DocTestRunner(verbose=False).run(example)
    assert tried > failed == 0


def test_the_released_manual_imports_from_real_homes():
    imports = re.findall(r"^from (popsynth\S*) import (.*)", "".join(RELEASED.values()), re.M)
    assert len(imports) > 10
    for home, names in imports:
        for name in names.split(", "):
            found = inspect.getmodule(pkgutil.resolve_name(f"{home}.{name}"))
            assert found.__name__.startswith(home), name


@pytest.mark.parametrize("page", [name for name, text in TEXTS.items() if blocks(text)])
def test_the_examples_run(page, folder, capsys):
    names = {}
    for language, text in sorted(blocks(TEXTS[page]), key=lambda block: block.language != "toml"):
        if language == "toml":
            read_settings(text, folder)
        elif language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                if shlex.split(line, comments=True):
                    run_command(line)
        elif language == "console":
            command, output = text.removeprefix("$ ").split("\n", 1)
            capsys.readouterr()
            run_command(command)
            assert capsys.readouterr().out == output
        elif language == "python" and "ui.page(" in text:
            run_page_script(text, folder)
        elif language == "python":
            exec(text, names)
        else:
            assert language in ("csv", "text"), f"Give this block a language:\n{text}"
