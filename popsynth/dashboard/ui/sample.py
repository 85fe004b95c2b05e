"""The parts of the Sample page."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path

import pandas as pd
import streamlit as st
from streamlit.elements.lib.mutable_expander_container import ExpanderContainer

from popsynth.core.schema import Attribute, Unit
from popsynth.dashboard import ui
from popsynth.dashboard.ui import meaning
from popsynth.dashboard.ui.controls import with_remedies
from popsynth.dashboard.ui.home import templates_button
from popsynth.dashboard.ui.messages import counted
from popsynth.dashboard.ui.state import open_study
from popsynth.dashboard.ui.table_reading import ENCODING_WORDS
from popsynth.dashboard.ui.widgets import file_card, key_of, pick
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError, Problem, listing
from popsynth.inputs.sample.edits import with_sample_file
from popsynth.inputs.sample.profile import FileOutline, outline, profile
from popsynth.inputs.sample.read import Sample, read_sample
from popsynth.plots.fit import category_shares
from popsynth.plots.theme import figure
from popsynth.run.parts import is_public
from popsynth.study import Study
from popsynth.study.sections import SampleSettings

Files = dict[Unit, FileOutline]
_LISTED_LENGTH = 44
_GUESSED = {"weight", "person_weight", "household_id", "attributes", "columns"}
_AS_READ = {"persons", "households", "sheets", "encoding", "decimal", "rename"}
_UPLOADS: dict[Unit, str] = {
    "persons": "**Persons** :gray[· one row a person]",
    "households": "**Households** :gray[· optional, one row a household]",
}


def files(stored: StoredStudy | None) -> Files:
    """Show the two uploads. Return what they hold, or nothing if they cannot be read yet."""
    settings = stored.study.sample if stored else SampleSettings()
    found: Files = {}
    slots = st.columns(2, border=True)
    if settings.persons:
        with ui.guard(stop=False):
            try:
                found = ui.cached(outline, SampleSettings(**settings.model_dump(include=_AS_READ)))
            except InputError as error:
                assert stored is not None
                problems(stored, error.problems)
    for slot, (unit, label) in zip(slots, _UPLOADS.items(), strict=True):
        with slot:
            if stored and (path := getattr(settings, unit)):
                remove = partial(_use, unit, stored, [])
                file_card(label, path, remove, key=unit, note=_size(found.get(unit)))
                _sheet(stored, unit, found.get(unit))
            else:
                ui.upload(label, partial(_use, unit), key=unit)
    if not settings.persons:
        text = (
            "A CSV, Excel, Parquet, Stata, SPSS or SAS file will do, with a column for each "
            "attribute, such as age or work, and usually one for the survey weight."
        )
        with ui.empty_state("Start with the survey's persons", text, icon="groups"):
            templates_button()
            if st.button("No survey? Use tables alone", icon=":material/tune:"):
                open_study()
                ui.switch_to("Controls")
        # A browser takes most of a second over its first plot. Let it, while a file is chosen.
        with st.container(key="unseen"):
            ui.chart(figure())
    return found


def _sheet(stored: StoredStudy, unit: Unit, file: FileOutline | None) -> None:
    if file and len(file.sheets) > 1:
        key = f"sheet-{unit}-{key_of(stored, (file.sheet, file.sheets))}"
        if (chosen := pick("Sheet", file.sheet, {}, file.sheets, key=key)) != file.sheet:
            stored.update(sample={"sheets": stored.study.sample.sheets | {unit: chosen}})
            st.rerun()


def panel(title: str, icon: str) -> ExpanderContainer:
    """Return an expander to fill only if it is `open`, since hidden widgets slow the page too."""
    return st.expander(title, icon=f":material/{icon}:", key=title, on_change="rerun")


def reading(stored: StoredStudy) -> None:
    """Show the codebook upload, and the reading settings that are seldom needed."""
    settings = stored.study.sample
    if not (fold := panel("Codebook and encoding", "menu_book")).open:
        return
    with fold:
        label = "**Codebook** :gray[· a table of variable, code and label]"
        if isinstance(settings.codebook, Path):
            remove = partial(_use_codebook, stored, [])
            file_card(label, settings.codebook, remove, key="codebook")
        else:
            ui.upload(label, _use_codebook, key="codebook")
        key = key_of(stored, (settings.encoding, settings.recognize))
        chosen = {
            "encoding": pick(
                "Encoding", settings.encoding, ENCODING_WORDS, key=f"encoding-{key}", width=320
            ),
            "recognize": st.toggle(
                "Recognize ACS PUMS and IPUMS files",
                settings.recognize,
                f"recognize-{key}",
                "Their codes then get labels, and their incomes are brought to one year's dollars.",
            ),
        }
    if any(value != getattr(settings, name) for name, value in chosen.items()):
        stored.update(sample=chosen)
        st.rerun()


def _use_codebook(stored: StoredStudy, paths: list[Path]) -> None:
    stored.update(sample={"codebook": next(iter(paths), None)})


def attempt(settings: SampleSettings) -> tuple[Sample | None, Sequence[Problem]]:
    try:
        sample = ui.cached(read_sample, settings)
    except InputError as error:
        return None, error.problems
    return sample, sample.problems


def columns_of(found: Files, *units: Unit) -> list[str]:
    """List the columns of these files, or of all files."""
    heads = (file.head for unit, file in found.items() if unit in units or not units)
    return list(dict.fromkeys(name for head in heads for name in head.columns))


def roles(stored: StoredStudy, found: Files, sample: Sample | None) -> None:
    """Show the guessed weight, id and attributes, and save only what the planner changes."""
    settings = sample.settings if sample else stored.study.sample
    everything, personal = columns_of(found), columns_of(found, "persons")
    slots = iter(st.columns(3))

    def choose(key: str, label: str, options: list[str], none: str, hint: str) -> None:
        now = getattr(settings, key)
        if now is None and sample and not (key == "weight" and sample.doubts):
            now = ""
        options = list(dict.fromkeys([*([""] if none else []), *options, *([now] if now else [])]))
        chosen = next(slots).selectbox(
            label,
            options,
            options.index(now) if now in options else None,
            lambda name: name or none,
            help=hint,
            placeholder="Choose a column",
        )
        if chosen is not None and chosen != now:
            stored.update(sample={key: chosen})
            st.rerun()

    hint = "How many each row stands for."
    choose("weight", "Weight", everything, "None: all rows weigh alike", hint)
    alone = "" if "households" in found else "None: persons only"
    choose("household_id", "Household id", personal, alone, "Says who lives together.")
    if settings.household_id:
        hint = "For residents of group quarters, and for runs of persons only."
        choose("person_weight", "Person weight", personal, "None: the household's", hint)

    usable = [c.name for c in sample.columns if c.use != "weight"] if sample else everything
    now = settings.attributes or []
    kept = st.multiselect(
        "Attributes",
        list(dict.fromkeys([*usable, *now])),
        now,
        help="The columns that synthetic people get. Any that a control needs is kept too.",
        placeholder="Choose columns",
        wrap=True,
        # Some columns are always kept and some never, so what was chosen may not be what is shown.
        key=f"attributes-{key_of(stored, (stored.study.sample.attributes, now, usable))}",
    )
    if kept and kept not in (now, stored.study.sample.attributes):
        stored.update(sample={"attributes": kept})
        st.rerun()
    chosen = stored.study.sample.model_dump(include=_GUESSED, exclude_defaults=True)
    if chosen and st.button("Forget my choices and guess again", type="tertiary"):
        stored.update(sample=SampleSettings().model_dump(include=_GUESSED))
        st.rerun()


def confidentiality(stored: StoredStudy, sample: Sample) -> None:
    study = stored.study
    now = is_public(study.model_copy(update={"sample": sample.settings}))
    chosen = st.toggle(
        "This sample is public: anyone may see its records",
        now,
        f"public-{key_of(stored, now)}",
        "Otherwise it is confidential. Downloads, exports and reports then hold none of its ids, "
        "and nothing that rests on one or two respondents. A run keeps the choice that it was "
        "made with.",
    )
    if chosen != now:
        stored.update(sample={"public": chosen})
        st.rerun()


def problems(stored: StoredStudy, found: Sequence[Problem]) -> None:
    for number, problem in enumerate(own for own in found if own.remedies):
        with_remedies(stored, stored.study, problem, key=f"problem-{number}")
    ui.problems(own for own in found if not own.remedies)


def attributes(stored: StoredStudy, sample: Sample) -> None:
    pool = sample.pool
    figures = {
        "Persons in the sample": len(pool.persons),
        "Households in the sample": pool.is_household.sum(),
        "Persons they stand for": pool.weights @ pool.sizes,
        "Attributes": len(pool.attributes),
    }
    ui.figures({label: f"{value:,.0f}" for label, value in figures.items() if value})
    columns = {
        "Role": st.column_config.TextColumn(width=120),
        "Missing": st.column_config.NumberColumn(format="percent", width="small"),
        "Categories": st.column_config.TextColumn(width="large"),
    }
    shares = profile(pool)
    rows = (_summary(pool.schema[name], shares[name]) for name in pool.attributes)
    ui.table(pd.DataFrame(rows), column_config=columns)
    with st.container(border=True):
        attribute = meaning.correct(stored, pool)
        own = shares[attribute.name]
        counts = pool.column(attribute.name).value_counts().reindex(own.index)
        ui.chart(category_shares(own.rename(attribute.labels), counts.rename(attribute.labels)))


def preview(found: Files) -> None:
    if (fold := panel("The first rows", "table_rows")).open:
        tabs = fold.tabs([unit.title() for unit in found])
        for tab, file in zip(tabs, found.values(), strict=True):
            with tab:
                ui.table(file.head, height=280)


def _summary(attribute: Attribute, shares: "pd.Series[float]") -> dict[str, object]:
    known = attribute.categories[~attribute.is_missing]
    labels = known[:_LISTED_LENGTH].map(attribute.label_of).append(known[_LISTED_LENGTH:])
    ends = accumulate(len(label) + len(", ") for label in labels[:_LISTED_LENGTH])
    fitting = sum(end <= _LISTED_LENGTH for end in ends)
    return {
        "Attribute": attribute.name,
        "Describes": attribute.unit,
        "Type": meaning.TYPES[attribute.type],
        "Role": meaning.ROLES[attribute.role] if attribute.role else "",
        "Missing": shares[attribute.is_missing].sum(),
        "Categories": listing(labels, most=max(fitting, 1)),
    }


def _use(unit: Unit, stored: StoredStudy, paths: list[Path]) -> None:
    """Set or remove a file. Until the planner names the study, it is named after its persons."""

    def with_file(study: Study) -> Study:
        changed = with_sample_file(study, unit, next(iter(paths), None))
        return changed.updated(name=_name_of(changed)) if study.name == _name_of(study) else changed

    stored.change(with_file)


def _name_of(study: Study) -> str:
    return f"Study of {study.sample.persons.stem}" if study.sample.persons else Study().name


def _size(file: FileOutline | None) -> str:
    return f"{counted(file.rows, 'row')}, {counted(file.head.shape[1], 'column')}" if file else ""
