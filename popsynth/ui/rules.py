"""Parts of the Synthesize page: the recommended method, and the rules of generated people."""

import streamlit as st

from popsynth import inputs
from popsynth.generators.methods import method_named
from popsynth.generators.recommend import Recommendation, privacy_note, recommend
from popsynth.generators.rules import changes, rules_for
from popsynth.generators.rules.rule import Rule
from popsynth.generators.rules.settings import RANGE, subjects_of
from popsynth.pool import Pool
from popsynth.study import Study
from popsynth.study.rules import Pair, RuleSettings
from popsynth.ui.messages import counted, escape, guard
from popsynth.ui.state import cached

_MOST_OPTIONS = 1_000
_MOST_SHOWN = 300


def recommendation(study: Study) -> Study:
    """Say which method suits the study and why; the study comes back with it if it is taken."""
    method, reasons = cached(_recommend, _for_reading(study))
    with st.container(border=True, key="recommendation"):
        st.markdown(f":material/lightbulb: **Recommended: {escape(method.title)}**")
        st.markdown(escape(" ".join(reasons)))
        if method.name != study.method.lower() and st.button("Use the recommended method"):
            return study.updated(method=method.name)
    return study


def privacy(study: Study) -> None:
    st.caption(f":material/lock_open: {escape(privacy_note(method_named(study.method)))}")


def rule_editor(study: Study) -> Study:
    """Show the rules, and return the study as the planner changed them. Resampling has none."""
    if method_named(study.method).generator is None:
        return study
    sample, settings = cached(inputs.load, _for_reading(study)).whole_sample, study.rules
    with st.expander("Impossible combinations", icon=":material/block:", key="rules"):
        st.caption(
            "No generated person has these pairs. The learnt ones never occur in the sample, "
            "although chance alone would have shown them often. Select one to lift it."
        )
        settings = _own_changes(settings)
        with guard(stop=False):
            rules = rules_for(sample, study)
            if count := changes.breakers([r for r in rules if r.expected is None], sample):
                st.warning(f"Your own rules rule out {counted(count, 'real sample record')}.")
            if lifted := _learnt([rule for rule in rules if rule.expected is not None], sample):
                settings = changes.with_lifted(settings, lifted, sample)
        with guard(stop=False):
            if pair := _new_pair(sample):
                settings = changes.with_added(settings, pair, sample)
    return study.model_copy(update={"rules": settings})


def _for_reading(study: Study) -> Study:
    """The study less what cannot change its inputs, so that they are not read again."""
    return study.model_copy(update={"rules": RuleSettings(), "seed": 0})


def _recommend(study: Study) -> Recommendation:
    return recommend(cached(inputs.load, study), study)


def _own_changes(settings: RuleSettings) -> RuleSettings:
    for verb, pairs in (("Added", settings.add), ("Lifted", settings.lift)):
        for number, pair in enumerate(pairs):
            words = " with ".join(changes.side_in_words(*side) for side in pair.items())
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{verb}** {escape(words)}", width="stretch")
                if st.button("Undo", key=f"undo-{verb}-{number}", type="tertiary"):
                    settings = changes.without(settings, pair)
    return settings


def _learnt(rules: list[Rule], sample: Pool) -> list[Rule]:
    """List the learnt rules, and return those to lift."""
    if not rules:
        st.markdown("No learnt rule is in force.")
        return []
    if len(rules) > _MOST_SHOWN:
        about = st.multiselect("Show the rules about", sample.attributes)
        rules = [rule for rule in rules if set(about) <= {name for name, _ in rule.sides}]
        st.caption(f"{counted(len(rules), 'rule')}, of which {_MOST_SHOWN} at most are shown.")
    rules = sorted(rules, key=lambda rule: -(rule.expected or 0))[:_MOST_SHOWN]
    frame = changes.rule_table(rules, sample)
    # A new key for other rows, or the selection would slip onto a rule that moved up.
    selected = st.dataframe(
        frame,
        hide_index=True,
        key=f"learnt-{hash(frame.to_csv())}",
        on_select="rerun",
        column_config={frame.columns[-1]: st.column_config.NumberColumn(format="%,.0f")},
    )["selection"]["rows"]
    if st.button("Lift the selected rules", disabled=not selected):
        return [rules[row] for row in selected]
    return []


def _new_pair(sample: Pool) -> Pair | None:
    subjects, pair = subjects_of(sample), dict[str, list[str]]()
    st.markdown("**Add a rule**")
    for column, side in zip(st.columns(2), ("First", "Second"), strict=True):
        others = [name for name in subjects if name not in pair]
        name = column.selectbox(f"{side} attribute", others, index=None)
        options = sample.categories(subjects[name].attribute) if name else []
        labels = column.multiselect(
            f"{side} attribute's categories",
            options if len(options) <= _MOST_OPTIONS else [],
            format_func=changes.shown,
            accept_new_options=True,
            placeholder=f"Choose some, or type a range such as 0{RANGE}15",
            key=f"rule-{side}-{name}",
        )
        if name and labels:
            pair[name] = labels
    return pair if st.button("Add the rule", disabled=len(pair) < 2) else None
