import os
import subprocess
import sys

import pytest

from tests.faults.village import exit_code

SLOW = {"torch", "sdv", "shap", "xgboost", "sklearn", "scipy.stats", "plotly", "streamlit"}


@pytest.fixture
def flags(tmp_path, monkeypatch):
    """Of a study whose one target cannot be met."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "persons.csv").write_text("KIND\na\n")
    (tmp_path / "counts.csv").write_text("zone,KIND,count\nŁódź,a,2.5\n", encoding="utf-8")
    return ["--persons", "persons.csv", "--controls", "counts.csv", "--out", "mes données"]


def test_a_run_prints_utf_8_whatever_the_code_page_and_loads_no_slow_library(flags):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "popsynth", "synthesize", *flags],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    assert "Łódź" in done.stdout
    assert "for a target of 2.5. Rounding: the target is not a whole number." in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert loaded & {*SLOW, "numpy"} == {"numpy"}


def test_a_choice_may_be_in_capitals(flags, tmp_path):
    assert exit_code("synthesize", *flags, "--format", "Parquet", "--device", "CPU") == 0
    assert (tmp_path / "mes données/persons.parquet").exists()


def test_the_help_cuts_no_summary_short(capsys):
    assert exit_code("--help") == 0
    assert "..." not in capsys.readouterr().out.partition("Commands:")[2]
