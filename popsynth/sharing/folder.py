"""A folder to hand over: the population and what describes it, and nothing of the survey."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from popsynth.errors import InputError, Problem, listing, warn_of
from popsynth.export.report import report_html, risk_html
from popsynth.files import replacing
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.record import COUNTS, FORMAT_VERSION, RECORD_FILE, REPORT_FILE, RunRecord
from popsynth.run.rows import write_frame, write_population
from popsynth.run.write import contents_of, formula_notes, write_fit
from popsynth.sharing.coarsening import Coarsening, fit_in
from popsynth.sharing.dictionary import dictionary, outline
from popsynth.sharing.risk import checked_choices, measures_of, risk_of, risk_or_reason
from popsynth.sharing.screening import screened, screening_notes, without_ids
from popsynth.study import Study
from popsynth.tables.unzip import unzip
from popsynth.validation import Validation
from popsynth.validation.disclosure import Risk

RISK_FILE = "risk.html"
DICTIONARY_FILE = "dictionary.csv"


class Shared(NamedTuple):
    folder: Path
    risk: Risk | Problem
    """The risk of the files as they were written, or why it was not measured."""
    notes: list[Problem]


def share(
    run: Run,
    out: Path | str,
    *,
    drop: Sequence[str] = (),
    bands: Mapping[str, Sequence[float]] = {},
    merge: Mapping[str, Mapping[str, Sequence[str]]] = {},
    sensitive: str | None = None,
    known: Sequence[str] | None = None,
    allow_copies: bool = False,
    trial: Run | None = None,
    now: Study | None = None,
    progress: Progress | None = None,
) -> Shared:
    """Write a folder that someone else can open, explore and export, without the survey.

    It holds the population, a data dictionary, the fit, the report and the risk sheet.

    Parameters
    ----------
    run
        The run, saved or not.
    out
        A new or empty folder, or one that was shared earlier.
    drop
        Attributes and levels to leave out.
    bands
        For a numeric attribute, the values at which a new band starts: `{"AGE": [18, 65]}`.
    merge
        For an attribute, each new category and those that it replaces.
    sensitive, known, trial
        As for `measure_risk`.
    allow_copies
        Whether to share rows that are copies of confidential records, which is otherwise refused.
    now
        The study as it is today, whose name, references and shapes the report then uses.
    progress
        For watching or cancelling from another thread.

    Returns
    -------
    Shared
        Its `folder`, its `risk` and any `notes`.

    Examples
    --------
    >>> shared = share(run, "shared", drop=["zone", "CARS"])
    >>> popsynth.Run.open("shared").schema.levels
    ('district',)
    """
    out, progress, now = Path(out).absolute(), progress or Progress(), now or run.study
    run.require_whole()
    run.require_sample()
    _ = run.population  # Refuses survey weighting, which has none.
    coarsening = checked_choices(run, sensitive, known, drop=drop, bands=bands, merge=merge)
    if run.copies_records and not allow_copies:
        (warning,) = screening_notes(run)
        remedy = f"{warning.remedy} Or allow the copies, if the receiver may see the survey."
        raise InputError(Problem(warning.cause, remedy, setting="allow_copies"))
    _earlier_files(out)
    risk = risk_or_reason(
        lambda: risk_of(run, measures_of(run, trial, coarsening, progress), sensitive, known)
    )
    with (
        progress.stage("write", "Writing the shared folder"),
        replacing(out, lambda _: _earlier_files(out), marker=RECORD_FILE) as folder,
    ):
        spared, changes = coarsening.hidden_in(run.pool), [*coarsening.in_words()]
        passed = _coarser(screened(run, spared), coarsening, progress)
        total = max(passed.record.persons, 1)
        write_population(passed.population, folder, "csv", lambda n: progress.update(n / total))
        sheet = risk_html(passed, risk, changes, contents_of(folder)["digests"], now.name)
        report = report_html(Validation(run), now.references, now, risk=risk, changes=changes)
        (folder / RISK_FILE).write_text(sheet, encoding="utf-8")
        (folder / REPORT_FILE).write_text(report, encoding="utf-8")
        write_fit(passed, folder)
        write_frame(dictionary(passed), folder / DICTIONARY_FILE)
        notes = [*screening_notes(run, spared), *formula_notes(passed)]
        said = [*notes, *(Problem(change, severity="note") for change in changes)]
        record = {
            "settings": {"name": now.name}
            | run.study.model_dump(include={"simulated", "method", "seed"}),
            "problems": list(dict.fromkeys([*said, *passed.record.problems])),
            "shared": outline(passed),
        }
        passed.record.model_copy(update=record | contents_of(folder)).save(folder)
    warn_of(notes)
    return Shared(out, risk, notes)


def unpack(archive: IO[bytes], name: str, folder: Path) -> Run:
    """Unzip a shared folder into `folder`, check that it is whole, and return its run."""
    remedy = "Use a zip of the folder that was shared, with its files as they were."
    unzip(archive, name, folder, remedy)
    found = sorted(folder.rglob(RECORD_FILE), key=lambda path: len(path.parts))
    if not found or (run := Run.open(found[0].parent)).has_sample:
        raise InputError(Problem("It holds no shared population.", remedy, name))
    try:
        run.require_files()
        _ = run.study, run.population, run.controls
    except InputError as error:
        raise InputError(*(Problem(own.cause, remedy, name) for own in error.problems)) from None
    return run


def _coarser(run: Run, coarsening: Coarsening, progress: Progress) -> Run:
    population, zones = coarsening.of_population(without_ids(run.population))
    geography = population.geography
    fits = [fit_in(geography, zones, *own) for own in zip(run.controls, run.achieved, strict=True)]
    fitted = tuple(table for table, _ in fits), tuple(achieved for _, achieved in fits)
    coarser = Run.of(run.study, run.sample, geography, population, fitted, (), progress)
    counts = coarser.record.model_dump(include={"zones", "years", *COUNTS})
    coarser.record = run.record.model_copy(update=counts | {"format_version": FORMAT_VERSION})
    return coarser


def _earlier_files(out: Path) -> list[str]:
    """List the files of an earlier share. Refuse any others, which would be handed over too."""
    if out.is_file():
        raise InputError(Problem("This is a file.", "Name a folder.", str(out)))
    present = [own.name for own in out.glob("*") if not own.name.startswith(".")]
    ours: list[str] = []
    if RECORD_FILE in present and (record := RunRecord.load(out)).shared:
        ours = [*record.files, RECORD_FILE]
    if others := sorted({*present} - {*ours}):
        cause = f"The folder holds {listing(others)}, which would be passed on with it."
        raise InputError(Problem(cause, "Name a new or empty folder.", str(out)))
    return present
