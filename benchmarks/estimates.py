"""Estimates: whether their intervals hold, and how long preparing and asking take."""

import argparse
import json
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import popsynth
from benchmarks.harness import CASES, POPSYNTH, SHARED, case_flags, print_table, timed
from popsynth.demo.town import write_demo
from popsynth.estimates.intervals import Z_90

PARTS = ("families", "utah", "textbook", "speed")
FAMILIES = CASES / "families"


def families(folder: Path) -> None:
    """The independent scorer, without and with sample areas."""
    flags, areas = case_flags(FAMILIES), FAMILIES / "by_area"
    by_area = [areas / own.name if own == FAMILIES / "households.csv" else own for own in flags]
    rows = []
    for name, own in (
        ("families", flags),
        ("by_area", [*by_area, "--crosswalk", areas / "crosswalk.csv"]),
    ):
        timed(POPSYNTH, "synthesize", *own, "--seed", 1, "--out", folder / name)
        scorer = SHARED / "tools/score_estimates.py"
        output = timed(sys.executable, scorer, POPSYNTH, FAMILIES, folder / name).output
        score = json.loads(output.splitlines()[-1])
        worst = min(score.pop("coverage_by_attribute").items(), key=lambda pair: pair[1])
        rows.append({"case": name} | score | {"worst attribute": "{} {}".format(*worst)})
    print_table(rows)


def utah(_: Path) -> None:
    """The tutorial's study without tenure, against the tracts' published owner counts."""
    data = SHARED / "data/utah"
    tracts = pd.read_csv(data / "tract_households_2023.csv", dtype={"GEOID": str})
    counties = {
        name: {"file": data / f"county_households_by_{name}.csv", "scale_to": "homes"}
        for name in ("size", "income")
    }
    run = popsynth.synthesize(
        persons=data / "pums_persons.parquet",
        households=data / "pums_households.parquet",
        controls={
            "ages": data / "ACSDT5Y2023.B01001-Data.csv",
            "homes": tracts[["GEOID", "households"]],
        }
        | counties,
        crosswalk=data / "tract_to_puma.csv",
        seed=1,
    )
    found = run.estimate(count="households", where="TEN in [1, 2]", level="GEOID")
    both = found.merge(tracts).query("households > 0")
    inside = both["owner_occupied"].between(both["low"], both["high"])
    row = {"tracts": len(both), "inside": int(inside.sum()), "share": inside.mean()}
    error, width = (both["estimate"] - both["owner_occupied"]).abs(), both["high"] - both["low"]
    print_table([row | {"mean error": error.mean(), "mean width": width.mean()}])


def textbook(_: Path) -> None:
    """Each whole-area share's margin over that of a ratio in a sample of whole households.

    With controls, the textbook's is that of the regression estimator.
    """
    households, persons = (
        pd.read_csv(FAMILIES / f"{n}.csv", dtype=str) for n in ("households", "persons")
    )
    persons = persons.merge(households)
    files = {name: FAMILIES / f"{name}.csv" for name in ("households", "persons")}
    controls = [FAMILIES / f"{name}.csv" for name in ("size", "income", "tenure", "age_sex")]

    def counts(frame: pd.DataFrame, *names: str) -> pd.DataFrame:
        return pd.crosstab(frame["household_id"], [frame[name] for name in names])

    tables = [counts(households, name) for name in ("SIZE", "INCOME", "TENURE")]
    known = np.hstack([*tables, counts(persons, "AGE", "SEX")]).astype(float)
    rows = []
    for title, settings in {
        "no controls": {"size": 80_329},
        "controls": {"controls": controls},
    }.items():
        run, ratios = popsynth.synthesize(**files, **settings, seed=1), []
        for name in ("BUILDING", "BEDROOMS", "LIFECATG", "WORK", "EDULEVEL", "COMMUTE", "CITIZEN"):
            unit = "households" if name in households else "persons"
            own = counts(households if name in households else persons, name)
            sizes = own.sum(axis=1)
            left = own - np.outer(sizes, own.sum() / sizes.sum())
            if "controls" in settings:
                left -= known @ np.linalg.lstsq(known, left, rcond=None)[0]
            found = run.estimate(count=unit, by=name, share=True).set_index(name).loc[own.columns]
            errors = np.sqrt(np.square(left).sum()) / sizes.sum()
            # Living alone follows from household size, so the textbook gives it no error.
            ratios += ((found["high"] - found["estimate"]) / (Z_90 * errors))[
                errors > 1e-9
            ].tolist()
        rows.append(
            {"study": title, "shares": len(ratios), "least": min(ratios), "most": max(ratios)}
        )
    print_table(rows)


def speed(folder: Path) -> None:
    """The first question of an opened run prepares it."""
    write_demo(folder / "town").save(folder / "town/study.toml")
    cases = {
        "demo": ["--study", folder / "town/study.toml"],
        "state": [*case_flags(CASES / "state"), "--format", "parquet"],
    }
    questions = [
        {"where": "AGE = '65+' and SIZE = 1"},
        {"by": "EDULEVEL", "share": True},
        {"by": ["EDULEVEL", "WORK"]},
    ]
    rows = []
    for name, flags in cases.items():
        made = timed(POPSYNTH, "synthesize", *flags, "--out", folder / name).seconds
        run, seconds = popsynth.Run.open(folder / name), []
        for asked in ({"by": "WORK"}, *questions):
            began = time.perf_counter()
            run.estimate(level="zone", **asked)
            seconds.append(time.perf_counter() - began)
        command = timed(POPSYNTH, "estimate", folder / name, "--by", "WORK", "--level", "zone")
        row = {"case": name, "run": made, "preparing": seconds[0]}
        rows.append(row | {"slowest question": max(seconds[1:]), "whole command": command.seconds})
    print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as scratch:
        for part in parser.parse_args().only:
            globals()[part](Path(scratch))


if __name__ == "__main__":
    main()
