"""A study's runs on the Synthesize page: those under way, and the earlier ones."""

from functools import partial

import streamlit as st

from popsynth.dashboard import jobs, ui
from popsynth.dashboard.jobs import QUEUE, Job
from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.ui import training
from popsynth.dashboard.ui.frame import WATCH, follow_link
from popsynth.dashboard.ui.messages import duration, moment
from popsynth.dashboard.ui.widgets import delete_button, recent, rename_button
from popsynth.dashboard.workspace import StoredStudy


def watch(job: Job) -> None:
    """Follow a run, and open its results when it is done. The address keeps that over a reload."""
    st.query_params.from_dict({"study": job.stored.id, WATCH: job.id})
    st.session_state[WATCH] = job.id


def split(stored: StoredStudy) -> tuple[list[Job], list[Job]]:
    """The runs that are waiting or working, with the newest if it stopped short; and the rest."""
    found = jobs.jobs_of(stored, synthesize.KIND)
    current = [job for job in found if job.active or (job == found[0] and job.status != "done")]
    return current[::-1], [job for job in found if job not in current]


def under_way(stored: StoredStudy, current: list[Job]) -> None:
    watched = jobs.find(stored, st.query_params.get(WATCH, ""))
    if watched and watched.status != "done":
        st.session_state[WATCH] = watched.id
    # Only once, or the browser's Back would lead straight to the results again.
    elif watched and st.session_state.get(WATCH) == watched.id:
        follow_link("Results", run=watched)
    with st.container():
        for job in current:
            card(job)


def card(job: Job) -> None:
    """Draw a run's card, with its progress or why it stopped. The page reruns once it is done."""
    with st.container(border=True, key=f"job-{job.id}"):
        is_done = job.status == "done"
        _heading(job)
        if is_done:
            return
        if ui.job_status(job, live=training.live_training):
            st.rerun()
        training.offer_cpu(job)


def earlier(others: list[Job]) -> None:
    if others:
        st.subheader("Earlier runs", anchor=False)
    recent(others, card)


def _heading(job: Job) -> None:
    record, done = job.record, job.status == "done"
    took = f" · took {duration(record.seconds)}" if done else ""
    title = ui.escape(record.title)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**{title}**  \n:gray[:small[{moment(record.created)}{took}]]", width="stretch"
        )
        if not job.active:
            rename_button(record.title, lambda new: job.update(title=new), key=job.id)
            delete_button(
                f"Delete {title}, with its saved scenarios and its exports?",
                partial(_delete, job),
                key=job.id,
            )
        if done and st.button("Open", f"open-{job.id}", icon=":material/arrow_forward:"):
            ui.switch_to("Results", run=job)


def _delete(job: Job) -> None:
    QUEUE.delete(job)
    if st.query_params.get("run") == job.id:
        del st.query_params["run"]
