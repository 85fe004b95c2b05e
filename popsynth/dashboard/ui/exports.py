"""The Results page's exports for travel models, maps and spreadsheets."""

from functools import partial

import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks import export
from popsynth.dashboard.ui.messages import out_of_date
from popsynth.dashboard.ui.state import run_name
from popsynth.dashboard.ui.widgets import file_card
from popsynth.dashboard.workspace import StoredStudy
from popsynth.export.downloads import MAX_BYTES, files_in, zipped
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
            outputs = _settings(run, source.stored, kind)
            if st.button(f"Make the {TITLES[kind]} files", icon=":material/build:"):
                source.stored.update(outputs=outputs)
                export.start(source, kind)
            if (job := export.latest(source, kind)) is None:
                return
            if not job.active and export.is_outdated(
                job, source.stored.study.updated(outputs=outputs)
            ):
                out_of_date("Its settings have", "Make the files again.")
            elif ui.job_status(job):
                _files(job, f"{run_name(source)} {TITLES[kind]}")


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


def _settings(run: Run, stored: StoredStudy, kind: Format) -> dict[str, object]:
    saved = stored.study.outputs
    if kind == "activitysim":
        from popsynth.dashboard.ui.activitysim import mapping

        return {"activitysim": mapping(run, saved.activitysim)}
    if kind == "matsim":
        crs = st.text_input(
            "Coordinate system of your network",
            saved.crs or "",
            placeholder="Such as EPSG:25832. Left empty, it is the region's UTM zone.",
        )
        return {"crs": crs.strip() or None}
    return {}


def _files(job: Job, name: str) -> None:
    folder = job.output / export.FILES
    files = list(files_in(folder).values())
    ui.problems(export.notes(job))
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        st.caption("The files are too big for a download. They are in this folder:")
        st.code(str(folder), None, wrap_lines=True)
    elif len(files) == 1:
        file = files[0]
        ui.download(
            f"Download {file.name}",
            file.read_bytes,
            f"{name}{''.join(file.suffixes)}",
            type="primary",
        )
    else:
        ui.download("Download the files", partial(zipped, folder), f"{name}.zip", type="primary")
