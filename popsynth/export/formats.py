"""The exports, which the command line and the Results page both make through `export`."""

import re
from pathlib import Path
from typing import Literal

from popsynth.core.arrays import Bools
from popsynth.errors import InputError, Problem, listing
from popsynth.export.downloads import in_zones
from popsynth.files import replacing
from popsynth.inputs.controls.raw import zones_by_year
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.record import RECORD_FILE
from popsynth.study.sections import OutputSettings

Format = Literal["activitysim", "matsim", "geojson", "excel"]
TITLES: dict[Format, str] = {
    "activitysim": "ActivitySim",
    "matsim": "MATSim",
    "geojson": "GeoJSON",
    "excel": "Excel",
}
NEEDS_SHAPES: tuple[Format, ...] = ("matsim", "geojson")
_FILES: dict[Format, tuple[str, ...]] = {
    "activitysim": ("households.csv", "persons.csv", "mapping.toml", "zones.csv"),
    "matsim": ("population.xml.gz", "households.xml.gz"),
    "geojson": ("zones.geojson",),
    "excel": ("summary.xlsx",),
}
_FOR_ALL_YEARS = ("mapping.toml", "zones.csv", "summary.xlsx")


def export(
    run: Run,
    kind: Format,
    out: Path | str,
    *,
    settings: OutputSettings | None = None,
    shapes: Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> list[Problem]:
    """Write one format's files into `out`, all or none, and return notes on how they were made.

    `settings` and `shapes` are those of the run's study unless given. Each target year gets its own
    files, since a travel model would take the years together for one population.
    """
    out, progress = Path(out), progress or Progress()
    years = zones_by_year(run.geography)
    names = list(dict.fromkeys(_dated(name, year) for year in years for name in _FILES[kind]))
    taken = [name for name in names if (out / name).exists()]
    if kind == "activitysim" and (out / RECORD_FILE).exists():
        cause = "This is a run's folder, whose own households and persons would be replaced."
        raise InputError(Problem(cause, "Choose another folder.", str(out)))
    if taken and not overwrite:
        remedy = "Choose another folder, or add --overwrite."
        raise InputError(Problem(f"The folder holds {listing(taken)}.", remedy, str(out)))
    with (
        progress.stage("write", f"Writing the {TITLES[kind]} files"),
        replacing(out, lambda _: names) as folder,
    ):
        settings, shapes = settings or run.study.outputs, shapes or run.study.geography.shapes
        if kind == "excel":
            from popsynth.export.excel import write_excel

            return write_excel(run, folder, progress)
        notes = []
        for year, inside in years.items():
            notes += _write(run, inside, kind, folder, settings, shapes, progress)
            for name in _FILES[kind]:
                if (folder / name).exists():
                    (folder / name).replace(folder / _dated(name, year))
    if len(years) > 1:
        cause = f"Each of the target years {listing(years)} has its own files."
        notes.append(Problem(cause, severity="note"))
    return list(dict.fromkeys(notes))


def _dated(name: str, year: str) -> str:
    if not year or name in _FOR_ALL_YEARS:
        return name
    return name.replace(".", re.sub(r"\W+", "_", f" {year}") + ".", 1)


def _write(
    run: Run,
    inside: Bools,
    kind: Format,
    folder: Path,
    settings: OutputSettings,
    shapes: Path | None,
    progress: Progress,
) -> list[Problem]:
    population = run.population if inside.all() else in_zones(run.population, inside)
    # Each format has libraries of its own, which the others need not wait for.
    if kind == "activitysim":
        from popsynth.export.activitysim.write import write_activitysim

        return write_activitysim(run, population, folder, settings.activitysim, progress)

    from popsynth.export.geojson import write_geojson
    from popsynth.export.matsim import write_matsim
    from popsynth.inputs.zone_shapes import zone_shapes

    if shapes is None:
        cause = f"{TITLES[kind]} needs the zones' shapes, and the study has none."
        raise InputError(Problem(cause, "Upload them, or give a file with --shapes."))
    zones = zone_shapes(shapes, run.geography)
    if kind == "geojson":
        write_geojson(run, inside, folder, zones, progress)
        return list(zones.problems)
    return [*zones.problems, *write_matsim(population, folder, zones, settings.crs, progress)]
