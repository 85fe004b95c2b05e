"""The job that writes a run in another program's format."""

from pathlib import Path

from pydantic import TypeAdapter

from popsynth.dashboard import jobs, tasks
from popsynth.dashboard.jobs import Job
from popsynth.errors import Problem
from popsynth.export.formats import NEEDS_SHAPES, TITLES, Format, export
from popsynth.files import discard
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.study import Study

KIND = "export"
FILES = "files"
_NOTES_FILE = "notes.json"
_NOTES = TypeAdapter(list[Problem])


def start(source: Job, kind: Format) -> Job:
    """Queue an export of a finished run with the study's present settings, in place of the last."""
    if (earlier := latest(source, kind)) and not earlier.active:
        discard(earlier.folder)
    title = f"{TITLES[kind]} export"
    return tasks.start(source.stored, KIND, title=title, run=source.id, format=kind)


def latest(source: Job, kind: Format) -> Job | None:
    return jobs.latest(source.stored, KIND, run=source.id, format=kind)


def is_outdated(job: Job, study: Study) -> bool:
    """Whether `study` would give other files."""
    kind = job.record.settings["format"]

    def used(own: Study) -> tuple[object, ...]:
        settings = {"activitysim": own.outputs.activitysim, "matsim": own.outputs.crs}
        return settings.get(kind), kind in NEEDS_SHAPES and own.geography.shapes

    return used(job.study) != used(study)


def corrected(job: Job) -> Study:
    return job.stored.study


def notes(job: Job) -> list[Problem]:
    return _NOTES.validate_json((job.output / _NOTES_FILE).read_bytes())


def run(job: Job, out: Path, progress: Progress) -> None:
    study = job.study
    found = export(
        Run.open(job.named_in("run").output),
        job.record.settings["format"],
        out / FILES,
        settings=study.outputs,
        shapes=study.geography.shapes,
        progress=progress,
    )
    (out / _NOTES_FILE).write_bytes(_NOTES.dump_json(found))
