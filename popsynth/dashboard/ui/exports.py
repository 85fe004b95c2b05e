"""The Results page's exports for travel models, maps and spreadsheets."""

from functools import partial

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks import export
from popsynth.dashboard.ui.downloads import folder_download
from popsynth.dashboard.ui.messages import out_of_date
from popsynth.dashboard.ui.state import run_name
from popsynth.dashboard.ui.widgets import file_card
from popsynth.dashboard.workspace import StoredStudy
from popsynth.export.formats import NEEDS_SHAPES, TITLES, Format
from popsynth.run import Run
from popsynth.tables.shapes import EXTENSIONS

_ABOUT: dict[Format, str] = {
    "activitysim": "Households and persons with the columns and codes that ActivitySim reads.",
    "matsim": "Population and households as XML, each home a random point in its zone.",
    "geojson": "The zones' shapes with their totals and categories, for a GIS.",
    "excel": "A workbook of the fit, the attributes' shares and every zone's totals.",
}


def exports(run: Run) -> None:
    source = Job.of(run)
    kinds: list[Format] = list(TITLES) if run.has_population else ["excel"]
    with st.container(border=True, key="exports"):
        st.markdown("**For another program**")
        kind = st.segmented_control(
            "Format", kinds, format_func=TITLES.__getitem__, label_visibility="collapsed"
        )
        if kind is None:
            return
        st.markdown(f":gray[{_ABOUT[kind]}]")
        with ui.guard(stop=False):
            if kind in NEEDS_SHAPES and not _has_shapes(run, source.stored):
                return
            outputs, is_ready = _settings(run, source.stored, kind)
            label = f"Make the {TITLES[kind]} files"
            clicked = st.button(label, icon=":material/build:")
            if clicked and not is_ready:
                st.error("First answer the question about incomes above.", icon=":material/error:")
            elif clicked:
                source.stored.update(outputs=outputs)
                export.start(source, kind)
            if (job := export.latest(source, kind)) is None:
                return
            if not job.active and export.is_outdated(
                job, source.stored.study.updated(outputs=outputs)
            ):
                out_of_date("Its settings have", "Make the files again.")
            elif ui.job_status(job):
                ui.problems(export.notes(job))
                name = f"{run_name(source)} {TITLES[kind]}"
                folder_download("Download the files", job.output / export.FILES, name)


def _has_shapes(run: Run, stored: StoredStudy) -> bool:
    if shapes := stored.study.geography.shapes:
        remove = partial(stored.update, geography={"shapes": None})
        file_card("Zone shapes", shapes, remove, key="export-shapes")
        return True
    if shapes := run.study.geography.shapes:
        st.caption(f"The shapes are those of {ui.escape(shapes.name)}.")
        return True
    ui.upload(
        "This needs the zones' shapes",
        lambda study, files: study.update(geography={"shapes": files[0]}),
        key="export-shapes",
        types=EXTENSIONS,
    )
    return False


def _settings(run: Run, stored: StoredStudy, kind: Format) -> tuple[dict[str, object], bool]:
    """Draw a format's form. Return its settings, and whether its questions are answered."""
    saved = stored.study.outputs
    if kind == "activitysim":
        from popsynth.dashboard.ui.activitysim import mapping

        settings, is_ready = mapping(run, saved.activitysim)
        return {"activitysim": settings}, is_ready
    if kind == "matsim":
        crs = st.text_input(
            "Coordinate system of your network",
            saved.crs or "",
            placeholder="Such as EPSG:25832. Left empty, it is the region's UTM zone.",
        )
        return {"crs": crs.strip() or None}, True
    return {}, True
