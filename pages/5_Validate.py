"""Whether a population can be trusted: a verdict, and the figures and plots behind it."""

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui import received
from popsynth.dashboard.ui.validation import disclosure, judging, parts, references, views
from popsynth.validation import Validation
from popsynth.validation.overview import statement

QUESTIONS = {
    "Verdict": "Can this population be trusted?",
    "Attributes": "Does each attribute have the right shares?",
    "Zones": "Are the right people in each zone?",
    "Joints": "Do attributes go together as they do in life?",
    "Agreement": "Which combinations of categories are furthest off?",
    "Map": "Where do people live, and where are the errors?",
    "Fairness": "Have small groups been shrunk or lost?",
    "Classifier": "Can a model tell the synthetic people from real ones?",
    "Disclosure risk": "What does this population give away about the respondents?",
}
COMPARISONS = {
    "Attributes": views.attributes,
    "Zones": views.zones,
    "Joints": views.joints,
    "Agreement": views.cells,
    "Map": views.zone_maps,
}

run = ui.page("Validate", needs="run")
with ui.guard():
    if not run.has_sample:
        received.owners_checks(run)
        st.stop()
    view, validation = parts.choose_view(QUESTIONS), Validation.of(run)
    if view == "Verdict":
        judging.summary(validation)
    elif view == "Fairness":
        judging.fairness(validation)
    elif view == "Disclosure risk":
        disclosure.view(run)
    else:
        choice, unit = references.choose(ui.open_study(), validation)
        comparison = validation.against(choice, unit)
        st.caption(ui.escape(statement(comparison)))
        if view == "Classifier":
            judging.classifier_view(choice, unit)
        else:
            COMPARISONS[view](comparison)
ui.next_step("Explore", "Ask this population a question, or first try other methods on Compare.")
