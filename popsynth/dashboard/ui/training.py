"""The training settings on the Synthesize page, and the view of a model while it trains."""

import streamlit as st

from popsynth.dashboard import tasks
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.ui.messages import escape, guarded
from popsynth.dashboard.ui.widgets import chart, pick
from popsynth.generators.base import GpuError, GpuMemoryError
from popsynth.plots import training as plots
from popsynth.progress import Progress
from popsynth.study import Study
from popsynth.study.sections import MAX_EPOCHS
from popsynth.study.study import STUDY_FILE

MAX_SEED = 2**31 - 1
_PRESETS = {"quick": "Quick look", "default": "Recommended", "paper": "As in the paper"}
_DEVICES = {"auto": "GPU if there is one", "cpu": "CPU", "cuda": "GPU (CUDA)"}


def preset(study: Study, *, key: str) -> Study:
    hint = "The papers' settings are for comparison: they take longer and fit less well."
    chosen = pick("Training", study.training.preset, _PRESETS, key=f"preset-{key}", help=hint)
    epochs = study.training.epochs if chosen == study.training.preset else None
    return study.updated(training={"preset": chosen, "epochs": epochs})


def epochs_and_device(study: Study, *, key: str) -> Study:
    # Streamlit lets a box be cleared only if its default is None, so the session holds the number.
    box = f"epochs-{study.training.preset}-{key}"
    st.session_state.setdefault(box, study.training.epochs)
    with st.container(horizontal=True):
        epochs = st.number_input(
            "Epochs",
            1,
            MAX_EPOCHS,
            None,
            key=box,
            placeholder="Chosen for you",
            help="An epoch is one pass over the sample.",
        )
        device = pick("Device", study.training.device, _DEVICES, key=f"device-{key}")
        seed = st.number_input(
            "Training seed",
            0,
            max(MAX_SEED, study.training.seed),
            study.training.seed,
            key=f"training-seed-{key}",
            help="Another training seed trains another model. The other seed only draws from it.",
        )
    return study.updated(training={"epochs": epochs, "device": device, "seed": seed})


def live_training(job: Job, progress: Progress) -> None:
    """Show the curves so far, the device and a button to stop early, for `ui.job_status`."""
    if not (curves := list(progress.curves)):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            f"Epoch {curves[-1]['epoch']:,.0f} · on the {escape(device_name(progress.device))}"
        )
        if "train" not in progress.seconds:
            st.button(
                "Stop now and use this model",
                f"stop-{job.id}",
                on_click=progress.stop_early,
                disabled=progress.stopping_early,
                icon=":material/stop:",
            )
    if (why := progress.why_cpu) and why.remedy:
        st.caption(escape(why))
    training_curves(curves, key=job.id)


def device_name(device: str) -> str:
    return "CPU" if device == "cpu" else f"GPU ({device})"


def training_curves(curves: plots.Curves, *, key: str) -> None:
    drawn = {"losses": plots.losses(curves), "held-out": plots.held_out_fit(curves)}
    if figures := {name: figure for name, figure in drawn.items() if figure is not None}:
        for column, (name, figure) in zip(st.columns(len(figures)), figures.items(), strict=True):
            with column:
                chart(figure, key=f"{name}-{key}")


def offer_cpu(job: Job) -> None:
    """Offer to run the study on the CPU, if the job failed on the GPU."""

    def start_on_cpu() -> None:
        job.study.updated(training={"device": "cpu"}).save(job.folder / STUDY_FILE)
        tasks.start_again(job)

    if job.status == "failed" and job.record.error in (GpuError.__name__, GpuMemoryError.__name__):
        label = "Train on the CPU instead"
        st.button(label, f"cpu-{job.id}", on_click=guarded(start_on_cpu), type="primary")
