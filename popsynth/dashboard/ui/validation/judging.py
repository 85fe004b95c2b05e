"""The Validate page's verdict, fairness and classifier."""

from functools import partial

import streamlit as st

from popsynth.core.schema import Unit
from popsynth.dashboard import ui
from popsynth.dashboard.tasks import classifier
from popsynth.dashboard.ui.state import run_name
from popsynth.dashboard.ui.validation import disclosure, parts
from popsynth.dashboard.ui.validation.references import add_button, choose_unit
from popsynth.export.report import report_html
from popsynth.plots import shap
from popsynth.plots.agreement import MAX_MATCHES, match_dots
from popsynth.plots.fairness import ratio_intervals
from popsynth.validation import Choice, Validation, overview
from popsynth.validation.classifier import ClassifierResult
from popsynth.validation.fairness import JudgedGroups
from popsynth.validation.verdict import verdict
from popsynth.validation.wording import aids

_ALERTS = {
    "good": (st.success, "check_circle"),
    "fair": (st.warning, "warning"),
    "poor": (st.error, "error"),
}
_COLOURS = {"good": "green", "fair": "orange", "poor": "red"}
_MAX_KEYS = 3


def summary(validation: Validation) -> None:
    stored, made = ui.open_study(), ui.current_run()
    assert made is not None
    study = stored.study
    outside, errors = validation.usable(study.references)
    found = verdict(validation, outside, errors)
    alert, icon = _ALERTS[found.grade]
    alert(ui.escape(found.headline), icon=f":material/{icon}:")
    if matches := found.matches:
        ui.chart(match_dots(matches), key="matches")
        if len(matches) > MAX_MATCHES:
            st.caption(f"The {MAX_MATCHES} of {len(matches)} matches that do worst beside chance.")
    rows = [
        {
            "Check": f"**{ui.escape(check.name)}**",
            "Grade": f":{_COLOURS[check.grade]}-badge[{check.grade.capitalize()}]",
            "Finding": ui.escape(check.in_full),
            "Thresholds": f":gray[{ui.escape(check.thresholds)}]",
        }
        for check in found.checks
    ]
    st.table(rows, border="horizontal", hide_index=True)
    if found.not_checked:
        st.markdown(
            "\n".join(["**Not checked**", *(f"- {ui.escape(n)}" for n in found.not_checked)])
        )
    if any(error.severity == "error" for error in errors):
        st.caption("To mend a reference that could not be used, choose it under Attributes.")
    risk = partial(disclosure.if_measured, validation.run)
    sensitive = disclosure.chosen_sensitive(validation.run)
    with st.container(horizontal=True):
        ui.download(
            "Report",
            lambda: report_html(validation, study.references, study, risk=risk(sensitive)),
            f"{run_name(made)} report.html",
            type="primary",
            help="One HTML file that opens offline and prints. It holds no sample rows.",
        )
        add_button(stored)
    parts.reading_aids(aids("TVC", "SRMSE", "RSSZ", "Fresh resample"))


def fairness(validation: Validation) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        judged = validation.fairness(choose_unit(validation.reference("sample")))
        names = judged.comparison.uncontrolled_first
        modes = ["Rare categories and pairs", "One attribute within groups"][: len(names)]
        mode = st.radio("Groups", modes, horizontal=True, label_visibility="collapsed")
    st.caption(
        f"Here {judged.comparison.unit} are always compared with the weighted original sample. "
        "Balanced training data would hide what a generator has lost."
    )
    if mode == modes[0]:
        _groups(judged.groups, rare_only=True)
        return
    left, right = st.columns([1, 2])
    with left:
        attribute = parts.choose_attribute(names)
    others = [name for name in judged.comparison.attributes if name != attribute]
    keys = right.multiselect("Within", others, others[:2], max_selections=_MAX_KEYS)
    st.caption("Each share is among those who have the same categories of the chosen keys.")
    _groups(judged.within(attribute, keys), rare_only=False)


def _groups(groups: JudgedGroups, *, rare_only: bool) -> None:
    topic = overview.small_groups(groups, rare_only=rare_only)
    parts.heading(topic.heading)
    if len(topic.table):
        ui.chart(ratio_intervals(topic.table), key="ratios")
        parts.table(topic.table)
    else:
        st.caption("There is no rare group with enough sample rows to judge.")
    parts.reading_aids(topic.aids)


def classifier_view(choice: Choice, unit: Unit) -> None:
    made = ui.current_run()
    assert made is not None
    job = classifier.find(made, choice, unit)
    if job is None:
        st.markdown("If it can, the attributes that give them away show what is off.")
        if st.button("Train the classifier", type="primary", icon=":material/play_arrow:"):
            classifier.start(made, choice, unit)
            st.rerun()
    elif ui.job_status(job):
        found = ClassifierResult.load(job.output)
        parts.heading(found.summary)
        effects, values = found.frames()
        left, right = st.columns([2, 3], gap="medium")
        with left:
            ui.chart(shap.bar(effects, unit="log odds"), key="shap-bar")
        with right:
            ui.chart(shap.beeswarm(effects, values, unit="log odds"), key="shap-beeswarm")
        parts.reading_aids(aids("Accuracy", "SHAP"))
