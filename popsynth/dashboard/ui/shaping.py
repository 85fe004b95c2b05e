"""Shaping the sample: the expert's part of the Sample page."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, TypeVar

import streamlit as st

from popsynth.core.members import Derived
from popsynth.core.names import named
from popsynth.core.schema import shown
from popsynth.dashboard import ui
from popsynth.dashboard.ui.sample import Files, columns_of, panel
from popsynth.dashboard.ui.state import save_changes
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError, Problem, listing
from popsynth.inputs import following
from popsynth.inputs.sample import edits
from popsynth.inputs.sample.read import Sample, read_sample
from popsynth.study import Study
from popsynth.study.sections import SampleSettings

Definition = TypeVar("Definition")
_REPLACE = "Replace it"
_CONDITIONS = {
    "keep_persons": ("Keep persons where", "AGE >= 16"),
    "keep_households": ("Keep households where", "NP > 0"),
    "group_quarters": ("Group quarters are the household records where", "TYPEHUGQ != 1"),
}
_HOW: dict[Literal["count", "sum", "max", "min", "first"], str] = {
    "count": "The number of members",
    "sum": "The members' sum",
    "max": "The members' highest",
    "min": "The members' lowest",
    "first": "The first member's",
}
_MAX_CATEGORIES = 2000


def shaping(stored: StoredStudy, files: Files, sample: Sample | None) -> None:
    """Show the forms that shape the sample, and under them each step taken so far."""
    study = stored.study

    def save(chosen: Study) -> None:
        # Reading it raises an error for a change that would leave the sample unreadable.
        if sample and chosen != study:
            ui.cached(read_sample, chosen.sample)
        save_changes(stored, study, chosen)

    if (fold := panel("Shaping the sample", "construction")).open:
        with fold, ui.guard(stop=False):
            save(_forms(study, files, sample))
    for text, without in _steps(study):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f":gray[:material/construction:] {ui.escape(text)}", width="stretch")
            is_asked = st.button("Remove", f"step-{text}", type="tertiary", icon=":material/close:")
        if is_asked:
            with ui.guard(stop=False):
                save(without())


def _forms(study: Study, files: Files, sample: Sample | None) -> Study:
    """Draw a tab for each form, and return the study with the change that was submitted."""
    settings = study.sample
    columns = list(dict.fromkeys([*columns_of(files), *settings.derive, *settings.compute]))
    grouped = "households" in files or bool(settings.household_id)
    tabs = st.tabs(["Filter", "Rename", "Merge", "Band", "Derive", "Compute"])
    # Every form is drawn before any is acted on, so that a mistake hides none of them.
    with tabs[0]:
        conditions = _filter_form(settings, grouped)
    with tabs[1]:
        renaming = _rename_form(columns_of(files))
    with tabs[2]:
        merging = _merge_form(sample)
    with tabs[3]:
        banding = _band_form(columns)
    with tabs[4]:
        deriving = _derive_form(columns_of(files, "persons"), grouped)
    with tabs[5]:
        computing = _compute_form()
    changed = settings.model_copy(update=conditions)
    if computing:
        changed = edits.with_computed(changed, *_if_free(computing, columns))
    if deriving:
        changed = edits.with_derived(changed, *_if_free(deriving, columns))
    if banding:
        changed = edits.with_bands(changed, banding[0], edits.band_starts(banding[1]))
    chosen = study.updated(sample=changed)
    chosen = following.renamed(chosen, *renaming) if renaming else chosen
    return following.merged(chosen, *merging) if merging else chosen


def _if_free(typed: tuple[str, Definition, bool], columns: list[str]) -> tuple[str, Definition]:
    name, rule, replaces = typed
    if (taken := named(name.strip(), columns)) and not replaces:
        remedy = f'Choose another name, or tick "{_REPLACE}".'
        raise InputError(Problem(f"The sample has a column {taken} already.", remedy))
    return taken or name, rule


def _filter_form(settings: SampleSettings, grouped: bool) -> dict[str, str | None]:
    with st.form("filter", border=False):
        st.caption(
            "A condition compares columns with numbers or quoted text, and may use *and*, *or* and "
            "*not*. People in group quarters are made as persons, and count as no household."
        )
        typed = {
            key: st.text_input(label, getattr(settings, key) or "", placeholder=f"e.g. {example}")
            for key, (label, example) in _CONDITIONS.items()
            if grouped or key == "keep_persons" or getattr(settings, key)
        }
        if not st.form_submit_button("Apply the conditions"):
            return {}
    return {
        key: text.strip() or None
        for key, text in typed.items()
        if text.strip() != (getattr(settings, key) or "")
    }


def _rename_form(columns: list[str]) -> tuple[str, str] | None:
    with st.form("rename", border=False), _row():
        old = st.selectbox("Column to rename", columns)
        new = st.text_input("Its new name")
        return (old, new) if st.form_submit_button("Rename the column") else None


def _merge_form(sample: Sample | None) -> tuple[str, list[str], str] | None:
    if sample is None:
        st.caption("Categories can be merged once the sample can be read.")
        return None
    attribute = st.selectbox("Attribute to merge in", sample.pool.attributes)
    categories = sample.pool.categories(attribute)
    if len(categories) > _MAX_CATEGORIES:
        st.caption(f"It has {len(categories):,} categories. Band it instead.")
        return None
    with st.form("merge", border=False), _row():
        label_of = sample.pool.schema[attribute].label_of
        chosen = st.multiselect("Categories to merge", categories, format_func=label_of)
        label = st.text_input("Name of the merged category")
        return (attribute, chosen, label) if st.form_submit_button("Merge them") else None


def _band_form(columns: list[str]) -> tuple[str, str] | None:
    with st.form("band", border=False), _row():
        attribute = st.selectbox("Numeric attribute", columns)
        starts = st.text_input("A band starts at each of", placeholder="e.g. 0, 18, 65")
        return (attribute, starts) if st.form_submit_button("Make the bands") else None


def _derive_form(columns: list[str], grouped: bool) -> tuple[str, Derived, bool] | None:
    if not grouped:
        st.caption("Household attributes can be derived once the sample has households.")
        return None
    with st.form("derive", border=False):
        with _row():
            name = st.text_input("New household attribute", placeholder="e.g. WORKERS")
            how = st.selectbox("What it is", list(_HOW), format_func=_HOW.__getitem__)
            of = st.selectbox("Of the attribute", columns, None, placeholder="None for a number")
        with _row():
            where = st.text_input("Only members where", placeholder="e.g. ESR in (1, 2, 4, 5)")
            replaces = st.checkbox(_REPLACE, key="replace-derived", help="If the name is taken.")
            if not st.form_submit_button("Add the attribute"):
                return None
    rule = Derived(how=how, of=None if how == "count" else of, where=where.strip() or None)
    return name, rule, replaces


def _compute_form() -> tuple[str, str, bool] | None:
    with st.form("compute", border=False), _row():
        name = st.text_input("Column to compute", placeholder="e.g. INCOME")
        formula = st.text_input("Its formula", placeholder="e.g. round(INCOME * 1.03)")
        replaces = st.checkbox(_REPLACE, key="replace-computed", help="If the name is taken.")
        return (name, formula, replaces) if st.form_submit_button("Compute the column") else None


def _row() -> st.delta_generator.DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="bottom")


def _steps(study: Study) -> Iterator[tuple[str, Callable[[], Study]]]:
    """Each shaping step in words, with a function that returns the study without it."""
    settings = study.sample

    def having(sample: SampleSettings) -> Callable[[], Study]:
        return partial(study.updated, sample=sample)

    for old, new in settings.rename.items():
        yield f"{old} is renamed {new}.", partial(following.renamed, study, new, old)
    for key, (label, _) in _CONDITIONS.items():
        if condition := getattr(settings, key):
            yield f"{label} {condition}.", having(settings.model_copy(update={key: None}))
    for name, formula in settings.compute.items():
        yield f"{name} is {formula}.", having(edits.without_derived(settings, name))
    for name, rule in settings.derive.items():
        what = f"{_HOW[rule.how].lower()} {rule.of or ''}".strip()
        where = f" where {rule.where}" if rule.where else ""
        yield f"{name} is {what}{where}.", having(edits.without_derived(settings, name))
    for name, starts in settings.bands.items():
        numbers = listing((f"{start:.15g}" for start in starts), most=20)
        yield f"Bands of {name} start at {numbers}.", having(edits.with_bands(settings, name, []))
    for name, merges in settings.merge.items():
        for label, olds in merges.items():
            text = f"In {name}, {label} takes in {listing(map(shown, olds))}."
            yield text, partial(following.unmerged, study, name, label)
