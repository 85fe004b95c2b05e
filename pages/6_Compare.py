"""Methods side by side, and target years beside their later surveys."""

from popsynth.dashboard import ui
from popsynth.dashboard.ui.validation import comparing, parts

QUESTIONS = {
    "Methods": "Which method does best on this study?",
    "Target years": "How well do later years follow from their totals alone?",
}

stored = ui.page("Compare", needs="sample")
with ui.guard():
    if parts.choose_view(QUESTIONS) == "Methods":
        comparing.by_method(stored)
    else:
        comparing.by_year(stored)
ui.next_step("Explore", "Ask a population a question, and get an answer with an interval.")
