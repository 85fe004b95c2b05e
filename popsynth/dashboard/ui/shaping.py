"""The Sample page's panels for shaping the sample, and for preparing it before a method sees it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, TypeVar

import streamlit as st

from popsynth.core.members import Derived
from popsynth.core.names import named
from popsynth.core.pool import Pool
from popsynth.core.schema import shown
from popsynth.dashboard import ui
from popsynth.dashboard.ui.sample import Files, columns_of, panel
from popsynth.dashboard.ui.state import save_changes
from popsynth.dashboard.ui.widgets import key_of, pick
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError, Problem, listing
from popsynth.inputs.sample import edits
from popsynth.inputs.sample.preparation import missing_shares
from popsynth.inputs.sample.read import Sample, read_sample
from popsynth.study import Study
from popsynth.study.sections import MAX_BANDS, SampleSettings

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
_MISSING = {
    "keep": 'Keep "missing" as a category',
    "iterative": "Impute from all other attributes in turn",
    "nearest": "Impute from the most similar row",
}
_BALANCING = {
    "weights": "By the survey weights",
    "duplicate": "By duplicating rows",
    "top-up": "By topping up to outside marginals",
}
_MAX_REGIONS = 500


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
    chosen = edits.renamed(chosen, *renaming) if renaming else chosen
    return edits.merged(chosen, *merging) if merging else chosen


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
    """Yield each shaping step in words, with a function that returns the study without it."""
    settings = study.sample

    def having(sample: SampleSettings) -> Callable[[], Study]:
        return partial(study.updated, sample=sample)

    for old, new in settings.rename.items():
        yield f"{old} is renamed {new}.", partial(edits.renamed, study, new, old)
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
            yield text, partial(edits.unmerged, study, name, label)


def preparing(stored: StoredStudy, sample: Pool) -> None:
    """Show the options for missing values, a region and balancing, and save any change."""
    if (fold := panel("Missing values, region and balancing", "balance")).open:
        study = stored.study
        key = key_of(stored, (study.preparation, study.training))
        with fold:
            chosen = _region(_missing_values(study, sample, key), sample, key)
            save_changes(stored, study, _balancing(chosen, key))


def _missing_values(study: Study, sample: Pool, key: str) -> Study:
    settings = study.preparation
    left, right = st.columns(2)
    with left:
        hint = 'Imputing also fills gaps that mean "does not apply", such as a child\'s income.'
        missing = pick(
            "Missing values", settings.missing, _MISSING, key=f"missing-{key}", help=hint
        )
    percent = right.number_input(
        "Leave out attributes with more missing than (%)",
        0.0,
        100.0,
        None if settings.drop_above is None else 100 * settings.drop_above,
        5.0,
        "%g",
        key=f"drop-above-{key}",
        placeholder="Keep all",
    )
    limit = None if percent is None else round(percent / 100, 6)
    if limit is not None:
        shares = missing_shares(sample)
        over = listing(shares.index[shares > limit]) or "none"
        right.caption(f"Over this limit: {ui.escape(over)}. Those that a control needs are kept.")
    return study.updated(preparation={"missing": missing, "drop_above": limit})


def _region(study: Study, sample: Pool, key: str) -> Study:
    region = study.preparation.region
    names = [name for name in sample.attributes if len(sample.categories(name)) <= _MAX_REGIONS]
    before = next(iter(region), "")
    left, right = st.columns(2)
    with left:
        hint, words = "A model still learns from the whole sample.", {"": "None: the whole sample"}
        name = pick("Extract a region by", before, words, names, key=f"by-{key}", help=hint)
    # What the sample no longer has stays, for the checks to name: a region never goes unasked.
    options = sample.categories(name) if name in sample.attributes else []
    options = list(dict.fromkeys([*options, *region.get(name, [])]))
    chosen = right.multiselect(
        "Regions to keep",
        options,
        region.get(name, []),
        key=f"region-{name}-{key}",
        disabled=not name,
    )
    # A study file may name further attributes, which the page leaves as they are.
    others = {n: labels for n, labels in region.items() if n != before}
    return study.updated(preparation={"region": ({name: chosen} if chosen else {}) | others})


def _balancing(study: Study, key: str) -> Study:
    settings = study.training
    left, right = st.columns(2)
    with left:
        hint = "How the rows that a model trains on are made to stand for the population."
        label = "Balancing before training"
        balancing = pick(label, settings.balancing, _BALANCING, key=f"balance-{key}", help=hint)
    bands = right.number_input(
        "Bands of a numeric attribute in a GAN",
        2,
        MAX_BANDS,
        settings.bands,
        key=f"bands-{key}",
        help="Each band comes back as numbers, drawn from the sample's values in it.",
    )
    if balancing == "top-up":
        ui.upload(
            "Outside marginals, such as age by sex by education",
            lambda stored, files: stored.update(training={"marginals": files[0]}),
            key="marginals",
        )
        if settings.marginals:
            st.caption(f"Topping up to {ui.escape(settings.marginals.name)}.")
    return study.updated(training={"balancing": balancing, "bands": bands})
