"""Disclosure risk on the pages: Validate's view, and what Results and the report take from it."""

from pathlib import Path
from typing import Any

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks import trial
from popsynth.dashboard.ui.state import run_name
from popsynth.dashboard.ui.validation import parts
from popsynth.errors import Problem
from popsynth.export.report import risk_html
from popsynth.plots.disclosure import beside_chance
from popsynth.run import Run
from popsynth.sharing.coarsening import Coarsening
from popsynth.sharing.risk import measures_of, risk_of, risk_or_reason
from popsynth.validation.disclosure import Measures, Risk
from popsynth.validation.disclosure.exposure import why_unmeasurable
from popsynth.validation.disclosure.risk import (
    COPIES,
    NO_GUARANTEE,
    in_tenths,
    is_copied,
    usual_known,
    usual_sensitive,
)

_ALERTS = {"none": (st.success, "check_circle"), "some": (st.warning, "warning")}
_HOW = (
    "The population is made again without a fifth of the survey, which takes about as long as the "
    "run did. What it seems to tell about those respondents is what chance alone gives."
)


def view(run: Run) -> None:
    made = Job.of(run)
    if reason := why_unmeasurable(run):
        st.info(reason, icon=":material/info:")
        return
    if (tried := trial_for(run)) is None:
        if is_copied(run):
            st.error(COPIES, icon=":material/error:")
        st.markdown(_HOW)
        measure_button(made, "Measure the risk", type="primary")
        return
    answer, picture = st.container(), st.container()
    names, (left, right) = run.pool.attributes, st.columns([1, 2])
    with left:
        sensitive = choose_sensitive(run, names)
    others = [name for name in names if name != sensitive]
    usual = [name for name in usual_known(run.pool) if name in others]
    known = right.multiselect("Known, beside the place", others, usual, wrap=True)
    risk = risk_of(run, measures(run, tried), sensitive, known)
    with answer:
        alert(risk)
    with picture:
        ui.chart(beside_chance(risk), key="risk")
    table(risk)
    st.caption(f"{risk.method} {NO_GUARANTEE}")
    ui.download(
        "Risk sheet",
        lambda: risk_html(run, risk, name=made.stored.study.name),
        f"{run_name(made)} risk.html",
        help="One page for a data officer to print and sign.",
    )
    parts.reading_aids(risk.aids)


def choose_sensitive(run: Run, names: list[str]) -> str:
    """The choice is kept for the run's report and its shared folder."""
    now = chosen_sensitive(run)
    if now not in names:
        now = usual_sensitive(run.pool, names) or names[0]
    hint = "What someone would want to infer about a respondent."
    chosen = st.selectbox("Sensitive attribute", names, names.index(now), help=hint)
    if chosen != now:  # One that only stands in for an attribute that was left out is not kept.
        st.session_state[f"sensitive-{run.folder}"] = chosen
        st.rerun()
    return str(chosen)


def chosen_sensitive(run: Run) -> str | None:
    return st.session_state.get(f"sensitive-{run.folder}")


def alert(risk: Risk) -> None:
    show, icon = _ALERTS.get(risk.finding, (st.error, "error"))
    show(ui.escape(risk.headline), icon=f":material/{icon}:")


def table(risk: Risk, before: Risk | None = None) -> None:
    parts.written(in_tenths(risk.table(before)))


def measure_button(made: Job, label: str, **options: Any) -> None:
    """A button that starts the run's trial, or the progress of the one that it started."""
    if job := trial.find(made):
        ui.job_status(job)
    elif st.button(label, icon=":material/shield:", **options):
        trial.start(made)
        st.rerun()


def trial_for(run: Run) -> Path | None:
    """The folder of its finished trial. A run that held respondents out is its own."""
    if run.study.preparation.hold_out:
        return run.folder
    job = trial.find(Job.of(run))
    return job.output if job and job.output.exists() else None


def measures(run: Run, tried: Path, coarsening: Coarsening | None = None) -> Measures:
    coarsening = coarsening or Coarsening()
    return _measures(tried, coarsening.model_dump_json(), run, coarsening)


def if_measured(run: Run, sensitive: str | None) -> Risk | Problem | None:
    """For the report, which is made while the planner waits and so starts no trial."""
    if reason := why_unmeasurable(run):
        return Problem(reason) if run.is_confidential else None
    if tried := trial_for(run):
        return risk_or_reason(lambda: risk_of(run, measures(run, tried), sensitive))
    return None


@st.cache_resource(max_entries=6, ttl="1h", show_spinner="Looking for the respondents")
def _measures(tried: Path, key: str, _run: Run, _coarsening: Coarsening) -> Measures:
    found = measures_of(_run, Run.open(tried), _coarsening)
    _ = found.of_records  # The slow part, while the spinner shows.
    return found
