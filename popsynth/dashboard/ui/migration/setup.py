"""Choosing the table, its columns and how hard to try."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.tasks import migration as task
from popsynth.dashboard.ui.messages import counted
from popsynth.dashboard.ui.table_reading import ENCODING_WORDS
from popsynth.dashboard.ui.widgets import pick
from popsynth.dashboard.workspace import StoredStudy
from popsynth.demo import migration as demo
from popsynth.errors import InputError, Remedy
from popsynth.migration.evaluation import as_csv
from popsynth.migration.panel import guess_column, guess_settings, table_of
from popsynth.migration.reading import MIN_PLACES, read_panel
from popsynth.migration.settings import Settings
from popsynth.tables.formats import EXTENSIONS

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
_EXAMPLE = {
    "town": ["Ashby", "Ashby", "Dunford", "Dunford"],
    "year": ["2023", "2024", "2023", "2024"],
    "population": ["8,400", "8,460", "21,900", "21,750"],
    "unemployment": ["4.1", "3.8", "7.2", "7.5"],
    "net migration next year": ["60", "", "-150", ""],
}


def choose_table(stored: StoredStudy | None) -> None:
    ui.upload("Table of places and years", _use_table, key="migration", types=EXTENSIONS)
    with st.container(horizontal=True):
        if stored and stored.study.simulated:
            _simulated_button("Use the demo town's zones", demo.ZONES_FILE, demo.zones_panel)
        _simulated_button("Use the simulated towns", demo.TOWNS_FILE, demo.simulated_panel)


def _simulated_button(label: str, name: str, panel: Callable[[], pd.DataFrame]) -> None:
    if st.button(label, icon=":material/science:"):
        stored = ui.open_study()
        _use_table(stored, [stored.add_file(name, as_csv(panel()).encode())])
        st.rerun()


def show_example() -> None:
    st.markdown(
        "The table has a row for each place and year, as in this made-up one. Any other columns "
        "of numbers are indicators to forecast from. It takes at least "
        f"{MIN_PLACES} places, and the more years the better."
    )
    ui.table(pd.DataFrame(_EXAMPLE), width="content")


def table_heading(settings: Settings) -> None:
    is_simulated = settings.table.name in (demo.TOWNS_FILE, demo.ZONES_FILE)
    badge = " :violet-badge[Simulated data]" if is_simulated else ""
    st.markdown(f"**{ui.escape(settings.table.name)}**{badge}")


def choose_columns(stored: StoredStudy, shown: Settings) -> None:
    """These widgets, like the options, have no keys, so they follow changes from other tabs."""
    names, chosen = _columns(shown), {}
    with st.container(horizontal=True):
        for role, (label, hint) in _ROLES.items():
            nothing = "Find it for me" if role == "current" else "None"
            now, width = getattr(shown, role) or "", 230 if role == "target" else 150
            chosen[role] = pick(label, now, {"": nothing}, names, help=hint, width=width)
    taken = chosen.values()
    left = {key: [n for n in getattr(shown, key) if n not in taken] for key in ("exclude", "lag")}
    _save(stored, shown, chosen | left | {"current": chosen["current"] or None})


def choose_options(stored: StoredStudy, shown: Settings) -> None:
    with st.expander("Indicators to forecast from"):
        chosen = _indicators(shown)
    with st.expander("Larger places to learn from"):
        chosen |= _auxiliary(stored, shown)
    with st.expander("How the file is read"):
        chosen |= _reading(stored, shown)
    with st.expander("The paper's generators, and other options"):
        chosen |= _effort(shown)
    _save(stored, shown, chosen)


def is_usable(stored: StoredStudy, settings: Settings) -> bool:
    """Show what was understood, or what is wrong."""
    if _columns(settings) and not (settings.place and settings.year and settings.target):
        st.info("Choose the place, the year and the target.")
        return False
    try:
        panel = ui.cached(read_panel, settings)
    except InputError as error:
        ui.problems(error.problems)
        with st.container(horizontal=True, gap="xsmall"):
            for answer in error.problems[0].remedies:
                give = ui.guarded(partial(_answer, stored, settings, answer))
                st.button(ui.escape(answer.title), on_click=give, icon=":material/build:")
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


def _use_table(stored: StoredStudy, paths: list[Path]) -> None:
    task.use_table(stored, paths[0])


def _columns(settings: Settings, *, auxiliary: bool = False) -> list[str]:
    """None while the file cannot be read, which `is_usable` explains."""
    return _outline(settings, auxiliary=auxiliary)[0]


def _outline(settings: Settings, *, auxiliary: bool = False) -> tuple[list[str], list[str]]:
    with suppress(InputError):
        return _read_outline(settings.model_dump(include=_AS_READ), auxiliary)
    return [], []


@st.cache_data(max_entries=8, show_spinner="Reading the table")
def _read_outline(reading: dict[str, Any], auxiliary: bool) -> tuple[list[str], list[str]]:
    """The table's columns, and its file's sheets."""
    table = table_of(Settings(place="", year="", target="", **reading), auxiliary=auxiliary)
    return list(table.frame.columns), list(table.sheets)


def _reading(stored: StoredStudy, shown: Settings) -> dict[str, Any]:
    with st.container(horizontal=True):
        sheets = _outline(shown)[1]
        if len(sheets) > 1 and (sheet := pick("Sheet", shown.sheet, {}, sheets)) != shown.sheet:
            _answer(stored, shown, Remedy(str(sheet), {("sheet",): sheet}))
            st.rerun()
        marks = {None: ENCODING_WORDS[None], ".": "Point: 1,234.5", ",": "Comma: 1.234,5"}
        return {
            "encoding": pick("Encoding", shown.encoding, ENCODING_WORDS),
            "decimal": pick("Decimal mark", shown.decimal, marks),
        }


def _answer(stored: StoredStudy, shown: Settings, answer: Remedy) -> None:
    """Another sheet has other columns, which are guessed afresh."""
    settings = answer.applied(shown)
    if settings.sheet != shown.sheet:
        guessed = guess_settings(settings.table, sheet=settings.sheet, encoding=settings.encoding)
        columns = guessed.model_dump(include={*_ROLES, "exclude", "lag"})
        settings = settings.model_copy(update=columns)
    task.save_draft(stored, settings)


def _indicators(shown: Settings) -> dict[str, Any]:
    taken = [getattr(shown, role) for role in _ROLES]
    others = [name for name in _columns(shown) if name not in taken]
    used = st.multiselect(
        "Indicators",
        others,
        [name for name in others if name not in shown.exclude],
        help="Keep only what is known before the target's year begins.",
    )
    lag = st.multiselect(
        "Take from the year before",
        used,
        [name for name in shown.lag if name in used],
        placeholder="Those that overlap the target's year, if any",
    )
    return {"exclude": [name for name in others if name not in used], "lag": lag}


def _auxiliary(stored: StoredStudy, shown: Settings) -> dict[str, Any]:
    def keep(path: Path | None) -> None:
        changes = {"auxiliary": path, "auxiliary_target": None, "auxiliary_sheet": None}
        changed = shown.model_copy(update=changes)
        if path:
            try:
                target = guess_column(table_of(changed, auxiliary=True), "target")
                changed = changed.model_copy(update={"auxiliary_target": target})
            except InputError as error:
                if not error.problems[0].remedies:
                    raise
        task.save_draft(stored, changed)
        stored.drop_unused_files()

    if shown.auxiliary is None:
        label = "A table with the same columns. Its places are neither scored nor forecast."
        ui.upload(label, lambda _, paths: keep(paths[0]), key="auxiliary", types=EXTENSIONS)
        return {}
    names = _columns(shown, auxiliary=True)
    target = st.selectbox(
        f"Target in {ui.escape(shown.auxiliary.name)}",
        names,
        names.index(shown.auxiliary_target) if shown.auxiliary_target in names else None,
    )
    st.button(
        "Remove this table", on_click=ui.guarded(lambda: keep(None)), icon=":material/delete:"
    )
    return {"auxiliary_target": target} if names else {}


def _effort(shown: Settings) -> dict[str, Any]:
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
