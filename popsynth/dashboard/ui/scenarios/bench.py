"""The scenario that a tab has open. Every change is saved at once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import streamlit as st

from popsynth.dashboard.tasks.scenario import Shelf
from popsynth.dashboard.ui import workshop
from popsynth.run import Run
from popsynth.scenarios.baseline import Baseline
from popsynth.scenarios.preview import Preview, preview
from popsynth.study.scenario import Scenario


@dataclass
class Bench:
    shelf: Shelf
    run: Run
    id: str
    scenario: Scenario
    key: str
    """Part of each widget's key. It changes, and so resets them, after an edit from elsewhere.

    A click that is repeated before the page is redrawn therefore finds no button.
    """
    is_reset: bool
    """Whether the widgets were just reset, so that any change is a default that they fill in."""

    @classmethod
    def open(cls, shelf: Shelf, run: Run, scenario_id: str) -> Self:
        scenario = shelf.load(scenario_id)
        shown, turn = st.session_state.get(f"shown-{scenario_id}", (None, 0))
        turn += (is_reset := shown != scenario)
        st.session_state[f"shown-{scenario_id}"] = scenario, turn
        return cls(shelf, run, scenario_id, scenario, f"{scenario_id}-{turn}", is_reset)

    @property
    def baseline(self) -> Baseline:
        return open_baseline(self.run)

    def follow_widgets(self, **changes: Any) -> None:
        """Save what the widgets say, and go on drawing."""
        if (changed := self.scenario.updated(**changes)) != self.scenario:
            self.shelf.save(self.id, changed, is_own_step=not self.is_reset)
            self.scenario = changed
            turn = st.session_state[f"shown-{self.id}"][1]
            st.session_state[f"shown-{self.id}"] = changed, turn

    def change(self, **changes: Any) -> None:
        """Save a change that the widgets do not show yet, and draw the page again."""
        self.shelf.save(self.id, self.scenario.updated(**changes))
        st.rerun()

    def preview(self, scenario: Scenario | None = None) -> Preview:
        scenario = scenario or self.scenario
        levers = scenario.model_dump_json(exclude={"name", "seed"})
        return _preview(self.run.folder, levers, self.baseline, scenario)


def open_baseline(run: Run) -> Baseline:
    return _baseline(run.folder, run)


@st.cache_resource(max_entries=workshop.for_everyone(3), ttl="1h", show_spinner="Opening the run")
def _baseline(folder: Path, _run: Run) -> Baseline:
    return Baseline.of(_run)


@st.cache_resource(max_entries=8, scope="session", show_spinner=False)
def _preview(folder: Path, levers: str, _baseline: Baseline, _scenario: Scenario) -> Preview:
    return preview(_baseline, _scenario)
