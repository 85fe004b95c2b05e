"""Ask a population a question, and get an answer with an interval."""

from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks.scenario import origin_of
from popsynth.dashboard.ui.explore.page import explore

run = ui.page("Explore", needs="run")
with ui.guard():
    explore(ui.open_study(), run)
    if origin_of(Job.of(run)):
        ui.next_step("Results", "Download this population, or share it with its report.")
    else:
        ui.next_step("Projection", "Look ahead to a later year, or try a change on Scenarios.")
