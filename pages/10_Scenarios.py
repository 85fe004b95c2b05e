"""What-if scenarios on a finished run."""

from popsynth import ui
from popsynth.ui.scenarios.page import scenarios

run = ui.page(
    "Scenarios",
    needs="population",
    lead="Move a few levers. The rest is filled in, and only what must change does.",
)
with ui.guard():
    scenarios(run)
