"""What-if scenarios on a finished run."""

from popsynth.dashboard import ui
from popsynth.dashboard.ui.scenarios.page import scenarios

run = ui.page(
    "Scenarios",
    needs="population",
    lead="Move a few levers. The rest is filled in, and only what must change does.",
)
with ui.guard():
    scenarios(run)
