"""A population that someone else shared: opening it on Home, and its owner's checks."""

from typing import TYPE_CHECKING

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui.state import workspace

if TYPE_CHECKING:
    from popsynth.run import Run


def received_upload() -> None:
    with st.container(key="upload-shared"):
        dropped = st.file_uploader("A zip of the folder that someone shared with you", "zip")
    if dropped:
        from popsynth.dashboard.tasks.share import receive

        with ui.guard(stop=False):
            with st.spinner("Reading the zip"):
                job = receive(workspace(), dropped, dropped.name)
            ui.open_study(job.stored)
            ui.switch_to("Results", run=job)


def owners_checks(run: "Run") -> None:
    from popsynth.run.record import REPORT_FILE
    from popsynth.sharing.folder import RISK_FILE

    text = "Checks need the survey, which stayed with its owner. These are the ones that they made."
    run.require_files()
    with ui.empty_state("This population was shared with you", text, icon="folder_shared"):
        for label, name in (("Report", REPORT_FILE), ("Risk sheet", RISK_FILE)):
            ui.download(label, (run.folder / name).read_bytes, f"{run.study.name} {name}")
