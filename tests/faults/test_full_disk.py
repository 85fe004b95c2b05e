"""A full disk, simulated by a limit on the size of any file that this process writes."""

import gzip
import resource
from contextlib import contextmanager

import pytest

from popsynth.dashboard import tasks
from popsynth.dashboard.tasks import synthesize as runs
from popsynth.errors import explain
from popsynth.pipeline import synthesize
from tests.faults.village import FILES, contents, ended, exit_code, shapes

FULL = "The disk is full"


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.dont_write_bytecode", True)  # Python would keep a cut-off .pyc.
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "command",
    [
        "synthesize --study village/study.toml --out out",
        "synthesize --persons village/persons.csv --size 20000 --out out",
        "synthesize --persons persons.csv.gz --size 20000 --format parquet --out out",
        "synthesize --study village/study.toml --method autoregressive --epochs 1 --out out",
        "export run activitysim --out out --overwrite",
        "export run matsim --shapes zones.geojson --out out --overwrite",
        "export run geojson --shapes zones.geojson --out out --overwrite",
        "export run excel --out out --overwrite",
        "report run",
    ],
)
@pytest.mark.filterwarnings("ignore:Exception ignored in. <function ZipFile")  # xlsxwriter's
def test_a_command_says_so_and_keeps_its_earlier_result(
    study, tmp_path, monkeypatch, capsys, command
):
    monkeypatch.chdir(tmp_path)
    synthesize(study, "run")
    (tmp_path / "persons.csv.gz").write_bytes(gzip.compress(FILES["persons.csv"].encode()))
    (tmp_path / "zones.geojson").write_bytes(shapes())
    assert exit_code(*command.split()) == 0
    before = contents(tmp_path)
    written = contents(tmp_path / "out") or {"": before["run/report.html"]}
    sizes = sorted(map(len, written.values()))
    for size in {0, sizes[len(sizes) // 2] // 2, *(size * 9 // 10 for size in sizes[-3:])}:
        capsys.readouterr()
        with room_for(size):
            code = exit_code(*command.split())
        assert (code, capsys.readouterr().err[: len(FULL)]) == (1, FULL), size
        assert contents(tmp_path) == before


def test_a_job_says_so_and_starts_again_when_there_is_room(stored):
    assert ended(runs.start(stored, stored.study)) == "done"
    with room_for(1500):
        job = runs.start(stored, stored.study)
        assert ended(job) == "failed"
    assert FULL in job.record.problems[0].cause
    with room_for(0), pytest.raises(OSError, match="too large"):
        tasks.start_again(job)
    tasks.start_again(job)
    assert ended(job) == "done"


def test_a_study_stays_as_it_was_and_can_be_deleted_to_make_room(stored):
    stored.update()
    before = contents(stored.folder)
    for write in (
        lambda: stored.update(name="Another"),
        lambda: stored.add_file("more.csv", b"AGE\n1\n"),
        lambda: runs.start(stored, stored.study),
    ):
        with room_for(0), pytest.raises(OSError, match="too large") as raised:
            write()
        assert FULL in explain(raised.value)[0].cause
    assert contents(stored.folder) == before
    with room_for(0):
        stored.delete()
    assert not list(stored.folder.parent.iterdir())
