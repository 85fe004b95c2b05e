"""The parts of the home page."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from popsynth.dashboard import jobs, ui
from popsynth.dashboard.jobs import QUEUE
from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.ui import workshop
from popsynth.dashboard.ui.importing import import_form
from popsynth.dashboard.ui.messages import counted, moment
from popsynth.dashboard.ui.project import read_dropped_project
from popsynth.dashboard.ui.received import received_upload
from popsynth.dashboard.ui.state import workspace
from popsynth.dashboard.ui.widgets import delete_button, recent, rename_button
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError
from popsynth.files import ASSETS
from popsynth.study import Study

_STEPS = {
    "Make a population": "Upload a survey and census tables by zone. A run often takes seconds.",
    "Check it": "Get a grade, what to do about it, and the risk to your respondents.",
    "Ask it": "Count any kind of people in any zone, with a map and intervals.",
    "Look ahead": "Try scenarios, project each zone to 2040, and hand the result over.",
}


def welcome() -> None:
    with st.container(key="welcome"):
        words, picture = st.columns([9, 4], vertical_alignment="center", gap="medium")
    picture.image(str(ASSETS / "town.svg"), width="stretch")
    with words:
        st.title("From a survey to everyone in town", anchor=False)
        st.markdown(
            "popsynth turns a survey sample and zonal totals into a **synthetic population**: a "
            "row for every household and person, matching each zone, ready for a travel model. "
            f"Your files stay on {'the host’s' if workshop.is_open() else 'this'} computer."
        )
        with st.container(horizontal=True):
            demo = st.button("Open the demo", type="primary", icon=":material/play_arrow:")
            fresh = st.button("Start a new study", icon=":material/add:")
            templates_button()
        st.caption("The demo is a simulated town of 90 zones, with everything already filled in.")
    if demo:
        ui.open_study(_demo())
        ui.switch_to("Synthesize")
    if fresh:
        st.query_params.clear()
        ui.switch_to("Sample")


def steps() -> None:
    for number, (column, title) in enumerate(zip(st.columns(4, border=True), _STEPS, strict=True)):
        column.markdown(f":blue-badge[{number + 1}] **{title}**  \n:gray[{_STEPS[title]}]")


def recent_studies() -> None:
    studies = workspace().studies()
    if not studies:
        st.markdown(":gray[None yet. Studies and their runs are saved here as you work.]")
    recent(studies, _study_row)


def open_from_zip() -> None:
    with st.expander("Open a study bundle", icon=":material/folder_zip:"):
        _study_upload("A zip saved from the Results page", _read_bundle, key="bundle")
    with st.expander("Open a PopulationSim project", icon=":material/drive_folder_upload:"):
        label = "A zip of the folder that holds configs and data"
        _study_upload(label, read_dropped_project, key="project")
    with st.expander("Import an existing population", icon=":material/input:"):
        import_form()
    with st.expander("Open a shared population", icon=":material/folder_shared:"):
        received_upload()


def templates_button() -> None:
    def make() -> bytes:
        from popsynth.demo.town import templates

        return templates()

    hint = "The simulated town's files: a survey, controls, a crosswalk and zone shapes."
    ui.download("Templates", make, "popsynth-templates.zip", help=hint)


def _study_upload(label: str, read: Callable[[Any, Path], Study], *, key: str) -> None:
    """A drop zone for a zip that becomes a new study."""
    with st.container(key=f"upload-{key}"):
        dropped = st.file_uploader(label, "zip")
    if dropped:
        with ui.guard(stop=False):
            with st.spinner("Reading the zip"):
                stored = workspace().create(partial(read, dropped))
            ui.open_study(stored)
            ui.switch_to("Synthesize")


def _read_bundle(dropped: Any, into: Path) -> Study:
    from popsynth.export.downloads import open_bundle

    return open_bundle(dropped, dropped.name, into)


def _demo() -> StoredStudy:
    """A demo that has not been changed is opened again, so that copies do not pile up."""
    from popsynth.demo.town import demo_study, write_demo

    for stored in workspace().studies():
        if _readable(stored) == demo_study(stored.inputs):
            return stored
    return workspace().create(write_demo)


def _readable(stored: StoredStudy) -> Study | None:
    try:
        return stored.study
    except InputError:
        return None


def _study_row(stored: StoredStudy) -> None:
    study, runs = _readable(stored), synthesize.finished(stored)
    name = study.name if study else "A study that cannot be read"
    busy = " :blue-badge[Working]" if any(job.active for job in jobs.jobs_of(stored)) else ""
    with st.container(
        border=True, horizontal=True, vertical_alignment="center", key=f"study-{stored.id}"
    ):
        about = f"{counted(len(runs), 'run')} · changed {moment(stored.changed)}"
        st.markdown(f"**{ui.escape(name)}**{busy}  \n:gray[:small[{about}]]", width="stretch")
        if study:
            rename_button(name, lambda new: stored.update(name=new), key=stored.id)
        delete_button(
            f"Delete {ui.escape(name)}, with its uploads and {counted(len(runs), 'run')}?",
            lambda: _delete(stored),
            key=stored.id,
        )
        if st.button("Open", f"open-{stored.id}", icon=":material/arrow_forward:"):
            st.query_params.clear()
            ui.open_study(stored)
            ui.switch_to(_where_it_was_left(stored))


def _where_it_was_left(stored: StoredStudy) -> str:
    newest = next(iter(jobs.jobs_of(stored)), None)
    if newest is None:
        return "Sample"
    if newest.record.kind == "migration":
        return "Migration"
    unfinished = newest.record.kind == synthesize.KIND and newest.status != "done"
    return "Synthesize" if unfinished else "Results"


def _delete(stored: StoredStudy) -> None:
    QUEUE.delete_study(stored)
    if st.query_params.get("study") == stored.id:
        st.query_params.clear()
