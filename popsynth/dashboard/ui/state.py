"""Which study and run a tab is looking at. The ids are in its address, so a reload keeps them."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import streamlit as st
from pydantic import BaseModel

from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.ui import workshop
from popsynth.dashboard.workspace import StoredStudy, Workspace
from popsynth.errors import InputError
from popsynth.study import Study

if TYPE_CHECKING:
    from popsynth.core.inputs import Inputs
    from popsynth.inputs import Review
    from popsynth.run import Run

Settings = TypeVar("Settings", bound=BaseModel)
Result = TypeVar("Result")
_OF_RUN = (
    "method",
    "seed",
    "output_format",
    "training",
    "rules",
    "outputs",
    "references",
    "questions",
)


def workspace() -> Workspace:
    return Workspace(workshop.owner())


def current_study() -> StoredStudy | None:
    return workspace().find(st.query_params.get("study", ""))


def open_study(stored: StoredStudy | None = None) -> StoredStudy:
    """Point this tab at a study: the given one, else the one it has, else a new one."""
    stored = stored or current_study() or workspace().create()
    if st.query_params.get("study") != stored.id:
        st.query_params.from_dict({"study": stored.id})
    return stored


def save_changes(stored: StoredStudy, shown: Study, chosen: Study) -> None:
    """Save the sections that the widgets changed, if any, and draw the page again."""
    if changes := {name: new for name, new in chosen if new != getattr(shown, name)}:
        stored.change(lambda study: study.model_copy(update=changes))
        st.rerun()


def current_run() -> Job | None:
    """The job of the finished run in the address, or else of the newest that is no scenario."""
    stored = current_study()
    runs = synthesize.finished(stored) if stored else []
    chosen = [job for job in runs if job.id == st.query_params.get("run")]
    plain = [job for job in runs if "scenario" not in job.record.settings]
    return next(iter(chosen or plain or runs), None)


def numbered_runs(stored: StoredStudy) -> dict[Job, str]:
    """The finished runs, newest first, with a number that tells equal titles apart."""
    runs = synthesize.finished(stored)
    return {job: f"{len(runs) - at}. {job.record.title}" for at, job in enumerate(runs)}


def numbered_populations(stored: StoredStudy) -> dict[Job, str]:
    """`numbered_runs` without those that only weighted the survey."""
    runs = numbered_runs(stored).items()
    return {job: title for job, title in runs if not job.study.allocation.weights_only}


def run_name(job: Job) -> str:
    """A name for a run's downloads, such as `Ashby run 3`."""
    number = numbered_runs(job.stored).get(job, "").partition(".")[0]
    return f"{job.stored.study.name} run {number}".strip()


def open_run(job: Job) -> "Run":
    """A finished run, kept in memory between pages."""
    return _open_run(job.output)


def cached(read: Callable[[Settings], Result], settings: Settings) -> Result:
    """`read(settings)`, or its `InputError`, remembered.

    The key is the settings and the name of `read`, which therefore cannot be a lambda. The files
    need no part in it: a stored file never changes under its path.
    """
    key = f"{read.__module__}.{read.__qualname__}{settings.model_dump_json(exclude={'name'})}"
    outcome = _outcome(key, lambda: read(settings))
    if isinstance(outcome, InputError):
        raise InputError(*outcome.problems)
    return cast(Result, outcome)


def review_of(study: Study) -> "Review":
    """The study's inputs as understood, read once whatever is then chosen about the run."""
    from popsynth.inputs import review

    return cached(review, study.model_copy(update={key: getattr(Study(), key) for key in _OF_RUN}))


def inputs_of(study: Study) -> "Inputs":
    return review_of(study).required()


@st.cache_resource(max_entries=workshop.for_everyone(4), show_spinner="Opening the run")
def _open_run(folder: Path) -> "Run":
    from popsynth.run import Run

    return Run.open(folder)


@st.cache_resource(
    max_entries=workshop.for_everyone(12), ttl="1h", show_spinner="Reading the files"
)
def _outcome(key: str, _read: Callable[[], Any]) -> Any:
    try:
        return _read()
    except InputError as error:
        return InputError(*error.problems)
