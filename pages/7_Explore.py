"""Ask a population a question, and get an answer with an interval."""

from popsynth.dashboard import ui
from popsynth.dashboard.ui.explore.page import explore

run = ui.page("Explore", needs="run")
with ui.guard():
    explore(ui.open_study(), run)
