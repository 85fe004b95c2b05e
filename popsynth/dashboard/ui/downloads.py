"""The Results page's downloads."""

from functools import partial
from pathlib import Path

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui import rules
from popsynth.dashboard.ui.widgets import choose_year
from popsynth.errors import Problem
from popsynth.export.downloads import (
    MAX_BYTES,
    area_zip,
    files_in,
    fits_browser,
    make_bundle,
    persons_by_area,
    run_zip,
    zipped,
)
from popsynth.run import Run
from popsynth.sharing.screening import screening_notes
from popsynth.study.study import STUDY_FILE

FORMATS = {"csv": "CSV", "parquet": "Parquet"}


def downloads(run: Run, name: str) -> None:
    people, study = st.columns([3, 2], border=True)
    with people:
        if not run.has_population:
            _about("The weights", "A new weight for each sample record, and the fit.")
            make = partial(run_zip, run, "csv")
            ui.download("Weights as CSV", make, f"{name} weights.zip", type="primary")
        elif fits_browser(run, run.record.persons):
            made = "Households and persons" if run.record.households else "Persons"
            _about("The population", f"{made}, a row each, with the fit to every target.")
            _formats(partial(run_zip, run), f"{name} population")
        else:
            _by_area(run, name)
        if run.has_population and not run.copies_records:
            _privacy(run)
    with study:
        if run.has_sample:
            _bundle(run, name)
        else:
            _about("The study", "Its survey and its settings stayed with its owner.")


def folder_download(label: str, folder: Path, name: str) -> None:
    """Offer a folder as a zip, or its only file as it is. If it is too big, show its path."""
    files = list(files_in(folder).values())
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        st.caption("The files are too big for a download. They are in this folder:")
        st.code(str(folder), None, wrap_lines=True)
    elif len(files) == 1:
        name += "".join(files[0].suffixes)
        ui.download(f"Download {files[0].name}", files[0].read_bytes, name, type="primary")
    else:
        ui.download(label, partial(zipped, folder), f"{name}.zip", type="primary")


def _privacy(run: Run) -> None:
    if run.is_confidential:
        rules.privacy(run.study)
        ui.problems(_screening_notes(run.folder, run))
    elif run.has_survey:
        st.caption(
            ":material/lock_open: The survey is public or simulated, so nothing is withheld."
        )


@st.cache_resource(max_entries=4, show_spinner=False)
def _screening_notes(folder: Path, _run: Run) -> list[Problem]:
    return screening_notes(_run)


def _formats(make: partial[bytes], name: str) -> None:
    with st.container(horizontal=True):
        for suffix, title in FORMATS.items():
            ui.download(
                f"Population as {title}",
                partial(make, suffix),
                f"{name} ({title}).zip",
                type="primary" if suffix == "csv" else "secondary",
            )


def _by_area(run: Run, name: str) -> None:
    _about("The population", "It is too big for one download. Its files are in this folder:")
    st.code(str(run.folder), None, wrap_lines=True)
    if run.has_sample:
        st.caption("It holds survey records. To pass the population on, share it below.")
    levels = run.geography.levels[::-1]
    if not levels:
        return
    run = run.in_year(choose_year(run.geography, "download"))
    left, right = st.columns(2)
    level = left.selectbox("Or download by", levels)
    persons = persons_by_area(run, level)
    area = right.selectbox("Area", list(persons.index))
    if fits_browser(run, persons[area]):
        make = partial(area_zip, run, level=level, area=area)
        _formats(make, f"{name} {level} {area} {run.year}".strip())
    else:
        st.caption(f"With {persons[area]:,} persons, this area is too big as well.")


def _bundle(run: Run, name: str) -> None:
    study = run.study
    _about("The study", "Its settings, with the survey, to run again.")
    if sum(file.stat().st_size for file in study.files) > MAX_BYTES:
        st.caption("The inputs are too big for a download. The study's file is here:")
        st.code(str(run.private / STUDY_FILE), None, wrap_lines=True)
        return
    hint = "Open it on the Home page to repeat this run."
    ui.download("Study bundle", partial(make_bundle, study), f"{name} bundle.zip", help=hint)


def _about(title: str, text: str) -> None:
    st.markdown(f"**{title}**  \n:gray[{text}]")
