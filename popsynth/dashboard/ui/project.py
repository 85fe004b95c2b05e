"""Reading an uploaded PopulationSim project, and changing some zones of an earlier run."""

from pathlib import Path
from typing import Any

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.ui.messages import counted
from popsynth.dashboard.ui.state import numbered_populations, review_of
from popsynth.dashboard.workspace import StoredStudy, safe_name
from popsynth.files import scratch
from popsynth.study import Study
from popsynth.study.sections import RepopulateSettings

_MODES = {"replace": "Make the zones again", "add": "Add households to them"}
_MODE_HINTS = (
    "The study's controls describe everyone in those zones.",
    "The study's controls describe only those who join.",
)


def repopulate_form(stored: StoredStudy, *, expanded: bool = False) -> None:
    """Start a run that changes some zones of a finished one and keeps all other households."""
    bases = {title: job for job, title in numbered_populations(stored).items()}
    if not bases:
        return
    with st.expander(
        "Change some zones of an earlier run", expanded, icon=":material/edit_location_alt:"
    ):
        st.caption("Every other household stays as it is, and keeps its id.")
        base = bases[st.selectbox("Start from", list(bases))]
        own, project = st.tabs(["With this study's controls", "With a PopulationSim project"])
        with own, ui.guard(stop=False):
            _choose_zones(stored, base)
        with project, ui.guard(stop=False):
            with st.container(key="upload-repopulation"):
                dropped = st.file_uploader("A zip of a project that has repop steps", "zip")
            if dropped:
                with stored.receiving():
                    study = read_dropped_project(dropped, stored.inputs, ui.open_run(base).study)
                    _start(stored, study, base, study.name)


def _choose_zones(stored: StoredStudy, base: Job) -> None:
    study = stored.study
    inputs = review_of(study).inputs
    if inputs is None or not inputs.geography.levels:
        st.caption("First give a table of those zones on Controls, and settle any problem there.")
        ui.link("Controls", "Go to Controls")
        return
    saved = study.repopulate or RepopulateSettings()
    left, right = st.columns([1, 2])
    level = left.selectbox("Level", inputs.geography.levels)
    labels = list(inputs.geography.zones[level].cat.categories)
    zones = right.multiselect("Zones to change", labels, placeholder="Choose zones")
    mode = st.radio(
        "What to do",
        list(_MODES),
        list(_MODES).index(saved.mode),
        _MODES.__getitem__,
        captions=_MODE_HINTS,
        horizontal=True,
    )
    if st.button("Change these zones", icon=":material/play_arrow:", disabled=not zones):
        study = study.updated(repopulate={"mode": mode, "zones": {level: zones}})
        _start(stored, study, base, f"{counted(len(zones), 'zone')} changed")


def _start(stored: StoredStudy, study: Study, base: Job, title: str) -> None:
    ui.switch_to("Results", run=synthesize.start(stored, study, title=title, base=base.id))


def read_dropped_project(dropped: Any, into: Path, base: Study | None = None) -> Study:
    from popsynth.populationsim.project import read_project

    with scratch(into) as folder:
        archive = folder / safe_name(dropped.name)
        archive.write_bytes(dropped.getvalue())
        return read_project(archive, into, base=base)
