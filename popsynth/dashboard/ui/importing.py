"""The upload on Home of a population that another program made."""

from pathlib import Path
from typing import Any

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.tasks import synthesize
from popsynth.dashboard.ui.state import workspace
from popsynth.dashboard.ui.widgets import GUESS
from popsynth.dashboard.workspace import StoredStudy
from popsynth.study import Study

_FILES = {
    "households": "Households, if there are any",
    "persons": "Persons",
    "crosswalk": "Crosswalk, for further levels",
}
_COLUMNS = {
    "sample_column": "Column of the home's zone",
    "household_id": "Column of the household id",
    "person_id": "Column of the person id",
}


def import_form() -> None:
    st.caption(
        "Bring in the households and persons that another program made. They keep their ids, and "
        "you can then change zones, try scenarios and export them."
    )
    dropped = {}
    for (key, label), column in zip(_FILES.items(), st.columns(3), strict=True):
        with column.container(key=f"upload-import-{key}"):
            dropped[key] = st.file_uploader(label, key=f"import-{key}")
    named = {
        key: column.text_input(label, placeholder=GUESS).strip() or None
        for (key, label), column in zip(_COLUMNS.items(), st.columns(3), strict=True)
    }
    icon = ":material/input:"
    if st.button("Import the population", icon=icon, disabled=not dropped["persons"]):
        with ui.guard(stop=False):
            with st.spinner("Reading the files"):
                stored = workspace().create(lambda into: _study(into, dropped, named))
            # The run guesses again, so that its record says what was guessed.
            zone = {"sample_column": named.pop("sample_column")}
            study = stored.study.updated(sample=named | {"attributes": None}, geography=zone)
            ui.open_study(stored)
            ui.switch_to("Results", run=synthesize.start_import(stored, study))


def _study(into: Path, dropped: dict[str, Any], named: dict[str, str | None]) -> Study:
    """Read the files at once, so that a mistake is shown beside them and leaves no study."""
    from popsynth.inputs.existing import read_existing

    keep = StoredStudy(into.parent).add_file
    files = {key: file and keep(file.name, file.getvalue()) for key, file in dropped.items()}
    given: dict[str, object] = {**files, **named}
    geography = {key: given.pop(key) for key in ("crosswalk", "sample_column")}
    name = f"Imported from {(files['households'] or files['persons']).name}"
    return read_existing(Study(name=name, sample=given, geography=geography)).study
