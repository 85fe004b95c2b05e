"""Whether a population can be trusted: a verdict, and the figures and plots behind it."""

import streamlit as st

from popsynth import ui
from popsynth.ui.validation import judging, parts, references, views
from popsynth.validation.overview import statement

COMPARISONS = {
    "Attributes": views.attributes,
    "Zones": views.zones,
    "Joints": views.joints,
    "Agreement": views.cells,
    "Map": views.zone_maps,
}

run = ui.page("Validate", needs="run", lead="Check the population before anyone else does.")
stored, validation = ui.open_study(), parts.validation_of(run)
view = parts.choose_view(["Verdict", *COMPARISONS, "Fairness", "Classifier"])
with ui.guard():
    if view == "Verdict":
        judging.summary(validation)
    elif view == "Fairness":
        judging.fairness(validation, references.choose_unit(validation.reference("sample")))
    else:
        row = st.container(horizontal=True, vertical_alignment="bottom")
        with row:
            choice = references.choose(stored)
        references.corrections(stored, validation, choice)
        with row:
            unit = references.choose_unit(validation.reference(choice))
        comparison = validation.against(choice, unit)
        st.caption(ui.escape(statement(comparison)))
        if view == "Classifier":
            judging.giveaways(choice, unit)
        else:
            COMPARISONS[view](comparison)
ui.next_step("Compare", "See whether another method does better on this study.")
