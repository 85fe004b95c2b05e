"""Writes and reads shifts.csv, which compares a scenario's run with its base."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from popsynth.core.geography import YEAR
from popsynth.core.schema import shown
from popsynth.run import Run
from popsynth.run.rows import write_frame
from popsynth.scenarios.wording import in_words

if TYPE_CHECKING:
    from popsynth.scenarios.shifts import Shifts

ADDED, REMOVED = "added", "removed"
SHIFTS_FILE = "shifts.csv"
HEADINGS = {
    "attribute": "Attribute",
    "category": "Category",
    "base": "Base",
    "scenario": "Scenario",
    "base_share": "Base (%)",
    "share": "Scenario (%)",
    "points": "Change (points)",
    "source": "Source",
}
_TOTAL = "(total)"


def write_shifts(years: Mapping[str, "Shifts"], folder: Path) -> None:
    """Write shifts.csv. With several target years, each has its own rows in a column `year`."""

    def rows(shifts: "Shifts") -> pd.DataFrame:
        totals = shifts.headline().rename_axis("category").reset_index()
        frame = pd.concat([totals.assign(attribute=_TOTAL, source=""), shifts.attributes()])
        return frame[list(HEADINGS)].round(3)

    frame = pd.concat({year: rows(own) for year, own in years.items()}, names=[YEAR, None])
    write_frame(frame.reset_index(YEAR, drop=len(years) == 1), folder / SHIFTS_FILE)


def tables_of(run: Run) -> dict[str, pd.DataFrame]:
    """Return the report's tables of a scenario against its base, or none for any other run."""
    if SHIFTS_FILE not in run.record.files:
        return {}
    scenario = run.study.scenarios[-1]
    text = dict.fromkeys((YEAR, "attribute", "category", "source"), str)
    frame = pd.read_csv(run.folder / SHIFTS_FILE, converters=text).rename(columns=HEADINGS)
    levers = [in_words(lever) for lever in [*scenario.new_zones, *scenario.levers]]
    tables = {"Levers": pd.DataFrame({"Lever": levers})}
    if YEAR in frame:
        for year, own in frame.groupby(YEAR):
            tables |= _against_base(own.drop(columns=YEAR), f" in {year}")
        return tables
    # Format 1 added the years up.
    return tables | _against_base(frame, ", all years together" if run.record.years else "")


def _against_base(frame: pd.DataFrame, when: str) -> dict[str, pd.DataFrame]:
    is_total = frame["Attribute"] == _TOTAL
    # Objects, so that counts stay whole beside the household size.
    totals = pd.DataFrame(
        [
            (name, *(round(side) if name in ("Households", "Persons") else side for side in sides))
            for name, *sides in frame.loc[is_total, ["Category", "Base", "Scenario"]].to_numpy()
        ],
        columns=["All zones", "Base", "Scenario"],
        dtype=object,
    )
    shifts = frame[~is_total].astype({"Base": int, "Scenario": int})
    return {
        f"Base and scenario{when}": totals,
        f"Shifts{when}": shifts.assign(Category=shifts["Category"].map(shown)),
    }
