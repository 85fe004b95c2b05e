"""What the Results page hands out: the population, an area of it, and the study bundle."""

import io
import zipfile

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from popsynth.cli import main
from popsynth.demo.town import templates, write_demo
from popsynth.errors import InputError
from popsynth.export.downloads import area_zip, make_bundle, open_bundle, persons_by_area, run_zip
from popsynth.pipeline import synthesize


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return synthesize(write_demo(folder).updated(seed=3), folder / "run")


def opened(content):
    return zipfile.ZipFile(io.BytesIO(content))


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer


def test_both_formats_hold_the_same_people_and_nothing_private(run):
    csv, parquet = (opened(run_zip(run, suffix)) for suffix in ("csv", "parquet"))
    for archive, suffix in ((csv, "csv"), (parquet, "parquet")):
        names = {f"households.{suffix}", f"persons.{suffix}", "fit.csv", "run.json"}
        assert set(archive.namelist()) == names
    pd.testing.assert_frame_equal(
        pd.read_csv(csv.open("households.csv"), dtype=str),
        pd.read_parquet(parquet.open("households.parquet")).astype(str),
    )


def test_an_area_keeps_the_rows_and_ids_of_the_whole(run):
    whole = pd.read_csv(run.folder / "persons.csv")
    part = pd.read_csv(opened(area_zip(run, "csv", "district", "East")).open("persons.csv"))
    pd.testing.assert_frame_equal(part, whole.query("district == 'East'").reset_index(drop=True))
    assert persons_by_area(run, "district")["East"] == len(part)


def test_a_population_too_big_for_the_browser_is_offered_by_area_or_on_disk(run, monkeypatch):
    def page(run):
        from popsynth.dashboard.ui.downloads import downloads

        downloads(run, "Town run 1")

    monkeypatch.setattr("popsynth.export.downloads.MAX_VALUES", 100_000)
    app = AppTest.from_function(page, args=[run], default_timeout=60).run()
    assert app.code[0].value == str(run.folder)
    assert len(app.get("download_button")) == 1
    assert len(app.selectbox[0].select("zone").run().get("download_button")) == 3


def test_the_command_line_reruns_a_bundle_to_the_same_files(run, tmp_path):
    opened(make_bundle(run.study)).extractall(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main(["synthesize", "--study", f"{tmp_path}/study.toml", "--out", f"{tmp_path}/out"])
    for name in ("households.csv", "persons.csv", "fit.csv"):
        assert (tmp_path / "out" / name).read_bytes() == (run.folder / name).read_bytes()


def test_the_templates_open_as_a_bundle(tmp_path):
    assert open_bundle(io.BytesIO(templates()), "templates.zip", tmp_path).simulated


def test_a_bundle_zipped_again_with_its_folder_opens(tmp_path):
    files = {"town/study.toml": 'sample.persons = "p.csv"', "town/p.csv": "AGE\n1"}
    assert open_bundle(zip_of(files), "b.zip", tmp_path).files == [tmp_path / "town" / "p.csv"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"study.toml": 'sample.persons = "../outside.csv"'}, "outside the"),
        ({"study.toml": "sample.persons = '{folder}/outside.csv'"}, "outside the"),
        ({"study.toml": "[[references]]\nfile = '..\\outside.csv'"}, "outside the"),
        ({"study.toml": "", "../outside.csv": "overwritten"}, "outside the"),
        ({"study.toml": 'sample.persons = "p.csv"'}, "does not hold"),
        ({"persons.csv": ""}, "no study.toml"),
    ],
)
def test_a_bad_bundle_is_refused(files, message, tmp_path):
    (tmp_path / "outside.csv").write_text("private")
    bundle = zip_of({name: text.format(folder=tmp_path) for name, text in files.items()})
    with pytest.raises(InputError, match=message):
        open_bundle(bundle, "b.zip", tmp_path / "inside")
    assert (tmp_path / "outside.csv").read_text() == "private"
