"""The Migration page's Table view: the table, its columns, the options and the training."""

from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.tasks import migration as task
from popsynth.dashboard.ui.forecast_tables import MainTable, Simulated, ask, optional_table
from popsynth.dashboard.ui.messages import counted
from popsynth.dashboard.ui.migration.opened import show_out_of_date, table_heading, view_button
from popsynth.dashboard.ui.table_reading import ENCODING_WORDS
from popsynth.dashboard.ui.widgets import pick
from popsynth.dashboard.workspace import StoredStudy
from popsynth.demo import migration as demo
from popsynth.errors import InputError, Remedy
from popsynth.migration.panel import table_of
from popsynth.migration.reading import MIN_PLACES, read_panel
from popsynth.migration.settings import Settings

_ROLES = {
    "place": ("Place", None),
    "year": ("Year", None),
    "target": ("Target", "Net migration in the year after the row's. Empty rows are forecast."),
    "population": ("Population", "For rates per head."),
    "current": (
        "Current migration",
        "Net migration in the row's own year. If that is all you have, make it the target too.",
    ),
}
_AS_READ = {"table", "sheet", "auxiliary", "auxiliary_sheet", "encoding"}
_TABLE = MainTable(
    "migration",
    task.use_table,
    purpose="Forecast places' net migration, and learn how far to trust it.",
    label="Table of places and years",
    layout="The table has a row for each place and year, as in this made-up one. Any other columns "
    f"of numbers are indicators to forecast from. It takes at least {MIN_PLACES} places, and the "
    "more years the better.",
    example={
        "town": ["Ashby", "Ashby", "Dunford", "Dunford"],
        "year": ["2023", "2024", "2023", "2024"],
        "population": ["8,400", "8,460", "21,900", "21,750"],
        "unemployment": ["4.1", "3.8", "7.2", "7.5"],
        "net migration next year": ["60", "", "-150", ""],
    },
)


def needed_table(stored: StoredStudy | None) -> tuple[StoredStudy, Settings]:
    """Return the study and its migration settings, or ask for a table and end the page."""
    with ui.guard(stop=False):
        if stored and (settings := task.draft(stored)):
            return stored, settings
    return _TABLE.require(_simulated(stored))


def _simulated(stored: StoredStudy | None) -> Simulated:
    towns: Simulated = {"Use the simulated towns": (demo.TOWNS_FILE, demo.simulated_panel)}
    if stored and stored.study.simulated:
        return {"Use the demo town's zones": (demo.ZONES_FILE, demo.zones_panel), **towns}
    return towns


def set_up_and_train(stored: StoredStudy, settings: Settings) -> None:
    table_heading(settings)
    with st.container():
        _choose_columns(stored, settings)
        job = task.unfinished(stored)
        ready = _is_usable(stored, settings) and not (job and job.active)
    if st.button(
        "Train and test", type="primary", icon=":material/play_arrow:", disabled=not ready
    ):
        task.start(stored, settings)
        st.rerun()
    with st.container():
        if job is None or ui.job_status(job):
            _show_finished(stored)
    _choose_options(stored, settings)
    with st.expander("Use another table"):
        _TABLE.upload(_TABLE.label, _simulated(stored))


def _show_finished(stored: StoredStudy) -> None:
    if (job := task.latest_finished(stored)) is None:
        return
    if task.is_outdated(job):
        show_out_of_date("Train and test again to bring the forecasts up to date.")
        return
    with st.container(horizontal=True, vertical_alignment="center", key="next-step"):
        st.markdown(f"The forecasts from {ui.escape(job.record.title)} are ready.", width="stretch")
        view_button("Forecasts", "See the forecasts")


def _choose_columns(stored: StoredStudy, shown: Settings) -> None:
    """The widgets here and in the options have no keys, so they follow Undo and other tabs."""
    names, chosen = _columns(shown), {}
    with st.container(horizontal=True):
        for role, (label, hint) in _ROLES.items():
            nothing = "Find it for me" if role == "current" else "None"
            now, width = getattr(shown, role) or "", 230 if role == "target" else 150
            chosen[role] = pick(label, now, {"": nothing}, names, help=hint, width=width)
    taken = chosen.values()
    left = {key: [n for n in getattr(shown, key) if n not in taken] for key in ("exclude", "lag")}
    _save(stored, shown, chosen | left | {"current": chosen["current"] or None})


def _choose_options(stored: StoredStudy, shown: Settings) -> None:
    with st.expander("Indicators to forecast from"):
        chosen = _indicators(shown)
    with st.expander("Larger places to learn from"):
        chosen |= _auxiliary(stored, shown)
    with st.expander("How the file is read"):
        chosen |= _reading(stored, shown)
    with st.expander("The paper's generators, and other options"):
        chosen |= _training(shown)
    _save(stored, shown, chosen)


def _is_usable(stored: StoredStudy, settings: Settings) -> bool:
    """Show what was understood, or what is wrong."""
    if _columns(settings) and not (settings.place and settings.year and settings.target):
        st.info("Choose the place, the year and the target.")
        return False
    try:
        panel = ui.cached(read_panel, settings)
    except InputError as error:
        ask(error.problems, partial(task.answer, stored, settings))
        return False
    rows = panel.rows[panel.scored]
    st.markdown(
        f"{counted(len(rows), 'row')} of {counted(rows['place'].nunique(), 'place')} "
        f"have a target, from {rows['year'].min()} to {rows['year'].max()}."
    )
    ui.problems(panel.problems)
    return True


def _save(stored: StoredStudy, shown: Settings, chosen: dict[str, Any]) -> None:
    if (settings := Settings.model_validate(dict(shown) | chosen)) != shown:
        task.save_draft(stored, settings)
        st.rerun()


def _columns(settings: Settings, *, auxiliary: bool = False) -> list[str]:
    """List the columns, or none if the file cannot be read, which `_is_usable` explains."""
    return _outline(settings, auxiliary=auxiliary)[0]


def _outline(settings: Settings, *, auxiliary: bool = False) -> tuple[list[str], list[str]]:
    with suppress(InputError):
        return _read_outline(settings.model_dump(include=_AS_READ), auxiliary)
    return [], []


@st.cache_data(max_entries=8, show_spinner="Reading the table")
def _read_outline(reading: dict[str, Any], auxiliary: bool) -> tuple[list[str], list[str]]:
    """List the table's columns and its file's sheets."""
    table = table_of(Settings(place="", year="", target="", **reading), auxiliary=auxiliary)
    return list(table.frame.columns), list(table.sheets)


def _reading(stored: StoredStudy, shown: Settings) -> dict[str, Any]:
    with st.container(horizontal=True):
        sheets = _outline(shown)[1]
        if len(sheets) > 1 and (sheet := pick("Sheet", shown.sheet, {}, sheets)) != shown.sheet:
            task.answer(stored, shown, Remedy(str(sheet), {("sheet",): sheet}))
            st.rerun()
        marks = {None: ENCODING_WORDS[None], ".": "Point: 1,234.5", ",": "Comma: 1.234,5"}
        return {
            "encoding": pick("Encoding", shown.encoding, ENCODING_WORDS),
            "decimal": pick("Decimal mark", shown.decimal, marks),
        }


def _indicators(shown: Settings) -> dict[str, Any]:
    taken = [getattr(shown, role) for role in _ROLES]
    others = [name for name in _columns(shown) if name not in taken]
    kept = [name for name in others if name not in shown.exclude]
    hint = "Keep only what is known before the target's year begins."
    used = st.multiselect("Indicators", others, kept, help=hint)
    lagged = [name for name in shown.lag if name in used]
    hint = "Those that overlap the target's year, if any"
    lag = st.multiselect("Take from the year before", used, lagged, placeholder=hint)
    if (used, lag) == (kept, lagged):  # Saving what nobody changed would reverse an Undo.
        return {}
    return {"exclude": [name for name in others if name not in used], "lag": lag}


def _auxiliary(stored: StoredStudy, shown: Settings) -> dict[str, Any]:
    hint = "It has the same columns. Its places are neither scored nor forecast."
    use = partial(task.use_auxiliary, stored, shown)
    optional_table("Larger places", hint, shown.auxiliary, use, key="auxiliary")
    if not (shown.auxiliary and (names := _columns(shown, auxiliary=True))):
        return {}
    label = f"Target in {ui.escape(shown.auxiliary.name)}"
    words = {None: "As in the main table"}
    return {"auxiliary_target": pick(label, shown.auxiliary_target, words, names)}


def _training(shown: Settings) -> dict[str, Any]:
    paper = st.toggle("Also try synthetic training rows and the sign classifier", shown.paper)
    st.caption(
        "CTGAN, TVAE, CopulaGAN and a guided WGAN are trained anew in every fold, which takes "
        "many minutes. The first three come from SDV, which is under the Business Source Licence."
    )
    limits = {
        "epochs": ("Generator epochs", 1, 10_000),
        "trials": ("Tuning trials", 1, 1_000),
        "folds": ("Folds of places", 3, 10),
        "repeats": ("Repeats", 1, 100),
        "large_from": ("Large from a population of", 1, 10**9),
    }
    chosen: dict[str, Any] = {"paper": paper}
    with st.container(horizontal=True):
        for name, (label, least, most) in limits.items():
            chosen[name] = st.number_input(label, least, most, int(getattr(shown, name)))
    return chosen
