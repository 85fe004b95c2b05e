"""How the Projection and Migration pages take their tables and ask about them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

import pandas as pd
import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui.widgets import file_card
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import Problem, Remedy
from popsynth.tables.formats import EXTENSIONS

Simulated = Mapping[str, tuple[str, Callable[[], pd.DataFrame]]]
"""For each button's label, the file name of a simulated table and a function that makes it."""


@dataclass(frozen=True)
class MainTable:
    """The table that a page cannot work without."""

    key: str
    use: Callable[[StoredStudy, list[Path]], object]
    purpose: str
    label: str
    layout: str
    example: Mapping[str, list[str]]
    multiple: bool = False

    def require(self, simulated: Simulated) -> NoReturn:
        """Ask for the table, show an example of it, and end the page."""
        st.markdown(f":gray[{self.purpose}]")
        self.upload(self.label, simulated)
        st.markdown(self.layout)
        ui.table(pd.DataFrame(self.example), width="content")
        st.stop()

    def upload(self, label: str, simulated: Simulated) -> None:
        ui.upload(label, self.use, key=self.key, multiple=self.multiple, types=EXTENSIONS)
        with st.container(horizontal=True):
            for button, (name, make) in simulated.items():
                if st.button(button, icon=":material/science:"):
                    content = make().to_csv(index=False, float_format="%.10g").encode()
                    with (stored := ui.open_study()).receiving():
                        self.use(stored, [stored.add_file(name, content)])
                    st.rerun()


def optional_table(
    label: str, hint: str, file: Path | None, use: Callable[[Path | None], object], *, key: str
) -> None:
    """Show an upload, or its file once there is one. Removing the file calls `use(None)`."""
    if file:
        file_card(f"**{label}**", file, partial(use, None), key=key)
    else:
        label = f"**{label}** :gray[· optional]"
        ui.upload(label, lambda _, paths: use(paths[0]), key=key, types=EXTENSIONS)
        st.caption(hint)


def ask(problems: Iterable[Problem], answer: Callable[[Remedy], object]) -> None:
    """Show problems, with a button for each answer to those that are questions."""
    problems = list(dict.fromkeys(problems))
    for problem in (own for own in problems if own.remedies):
        ui.problems([problem])
        with st.container(horizontal=True, gap="xsmall"):
            for remedy in problem.remedies:
                key, give = f"remedy-{hash(problem)}-{remedy.label}", partial(answer, remedy)
                title = ui.escape(remedy.title)
                st.button(title, key, on_click=ui.guarded(give), icon=":material/build:")
    ui.problems(own for own in problems if not own.remedies)


def heading(text: str, *, is_simulated: bool) -> None:
    st.markdown(f"{text} :violet-badge[Simulated data]" if is_simulated else text)


def show_verdict(has_skill: bool, text: str) -> None:
    """Show how a test on the past went, with its first sentence in bold."""
    show, icon = (st.success, "verified") if has_skill else (st.warning, "warning")
    opening, _, figures = text.partition(". ")
    opening = ui.escape(opening.rstrip("."))
    show(f"**{opening}.**  \n{ui.escape(figures)}", icon=f":material/{icon}:")
