"""Choosing, adding and correcting the reference that a population is compared with."""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from popsynth.core.schema import Unit, shown
from popsynth.dashboard import ui
from popsynth.dashboard.ui.table_reading import table_reading
from popsynth.dashboard.ui.widgets import GUESS, key_of, pick, pick_in_address
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError, Remedy
from popsynth.inputs.sample.survey_file import SHEETS
from popsynth.study import Study
from popsynth.study.references import ReferenceSettings
from popsynth.tables.formats import EXTENSIONS
from popsynth.tables.read import read_table
from popsynth.validation import Choice, Validation, title_of
from popsynth.validation.merging import choices_of, with_choices
from popsynth.validation.reference import Reference
from popsynth.validation.reference_files import answered, kind_of, marginals_of

_MAX_MERGED = 24
_KINDS = {None: GUESS, "survey": "A survey: a row a person", "table": "A table of counts"}
_CHOSEN = "reference"


def choose(
    stored: StoredStudy, validation: Validation, *, by_unit: bool = True
) -> tuple[Choice, Unit]:
    """The reference, which the address keeps, and what to count. A faulty one ends the page."""
    choices: list[Choice] = ["sample", "reweighted", *stored.study.references]
    titles = {str(at): title_of(choice) for at, choice in enumerate(choices)}
    outside = (at for at, each in enumerate(choices) if not isinstance(each, str) and not each.zone)
    asked = st.query_params.get(_CHOSEN, "")
    current = asked if asked in titles else str(next(outside, 0))
    choice = choices[int(current)]
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        pick_in_address("Compare with", _CHOSEN, current, titles, width=300)
        add_button(stored)
    if not isinstance(choice, str):
        _corrections(stored, validation, choice)
    with row:
        return choice, choose_unit(validation.reference(choice)) if by_unit else "persons"


def add_button(stored: StoredStudy) -> None:
    count = len(stored.study.references)
    with st.popover("Add a reference", icon=":material/add:", key=f"add-{count}"):
        label = "A held-out or later survey, or a zonal table that is not a control"
        ui.upload(label, _add, key="reference", types=EXTENSIONS)


def choose_unit(reference: Reference) -> Unit:
    if len(units := reference.units) == 1:
        return units[0]
    return st.segmented_control(
        "Count",
        units,
        default=units[0],
        required=True,
        format_func=str.title,
        label_visibility="collapsed",
    )


def _corrections(stored: StoredStudy, validation: Validation, choice: ReferenceSettings) -> None:
    """What was found in reading the reference, and its settings. An error ends the page."""
    reference = None
    try:
        reference = validation.reference(choice)
        problems = reference.problems
    except InputError as error:
        problems = error.problems
    found = [problem for problem in problems if problem.severity != "note"]
    ui.problems(problem for problem in found if not problem.remedies)
    for number, problem in enumerate(problem for problem in found if problem.remedies):
        ui.problems([problem])
        row = st.container(horizontal=True, gap="xsmall")
        for remedy in problem.remedies:
            answer = ui.guarded(partial(_answer, stored, choice, remedy))
            key = f"answer-{number}-{remedy.label}"
            row.button(ui.escape(remedy.title), key, on_click=answer, icon=":material/build:")
    failed = any(problem.severity == "error" for problem in problems)
    panel = st.expander(
        "Merge categories, or correct how it is read",
        failed,
        key=f"corrections-{failed}",
        type="compact",
        on_change="rerun",
    )
    if panel.open:
        with panel, ui.guard():
            key = key_of(stored, choice)
            changed = _merges(reference, choice, key) if reference else choice
            changed = _columns(reference, changed, validation, key) if reference else changed
            changed = _reading(changed, validation, key)
            ui.problems(problem for problem in problems if problem.severity == "note")
            if st.button("Remove this reference", icon=":material/delete:", type="tertiary"):
                st.query_params.pop(_CHOSEN, None)
                _replace(stored, choice, None)
                st.rerun()
            if changed != choice:
                _replace(stored, choice, changed)
                st.rerun()
    if failed:
        st.stop()


def _columns(
    reference: Reference, settings: ReferenceSettings, validation: Validation, key: str
) -> ReferenceSettings:
    chosen, slots = dict(settings.attributes), st.columns(3)
    for at, (name, now) in enumerate(list(reference.columns.items())[:_MAX_MERGED]):
        with slots[at % 3]:
            label, names = f"Its {ui.escape(name)} is", validation.run.sample.attributes
            if (own := pick(label, now, {"": "Not used"}, names, key=f"{key}-is-{name}")) != now:
                chosen[name] = own
    return settings.model_copy(update={"attributes": chosen})


def _merges(reference: Reference, settings: ReferenceSettings, key: str) -> ReferenceSettings:
    for name, categories in reference.unmatched.items():
        if len(categories) > _MAX_MERGED:
            continue
        now, columns = choices_of(reference, name), st.columns(3)
        labels = reference.pool.categories(name)
        options: list[str | bool] = [*([True] if True in now.values() else []), *labels, False]
        chosen = {
            category: columns[at % 3].selectbox(
                f"Count {ui.escape(name)} “{ui.escape(shown(category))}” as",
                options,
                options.index(now[category]),
                _merge_label,
                key=f"{key}-{name}-{category}",
            )
            for at, category in enumerate(categories)
        }
        if chosen != now:
            return with_choices(settings, name, chosen)
    if not reference.unmatched:
        st.caption("It has a label for each of the sample's categories, so nothing needs merging.")
    return settings


def _merge_label(option: str | bool) -> str:
    if isinstance(option, str):
        return shown(option)
    return "(a category of its own)" if option else "(not covered: leave them out)"


def _reading(settings: ReferenceSettings, validation: Validation, key: str) -> ReferenceSettings:
    row = st.container(horizontal=True)
    with row:
        kind = pick("It is", settings.kind, _KINDS, key=f"{key}-kind")
        label = "The one year or zone that it describes"
        zone = st.text_input(label, settings.zone or "", key=f"{key}-zone").strip()
        covers = {None: GUESS, "": "Everyone"}
        now = settings.where
        where = pick("It covers", now, covers, key=f"{key}-covers")
        label, hint = "Or only those where", "e.g. AGE >= 16"
        typed = st.text_input(label, now or "", key=f"{key}-where", placeholder=hint).strip()
    where = (typed or None) if typed != (now or "") else where
    changes: dict[str, Any] = {"kind": kind, "zone": zone or None, "where": where}
    if kind_of(settings, validation.run) == "table":
        marginals = None
        with ui.guard(stop=False):
            marginals = marginals_of(settings, validation.run)
        changes["layout"] = table_reading(marginals, settings.layout, key=key)
        return settings.model_copy(update=changes)
    with row:
        words = {None: GUESS, "": "None: all rows alike"}
        unit: Unit = "households" if settings.households else "persons"
        columns = read_table(settings.households or settings.file, prefer=SHEETS[unit]).names
        changes["weight"] = pick("Weight", settings.weight, words, columns, key=f"{key}-weight")
    if validation.run.sample.has_households and not settings.households:
        ui.upload(
            "Its household file, if it has one",
            lambda stored, paths: _replace(
                stored, settings, settings.model_copy(update={"households": paths[0]})
            ),
            key="reference-households",
            types=EXTENSIONS,
        )
    return settings.model_copy(update=changes)


def _add(stored: StoredStudy, paths: list[Path]) -> None:
    def added(study: Study) -> Study:
        others = [each for each in study.references if each.file != paths[0]]
        return study.updated(references=[*others, ReferenceSettings(file=paths[0])])

    st.query_params[_CHOSEN] = str(len(stored.change(added).references) + 1)


def _answer(stored: StoredStudy, settings: ReferenceSettings, remedy: Remedy) -> None:
    _replace(stored, settings, answered(settings, remedy))


def _replace(stored: StoredStudy, old: ReferenceSettings, new: ReferenceSettings | None) -> None:
    def replaced(study: Study) -> Study:
        kept = (new if each == old else each for each in study.references)
        return study.updated(references=list(filter(None, kept)))

    stored.change(replaced)
