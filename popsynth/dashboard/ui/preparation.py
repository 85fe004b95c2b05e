"""The Sample page's options for missing values, balancing and a region."""

import streamlit as st

from popsynth.core.pool import Pool
from popsynth.dashboard.ui.messages import escape
from popsynth.dashboard.ui.widgets import pick, upload
from popsynth.errors import listing
from popsynth.inputs.sample.preparation import missing_shares
from popsynth.study import Study
from popsynth.study.sections import MAX_BANDS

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


def preparation_settings(study: Study, sample: Pool, *, key: str) -> Study:
    """The study as the planner set it, given its sample as read and not yet prepared."""
    study = _missing_values(study, sample, key)
    study = _region(study, sample, key)
    return _balancing(study, key)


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
        right.caption(f"Over this limit: {escape(over)}. Those that a control needs are kept.")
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
        upload(
            "Outside marginals, such as age by sex by education",
            lambda stored, files: stored.update(training={"marginals": files[0]}),
            key="marginals",
        )
        if settings.marginals:
            st.caption(f"Topping up to {escape(settings.marginals.name)}.")
    return study.updated(training={"balancing": balancing, "bands": bands})
