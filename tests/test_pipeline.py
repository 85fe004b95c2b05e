import json
import subprocess
import sys

import pandas as pd
import pytest

from benchmarks.harness import case_flags, score
from popsynth.cli import main
from popsynth.errors import CancelledError, InputError
from popsynth.pipeline import synthesize
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.study import Study

FILES = {
    "households.csv": "household_id,weight,home\n"
    '0012,1,"flat, ""new"""\n1234567890123456789,1,NA\n',
    "persons.csv": "household_id,code\n0012,007\n0012,None\n1234567890123456789,\n",
    "homes.csv": 'zone,home,count\n01,"flat, ""new""",1\n01,NA,0\n02,"flat, ""new""",0\n02,NA,2\n',
}


@pytest.fixture
def study(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return Study(
        sample={name: tmp_path / f"{name}.csv" for name in ("persons", "households")},
        controls=[{"file": tmp_path / "homes.csv"}],
    )


def run_command(*words):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, words)))
    return stop.value.code


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_run_folder_keeps_labels_and_ids_as_they_came(study, tmp_path, suffix):
    out = synthesize(study.updated(output_format=suffix), tmp_path / "out").folder

    def rows(stem):
        if suffix == "csv":
            return pd.read_csv(
                out / f"{stem}.csv", dtype=str, keep_default_na=False
            ).values.tolist()
        frame = pd.read_parquet(out / f"{stem}.parquet").astype(object)
        return frame.where(frame.notna(), "").astype(str).values.tolist()

    assert rows("households") == [
        ["100000001", "01", 'flat, "new"', "0012"],
        ["200000001", "02", "NA", "1234567890123456789"],
        ["200000002", "02", "NA", "1234567890123456789"],
    ]
    assert rows("persons") == [
        ["10000000101", "100000001", "1", "01", "007"],
        ["10000000102", "100000001", "2", "01", "None"],
        ["20000000101", "200000001", "1", "02", ""],
        ["20000000201", "200000002", "1", "02", ""],
    ]
    fit = pd.read_csv(out / "fit.csv")
    assert list(fit.columns) == ["level", "zone", "control", "target", "achieved"]
    assert (fit.target == fit.achieved).all()
    record = json.loads((out / "run.json").read_text())
    assert list(record["seconds"]) == ["read", "train", "generate", "allocate", "write"]
    assert (record["households"], record["persons"], record["control_total"]) == (3, 4, 3)


def test_a_run_stands_alone_and_runs_again_to_the_same_files(study, tmp_path):
    first = synthesize(study, tmp_path / "a folder é").folder.rename(tmp_path / "moved")
    for name in FILES:
        (tmp_path / name).unlink()
    again = synthesize(Run.open(first).study, tmp_path / "again")
    assert (again.folder / "persons.csv").read_bytes() == (first / "persons.csv").read_bytes()
    assert again.population.person_count == 4


def test_a_new_run_replaces_the_old_one_and_nothing_else(study, tmp_path):
    out = synthesize(study, tmp_path / "out").folder
    (out / "notes.txt").write_text("mine")
    synthesize(study.updated(output_format="parquet"), out)
    assert sorted(path.name for path in out.iterdir()) == [
        "fit.csv", "households.parquet", "notes.txt", "persons.parquet", "private", "run.json",
    ]  # fmt: skip


def test_the_inputs_are_never_overwritten(study, tmp_path):
    with pytest.raises(InputError, match="would overwrite"):
        synthesize(study, tmp_path)
    assert (tmp_path / "persons.csv").read_text() == FILES["persons.csv"]


@pytest.mark.parametrize("stage", ["read", "allocate", "write"])
def test_a_cancelled_run_leaves_the_earlier_one_whole(study, tmp_path, stage):
    class Cancelling(Progress):
        def stage(self, name, label):
            if name == stage:
                self.cancel()
            return super().stage(name, label)

    out = synthesize(study, tmp_path / "out").folder
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    for target in (out, tmp_path / "new"):
        with pytest.raises(CancelledError):
            synthesize(study, target, progress=Cancelling())
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == before
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([*FILES, "out"])


def test_bad_input_exits_2_with_file_and_place(study, tmp_path, capsys):
    (tmp_path / "homes.csv").write_text("zone,home,count\n01,castle,1\n01,NA,-2\n")
    study.save(tmp_path / "study.toml")
    assert (
        run_command("synthesize", "--study", tmp_path / "study.toml", "--out", tmp_path / "o") == 2
    )
    message = capsys.readouterr().err
    assert "homes.csv, row 2" in message
    assert "homes.csv, row 3" in message
    assert not (tmp_path / "o").exists()


def test_a_missed_control_is_printed(study, tmp_path, capsys):
    (tmp_path / "codes.csv").write_text("zone,code,count\n01,007,5\n01,None,1\n02,007,0\n")
    study = study.updated(controls=[{"file": tmp_path / f"{n}.csv"} for n in ("homes", "codes")])
    study.save(tmp_path / "study.toml")
    assert (
        run_command("synthesize", "--study", tmp_path / "study.toml", "--out", tmp_path / "o") == 0
    )
    assert "code=007" in capsys.readouterr().out


def test_resampling_loads_no_slow_library(study, tmp_path):
    study.save(tmp_path / "study.toml")
    command = ["-X", "importtime", "-m", "popsynth", "synthesize", "--study=study.toml", "--out=o"]
    done = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "numba" in loaded
    assert not loaded & {"torch", "sdv", "shap", "xgboost", "sklearn", "streamlit", "plotly"}


@pytest.mark.parametrize(
    ("case", "limits"),
    [
        ("travel", {"control_error": 0, "srmse_3": 0.052}),
        (
            "families",
            {
                "control_error": 4,
                "srmse_3": 0.062,
                "household_srmse_2": 0.054,
                "wrong_size_households": 0,
            },
        ),
        ("calm", {"control_error": 45, "wrong_size_households": 0}),
    ],
)
def test_benchmark_cases_by_the_independent_scorer(shared, tmp_path, case, limits):
    case = shared / "cases" / case
    assert run_command("synthesize", *case_flags(case), "--seed", 1, "--out", tmp_path) == 0
    figures = score(case, tmp_path)
    assert {name: figures[name] for name in limits if figures[name] > limits[name]} == {}
    assert Run.open(tmp_path).record.control_error == figures["control_error"]
