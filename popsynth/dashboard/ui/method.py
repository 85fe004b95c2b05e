"""The Synthesize page's choices: the method, its settings, and the button that starts a run."""

import streamlit as st

from popsynth.core.inputs import Inputs
from popsynth.dashboard import ui
from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.ui import controls, rules, runs, training
from popsynth.dashboard.ui.downloads import FORMATS
from popsynth.dashboard.ui.messages import counted
from popsynth.dashboard.ui.state import inputs_of, review_of, save_changes
from popsynth.dashboard.ui.widgets import key_of
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError, Problem, listing
from popsynth.extras import install_line
from popsynth.generators.codes_or_amounts import ask_codes
from popsynth.generators.methods import METHODS, TABLES_ALONE, Method, method_named
from popsynth.study import Study

_FIRST_METHODS = 3


def start_form(stored: StoredStudy) -> None:
    study = stored.study
    key = key_of(stored, study.training)
    if not study.controls and not study.size:
        with ui.empty_state("No controls yet", "They say how many people to make.", icon="tune"):
            ui.link("Controls", "Go to Controls")
        return
    try:
        inputs = inputs_of(study)
    except InputError as error:
        page = "Sample" if study.sample.persons and not review_of(study).sample else "Controls"
        with ui.empty_state("Not ready to run", "Settle the problems below first.", icon="tune"):
            ui.link(page, f"Go to {page}")
        ui.problems(error.problems)
        save_changes(stored, study, _more_settings(study, key, has_households=False))
        return
    _summary(inputs, has_sample=study.sample.persons is not None)
    choice, settings = st.columns([5, 6], gap="medium")
    with choice:
        chosen = study.updated(method="resample")
        if study.allocation.weights_only:
            st.markdown("Survey weighting reweights the sample itself, so it needs no method.")
        elif study.sample.persons:
            chosen = _method(study)
            with ui.guard(stop=False):
                chosen = rules.recommendation(chosen)
        else:
            ui.problems(inputs.problems[:1])
    with settings, ui.guard(stop=False):
        with st.container(border=True, key="run-settings"):
            chosen = _settings(chosen, key)
            accepted = _is_installed(chosen) and _persons_offer(chosen, inputs)
            accepted = accepted and _has_no_question(stored, chosen)
            label = "Weight the survey" if study.allocation.weights_only else "Make the population"
            icon = ":material/play_arrow:"
            start = st.button(
                label, type="primary", icon=icon, width="stretch", disabled=not accepted
            )
            rules.privacy(chosen)
        if accepted:
            chosen = chosen.updated(rules=rules.rule_editor(_as_run(chosen, inputs)).rules)
        chosen = _more_settings(chosen, key, has_households=inputs.sample.has_households)
        # A click can arrive together with a changed setting, so it is acted on before any rerun.
        if start:
            runs.watch(synthesize.start(stored, _as_run(chosen, inputs)))
        save_changes(stored, study, chosen)
        if start:
            st.rerun()


def _summary(inputs: Inputs, *, has_sample: bool) -> None:
    sample = inputs.sample
    homes = f" in {counted(sample.is_household.sum(), 'household')}" * sample.has_households
    warnings = sum(problem.severity == "warning" for problem in inputs.problems)
    zones = counted(inputs.geography.zone_count, "zone")
    zones += f" in {ui.escape(listing(years))}" if (years := inputs.geography.year_labels) else ""
    with st.container(horizontal=True, key="inputs"):
        size = f"A sample of {counted(len(sample.persons), 'person')}{homes}"
        ui.link("Sample", size if has_sample else "No sample: the tables alone")
        ui.link(
            "Controls",
            f"{counted(len(inputs.controls), 'control table')} for {zones}"
            + f", with {counted(warnings, 'warning')}" * bool(warnings),
        )


def _method(study: Study) -> Study:
    """Offer the first few methods and the chosen one, or all of them on request."""
    now = study.method.lower() if study.method.lower() in METHODS else Study().method
    choice, names = st.container(), list(METHODS)
    if not st.toggle(f"Show all {len(METHODS)} methods"):
        names = list(dict.fromkeys([*names[:_FIRST_METHODS], now]))
    name = choice.radio(
        "Method",
        names,
        names.index(now),
        lambda name: f"**{METHODS[name].title}**",
        captions=[_caption(METHODS[name]) for name in names],
        label_visibility="collapsed",
    )
    # Persons only is reset with the method, as the new one may make households.
    return study.updated(method=name, sample={} if name == now else {"persons_only": False})


def _caption(method: Method) -> str:
    if method.extra and method.missing:
        return f"{method.when} Not installed: `{install_line(method.extra)}`"
    return method.when


def _is_installed(study: Study) -> bool:
    if missing := method_named(study.method).missing:
        st.info(ui.escape(missing), icon=":material/download:")
    return not missing


def _has_no_question(stored: StoredStudy, study: Study) -> bool:
    if study.allocation.weights_only or not method_named(study.method).generator:
        return True
    questions = ui.cached(_ask_codes, study.updated(method="resample", seed=0))
    for number, question in enumerate(questions):
        controls.with_remedies(stored, study, question, key=f"problem-codes-{number}")
    return not questions


def _ask_codes(study: Study) -> list[Problem]:
    return ask_codes(inputs_of(study), study.sample)


def _settings(study: Study, key: str) -> Study:
    method = method_named(study.method)
    st.markdown(f"**{method.title if study.sample.persons else TABLES_ALONE}**")
    if method.licence:
        st.info(ui.escape(method.licence), icon=":material/gavel:")
    hint = "The same seed gives the same population, and another seed an equally likely one."
    with st.container(horizontal=True):
        if method.generator:
            study = training.preset(study, key=key)
        seed = st.number_input("Seed", 0, max(training.MAX_SEED, study.seed), study.seed, help=hint)
    return study.updated(seed=seed)


def _as_run(study: Study, inputs: Inputs) -> Study:
    """Return the study to run. Persons only is not saved, or the next method would inherit it."""
    if study.allocation.weights_only and study.method != "resample":
        return study.updated(method="resample")
    lacking = inputs.sample.has_households and not method_named(study.method).models_households
    return study.updated(sample={"persons_only": True}) if lacking else study


def _persons_offer(study: Study, inputs: Inputs) -> bool:
    """Ask the planner to accept a run of persons only, if needed, and return whether to go on."""
    if _as_run(study, inputs) is study:
        return True
    method = method_named(study.method)
    tables = [table.name for table in inputs.controls if table.counts == "households"]
    left_out = f" It leaves out the household controls {listing(tables)}." if tables else ""
    text = f"{method.title} models persons, so this run makes no households.{left_out}"
    st.info(f"{ui.escape(text)} Tick the box to go on.", icon=":material/person:")
    return st.checkbox("Persons only")


def _more_settings(study: Study, key: str, *, has_households: bool) -> Study:
    with st.expander("More settings", icon=":material/settings:"):
        if study.method.lower() in METHODS and method_named(study.method).generator:
            study = training.epochs_and_device(study, key=key)
        output_format = st.radio(
            "Format of the files on disk",
            list(FORMATS),
            list(FORMATS).index(study.output_format),
            FORMATS.__getitem__,
            horizontal=True,
            help="Either can be downloaded. Parquet is smaller and quicker for millions of people.",
        )
        persons_only = study.sample.persons_only
        if persons_only or has_households:
            hint = "Household controls are left out. Persons carry their household's attributes."
            persons_only = st.toggle("No households", persons_only, help=hint)
        weights_only = st.toggle(
            "Survey weighting: new weights in place of a population", study.allocation.weights_only
        )
    return study.updated(
        output_format=output_format,
        sample={"persons_only": persons_only},
        allocation={"weights_only": weights_only},
    )
