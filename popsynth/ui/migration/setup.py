"""Choosing the table, its columns and how hard to try."""

from pathlib import Path
from typing import Any

import streamlit as st

from popsynth import ui
from popsynth.demo import migration as demo
from popsynth.migration.columns import guess_column, guess_settings
from popsynth.migration.reading import read_panel
from popsynth.migration.settings import Settings
from popsynth.tables.formats import EXTENSIONS
from popsynth.tables.read import read_table
from popsynth.tasks import migration as task
from popsynth.ui.messages import counted
from popsynth.workspace import StoredStudy

_ROLES = {
    "place": ("Place", "One row for each place and year."),
    "year": ("Year", None),
    "target": ("Target", "Net migration in the year after the row's. Empty rows are forecast."),
    "population": ("Population", "For rates per head."),
    "current": ("Current migration", "Of the row's own year. Without it, earlier targets serve."),
}


def choose_table() -> None:
    ui.upload("Table of places and years", _use_table, key="migration", types=EXTENSIONS)
    if st.button("Use the simulated towns", icon=":material/science:"):
        stored = ui.open_study()
        _use_table(stored, [stored.add_file(demo.FILE, demo.panel_csv())])
        st.rerun()


def table_heading(settings: Settings) -> None:
    simulated = " :violet-badge[Simulated data]" if settings.table.name == demo.FILE else ""
    st.markdown(f"**{ui.escape(settings.table.name)}**{simulated}")


def choose_settings(stored: StoredStudy, shown: Settings) -> Settings:
    """Draw the form and save changes. Its widgets have no keys, so they follow other tabs."""
    names = _columns(shown.table)
    chosen: dict[str, Any] = {}
    for column, (role, (label, hint)) in zip(st.columns(len(_ROLES)), _ROLES.items(), strict=True):
        nothing = "Find it for me" if role == "current" else "None"
        shown_as = {"": nothing} | {name: name for name in names}
        index = list(shown_as).index(getattr(shown, role) or "")
        chosen[role] = column.selectbox(
            label, list(shown_as), index, shown_as.__getitem__, help=hint
        )
    chosen["current"] = chosen["current"] or None
    taken = [chosen[role] for role in _ROLES]
    others = [name for name in names if name not in taken]
    features = st.multiselect(
        "Features",
        others,
        [name for name in others if name not in shown.exclude],
        help="Keep only what is known before the target's year begins.",
    )
    chosen["exclude"] = [name for name in others if name not in features]
    chosen["lag"] = st.multiselect(
        "Features to take from the year before",
        features,
        [name for name in shown.lag if name in features],
        placeholder="Those that overlap the target's year, if any",
    )
    with st.expander("Larger places to learn from"):
        chosen |= _auxiliary(stored, shown)
    with st.expander("The paper's generators, and other options"):
        chosen |= _effort(shown)
    settings = Settings.model_validate(dict(shown) | chosen)
    if settings != shown:
        task.save_draft(stored, settings)
        st.rerun()
    return settings


def is_usable(settings: Settings) -> bool:
    """Show what was understood, or what is wrong."""
    if not (settings.place and settings.year and settings.target):
        st.info("Choose the place, the year and the target.")
        return False
    with ui.guard(stop=False):
        panel = ui.cached(read_panel, settings)
        rows = panel.rows[panel.scored]
        st.markdown(
            f"{counted(len(rows), 'row')} of {counted(rows['place'].nunique(), 'place')} "
            f"have a target, from {rows['year'].min()} to {rows['year'].max()}."
        )
        ui.problems(panel.problems)
        return True
    return False


def _use_table(stored: StoredStudy, paths: list[Path]) -> None:
    task.save_draft(stored, guess_settings(paths[0]))
    stored.drop_unused_files()


@st.cache_data(max_entries=8, show_spinner="Reading the table")
def _columns(path: Path) -> list[str]:
    return list(read_table(path).frame.columns)


def _auxiliary(stored: StoredStudy, shown: Settings) -> dict[str, Any]:
    def keep(path: Path | None) -> None:
        target = guess_column(read_table(path), "target") if path else None
        changes = {"auxiliary": path, "auxiliary_target": target}
        task.save_draft(stored, shown.model_copy(update=changes))
        stored.drop_unused_files()

    if shown.auxiliary is None:
        label = "A table with the same columns. Its places are neither scored nor forecast."
        ui.upload(label, lambda _, paths: keep(paths[0]), key="auxiliary", types=EXTENSIONS)
        return {}
    names = _columns(shown.auxiliary)
    target = st.selectbox(
        f"Target in {ui.escape(shown.auxiliary.name)}",
        names,
        names.index(shown.auxiliary_target) if shown.auxiliary_target else None,
    )
    st.button(
        "Remove this table", on_click=ui.guarded(lambda: keep(None)), icon=":material/delete:"
    )
    return {"auxiliary_target": target}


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
    for column, (name, (label, *span)) in zip(st.columns(len(limits)), limits.items(), strict=True):
        value = int(getattr(shown, name))
        chosen[name] = column.number_input(label, span[0], span[1], value)
    return chosen
