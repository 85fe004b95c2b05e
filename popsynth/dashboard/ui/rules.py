"""Parts of the Synthesize page: the recommended method, and the editor of rules."""

import streamlit as st

from popsynth.core.labels import RANGE
from popsynth.core.pool import Pool
from popsynth.core.schema import shown
from popsynth.dashboard.ui.messages import counted, escape, guard
from popsynth.dashboard.ui.state import cached, inputs_of
from popsynth.generators.methods import method_named
from popsynth.generators.recommend import MethodAdvice, privacy_note, recommend
from popsynth.generators.rules import in_force, rules_for
from popsynth.generators.rules.in_force import as_pair, subjects_of
from popsynth.generators.rules.rule import Rule
from popsynth.study import Study
from popsynth.study.sections import Pair

_MAX_OPTIONS = 1_000
_MAX_SHOWN = 40
_FEW = 6
_LIST_HEIGHT = 340


def recommendation(study: Study) -> Study:
    """Show the recommended method and why. Return the study, with that method if it is chosen."""
    method, reasons = cached(_recommend, study.updated(method="resample", seed=0))
    with st.container(border=True, gap="xsmall", key="recommendation"):
        st.markdown(f":material/lightbulb: **Recommended: {escape(method.title)}**")
        st.caption(escape(" ".join(reasons)))
        if method.name != study.method.lower() and st.button("Use the recommended method"):
            return study.updated(method=method.name)
    return study


def privacy(study: Study) -> None:
    if study.sample.persons:
        st.caption(f":material/lock_open: {escape(privacy_note(method_named(study.method)))}")


def rule_editor(study: Study) -> Study:
    """Show the rules, and return the study as the planner changed them. Resampling has none."""
    if method_named(study.method).generator is None:
        return study
    sample, settings = inputs_of(study).whole_sample, study.rules
    with st.expander("Impossible combinations", icon=":material/block:", key="rules"):
        st.caption(
            "Nobody generated has these combinations. The learnt ones never occur in the sample, "
            "although chance alone would have shown them often."
        )
        for verb, pairs in (("Added", settings.add), ("Lifted", settings.lift)):
            for number, pair in enumerate(pairs):
                if _line(
                    f"**{verb}:** {escape(in_force.in_words(pair))}", "Take back", f"{verb}{number}"
                ):
                    settings = in_force.without(settings, pair)
        with guard(stop=False):
            if count := in_force.records_excluded(study.rules, sample):
                st.warning(f"Your own rules exclude {counted(count, 'real sample record')}.")
            if lifted := _learnt(rules_for(sample, study.generator_settings), sample):
                settings = in_force.with_lifted(settings, lifted)
        with guard(stop=False):
            if added := _new_pair(sample):
                settings = in_force.with_added(settings, added, sample)
    return study.model_copy(update={"rules": settings})


def _recommend(study: Study) -> MethodAdvice:
    return recommend(inputs_of(study), weights_only=study.allocation.weights_only)


def _line(text: str, action: str, key: str) -> bool:
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        st.markdown(text, width="stretch")
        return st.button(action, key=f"rule-{key}")


def _learnt(rules: list[Rule], sample: Pool) -> Pair | None:
    """List the learnt rules, and return the one to lift."""
    learnt, lifted = in_force.learnt_rules(rules), None
    if len(learnt) > _MAX_SHOWN:
        about = st.multiselect("Show the rules about", sample.attributes, max_selections=2)
        learnt = in_force.learnt_rules(rules, about)
    first = f", of which these are the {_MAX_SHOWN} surest" if len(learnt) > _MAX_SHOWN else ""
    st.markdown(f"**{counted(len(learnt), 'learnt rule')}**{first}")
    with st.container(height=_LIST_HEIGHT if len(learnt) > _FEW else "content", border=False):
        for rule in learnt[:_MAX_SHOWN]:
            pair = as_pair(rule, sample)
            text = f"{escape(in_force.in_words(pair))} :gray[({rule.expected:,.0f} expected)]"
            if _line(text, "Lift", str(hash(str(pair)))):
                lifted = pair
    return lifted


def _new_pair(sample: Pool) -> Pair | None:
    subjects, pair = subjects_of(sample), dict[str, list[str]]()
    st.markdown("**Add a rule**")
    for column, side in zip(st.columns(2), ("First", "Second"), strict=True):
        name = column.selectbox(f"{side} attribute", list(subjects), key=f"rule-{side}")
        own = sample.schema[subjects.pop(name).attribute] if name else None
        options = own.categories.tolist() if own else []
        labels = column.multiselect(
            f"Categories of {escape(name)}" if name else "Categories",
            options if len(options) <= _MAX_OPTIONS else [],
            format_func=own.label_of if own else shown,
            accept_new_options=True,
            placeholder="Choose or type",
            help=f"Numbers can be typed as a range, such as 0{RANGE}15 or 65{RANGE}",
            key=f"rule-{side}-{name}",
        )
        if name and labels:
            pair[name] = labels
    return pair if st.button("Add the rule", disabled=len(pair) < 2) else None
