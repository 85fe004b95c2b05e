"""What is past a limit is refused before memory or disk is spent on it."""

import io
import zipfile

import pytest

from popsynth import inputs
from popsynth.errors import InputError
from popsynth.export.downloads import open_bundle
from popsynth.pipeline import synthesize
from popsynth.study import Study
from popsynth.tables import limits
from tests.faults.village import FILES


def lines(header, row, count):
    return header + "\n" + "\n".join(row.format(number) for number in range(count))


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("persons.csv", lambda: "c," * 16_385 + "c\n" + "1," * 16_385 + "1", "limit is 16,384"),
        ("persons.csv", lambda: lines("household_id,AGE", "1,{}", 100), "more than 99 members"),
        ("cars.csv", lambda: "zone,CARS,count\n01,0,1e8\n01,1+,0\n02,0,0\n02,1+,0", "99,999,999"),
        ("zones.csv", lambda: lines("zone,district", "{},North", 1_000_001), "limit is 1,000,000"),
        ("households.csv", lambda: FILES["households.csv"].replace("1.5", "1e308"), "be a weight"),
    ],
)
def test_a_file_past_a_limit(study, tmp_path, name, text, said):
    (tmp_path / "village" / name).write_text(text())
    with pytest.raises(InputError, match=said):
        inputs.load(study)


def test_a_table_of_too_many_rows(study, monkeypatch):
    monkeypatch.setitem(limits.MAX_SIZES, "rows", 6)
    with pytest.raises(InputError, match=r"persons\.csv: .* rows, and the limit is 6"):
        inputs.load(study)


def test_a_control_of_too_many_categories(tmp_path):
    (persons := tmp_path / "persons.csv").write_text(lines("JOB", "job {0}\njob {0}", 10_001))
    (control := tmp_path / "jobs.csv").write_text(lines("zone,JOB,count", "a,job {},1", 10_001))
    with pytest.raises(InputError, match="10,000 cells"):
        inputs.load(Study(sample={"persons": persons}, controls=[{"file": control}]))


def test_a_population_past_the_limit(study):
    with pytest.raises(InputError, match="99,999,999"):
        inputs.load(Study().updated(sample=study.sample.model_dump(), size=10**8))


@pytest.mark.parametrize(("files", "size", "said"), [(20_001, 0, "files"), (1, 2**34, "bytes")])
def test_a_zip_is_refused_by_its_index(tmp_path, files, size, said):
    with zipfile.ZipFile(bundle := io.BytesIO(), "w") as archive:
        for number in range(files):
            archive.writestr(f"{number}.csv", "")
        archive.filelist[0].file_size = size
    with pytest.raises(InputError, match=f"{said}, and the limit is"):
        open_bundle(bundle, "bundle.zip", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("names", [[""], ["a", "a/b"], ["a" * 300]])
def test_a_zip_whose_names_cannot_be_files(tmp_path, names):
    with zipfile.ZipFile(bundle := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), "")
    with pytest.raises(InputError, match=r"bundle\.zip: It "):
        open_bundle(bundle, "bundle.zip", tmp_path)


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 5000, "seed = " + "9" * 5000, '[sample]\npersons = "\\u0000"']
)
def test_a_study_file_that_breaks_the_toml_reader(tmp_path, text):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=r"study\.toml"):
        Study.load(tmp_path / "study.toml")


def test_a_missing_file_that_synthesis_never_reads_is_named(study, tmp_path):
    with pytest.raises(InputError, match=r"zones\.geojson: There is no such file"):
        synthesize(
            study.updated(geography={"shapes": tmp_path / "zones.geojson"}), tmp_path / "out"
        )
