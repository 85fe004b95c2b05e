"""The tables that a projection is made from, and the questions about them."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.tasks import migration
from popsynth.dashboard.tasks import projection as task
from popsynth.dashboard.ui import workshop
from popsynth.dashboard.ui.forecast_tables import MainTable, ask, optional_table
from popsynth.dashboard.ui.widgets import file_card, key_of
from popsynth.dashboard.workspace import StoredStudy
from popsynth.demo.history import HISTORY_FILE, simulated_history
from popsynth.errors import InputError, Problem
from popsynth.projection.projecting import make_projection
from popsynth.projection.result import Projection
from popsynth.projection.settings import ProjectionSettings

_OPTIONAL = {
    "regional": ("The region's projection", "A year and a count, with or without age and sex."),
    "capacity": (
        "Homes planned, or room",
        "A zone, with homes (and perhaps their year), capacity (the most people) or room (more).",
    ),
    "migration": (
        "A migration forecast",
        "A place, a year and a forecast of net migration in people.",
    ),
}
_HISTORY = MainTable(
    "history",
    task.add_history,
    purpose="Project each zone's ages up to 30 years ahead, from its past censuses.",
    label="Age by sex by zone in past years: one table, or one a year",
    layout="The table may be laid out as your statistical office has it, or as in this made-up "
    "one. Two years give a trend, and three let the method be tested.",
    example={
        "zone": ["Ashby", "Ashby", "Ashby", "Dunford"],
        "year": ["2010", "2010", "2020", "2020"],
        "age": ["0-4", "5-9", "0-4", "85+"],
        "sex": ["female", "female", "male", "female"],
        "count": ["210", "236", "198", "402"],
    },
    multiple=True,
)


def needed_projection(stored: StoredStudy | None) -> tuple[StoredStudy, Projection]:
    """Return the study and its projection, or ask for what is missing and end the page."""
    settings = ProjectionSettings()
    with ui.guard(stop=False):
        settings = task.draft(stored) if stored else settings
    if stored is None or not settings.history:
        is_real = stored and not stored.study.simulated and stored.study.files
        demo = {"Use the demo town's history": (HISTORY_FILE, simulated_history)}
        _HISTORY.require({} if is_real else demo)
    made = _outcome(settings.model_dump_json(), settings)
    if isinstance(made, InputError):
        show_problems(stored, made.problems)
        choose_tables(stored)
        st.stop()
    return stored, made


def show_problems(stored: StoredStudy, problems: Iterable[Problem]) -> None:
    ask(problems, partial(task.answer, stored, task.draft(stored)))


@st.cache_resource(
    max_entries=workshop.for_everyone(2), ttl="1h", show_spinner="Projecting, and testing"
)
def _outcome(key: str, _settings: ProjectionSettings) -> Projection | InputError:
    """A stored file never changes under its path, so the settings stand for the tables too."""
    try:
        return make_projection(_settings)
    except InputError as error:
        return InputError(*error.problems)


def choose_tables(stored: StoredStudy) -> None:
    settings = task.draft(stored)
    key = key_of(stored, settings)
    left, right = st.columns(2, border=True)
    with left:
        for at, file in enumerate(settings.history):
            others = [own for own in settings.history if own != file]
            remove = partial(task.change, stored, history=others)
            file_card("**History**" * (at == 0), Path(file.name), remove, key=f"{at}-{key}")
    with right:
        _HISTORY.upload("**More years**, or a corrected table under the same name", {})
    for slot, (name, (label, hint)) in zip(
        st.columns(3, border=True), _OPTIONAL.items(), strict=True
    ):
        with slot:
            table = getattr(settings, name)
            optional_table(label, hint, table, partial(_use, stored, name), key=name)
            if name == "capacity" and table:
                _persons_per_home(stored, settings, key)
            if name == "migration" and not table:
                _own_forecast(stored)
    if task.has_answers(settings):
        again = ui.guarded(partial(task.without_answers, stored))
        st.button("Ask the questions again", on_click=again, icon=":material/replay:")


def _use(stored: StoredStudy, name: str, table: Path | None) -> None:
    task.change(stored, **{name: table})


def _persons_per_home(stored: StoredStudy, settings: ProjectionSettings, key: str) -> None:
    now = settings.persons_per_home
    chosen = st.number_input("People in a new home", 0.5, 20.0, now, 0.1, "%g", f"home-{key}")
    if chosen != now:
        task.change(stored, persons_per_home=chosen)
        st.rerun()


def _own_forecast(stored: StoredStudy) -> None:
    forecast = next(iter(migration.forecasts_in_people(stored).values()), None)
    if forecast and st.button("Use the Migration page's", icon=":material/moving:"):
        with stored.receiving():
            file = stored.add_file(forecast.name, forecast.read_bytes())
            task.change(stored, migration=file, migration_as="people")
        st.rerun()
