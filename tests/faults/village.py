"""A simulated village of two zones, small enough to run hundreds of times."""

import json
import time

from shapely import box
from shapely.geometry import mapping

from popsynth.cli import main
from popsynth.demo.migration import simulated_panel
from popsynth.errors import PARTIAL
from popsynth.migration.settings import Settings
from popsynth.study import Study

FILES = {
    "households.csv": "household_id,weight,CARS\n1,2,0\n2,1.5,1\n3,1,2\n4,3,1\n",
    "persons.csv": "household_id,AGE,SEX,WORK\n1,70,Female,no\n2,40,Male,yes\n2,9,Female,no\n"
    "3,35,Male,yes\n3,33,Female,yes\n3,4,Male,no\n4,51,Male,no\n",
    "cars.csv": "zone,CARS,count\n01,0,2\n01,1+,3\n02,0,1\n02,1+,2\n",
    "people.csv": "district,AGE,count\nNorth,0-17,3\nNorth,18+,9\n",
    "zones.csv": "zone,district\n01,North\n02,North\n",
}
STUDY = """format_version = 1
name = "Village"
simulated = true
seed = 1

[sample]
persons = "persons.csv"
households = "households.csv"
weight = "weight"
keep_persons = "AGE >= 0"
bands = { AGE = [0, 18, 65] }
merge = { CARS = { "1+" = ["1", "2"] } }

[[controls]]
file = "cars.csv"
counts = "households"
importance = 1000

[[controls]]
file = "people.csv"

[geography]
crosswalk = "zones.csv"
levels = ["district", "zone"]
"""


def write_village(folder):
    folder.mkdir(exist_ok=True)
    for name, text in (FILES | {"study.toml": STUDY}).items():
        (folder / name).write_text(text)
    return Study.load(folder / "study.toml")


def add_towns(stored):
    """Settings for the smallest migration panel that can be evaluated."""
    panel = simulated_panel(towns=20).query("year >= 2022").iloc[:, [0, 2, 3, 4, -2, -1]]
    table = stored.add_file("simulated_towns.csv", panel.to_csv(index=False).encode())
    return Settings(table=table, place="town", year="year", target=panel.columns[-1], folds=3)


def shapes():
    features = [
        {
            "type": "Feature",
            "properties": {"zone": zone},
            "geometry": mapping(box(x, 50, x + 1, 51)),
        }
        for x, zone in enumerate(["01", "02"])
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def contents(folder):
    """Every file under a folder, with its bytes."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def exit_code(*words):
    try:
        main(list(map(str, words)))
    except SystemExit as stop:
        return stop.code


def ended(job):
    """The job's status once its worker has cleared up as well."""
    deadline = time.monotonic() + 300
    while job.active or any(job.folder.glob(f"{PARTIAL}*")):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return job.status
