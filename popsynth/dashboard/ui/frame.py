"""What surrounds every page: its title, the navigation, and the way to the next step."""

from functools import cache
from typing import TYPE_CHECKING, Literal, NoReturn, overload

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from popsynth.dashboard import jobs
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks import synthesize, warm_up
from popsynth.dashboard.ui import state, workshop
from popsynth.dashboard.ui.jobs import job_status, runs_in_brief
from popsynth.dashboard.ui.messages import (
    OPEN_PAGE,
    empty_state,
    escape,
    guard,
    guarded,
    out_of_date,
)
from popsynth.dashboard.ui.widgets import pick_in_address, rename_button
from popsynth.dashboard.workspace import StoredStudy
from popsynth.files import ASSETS, DASHBOARD

if TYPE_CHECKING:
    from popsynth.run import Run

_ICONS = {
    "Home": "home",
    "Sample": "groups",
    "Controls": "tune",
    "Synthesize": "play_circle",
    "Results": "bar_chart",
    "Validate": "verified",
    "Compare": "compare_arrows",
    "Explore": "query_stats",
    "Scenarios": "alt_route",
    "Projection": "event_upcoming",
    "Migration": "moving",
}
_HEADINGS = {
    "Sample": "Make a population",
    "Validate": "Check it",
    "Explore": "Ask it",
    "Scenarios": "Look ahead",
}
_OF_A_RUN = ("Results", "Validate", "Explore", "Scenarios")
_SIDEBAR_PIXELS = 232
WATCH = "watch"
"""The key, in the address and the session, of the run whose results open when it is done."""
# A double click's second half would land on whichever button has been drawn there meanwhile, such
# as the next lever's Remove. Only the browser can tell it from a click of its own.
_ONE_CLICK = """<script>
window.dropSecondClick ??= (event) => {
  if (event.detail > 1 && event.target.closest(".stButton")) event.stopPropagation();
};
window.addEventListener("click", window.dropSecondClick, true);
</script>"""
_FOLLOW = """<script>{
const timer = setInterval(() => {
  const link = document.querySelector(".st-key-followed a");
  if (link) { clearInterval(timer); link.click(); }
}, 20);
setTimeout(() => clearInterval(timer), 10000);
}</script>"""


@overload
def page(title: str, *, lead: str = "") -> StoredStudy | None: ...
@overload
def page(title: str, *, needs: Literal["study", "sample"], lead: str = "") -> StoredStudy: ...
@overload
def page(title: str, *, needs: Literal["run", "population"], lead: str = "") -> "Run": ...
def page(title: str, *, needs: str = "", lead: str = "") -> "StoredStudy | Run | None":
    """Start a page, and end it with directions if what it `needs` is not there yet."""
    warm_up.start_once()
    st.session_state[OPEN_PAGE] = title
    if title != "Synthesize":
        st.session_state.pop(WATCH, None)
    logo = str(ASSETS / "icon.svg")
    st.set_page_config(f"{title} · popsynth", logo, "wide", _SIDEBAR_PIXELS)
    st.logo(str(ASSETS / "logo.svg"), size="large", icon_image=logo)
    st.html(ASSETS / "dashboard.css")
    with st.container(key="script"):
        st.html(_ONE_CLICK, unsafe_allow_javascript=True)
    with guard():
        stored = state.current_study()
        _sidebar(stored)
        if title != "Home":
            header = st.container(horizontal=True, vertical_alignment="center", key="header")
            header.title(title, anchor=False)
        if lead:
            st.markdown(f":gray[{lead}]")
        if stored is None and "study" in st.query_params:
            st.query_params.clear()
            st.warning("That study is not here. It may have been deleted.")
        if not needs:
            return stored
        if stored is None:
            text = "Open the demo or one of your studies on Home, or start one with a sample."
            _send_to("No study is open", text, "Home", "Sample")
        if needs in ("run", "population"):
            run = state.open_run(_needed_run(stored, header))
            if needs == "population" and not run.has_population:
                text = "This run weighted the survey. Pick another above, or make a population."
                _send_to("No population in this run", text, "Synthesize")
            return run
        sample = stored.study.sample
        if needs == "sample" and not (sample.persons or sample.households or stored.study.controls):
            _send_to("No sample yet", "This step needs the survey sample.", "Sample")
    return stored


def link(title: str, label: str = "", *, run: Job | None = None, **more: str) -> None:
    """A link to a page that keeps the study and the run. `more` goes into the address too."""
    icon = f":material/{_ICONS.get(title, 'description')}:"
    if run is None and title in _OF_A_RUN and "run" not in st.query_params:
        run = _newest_run()
    address = _address(run) | more
    st.page_link(_scripts()[title], label=label or title, icon=icon, query_params=address)


def switch_to(title: str, *, run: Job | None = None) -> NoReturn:
    st.switch_page(_scripts()[title], query_params=_address(run))


def follow_link(title: str, *, run: Job) -> NoReturn:
    """Have the browser change the page, where a fragment was polling until now.

    After a switch made by the server, a poll that was on its way would ask for the old page.
    """
    with st.container(key="followed"):
        link(title, f"Open {title}", run=run)
        st.html(_FOLLOW, unsafe_allow_javascript=True)
    st.stop()


def next_step(title: str, text: str) -> None:
    """A bar that says what comes next, and leads there. A page has at most one."""
    with st.container(horizontal=True, vertical_alignment="center", key="next-step"):
        st.markdown(text, width="stretch")
        link(title, f"Next: {title}")


@cache
def _scripts() -> dict[str, str]:
    """Each page's title and script, in order."""
    named = (path.stem.split("_", 1) for path in DASHBOARD.glob("pages/[0-9]*_*.py"))
    return {"Home": "app.py"} | {
        name.replace("_", " "): f"pages/{number}_{name}.py"
        for number, name in sorted(named, key=lambda pair: int(pair[0]))
    }


def _address(run: Job | None) -> dict[str, str]:
    if run:
        return {"study": run.stored.id, "run": run.id}
    return {key: st.query_params[key] for key in ("study", "run") if key in st.query_params}


def _newest_run() -> Job | None:
    """The run for a link to name. If the page added it later, Back would need two clicks."""
    stored = state.current_study()
    runs = jobs.jobs_of(stored, synthesize.KIND) if stored else []
    return None if any(job.active for job in runs) else state.current_run()


def _sidebar(stored: StoredStudy | None) -> None:
    with st.sidebar:
        with st.container(gap="xxsmall", key="navigation"):
            for title in _scripts():
                if title in _HEADINGS:
                    st.caption(_HEADINGS[title])
                link(title)
        workshop.welcome_guest()
        if stored is None:
            return
        with st.container(border=True, gap="xsmall"), guard(stop=False):
            study = stored.study
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption("Study", width="stretch")
                rename_button(study.name, lambda new: stored.update(name=new), key="open")
            st.markdown(f"**{escape(study.name)}**")
            if study.simulated:
                st.badge("Simulated data", icon=":material/science:", color="violet")
            st.button(
                "Undo",
                "undo",
                "Take back the last change to the study, on whichever page it was made.",
                guarded(stored.undo),
                icon=":material/undo:",
                # Moving a lever does not redraw the sidebar, so there it has to be ready.
                disabled=not stored.can_undo and st.session_state[OPEN_PAGE] != "Scenarios",
                width="stretch",
            )
        if active := [job for job in jobs.jobs_of(stored, synthesize.KIND) if job.active]:
            runs_in_brief(active[::-1])


def _needed_run(stored: StoredStudy, header: DeltaGenerator) -> Job:
    """The finished run to show, which is named in the header, where another can be picked."""
    run_id = st.query_params.get("run", "")
    asked = jobs.find(stored, run_id)
    if run_id and asked is None:
        del st.query_params["run"]
        st.warning("That run is not here. It may have been deleted.")
    job = asked or state.current_run() or next(iter(jobs.jobs_of(stored, synthesize.KIND)), None)
    if job is None or job.record.kind != synthesize.KIND:
        _send_to("No population yet", "Make one first. It often takes seconds.", "Synthesize")
    if not job_status(job):
        link("Synthesize", "Back to Synthesize")
        st.stop()
    if asked is None:
        st.query_params["run"] = job.id
    with header:
        titles = {run.id: f"Run {title}" for run, title in state.numbered_runs(stored).items()}
        pick_in_address("Run", "run", job.id, titles, label_visibility="collapsed", width=380)
    if synthesize.is_outdated(job):
        out_of_date("The sample or the controls have", "Make a new run to use them.")
    return job


def _send_to(heading: str, text: str, *titles: str) -> NoReturn:
    with empty_state(heading, text, icon=_ICONS[titles[0]]):
        for title in titles:
            link(title, f"Go to {title}")
    st.stop()
