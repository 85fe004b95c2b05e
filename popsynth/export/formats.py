"""The exports, which the command line and the Results page both make through `export`."""

import re
from pathlib import Path
from typing import Literal

from popsynth.errors import InputError, Problem, listing, warn_of
from popsynth.files import replacing
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.record import RECORD_FILE
from popsynth.sharing.screening import screened, screening_notes
from popsynth.study.sections import OutputSettings

Format = Literal["activitysim", "matsim", "geojson", "excel"]
TITLES: dict[Format, str] = {
    "activitysim": "ActivitySim",
    "matsim": "MATSim",
    "geojson": "GeoJSON",
    "excel": "Excel",
}
NEEDS_SHAPES: tuple[Format, ...] = ("matsim", "geojson")
_INCOME_WARNINGS = ("INCOMES_ARE_INVENTED.txt", "INCOMES_ARE_AT_SURVEY_PRICES.txt")
_FILES: dict[Format, tuple[str, ...]] = {
    "activitysim": (
        "households.csv",
        "persons.csv",
        "mapping.toml",
        "zones.csv",
        *_INCOME_WARNINGS,
    ),
    "matsim": ("population.xml.gz", "households.xml.gz"),
    "geojson": ("zones.geojson",),
    "excel": ("summary.xlsx",),
}
_FOR_ALL_YEARS = ("mapping.toml", "zones.csv", "summary.xlsx", *_INCOME_WARNINGS)


def export(
    run: Run,
    kind: Format,
    out: Path | str,
    *,
    settings: OutputSettings | None = None,
    shapes: Path | str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> list[Problem]:
    """Write a run in another program's format: all its files, or none.

    Each target year gets its own files, since a travel model would take the years together for one
    population.

    Parameters
    ----------
    run
        The run, saved or not.
    kind
        "activitysim", "matsim", "geojson" or "excel".
    out
        The folder for the files.
    settings, shapes
        The `[outputs]` settings and the zones' shapes. By default they are the study's.
    overwrite
        Whether files of the same names may be replaced.
    progress
        For watching or cancelling from another thread.

    Returns
    -------
    list of Problem
        The notes and warnings.

    Examples
    --------
    >>> notes = export(run, "excel", "tables")
    >>> [file.name for file in Path("tables").iterdir()]
    ['summary.xlsx']
    """
    out, progress = Path(out), progress or Progress()
    if kind not in TITLES:
        raise InputError(Problem(f'There is no format "{kind}".', f"There are {listing(TITLES)}."))
    years = run.geography.by_year()
    names = list(dict.fromkeys(_dated(name, year) for year in years for name in _FILES[kind]))
    taken = [name for name in names if (out / name).exists()]
    if kind == "activitysim" and (out / RECORD_FILE).exists():
        cause = "This is a run's folder, whose own households and persons would be replaced."
        raise InputError(Problem(cause, "Choose another folder.", str(out)))
    if taken and not overwrite:
        remedy = "Choose another folder, or allow them to be replaced."
        cause = f"The folder holds {listing(taken)}."
        raise InputError(Problem(cause, remedy, str(out), setting="overwrite"))
    with (
        progress.stage("write", f"Writing the {TITLES[kind]} files"),
        replacing(out, lambda _: names) as folder,
    ):
        settings = settings or run.study.outputs
        shapes = Path(shapes) if shapes else run.study.geography.shapes
        notes = screening_notes(run)
        if kind == "excel":
            from popsynth.export.excel import write_excel

            notes, years = [*notes, *write_excel(run, folder, progress)], {}
        else:
            run = screened(run)
        for year in years:
            notes += _write(run.in_year(year), kind, folder, settings, shapes, progress)
            for name in _FILES[kind]:
                if (folder / name).exists():
                    (folder / name).replace(folder / _dated(name, year))
    if len(years) > 1:
        cause = f"Each of the target years {listing(years)} has its own files."
        notes.append(Problem(cause, severity="note"))
    warn_of(notes := list(dict.fromkeys(notes)))
    return notes


def _dated(name: str, year: str) -> str:
    if not year or name in _FOR_ALL_YEARS:
        return name
    return name.replace(".", re.sub(r"\W+", "_", f" {year}") + ".", 1)


def _write(
    run: Run,
    kind: Format,
    folder: Path,
    settings: OutputSettings,
    shapes: Path | None,
    progress: Progress,
) -> list[Problem]:
    population = run.population
    # Each format has libraries of its own, which the others need not wait for.
    if kind == "activitysim":
        from popsynth.export.activitysim.write import write_activitysim

        return write_activitysim(run, folder, settings.activitysim, progress)

    from popsynth.export.matsim import write_matsim
    from popsynth.export.zone_totals import write_geojson
    from popsynth.inputs.zone_shapes import zone_shapes

    if shapes is None:
        cause = f"{TITLES[kind]} needs the zones' shapes, and the study has none."
        raise InputError(Problem(cause, "Give a file of them.", setting="geography.shapes"))
    zones = zone_shapes(shapes, run.geography)
    if kind == "geojson":
        write_geojson(run, folder, zones, progress)
        return list(zones.problems)
    return [*zones.problems, *write_matsim(population, folder, zones, settings.crs, progress)]
