"""Every kind of job is cancelled in each of its stages, and then started again to its end."""

import pytest

from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import QUEUE
from popsynth.dashboard.tasks import classifier, export, migration
from popsynth.dashboard.tasks import synthesize as runs
from popsynth.dashboard.tasks.scenario import Shelf
from popsynth.progress import Progress
from popsynth.study import Study
from popsynth.study.scenario import Scenario
from tests.faults.village import add_towns, contents, ended, shapes

GROWTH = Scenario(levers=[{"kind": "grow", "percent": 50}])


def run_with(**changes):
    return lambda base: runs.start(base.stored, base.study.updated(**changes))


KINDS = {
    "resample": run_with(),
    "weighting": run_with(allocation={"weights_only": True}),
    "fbs-co": run_with(method="fbs-co"),
    "autoregressive": run_with(method="autoregressive", training={"epochs": 1}),
    "ctgan": run_with(
        method="ctgan", sample={"persons_only": True}, training={"epochs": 1}, controls=[], size=9
    ),
    "scenario": lambda base: Shelf(base).start(GROWTH),
    "excel": lambda base: export.start(base, "excel"),
    "activitysim": lambda base: export.start(base, "activitysim"),
    "geojson": lambda base: export.start(base, "geojson"),
    "matsim": lambda base: export.start(base, "matsim"),
    "classifier": lambda base: classifier.start(base, "sample", "persons"),
    "migration": lambda base: migration.start(base.stored, add_towns(base.stored)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_cancelled_job_leaves_nothing_and_harms_nothing(stored, monkeypatch, kind):
    stored.update(geography={"shapes": stored.add_file("zones.geojson", shapes())})
    if kind == "classifier":  # The village is too small for one to learn from.
        rows = "\n".join(f"{age},{age % 3}" for age in range(200))
        persons = stored.add_file("more.csv", f"AGE,KIND\n{rows}".encode())
        stored.change(lambda _: Study(sample={"persons": persons}, size=400))
    base = runs.start(stored, stored.study)
    assert ended(base) == "done"
    before, stages, update = contents(base.output), [], Progress.update

    def cancel_in_each_new_stage(progress, fraction):
        # Once as the stage begins, and once more when it has done some of its work.
        if (moment := (progress.label, fraction > 0)) not in stages:
            stages.append(moment)
            QUEUE.cancel(jobs.jobs_of(stored)[0])
        update(progress, fraction)

    monkeypatch.setattr(Progress, "update", cancel_in_each_new_stage)
    job, cancelled = KINDS[kind](base), 0
    while ended(job) == "cancelled":
        cancelled += 1
        assert not [path for path in job.folder.iterdir() if path.is_dir()]
        tasks.start_again(job)
    assert job.status == "done", job.record.problems
    assert cancelled == len(stages) > 0
    assert contents(base.output) == before
