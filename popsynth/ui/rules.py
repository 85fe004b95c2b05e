"""Parts of the Synthesize page: the recommended method, and the rules of generated people."""

import streamlit as st

from popsynth.generators.methods import method_named
from popsynth.generators.recommend import Recommendation, privacy_note, recommend
from popsynth.generators.rules import changes, rules_for
from popsynth.generators.rules.rule import Rule
from popsynth.generators.rules.settings import RANGE, as_pair, subjects_of
from popsynth.pool import Pool, shown
from popsynth.study import Study
from popsynth.study.rules import Pair
from popsynth.ui.messages import counted, escape, guard
from popsynth.ui.state import cached, inputs_of

_MOST_OPTIONS = 1_000
_MOST_SHOWN = 40
_FEW = 6
_LIST_HEIGHT = 340


def recommendation(study: Study) -> Study:
    """Say which method suits the study and why; the study comes back with it if it is taken."""
    method, reasons = cached(_recommend, study.updated(method="resample", seed=0))
    with st.container(border=True, gap="xsmall", key="recommendation"):
        st.markdown(f":material/lightbulb: **Recommended: {escape(method.title)}**")
        st.caption(escape(" ".join(reasons)))
        if method.name != study.method.lower() and st.button("Use the recommended method"):
            return study.updated(method=method.name)
    return study


def privacy(study: Study) -> None:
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
                    f"**{verb}:** {escape(changes.in_words(pair))}", "Undo", f"{verb}{number}"
                ):
                    settings = changes.without(settings, pair)
        with guard(stop=False):
            if count := changes.records_excluded(study.rules, sample):
                st.warning(f"Your own rules exclude {counted(count, 'real sample record')}.")
            if lifted := _learnt(rules_for(sample, study), sample):
                settings = changes.with_lifted(settings, lifted)
        with guard(stop=False):
            if added := _new_pair(sample):
                settings = changes.with_added(settings, added, sample)
    return study.model_copy(update={"rules": settings})


def _recommend(study: Study) -> Recommendation:
    return recommend(inputs_of(study), study)


def _line(text: str, action: str, key: str) -> bool:
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        st.markdown(text, width="stretch")
        return st.button(action, key=f"rule-{key}")


def _learnt(rules: list[Rule], sample: Pool) -> Pair | None:
    """List the learnt rules, and return the one to lift."""
    learnt, lifted = changes.learnt_about(rules, ()), None
    if len(learnt) > _MOST_SHOWN:
        about = st.multiselect("Show the rules about", sample.attributes, max_selections=2)
        learnt = changes.learnt_about(rules, about)
    first = f", of which these are the {_MOST_SHOWN} surest" if len(learnt) > _MOST_SHOWN else ""
    st.markdown(f"**{counted(len(learnt), 'learnt rule')}**{first}")
    with st.container(height=_LIST_HEIGHT if len(learnt) > _FEW else "content", border=False):
        for rule in learnt[:_MOST_SHOWN]:
            pair = as_pair(rule, sample)
            text = f"{escape(changes.in_words(pair))} :gray[({rule.expected:,.0f} expected)]"
            if _line(text, "Lift", str(hash(str(pair)))):
                lifted = pair
    return lifted


def _new_pair(sample: Pool) -> Pair | None:
    subjects, pair = subjects_of(sample), dict[str, list[str]]()
    st.markdown("**Add a rule**")
    for column, side in zip(st.columns(2), ("First", "Second"), strict=True):
        name = column.selectbox(f"{side} attribute", list(subjects), key=f"rule-{side}")
        options = sample.categories(subjects.pop(name).attribute) if name else []
        labels = column.multiselect(
            f"Categories of {escape(name)}" if name else "Categories",
            options if len(options) <= _MOST_OPTIONS else [],
            format_func=shown,
            accept_new_options=True,
            placeholder="Choose or type",
            help=f"Numbers can be typed as a range, such as 0{RANGE}15 or 65{RANGE}",
            key=f"rule-{side}-{name}",
        )
        if name and labels:
            pair[name] = labels
    return pair if st.button("Add the rule", disabled=len(pair) < 2) else None
