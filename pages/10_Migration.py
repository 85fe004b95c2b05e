"""Migration forecasts: their table and training, how good they are, and what moves them."""

from popsynth.dashboard import ui
from popsynth.dashboard.ui.migration import setup, views
from popsynth.dashboard.ui.migration.opened import needed_evaluation
from popsynth.dashboard.ui.validation.parts import choose_view

QUESTIONS = {
    "Table": "Which places, years and indicators should the forecasts learn from?",
    "Forecasts": "What will each place's net migration be next year?",
    "Skill": "How well did such forecasts do on rows that they never saw?",
    "Drivers": "Which indicators move the forecasts most?",
    "Correlations": "Which indicators go together, and which with migration?",
    "Synthetic rows": "How like the real training rows are the synthetic ones?",
    "What-if": "How does one place's forecast change with its indicators?",
}
RESULTS = {
    "Forecasts": views.forecasts,
    "Skill": views.skill,
    "Drivers": views.drivers,
    "Correlations": views.correlations,
    "Synthetic rows": views.synthetic,
    "What-if": views.what_if,
}

stored = ui.page("Migration")
with ui.guard():
    stored, settings = setup.needed_table(stored)
    view = choose_view(QUESTIONS)
    if view == "Table":
        setup.set_up_and_train(stored, settings)
    else:
        RESULTS[view](needed_evaluation(stored))
