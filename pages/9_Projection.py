"""Projection: each zone's ages in the years ahead, a test on the past, and a year's people."""

from popsynth.dashboard import ui
from popsynth.dashboard.ui.projection import tables, views
from popsynth.dashboard.ui.validation.parts import choose_view

QUESTIONS = {
    "Ahead": "How many people of each age will each zone have?",
    "Test": "How well would this method have done on your own history?",
    "Tables": "What is the projection made from?",
}

stored = ui.page("Projection")
with ui.guard():
    stored, projection = tables.needed_projection(stored)
    view = choose_view(QUESTIONS)
    views.heading(projection)
    if view == "Ahead":
        views.ahead(stored, projection)
    elif view == "Test":
        views.test(projection)
    else:
        tables.choose_tables(stored)
        tables.show_problems(stored, projection.problems)
