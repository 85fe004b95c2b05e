import pytest

from popsynth.errors import InputError
from popsynth.study import Study


def test_a_study_saved_through_a_link_still_finds_its_files(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "a/b").mkdir(parents=True)
    (link := tmp_path / "a/b/link").symlink_to(tmp_path / "real")
    Study().updated(sample={"persons": tmp_path / "p.csv"}).save(link / "study.toml")
    assert Study.load(link / "study.toml").sample.persons == (tmp_path / "p.csv").resolve()


def test_a_wrong_setting_is_placed_as_people_count(tmp_path):
    text = 'format_version = "1"\n[[controls]]\nfile = "a"\n[[controls]]\nfile = "b"\nyear = "x"'
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=r"study\.toml, controls 2, year: "):
        Study.load(tmp_path / "study.toml")
