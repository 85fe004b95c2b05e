"""The Results page's way to hand a population over, and its question about copied records."""

import numpy as np
import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks import share, trial
from popsynth.dashboard.ui.downloads import folder_download
from popsynth.dashboard.ui.state import run_name
from popsynth.dashboard.ui.validation import disclosure
from popsynth.run import Run
from popsynth.sharing.coarsening import Coarsening, starts_in
from popsynth.sharing.risk import risk_of
from popsynth.sharing.screening import screening_notes
from popsynth.validation.disclosure.exposure import why_unmeasurable
from popsynth.validation.disclosure.risk import NO_GUARANTEE

_MAX_CATEGORIES = 200


def may_leave(run: Run) -> bool:
    """Whether to show the downloads. For confidential records, the planner has to agree first."""
    if not run.copies_records:
        return True
    made = Job.of(run)
    what = "The weights carry the survey's own ids, and are not made to be passed on."
    if run.has_population:
        what = screening_notes(run)[0].cause
    with st.container(border=True):
        st.markdown(f":orange[:material/lock:] **{what}**")
        agreed = st.checkbox(
            "Show the downloads. I will keep the files as safe as the survey itself.",
            key=f"copies-{made.stored.id}",
            persist_state="session",
        )
        if run.has_population and run.has_survey:
            with st.container(horizontal=True, vertical_alignment="center"):
                if st.button("Make new people instead", icon=":material/auto_awesome:"):
                    made.stored.update(method="autoregressive")
                    ui.switch_to("Synthesize")
                st.caption(
                    "A generative method learns from the survey and copies nobody on purpose. If "
                    "the survey is public, say so on the Sample page and run again."
                )
    return agreed


def panel(run: Run) -> None:
    made = Job.of(run)
    with st.container(border=True, key="sharing"), ui.guard(stop=False):
        st.markdown(
            "**For someone else**  \n:gray[A folder with the population, a data dictionary, the "
            "fit, the report and the risk sheet. They can explore it and export it.]"
        )
        opened, reason = f"share-{made.id}", why_unmeasurable(run)
        if not st.session_state.get(opened):
            if st.button("Share this population", icon=":material/share:"):
                st.session_state[opened] = True
                if not (reason or disclosure.trial_for(run)):
                    trial.start(made)
                st.rerun()
            return
        coarsening = _coarsening(run)
        choices = coarsening.model_dump() | {"allow_copies": run.copies_records}
        if reason:
            st.caption(f"Disclosure risk cannot be measured. {reason}")
        elif tried := disclosure.trial_for(run):
            with st.columns(2)[0]:
                kept = [name for name in run.pool.attributes if name not in coarsening.drop]
                choices["sensitive"] = sensitive = disclosure.choose_sensitive(run, kept)
            before, after = (disclosure.measures(run, tried, own) for own in (None, coarsening))
            risk = risk_of(run, after, sensitive)
            disclosure.alert(risk)
            disclosure.table(risk, None if after is before else risk_of(run, before, sensitive))
            st.caption(NO_GUARANTEE)
        else:
            st.caption(
                "To measure the risk, the population is made again without some respondents."
            )
            disclosure.measure_button(made, "Measure the risk")
            if (job := trial.find(made)) and job.active:
                return
        _folder(made, choices)


def _coarsening(run: Run) -> Coarsening:
    schema, key = run.pool.schema, run.folder.parent.name
    left, middle, right = st.columns(3)
    drop = left.multiselect(
        "Leave out",
        [*run.geography.levels, *schema],
        key=f"drop-{key}",
        placeholder="Levels or attributes",
        wrap=True,
    )
    numeric = [name for name, own in schema.items() if np.isfinite(own.numbers).any()]
    bands = {}
    for name in middle.multiselect("Put into bands", numeric, key=f"bands-{key}", wrap=True):
        label = f"Bands of {ui.escape(name)} start at"
        if text := middle.text_input(
            label, key=f"bands-{key}-{name}", placeholder="Such as 18, 65"
        ):
            bands[name] = text
    few = [name for name, own in schema.items() if 2 < len(own.categories) <= _MAX_CATEGORIES]
    merge = {}
    for name in right.multiselect("Merge categories of", few, key=f"merge-{key}", wrap=True):
        own, label = schema[name], ui.escape(name)
        olds = right.multiselect(
            f"These of {label}",
            own.categories,
            None,
            own.label_of,
            f"merge-{key}-{name}",
            wrap=True,
        )
        new = right.text_input("Become", "other", key=f"merged-{key}-{name}").strip()
        if olds and new:
            merge[name] = {new: olds}
    # Read last, since a widget that an error keeps from being drawn forgets its value.
    starts = {name: starts_in(text) for name, text in bands.items()}
    return Coarsening(drop=drop, bands=starts, merge=merge).fitted_to(run)


def _folder(made: Job, choices: dict[str, object]) -> None:
    if (job := share.find(made, choices)) is None:
        if st.button("Make the shared folder", type="primary", icon=":material/build:"):
            share.start(made, choices)
            st.rerun()
    elif ui.job_status(job):
        name = f"{run_name(made)} shared"
        folder_download("Download the shared folder", job.output / share.FILES, name)
        st.caption("The receiver opens the zip on Home, or unpacks it for any other program.")
