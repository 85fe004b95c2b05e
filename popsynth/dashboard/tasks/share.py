"""The job that writes a folder to hand over."""

from pathlib import Path
from typing import IO, Any

from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks import synthesize, trial
from popsynth.dashboard.workspace import Workspace
from popsynth.files import discard, move, scratch
from popsynth.progress import Progress

KIND = "share"
FILES = "files"


def start(source: Job, choices: dict[str, Any]) -> Job:
    """Queue a share of a finished run, in place of the last. `choices` are arguments of `share`."""
    if (earlier := jobs.latest(source.stored, KIND, run=source.id)) and not earlier.active:
        discard(earlier.folder)
    return tasks.start(source.stored, KIND, title="Shared folder", run=source.id, choices=choices)


def find(source: Job, choices: dict[str, Any]) -> Job | None:
    """Return the share that was made with these choices from the study as it is now, if any."""
    job = jobs.latest(source.stored, KIND, run=source.id, choices=choices)
    return job if job and (job.active or job.study == source.stored.study) else None


def run(job: Job, out: Path, progress: Progress) -> None:
    from popsynth.run import Run
    from popsynth.sharing.folder import share

    made = job.named_in("run")
    tried = trial.find(made)
    share(
        Run.open(made.output),
        out / FILES,
        **job.record.settings["choices"],
        trial=Run.open(tried.output) if tried and tried.output.exists() else None,
        now=job.study,
        progress=progress,
    )


def receive(workspace: Workspace, archive: IO[bytes], name: str) -> Job:
    """Make a new study whose one run is the shared folder in this zip."""
    from popsynth.sharing.folder import unpack

    with scratch(workspace.folder) as unpacked:
        shared = unpack(archive, name, unpacked)
        study = shared.study
        stored = workspace.create(lambda _: study)
        job = jobs.create(
            stored, synthesize.KIND, title="Shared with you", lane="quick", study=study, shared=True
        )
        move(shared.folder, job.output)
        job.update(status="done")
    return job
