"""Pick a method and a seed, start a run, and follow it."""


from popsynth import ui
from popsynth.ui import method, project, runs

lead = "Choose a method and start. The run goes on in the background, and then Results opens."
stored = ui.page("Synthesize", needs="sample", lead=lead)
with ui.guard():
    runs.under_way(stored)
    project.project_notes(stored.study)
    method.start_form(stored)
    project.repopulate_form(stored)
if runs.earlier(stored):
    ui.next_step("Results", "See how well a run fits its controls, and download the people.")
