"""Methods side by side, and target years beside their later surveys."""

from popsynth import ui
from popsynth.ui.validation import comparing, parts

VIEWS = {"Methods": comparing.by_method, "Target years": comparing.by_year}

stored = ui.page("Compare", needs="sample", lead="Run several methods or years on this study.")
view = parts.choose_view(list(VIEWS))
with ui.guard():
    VIEWS[view](stored)
