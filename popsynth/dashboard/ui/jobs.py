"""A job as the planner sees it."""

from collections.abc import Callable

import streamlit as st

from popsynth.dashboard import tasks
from popsynth.dashboard.jobs import ACTIVE, QUEUE, Job
from popsynth.dashboard.ui.messages import duration, escape, guard, guarded, problems
from popsynth.progress import Progress

Live = Callable[[Job, Progress], object]
_ENDINGS = {
    "cancelled": "This job was cancelled.",
    "interrupted": "This job was interrupted when the dashboard stopped or the disk filled up.",
}


def job_status(job: Job, *, live: Live | None = None) -> bool:
    """Whether the job is done. If not, show its progress or why it stopped.

    `live` draws more under the bar at each refresh. The page reruns when the job ends.
    """
    status = job.status
    if status == "done":
        return True
    if status in ACTIVE:
        _watch(job, live)
        return False
    if status in _ENDINGS:
        st.info(_ENDINGS[status], icon=":material/stop_circle:")
    problems(job.record.problems)
    st.button(
        "Start again",
        f"again-{job.id}",
        on_click=guarded(lambda: tasks.start_corrected(job)),
        icon=":material/replay:",
    )
    return False


@st.fragment(run_every=0.5)
def _watch(job: Job, live: Live | None) -> None:
    if not job.exists or not job.active:
        st.rerun()
    progress = QUEUE.progress(job)
    if progress is None:
        st.info("Another copy of the dashboard is working on this job.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        st.progress(progress.fraction, _stage(job, progress))
        if st.button("Cancel", f"cancel-{job.id}", icon=":material/close:"):
            with guard():
                QUEUE.cancel(job)
            st.rerun()
    if live:
        live(job, progress)


@st.fragment(run_every=2)
def runs_in_brief(runs: list[Job]) -> None:
    """A line a run, for the sidebar. It leaves the page alone, where the planner may be typing."""
    for job in filter(lambda job: job.exists, runs):
        title = escape(job.record.title)
        if progress := QUEUE.progress(job):
            st.progress(progress.fraction, f":small[{title}]")
        else:
            st.caption(f"{title}: {job.status}")


def _stage(job: Job, progress: Progress) -> str:
    if job.record.status == "queued":
        return "Waiting for an earlier job to finish"
    left = progress.seconds_left
    return escape(progress.label) + ("" if left is None else f" · about {duration(left)} left")
