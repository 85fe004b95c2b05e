"""The simulated town's files, and the study that reads them."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from popsynth.demo.people import People, draw_people
from popsynth.demo.zones import Zones, draw_zones, geojson
from popsynth.export.downloads import zipped
from popsynth.run.rows import write_frame
from popsynth.study.study import STUDY_FILE, Study

SEED = 7
SURVEY_YEAR = 2020
LATER_YEARS = range(2021, 2027)
_SURVEY_PERSONS = 24_000
_LATER_PERSONS = (7000, 4200, 3000, 4800, 3600, 2800)
_CONTROLS = ("age_sex", "household_size", "cars")
_QUESTIONS = [
    {
        "title": "Older people who live alone",
        "who": {"AGE": ["65+"], "SIZE": ["1"]},
        "level": "zone",
    },
    {
        "title": "Older people with no car",
        "who": {"AGE": ["65+"], "CARS": ["0"]},
        "level": "district",
    },
    {"title": "Who can drive", "who": {"DRVLIC": ["yes"]}, "by": ["AGE", "SEX"], "share": "group"},
]
_NOTICE = """\
Alderby is a simulated town. popsynth made these files, and they describe no real people.

persons.csv, households.csv   the weighted survey, linked by household_id
age_sex.csv                   a control on persons, by zone
household_size.csv            a control on households, by zone
cars.csv                      a control on households, by district
crosswalk.csv, zones.geojson  the zones, their districts and their shapes
target_years.csv              age by sex in six later years, to use in place of the three controls
survey_2021.csv and so on     a smaller survey of each of those years, for validation
true_*.parquet                everyone in the town, for validation
actual_age_sex_work.csv       a zonal table that is not a control, for validation
study.toml                    the study: popsynth synthesize --study study.toml --out out
"""


def demo_study(folder: Path) -> Study:
    """The study of the files that `write_demo` puts in `folder`."""
    later = [
        {"file": folder / f"survey_{year}.csv", "title": f"The {year} survey", "zone": str(year)}
        for year in LATER_YEARS
    ]
    truth = {
        "file": folder / "true_persons.parquet",
        "households": folder / "true_households.parquet",
        "title": "The true population",
    }
    actual = {"file": folder / "actual_age_sex_work.csv", "title": "Age, sex and work by zone"}
    return Study().updated(
        name="Alderby (simulated town)",
        simulated=True,
        sample={"persons": folder / "persons.csv", "households": folder / "households.csv"},
        controls=[{"file": folder / f"{name}.csv"} for name in _CONTROLS],
        geography={"crosswalk": folder / "crosswalk.csv", "shapes": folder / "zones.geojson"},
        references=[truth, actual, *later],
        questions=_QUESTIONS,
    )


def write_demo(folder: Path) -> Study:
    """Write the town's files, the same every time, and return their study."""
    rng = np.random.default_rng(SEED)
    zones = draw_zones(rng)
    town = draw_people(zones, zones.people, rng)
    survey = _survey(town, rng)
    later = {year: _later_survey(zones, year, rng) for year in LATER_YEARS}
    crosswalk = pd.DataFrame({"zone": zones.names, "district": zones.districts})
    by_year = pd.concat([persons.assign(year=year) for year, persons in later.items()])
    tables = {
        "households.csv": survey.households,
        "persons.csv": survey.persons,
        "age_sex.csv": _counts(town.persons, "zone", "AGE", "SEX"),
        "household_size.csv": _counts(town.households, "zone", "SIZE"),
        "cars.csv": _counts(town.households.merge(crosswalk, on="zone"), "district", "CARS"),
        "crosswalk.csv": crosswalk,
        "target_years.csv": _counts(by_year, "year", "AGE", "SEX"),
        "actual_age_sex_work.csv": _counts(town.persons, "zone", "AGE", "SEX", "WORK"),
        "true_households.parquet": town.households,
        "true_persons.parquet": town.persons,
    } | {f"survey_{year}.csv": persons for year, persons in later.items()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        write_frame(table, folder / name)
    (folder / "zones.geojson").write_text(geojson(zones))
    (folder / "README.txt").write_text(_NOTICE)
    return demo_study(folder)


def templates() -> bytes:
    """A zip of the town's files, to copy the layout from. It opens as a bundle too."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_demo(folder).save(folder / STUDY_FILE)
        return zipped(folder)


def _survey(town: People, rng: np.random.Generator) -> People:
    """Small households and flats answer less often, which the weights make up for."""
    sizes = town.persons.groupby("household_id").size().to_numpy()
    eagerness = np.sqrt(sizes) * np.where(town.households["DWELLING"] == "flat", 0.7, 1.0)
    chances = eagerness * _SURVEY_PERSONS / (eagerness @ sizes)
    weighted = People(
        town.households.drop(columns="zone").assign(weight=(1 / chances).round(3)),
        town.persons.drop(columns="zone").assign(weight=np.repeat(1 / chances, sizes).round(3)),
    )
    return weighted.of(rng.random(len(chances)) < chances)


def _later_survey(zones: Zones, year: int, rng: np.random.Generator) -> pd.DataFrame:
    size = _LATER_PERSONS[LATER_YEARS.index(year)]
    wanted = rng.multinomial(size, zones.people / zones.people.sum())
    persons = draw_people(zones, wanted, rng, years=year - SURVEY_YEAR).persons
    return persons.drop(columns=["household_id", "member", "zone"])


def _counts(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    return frame.groupby(list(columns), observed=False).size().reset_index(name="count")
