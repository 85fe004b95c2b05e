"""Training as the planner sees it: its settings, and a model while it learns."""

import streamlit as st

from popsynth import tasks
from popsynth.generators.base import GpuMemoryError
from popsynth.generators.methods import method_named
from popsynth.jobs import Job
from popsynth.plots import training as plots
from popsynth.progress import Progress
from popsynth.study import Study
from popsynth.study.study import STUDY_FILE
from popsynth.study.training import MOST_EPOCHS
from popsynth.ui.messages import escape
from popsynth.ui.widgets import chart

_PRESETS = {"quick": "Quick look", "default": "Recommended", "paper": "As in the paper"}
_DEVICES = {"auto": "GPU if there is one", "cpu": "CPU", "cuda": "GPU (CUDA)"}


def training_settings(study: Study, *, key: str) -> Study:
    """The study as the planner set it. Nothing is drawn for a method that trains no model."""
    method, settings = method_named(study.method), study.training
    if method.generator is None:
        return study
    if method.licence:
        st.info(escape(method.licence), icon=":material/gavel:")
    left, middle, right = st.columns(3)
    preset = left.selectbox(
        "Training",
        list(_PRESETS),
        list(_PRESETS).index(settings.preset),
        _PRESETS.__getitem__,
        key=f"preset-{key}",
        help="The papers' settings are for comparison: they take longer and fit less well.",
    )
    epochs = middle.number_input(
        "Epochs",
        1,
        MOST_EPOCHS,
        settings.epochs,
        key=f"epochs-{key}",
        placeholder="Chosen for you",
        help="An epoch is one pass over the sample.",
    )
    device = right.selectbox(
        "Device",
        list(_DEVICES),
        list(_DEVICES).index(settings.device),
        _DEVICES.__getitem__,
        key=f"device-{key}",
    )
    return study.updated(training={"preset": preset, "epochs": epochs, "device": device})


def live_training(job: Job, progress: Progress) -> None:
    """For `ui.job_status`: the curves so far, the device, and a way to stop early."""
    if not (curves := list(progress.curves)):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"Epoch {curves[-1]['epoch']:,.0f} · device: {escape(progress.device)}")
        if "train" not in progress.seconds:
            st.button(
                "Stop now and use this model",
                f"stop-{job.id}",
                on_click=progress.stop_early,
                disabled=progress.stopping_early,
                icon=":material/stop:",
            )
    training_curves(curves, key=job.id)


def training_curves(curves: plots.Curves, *, key: str) -> None:
    drawn = {"losses": plots.losses(curves), "held-out": plots.held_out_fit(curves)}
    if figures := {name: figure for name, figure in drawn.items() if figure is not None}:
        for column, (name, figure) in zip(st.columns(len(figures)), figures.items(), strict=True):
            with column:
                chart(figure, key=f"{name}-{key}")


def offer_cpu(job: Job) -> None:
    """After a job that ran out of GPU memory, a button that runs its study on the CPU."""
    if job.status != "failed" or job.record.error != GpuMemoryError.__name__:
        return
    if st.button("Train on the CPU instead", f"cpu-{job.id}", type="primary"):
        job.study.updated(training={"device": "cpu"}).save(job.folder / STUDY_FILE)
        tasks.start_again(job)
        st.rerun()
