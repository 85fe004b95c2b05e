"""The Controls page's uploads, its checks with their remedies, and its list of tables."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui.messages import counted, gist
from popsynth.dashboard.ui.widgets import file_card, key_of
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import Problem, Remedy, listing
from popsynth.inputs import Review
from popsynth.inputs.controls.edits import with_control_files, without_control
from popsynth.inputs.controls.source import Source
from popsynth.study import Study
from popsynth.tables.shapes import EXTENSIONS

_WITH_BUTTONS = 25
_MAX_UNFOLDED = 3
_ZONES_LISTED = 500
_GEOGRAPHY = {
    "crosswalk": "**Crosswalk** :gray[· optional]",
    "shapes": "**Zone shapes** :gray[· optional]",
}
_HINTS = {
    "crosswalk": "Says which district or county each zone lies in: a row a zone, a column a level.",
    "shapes": "GeoJSON, a zipped Shapefile or a GeoPackage, for maps.",
}


def apply(stored: StoredStudy, seen: Study, remedy: Remedy) -> None:
    """Make a change, unless another tab has changed the controls that it was worked out for."""
    stored.change(lambda now: remedy.applied(now) if now.controls == seen.controls else now)


def remove_button(stored: StoredStudy, source: Source, label: str) -> None:
    """Show a button with its table's own key, so that a second click cannot remove the next."""
    remove = ui.guarded(lambda: stored.change(lambda study: without_control(study, source)))
    key = f"{label}-{key_of(stored, (source.number, source.settings))}"
    st.button(label, key, on_click=remove, icon=":material/delete:")


def uploads(stored: StoredStudy) -> None:
    first, *others = st.columns(3, border=True)
    with first:
        hint = "Counts by zone, as downloaded. To correct a table, upload it again under its name."
        taken = [own.file for own in stored.study.controls if isinstance(own.file, Path)]
        count = len(taken)
        label = f"**Control tables** :gray[· {f'{count} so far' if count else 'any number'}]"
        ui.upload(label, _add_controls, key="controls", multiple=True, hint=hint, taken=taken)
    for slot, (key, label) in zip(others, _GEOGRAPHY.items(), strict=True):
        with slot:
            if path := getattr(stored.study.geography, key):
                file_card(label, path, partial(_use_geography, key, stored, []), key=key)
            else:
                use, types = partial(_use_geography, key), EXTENSIONS if key == "shapes" else None
                ui.upload(label, use, key=key, types=types, hint=_HINTS[key])


def _add_controls(stored: StoredStudy, paths: list[Path]) -> None:
    stored.change(lambda study: with_control_files(study, paths))


def _use_geography(key: str, stored: StoredStudy, paths: list[Path]) -> None:
    """Set or remove a file. Removing the crosswalk clears the settings that name its columns."""
    columns = "encoding", "levels", "share", "sample_area", "sample_column", "borrow_from"
    gone = dict.fromkeys(columns if key == "crosswalk" and not paths else ())
    gone |= {"sheet": None} if key == "crosswalk" else {}
    stored.update(geography=gone | {key: next(iter(paths), None)})


def size(stored: StoredStudy) -> bool:
    """Ask for a size, in a study with no controls. Return whether it has one."""
    text = (
        "A table from a statistical office will do as it is, and so will a file with a column for "
        "the zone, one for each attribute and one for the count. Without any, give a size."
    )
    now = stored.study.size
    if not stored.study.sample.persons:
        text = "With no sample, the people are made from these tables alone. Upload one or more."
        with ui.empty_state("No control tables yet", text, icon="tune"):
            ui.link("Sample", "Add a sample")
        return False
    with ui.empty_state("No control tables yet", text, icon="tune"):
        chosen = st.number_input(
            "Size",
            1,
            value=now,
            step=1000,
            width=260,
            placeholder="Such as 100000",
            help="How many households, or persons if the sample has no households.",
            key=f"size-{key_of(stored, now)}",
        )
    if chosen != now:
        stored.update(size=chosen)
        st.rerun()
    return chosen is not None


def checks(stored: StoredStudy, review: Review, found: Sequence[Problem]) -> None:
    """Show errors and warnings with their remedies, then notes. Many warnings are folded."""
    errors, warnings = ([p for p in found if p.severity == kind] for kind in ("error", "warning"))
    if errors:
        _problem_count(stored, review, errors)
    else:
        more = f", with {counted(len(warnings), 'warning')} to read" if warnings else ""
        ui.next_step(
            "Synthesize", f":green[:material/check_circle:] The study is ready to run{more}."
        )
    shown = list(dict.fromkeys([*errors, *warnings]))[:_WITH_BUTTONS]
    for number, problem in enumerate(shown):
        place = st.container()
        if problem.severity == "warning" and len(shown) > _MAX_UNFOLDED:
            icon, key = ":material/warning:", f"warning-{hash(problem)}"
            place = place.expander(f":orange[{icon}] {gist(problem)}", key=key)
        with place:
            with_remedies(stored, review.study, problem, key=f"problem-{number}")
    ui.problems(problem for problem in found if problem not in shown)


def _problem_count(stored: StoredStudy, review: Review, errors: list[Problem]) -> None:
    """Count the errors, and offer to remove each faulty table in case it is the wrong file."""
    files = {error.file for error in errors}
    faulty = [source for source in review.sources if source.settings.file.name in files]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"{counted(len(errors), 'problem')} to mend before the run.", width="stretch")
        if faulty:
            with st.popover("Wrong file?", type="tertiary"):
                for source in faulty[:_WITH_BUTTONS]:
                    remove_button(stored, source, f"Remove {ui.escape(source.name)}")


def with_remedies(stored: StoredStudy, study: Study, problem: Problem, *, key: str) -> None:
    with st.container(gap="xsmall", key=key):
        ui.problems([problem])
        if problem.remedies or len(problem.zones) > 3:
            _remedies(stored, study, problem)


def _remedies(stored: StoredStudy, study: Study, problem: Problem) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        for remedy in problem.remedies:
            st.button(
                ui.escape(remedy.title),
                f"remedy-{hash(problem)}-{remedy.label}",
                on_click=ui.guarded(partial(apply, stored, study, remedy)),
                icon=":material/build:",
            )
        if len(problem.zones) > 3:
            with st.popover("Which zones", type="tertiary"):
                st.markdown(ui.escape(listing(problem.zones, most=_ZONES_LISTED)))


def overview(review: Review) -> None:
    """Show a row for each table and target year."""
    tables = {control.table.name: control.table for control in review.controls}
    years = review.geography.by_year() if review.geography else {}
    rows: list[dict[str, object]] = []
    for source in review.sources:
        if (table := tables.get(source.name)) is None:
            is_faulty = any(error.file == source.settings.file.name for error in review.errors)
            rows.append(
                {"Table": source.name, "Counts": "Has a problem" if is_faulty else "Not in use"}
            )
            continue
        rows += (
            {
                "Table": source.name,
                **({"Year": year} if year else {}),
                "Counts": f"Sum of {table.sum_of}" if table.sum_of else table.counts.capitalize(),
                "By": ", ".join(table.attributes),
                "Level": table.level,
                "Zones": len(own),
                "Cells": len(table.cells),
                "Sum of targets": round(np.nansum(table.targets[own])),
            }
            for year, inside in years.items()
            if len(own := table.rows_in(inside))
        )
    whole = st.column_config.NumberColumn(format="localized")
    config = dict.fromkeys(["Zones", "Cells", "Sum of targets"], whole)
    ui.table(pd.DataFrame(rows), column_config=config)
    st.caption("  \n".join(map(ui.escape, review.accounts[:_WITH_BUTTONS])))


def keep_apart(stored: StoredStudy, review: Review) -> None:
    """Once a file has been split into tables, save an entry for each, with its own settings."""
    if len(review.study.controls) > len(stored.study.controls):
        stored.change(lambda own: own.updated(controls=review.study.controls), is_own_step=False)
        st.rerun()
