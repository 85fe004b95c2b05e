"""A workbook of summaries, in which users' text is never a formula."""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

from popsynth.core.geography import YEAR
from popsynth.core.metrics.fidelity import shares
from popsynth.core.respondents import MIN_RESPONDENTS
from popsynth.errors import Problem, listing
from popsynth.export.zone_totals import summarised, tally, zone_summary
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.record import COUNTS
from popsynth.run.summary import misses
from popsynth.run.weights import weight_spread
from popsynth.sharing.screening import WITHHELD, Screen, screened
from popsynth.validation.reference import original_weights

MAX_ROWS = 1_048_575
MAX_CELLS = 10_000_000
_NAME_LENGTH = 31


def write_excel(run: Run, folder: Path, progress: Progress) -> list[Problem]:
    sheets, too_large = {}, []
    for name, frame in _sheets(run):
        if len(frame) > MAX_ROWS or frame.size > MAX_CELLS:
            too_large.append(name)
        else:
            sheets[name] = frame
    rows, done = sum(map(len, sheets.values())), 0
    options = {"constant_memory": True, "tmpdir": folder}
    with xlsxwriter.Workbook(folder / "summary.xlsx", options) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        for name, frame in sheets.items():
            sheet = book.add_worksheet(_sheet_name(name, book.sheetnames))
            sheet.freeze_panes(1, 1)
            for at, head in enumerate(frame.columns):
                longest = max(len(str(value)) for value in [head, *frame.iloc[:200, at]])
                sheet.set_column(at, at, min(longest + 2, 100))
                sheet.write_string(0, at, head, bold)
            for row, values in enumerate(frame.itertuples(index=False, name=None), 1):
                progress.update((done + row) / rows)
                _write_row(sheet, row, values)
            done += len(frame)
    cause = f"{listing(too_large)} would be too large for a sheet."
    remedy = "The run's fit.csv and the GeoJSON export have those figures."
    return [Problem(cause, remedy, severity="warning")] if too_large else []


def _write_row(sheet: Any, row: int, values: tuple[Any, ...]) -> None:
    for at, value in enumerate(values):
        if isinstance(value, str):
            sheet.write_string(row, at, value)
        elif pd.notna(value) and math.isfinite(value):
            sheet.write_number(row, at, value)


def _sheet_name(name: str, taken: dict[str, Any]) -> str:
    name = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", name)[:_NAME_LENGTH].strip()
    clash = name.lower() in map(str.lower, taken)
    return f"{name[: _NAME_LENGTH - 4]} {len(taken) + 1}" if clash else name


def _sheets(run: Run) -> Iterator[tuple[str, pd.DataFrame]]:
    passed = screened(run)
    record, study = passed.record, run.study
    years = {year: passed.in_year(year) for year in record.by_year()}

    def by_year(sheet: Callable[[Run], pd.DataFrame], head: str = "Year") -> pd.DataFrame:
        """With several target years, each has its own rows, after a column of years."""
        frame = pd.concat({year: sheet(own) for year, own in years.items()}, names=[head, None])
        return frame.reset_index(head, drop=len(years) == 1, allow_duplicates=True)

    facts = [
        ("Study", study.name + (" (simulated data)" if study.simulated else "")),
        ("Made", record.created),
        ("Method", record.method),
        ("Seed", record.seed),
        ("Zones", record.zones),
        *(
            (name.replace("_", " ").capitalize() + (year and f" in {year}"), round(count, 3))
            for year, own in years.items()
            for name, count in own.record.model_dump(include=COUNTS).items()
        ),
        *((problem.severity.capitalize(), str(problem)) for problem in record.problems),
    ]
    yield "Run", pd.DataFrame(facts, columns=["Item", "Value"])
    yield "Controls", by_year(_controls)
    yield "Attributes", by_year(_shares)
    if run.has_population:
        for level in run.geography.levels:
            yield f"By {level}", by_year(partial(_zones, level), YEAR)
    else:
        spread = weight_spread(run.sample, run.weights).round(3)
        # The least and the greatest weight are each one respondent's.
        hidden = list(spread.filter(regex="min|max")) if run.is_confidential else []
        yield "Weights", spread.drop(columns=hidden)
    was, now = ([c.label for t in own.controls for c in t.cells] for own in (run, passed))
    missed = misses(run).drop(columns="table").round(3)
    missed["control"] = missed["control"].map(dict(zip(was, now, strict=True)))
    yield "Misses", missed.rename(columns=str.capitalize)


def _controls(run: Run) -> pd.DataFrame:
    fit = run.fit.assign(error=(run.fit.achieved - run.fit.target).abs())
    totals = fit.groupby(["level", "control"], sort=False)[["target", "achieved", "error"]].sum()
    return totals.round(3).reset_index().rename(columns=str.capitalize)


def _zones(level: str, run: Run) -> pd.DataFrame:
    return zone_summary(run, level).reset_index(allow_duplicates=True)


def _shares(run: Run) -> pd.DataFrame:
    """Each category's count, and its share beside the weighted sample's."""
    rows = []
    for name in summarised(run):
        own, made = run.pool.schema[name], run.copies @ tally(run.pool, name)
        in_sample = _in_sample(run, name)
        for label, count, share in zip(own.categories, made, shares(made), strict=True):
            # Without a population, the count too is the sample's.
            if run.has_population or in_sample[label] != WITHHELD:
                rows.append((name, own.label_of(label), own.unit, count, share, in_sample[label]))
    heads = ["Attribute", "Category", "Counts", "Number", "Share", "Share in the sample"]
    return pd.DataFrame(rows, columns=heads).round(4).dropna(axis="columns", how="all")


def _in_sample(run: Run, name: str) -> dict[str, float | str]:
    """Return the weighted sample's share of each category, or `WITHHELD` for a rare one."""
    categories = run.pool.schema[name].categories
    if not run.has_sample:
        return dict.fromkeys(categories, math.nan)
    found = pd.Series(
        shares(original_weights(run) @ tally(run.sample, name)), run.sample.categories(name)
    )
    told = found.reindex(categories, fill_value=0).round(4).astype(object)
    if run.is_confidential:
        respondents = Screen.of(run).respondents(name, categories)
        told[(respondents > 0) & (respondents < MIN_RESPONDENTS)] = WITHHELD
    return dict(told)
