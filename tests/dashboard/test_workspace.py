from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from popsynth.dashboard.workspace import Workspace, safe_name
from popsynth.errors import InputError


def test_a_study_and_its_upload_survive_a_move_of_the_workspace(tmp_path):
    stored = Workspace(home=tmp_path / "här nu").create()
    stored.update(name="Town", sample={"persons": stored.add_file("p.csv", b"AGE\n1\n")})
    (tmp_path / "här nu").rename(tmp_path / "moved")
    study = Workspace(home=tmp_path / "moved").find(stored.id).study
    assert (study.name, study.sample.persons.read_bytes()) == ("Town", b"AGE\n1\n")


def test_an_owner_finds_only_their_own_studies(tmp_path):
    ours, theirs = Workspace("ours", home=tmp_path), Workspace("theirs", home=tmp_path)
    secret = theirs.create()
    assert ours.studies() == []
    assert ours.find(secret.id) is None
    assert ours.find(f"../theirs/{secret.id}") is None
    assert theirs.studies() == [secret]


def test_changes_from_many_tabs_all_count(tmp_path):
    stored = Workspace(home=tmp_path).create()
    with ThreadPoolExecutor(4) as tabs:
        for _ in range(12):
            tabs.submit(stored.change, lambda study: study.updated(seed=study.seed + 1))
    assert stored.study.seed == 12


def test_a_new_upload_never_replaces_an_earlier_one(tmp_path):
    stored = Workspace(home=tmp_path).create()
    first, second = stored.add_file("age.csv", b"1"), stored.add_file("age.csv", b"2")
    assert (first.name, first.read_bytes(), second.read_bytes()) == ("age.csv", b"1", b"2")


def test_a_study_that_fails_to_be_made_leaves_nothing(tmp_path):
    def fail(folder):
        (folder / "persons.csv").touch()
        raise InputError

    workspace = Workspace(home=tmp_path)
    with pytest.raises(InputError):
        workspace.create(fail)
    assert list(workspace.folder.iterdir()) == []


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "workspace.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="format 2"):
        Workspace(home=tmp_path)


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("Ålder 2030.csv", "Ålder 2030.csv"),
        ("../../study.toml", "study.toml"),
        ("C:\\data\\age.csv", "age.csv"),
        ("NUL.csv", "_NUL.csv"),
        ("..", "file"),
        ("persons.csv.gz", "persons.csv.gz"),
    ],
)
def test_safe_names(name, safe):
    assert safe_name(name) == safe


@given(st.text(st.sampled_from("./\\: a語\0"), max_size=300))
def test_any_name_becomes_one_short_part_of_a_path(name):
    safe = safe_name(name)
    assert PurePosixPath(safe).parts == PureWindowsPath(safe).parts == (safe,)
    assert safe != ".."
    assert len(safe.encode()) < 255
