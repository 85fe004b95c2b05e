"""From a projected year to its population, as a scenario of the study's run."""

from pathlib import Path

import streamlit as st

from popsynth.core.ranges import Range
from popsynth.dashboard import ui
from popsynth.dashboard.tasks import projection as task
from popsynth.dashboard.tasks.scenario import baseline_of
from popsynth.dashboard.ui.scenarios.page import shelf_of
from popsynth.dashboard.workspace import StoredStudy
from popsynth.estimates.questions import people_aged
from popsynth.projection.result import Projection
from popsynth.projection.wording import NO_IDENTITY


def make_population(
    stored: StoredStudy, projection: Projection, year: int, variant: str, span: Range, level: object
) -> None:
    run = ui.current_run()
    with st.container(border=True), ui.guard(stop=False):
        if run is None or run.study.allocation.weights_only:
            st.markdown(f"To make the people of {year}, first make today's.")
            ui.link("Synthesize", "Go to Synthesize")
            return
        base = baseline_of(run)
        headship = st.number_input(
            "Change in heading a household (%)",
            -30.0,
            30.0,
            0.0,
            1.0,
            "%g",
            "headship",
            "At 0, people of each age head a household as often as in the base run. "
            "More means more and smaller households.",
        )
        # The year's files are written at a click, so that the slider waits for nothing.
        key = f"made-{base.id}-{hash(task.draft(stored).model_dump_json())}-{year}"
        files: dict[str, Path] | None = st.session_state.get(key)
        shelf = shelf_of(base) if files else None
        job = shelf and files and shelf.result(task.scenario_of(files, year, variant, headship))
        if not job:
            label = f"Make the population of {year}"
            if st.button(label, type="primary", icon=":material/play_arrow:"):
                shelf = shelf_of(base)
                st.session_state[key] = files = task.year_files(shelf, projection, year)
                scenario = task.scenario_of(files, year, variant, headship)
                shelf.add_once(scenario)
                if shelf.result(scenario) is None:
                    shelf.start(scenario)
                st.rerun()
        elif ui.job_status(job):
            made = ui.open_run(job)
            people = ui.escape(made.record.people)
            st.markdown(f"**The population of {year} is ready**  \n:gray[{people}.]")
            with st.container(horizontal=True):
                asked = people_aged(made, span)
                if level != "zone" and level in made.geography.levels:
                    asked = asked.model_copy(update={"level": level})
                question = asked.model_dump_json(exclude_defaults=True)
                # Its own numbers come first, and not the change from the base run.
                ui.link("Explore", "Explore it", run=job, question=question, against=job.id)
                ui.link("Results", "Share or download it", run=job)
        st.caption(f"From the run “{ui.escape(base.record.title)}”. {NO_IDENTITY}")
