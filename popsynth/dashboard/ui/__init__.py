"""What the dashboard's pages are built from."""

from popsynth.dashboard.ui.frame import link, next_step, page, switch_to
from popsynth.dashboard.ui.jobs import job_status
from popsynth.dashboard.ui.messages import empty_state, escape, guard, guarded, problems
from popsynth.dashboard.ui.state import cached, current_run, open_run, open_study
from popsynth.dashboard.ui.widgets import chart, download, figures, table, upload

__all__ = [
    "cached",
    "chart",
    "current_run",
    "download",
    "empty_state",
    "escape",
    "figures",
    "guard",
    "guarded",
    "job_status",
    "link",
    "next_step",
    "open_run",
    "open_study",
    "page",
    "problems",
    "switch_to",
    "table",
    "upload",
]
