"""The Compare page's two views: methods, and target years."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import pandas as pd
import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks import synthesize, trial
from popsynth.dashboard.ui.messages import out_of_date
from popsynth.dashboard.ui.runs import card
from popsynth.dashboard.ui.state import inputs_of, numbered_populations
from popsynth.dashboard.ui.validation import batches, parts, references
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import listing
from popsynth.generators.methods import METHODS
from popsynth.plots import agreement
from popsynth.plots.disclosure import risk_against_error
from popsynth.run import Run
from popsynth.run.summary import alike_in_controls
from popsynth.validation import Choice, Validation, method_scores, overview, trials, years
from popsynth.validation.disclosure import trade_off
from popsynth.validation.disclosure.exposure import why_unmeasurable
from popsynth.validation.recommendation import Ranking, recommend
from popsynth.validation.wording import aids, as_text

_MAX_RUNS = 6
_MAX_KNOWN = 3
_ABREAST = 3
_MAX_IN_LEGEND = 8
_TRIALS = (
    f"With no outside reference, each run is made again without {trials.HELD_OUT:.0%} of the "
    "sample, and judged on those records."
)


def by_method(stored: StoredStudy) -> None:
    answer = st.container()
    _queue(stored)
    _under_way(stored, "batch")
    titles = numbered_populations(stored)
    if not titles:
        return
    batch = next(filter(None, (job.record.settings.get("batch") for job in titles)), None)
    plain = [job for job in titles if "years" not in job.record.settings]
    latest = [job for job in plain if job.record.settings.get("batch") == batch]
    chosen = st.multiselect(
        "Runs to compare",
        list(titles.values()),
        [titles[job] for job in latest[:_MAX_RUNS][::-1]],
        max_selections=_MAX_RUNS,
        wrap=True,
    )
    by_title = {title: job for job, title in titles.items()}
    if runs := {title: _validation(by_title[title]) for title in chosen}:
        made = {title: by_title[title] for title in chosen}
        choice, _ = references.choose(stored, runs[chosen[0]], by_unit=False)
        with answer:
            _warn_of_inputs(made)
            _answer(made, runs, choice)
            _risk(made, runs, choice)
        panel = st.expander("Plots and every figure", key="figures", on_change="rerun")
        if panel.open:
            with panel:
                _side_by_side(runs, choice)


def by_year(stored: StoredStudy) -> None:
    study, titles = stored.study, numbered_populations(stored)
    if can_make := titles and years.dated(study.references):
        _queue_years(stored, _validation(next(iter(titles))))
    _under_way(stored, "years")
    dated = {title: job for job, title in titles.items() if ui.open_run(job).geography.year_labels}
    found = {}
    if dated:
        job = dated[st.selectbox("Run", list(dated), width=400)]
        if synthesize.is_outdated(job):
            changed = "The sample, the controls or the later surveys have"
            out_of_date(changed, "Make the years again.")
        found = years.by_year(_validation(job), study.references)
    if not found:
        if not can_make:
            text = (
                "This takes a run and later surveys. Add each survey as a reference on the "
                "Validate page, with its year in its file name."
            )
            with ui.empty_state("No target years to compare yet", text, icon="calendar_month"):
                ui.link("Validate", "Go to Validate")
        return
    parts.heading("All attributes together")
    parts.table(years.year_joints(found))
    parts.reading_aids(aids("Combinations", "SRMSE", "Fresh resample"))
    parts.heading("Each attribute")
    left, right = st.columns(2)
    year = left.selectbox("Year", list(found))
    attribute = right.selectbox("Attribute", found[year].uncontrolled_first)
    ui.chart(agreement.share_bars(found[year].shares(attribute), attribute), key="share-bars")
    parts.table(years.year_attributes(found))
    parts.reading_aids(aids("TVC", "Adherence"))


def _validation(job: Job) -> Validation:
    return Validation.of(ui.open_run(job))


def _warn_of_inputs(chosen: Mapping[str, Job]) -> None:
    groups = alike_in_controls({f"run {title}": ui.open_run(job) for title, job in chosen.items()})
    if len(groups) > 1:
        sets = "\n".join(f"- {ui.escape(listing(group))}" for group in groups)
        st.warning(
            "**These runs were fitted to different controls,** so not every difference comes from "
            f"the method. Each line has controls of its own:\n{sets}",
            icon=":material/warning:",
        )
    elif old := [f"run {title}" for title, job in chosen.items() if synthesize.is_outdated(job)]:
        remedy = f"That goes for {ui.escape(listing(old))}. Run the methods again."
        out_of_date("The sample or the controls have", remedy)


def _say_if_made(asked: Sequence[Job]) -> None:
    if all(job.status == "done" for job in asked):
        st.toast("That has been run on the study as it is now.", icon=":material/check:")


def _queue(stored: StoredStudy) -> None:
    study = stored.study
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            names = st.multiselect(
                "Methods",
                list(METHODS),
                method_scores.usual_methods(study),
                lambda name: METHODS[name].title,
                max_selections=_MAX_RUNS,
                wrap=True,
            )
            start = st.button("Run these methods", type="primary", disabled=not names)
        studies = method_scores.studies_for(study, names)
        st.caption("Each runs with the seed and training settings of the Synthesize page.")
        if needs_trials := study.sample.persons and all(each.zone for each in study.references):
            st.caption(_TRIALS)
        if studies and studies[0].sample != study.sample:
            st.caption("Not all of these make households, so all leave out the household controls.")
        for licence in dict.fromkeys(filter(None, (METHODS[name].licence for name in names))):
            st.caption(licence)
        if start:
            inputs_of(studies[0])
            batch = batches.start_methods(stored, studies)
            if len(batch) > 1 and needs_trials:
                batch += [trial.start(job) for job in batch]
            _say_if_made(batch)


def _queue_years(stored: StoredStudy, validation: Validation) -> None:
    study = stored.study
    surveys = years.dated(study.references)
    names = validation.run.sample.persons.columns.tolist()
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            method = st.selectbox(
                "Method", list(METHODS), format_func=lambda name: METHODS[name].title
            )
            known = st.multiselect(
                "Known in each year", names, names[:2], max_selections=_MAX_KNOWN
            )
            start = st.button("Make these years", type="primary", disabled=not known)
        st.caption(
            f"Makes the persons of {listing(surveys)} from these totals of each later survey, to "
            "see how well the other attributes follow."
        )
        if start:
            table = years.survey_marginals(
                {y: validation.against(s) for y, s in surveys.items()}, known
            )
            path = stored.add_file("target_years.csv", table.to_csv(index=False).encode())
            title = f"{METHODS[method].title}, target years"
            dated = years.study_of_years(study, path, method)
            _say_if_made([batches.start_years(stored, dated, title)])


def _under_way(stored: StoredStudy, mark: str) -> None:
    """The unfinished runs among those that the last click queued."""
    for job in reversed(batches.latest(stored, mark)):
        if job.status != "done":
            card(job)


def _answer(made: dict[str, Job], runs: dict[str, Validation], choice: Choice) -> None:
    lead, tried = st.container(), None
    if isinstance(choice, str) and len(runs) > 1:
        with ui.guard(stop=False):
            trials.held_out(runs)  # Says why, if there can be no trials.
            tried = _trials(made)
    folders = [job.output for job in (*made.values(), *(tried or {}).values())]
    found = _recommendation(repr((list(runs), folders, choice)), runs, choice, tried)
    lead.markdown(f"##### {ui.escape(found.sentence)}", anchors=False)
    parts.written(found.table())
    with st.expander("How to read this table", type="compact"):
        parts.reading_aids(found.aids)


def _risk(made: dict[str, Job], runs: dict[str, Validation], choice: Choice) -> None:
    if len(runs) < 2 or any(why_unmeasurable(each.run) for each in runs.values()):
        return
    jobs = {title: trial.find(job) for title, job in made.items()}
    tried = {title: job.output for title, job in jobs.items() if job and job.output.exists()}
    if len(tried) < len(made):
        # Without a reference the ranking needs the same trials, and has shown their progress.
        if not isinstance(choice, str):
            _trials(made, "Show fidelity against disclosure risk", "secondary")
        return
    parts.heading("Fidelity against disclosure risk")
    with ui.guard(stop=False):
        table = _trade_off(tried, runs)
        st.caption("The best methods are at the lower left: close to the truth, and telling least.")
        ui.chart(risk_against_error(table), key="trade-off")
        parts.written(table)
        parts.reading_aids(trade_off.AIDS)


@st.cache_resource(max_entries=12, ttl="1h", show_spinner="Measuring the risks")
def _trade_off(tried: dict[str, Path], _runs: dict[str, Validation]) -> pd.DataFrame:
    return trade_off.trade_off(_runs, {title: Run.open(folder) for title, folder in tried.items()})


def _trials(
    made: dict[str, Job],
    label: str = "Judge on held-out records",
    look: Literal["primary", "secondary"] = "primary",
) -> dict[str, Job] | None:
    """Each run's finished trial or, until all are there, their progress or a button."""
    found = {title: job for title, each in made.items() if (job := trial.find(each))}
    if len(found) < len(made):
        if st.button(label, type=look, help=_TRIALS):
            for job in made.values():
                trial.start(job)
            st.rerun()
        return None
    for title, job in found.items():
        if job.status != "done":
            st.caption(f"Making run {ui.escape(title)} again, without the held-out records.")
            if not ui.job_status(job):
                return None
    return found


@st.cache_resource(max_entries=12, ttl="1h", show_spinner="Judging the runs")
def _recommendation(
    key: str, _runs: dict[str, Validation], _choice: Choice, _tried: dict[str, Job] | None
) -> Ranking:
    tried = {title: Run.open(job.output) for title, job in (_tried or {}).items()}
    return recommend(_runs, _choice, tried)


def _side_by_side(runs: dict[str, Validation], choice: Choice) -> None:
    comparisons = {title: validation.against(choice) for title, validation in runs.items()}
    first = next(iter(comparisons.values()))
    st.caption(ui.escape(overview.statement(first)))
    shared = [
        n for n in first.uncontrolled_first if all(n in c.attributes for c in comparisons.values())
    ]
    if shared:
        attribute = parts.choose_attribute(shared, width=300)
        for at, (title, comparison) in enumerate(comparisons.items()):
            if at % _ABREAST == 0:
                columns = st.columns(min(len(runs), _ABREAST))
            with columns[at % _ABREAST]:
                st.markdown(f"**{ui.escape(title)}**")
                if comparison.has_zones:
                    figure = agreement.zone_scatter(comparison.by_zone(attribute))
                    # A long legend would crowd the plot out. Pointing at a dot names it too.
                    figure.update_layout(showlegend=len(figure.data) <= _MAX_IN_LEGEND)
                else:
                    figure = agreement.share_bars(comparison.shares(attribute), attribute)
                ui.chart(figure, key=f"method-{at}")
    parts.heading("Zones by outcome")
    outcomes = method_scores.zones_by_status(runs, choice)
    for status, own in outcomes[outcomes["Zones"] > 0].groupby("Status", sort=False):
        # A column a run, since a column an attribute would not fit the page.
        turned = as_text(own).drop(columns="Status").set_index("Run").T
        parts.written(turned.rename_axis(str(status).capitalize()).reset_index())
    parts.reading_aids(aids("RSSZ", "TVC"))
    parts.heading("Every figure")
    parts.written(method_scores.method_scores(runs, choice))
    parts.reading_aids(
        aids(
            "Times",
            "SRMSE",
            "Pearson's r",
            "R squared",
            "Precision",
            "Recall",
            "Copies",
            "Fresh resample",
        )
    )
