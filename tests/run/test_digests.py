import json
from pathlib import Path

import pandas as pd
import pytest

import popsynth


@pytest.fixture
def run() -> popsynth.Run:
    persons = pd.DataFrame({"sex": ["F", "M"] * 5, "work": ["yes"] * 6 + ["no"] * 4})
    return popsynth.synthesize(persons=persons, size=100)


def test_a_run_as_it_was_written_has_no_changed_files(run: popsynth.Run, tmp_path: Path) -> None:
    assert run.changed_files() == []
    assert run.save(tmp_path / "run").changed_files() == []
    (tmp_path / "run" / "notes.txt").write_text("mine")
    opened = popsynth.Run.open(tmp_path / "run")
    assert opened.changed_files() == []
    assert opened.save(tmp_path / "copy", output_format="parquet").changed_files() == []


def test_edited_and_missing_files_are_named(run: popsynth.Run, tmp_path: Path) -> None:
    assert run.save(tmp_path / "run").changed_files() == []
    persons = run.folder / "persons.csv"
    persons.write_bytes(persons.read_bytes().replace(b"yes", b"no", 1))
    (run.folder / "fit.csv").unlink()
    assert run.changed_files() == ["fit.csv", "persons.csv"]


def test_a_run_without_digests_is_held_to_its_counts(run: popsynth.Run, tmp_path: Path) -> None:
    folder = run.save(tmp_path / "run").folder
    record = json.loads((folder / "run.json").read_bytes())
    del record["digests"]
    (folder / "run.json").write_text(json.dumps(record))
    assert popsynth.Run.open(folder).changed_files() == []
    lines = (folder / "persons.csv").read_bytes().splitlines(keepends=True)
    (folder / "persons.csv").write_bytes(b"".join(lines[:-1]))
    assert popsynth.Run.open(folder).changed_files() == ["persons.csv"]
