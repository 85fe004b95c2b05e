"""Survey records stay on disk only while something needs them."""

import pytest

from popsynth.dashboard import jobs
from popsynth.dashboard.jobs import QUEUE
from popsynth.dashboard.tasks import synthesize as runs
from popsynth.errors import InputError
from tests.faults.village import FILES, contents, ended, exit_code

SURVEY = FILES["persons.csv"].encode()


def holds(stored, content):
    return content in contents(stored.folder).values()


def test_a_replaced_survey_goes_at_once(stored):
    stored.update(sample={"persons": stored.add_file("é new.csv", b"AGE\n1\n")})
    assert not holds(stored, SURVEY)
    assert all(file.exists() for file in stored.study.files)


def test_a_removed_survey_goes_with_its_last_run(stored):
    made = [runs.start(stored, stored.study.updated(seed=seed)) for seed in range(2)]
    stored.update(sample={"persons": None})
    assert [ended(job) for job in made] == ["done", "done"]
    QUEUE.delete(made[0])
    assert made[1].study.sample.persons.exists()
    QUEUE.delete(made[1])
    assert not holds(stored, SURVEY)


def test_a_model_goes_with_the_last_run_that_used_it(stored):
    made = []
    for seed, training_seed in enumerate((1, 1, 2)):  # The second run reuses the first one's model.
        training = {"epochs": 1, "seed": training_seed}
        study = stored.study.updated(method="autoregressive", seed=seed, training=training)
        made.append(runs.start(stored, study))
        assert ended(made[-1]) == "done"
    left = []
    for job in made:
        left.append(len(list(stored.models.iterdir())))
        QUEUE.delete(job)
    assert (left, list(stored.models.iterdir())) == ([2, 2, 1], [])


def test_a_model_stays_for_a_training_that_can_be_started_again(stored):
    (model := stored.models / "0123").mkdir(parents=True)
    cut_off, other = (
        jobs.create(stored, runs.KIND, title="", lane=lane, study=stored.study)
        for lane in ("slow", "quick")
    )
    QUEUE.delete(other)
    assert model.exists()
    QUEUE.delete(cut_off)
    assert not model.exists()


def test_a_file_that_only_a_jobs_settings_name_stays(stored):
    table = stored.add_file("towns.csv", b"town\n")
    name = str(table.relative_to(stored.folder))
    jobs.create(stored, "migration", title="", lane="slow", study=stored.study, table=name)
    stored.update(controls=[])
    assert table.exists()


def test_a_refused_upload_is_not_kept(stored):
    with pytest.raises(InputError), stored.receiving():
        stored.update(sample={"unknown": stored.add_file("wrong.csv", b"secret")})
    assert not holds(stored, b"secret")
    assert holds(stored, SURVEY)


def test_the_command_line_shares_a_study_and_its_run_with_the_dashboard(stored, tmp_path):
    job = runs.start(stored, stored.study)
    study, out = stored.folder / "study.toml", tmp_path / "out"
    assert exit_code("synthesize", "--study", study, "--models", stored.models, "--out", out) == 0
    assert ended(job) == "done"
    assert exit_code("export", job.output, "excel", "--out", tmp_path / "excel") == 0
    stored.delete()
    assert exit_code("export", out, "excel", "--out", out) == 0
