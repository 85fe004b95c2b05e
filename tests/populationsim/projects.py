"""A small simulated PopulationSim project, whose controls can all be met."""

import numpy as np
import pandas as pd
import yaml

from popsynth.pipeline import synthesize
from popsynth.populationsim.project import read_project

CONTROLS = """target,geography,seed_table,importance,control_field,expression
num_hh,TAZ,households,1000,HH,(households.WGTP > 0) & (households.WGTP < np.inf)
#large,TAZ,households,500,HH,households.NP > 3
alone,TAZ,households,500,ALONE,households.NP == 1
children,TAZ,persons,500,KIDS,persons.AGEP < 18
shared,TAZ,households,500,SHARED,households.NP >= 2
owners,TRACT,households,100,OWN,"households.TEN.isin([1, 2])"
workers,REGION,persons,100,WORK,persons.ESR == 1
"""
SETTINGS = """
geographies: [REGION, PUMA, TRACT, TAZ]
seed_geography: PUMA
household_weight_col: WGTP
household_id_col: hh_id
total_hh_control: num_hh
max_expansion_factor: 30
USE_NUMBA: true
input_table_list:
  - {tablename: households, filename: households.csv, rename_columns: {hhnum: hh_id}}
  - {tablename: persons, filename: persons.csv, column_map: {hhnum: hh_id, SPORDER: per_num}}
  - {tablename: geo_cross_walk, filename: crosswalk.csv, rename_columns: {TRACTCE: TRACT}}
  - {tablename: TAZ_control_data, filename: taz.csv}
  - {tablename: TRACT_control_data, filename: tract.csv, rename_columns: {owned: OWN}}
  - {tablename: REGION_control_data, filename: region.csv}
output_tables:
  action: include
  tables: [summary_TAZ, summary_TAZ_PUMA, summary_REGION_1, expanded_household_ids, TAZ_weights]
output_synthetic_population:
  household_id: HHID
  households: {filename: hh.csv, columns: [SERIALNO, PUMA, NP, WGTP, hh_id]}
  persons: {filename: pp.csv, columns: [SERIALNO, per_num, AGEP, hh_id]}
models: [input_pre_processor, setup_data_structures, meta_control_factoring,
  sub_balancing.geography=TRACT, sub_balancing.geography=TAZ, expand_households]
"""
REPOPULATION = """
geographies: [REGION, PUMA, TRACT, TAZ]
seed_geography: PUMA
household_weight_col: WGTP
input_table_list: [{tablename: TAZ_control_data, filename: more.csv}]
output_synthetic_population:
  households: {filename: hh.csv, columns: [NP, VEH]}
  persons: {filename: pp.csv, columns: [SERIALNO, per_num]}
run_list:
  steps: [input_pre_processor.repop, repop_setup_data_structures, expand_households.repop;MODE]
"""


def write_project(folder, controls=CONTROLS, **settings):
    """TAZ 7 is in the crosswalk and has no controls."""
    rng = np.random.default_rng(0)
    homes = pd.DataFrame({"hhnum": range(1, 201), "PUMA": np.repeat([600, 700], 100)})
    homes = homes.assign(
        SERIALNO=[f"0{n}X" for n in homes.hhnum],
        WGTP=[0, *rng.integers(5, 30, 199)],
        NP=rng.integers(1, 5, 200),
        TEN=rng.integers(1, 5, 200),
        VEH=rng.integers(0, 3, 200),
        HINCP=rng.integers(1, 200, 200) * 1000,
    )
    people = homes.loc[homes.index.repeat(homes.NP), ["hhnum", "SERIALNO", "PUMA"]]
    people["SPORDER"] = people.groupby("hhnum").cumcount() + 1
    people["AGEP"] = rng.integers(np.where(people.SPORDER == 1, 18, 0), 90)
    people["SEX"] = rng.integers(1, 3, len(people))
    people["ESR"] = np.where(people.AGEP < 16, "", rng.choice(["1", "6"], len(people)))
    zones = pd.DataFrame({"TAZ": range(1, 8), "TRACTCE": [10, 10, 20, 30, 30, 40, 40], "REGION": 1})
    zones["PUMA"] = np.where(zones.TRACTCE <= 20, 600, 700)

    adds = homes.assign(HH=1, ALONE=homes.NP == 1, SHARED=homes.NP > 1, owned=homes.TEN <= 2)
    adds["KIDS"] = (people.AGEP < 18).groupby(level=0).sum()
    adds["WORK"] = (people.ESR == "1").groupby(level=0).sum()
    truth = zones[:6].merge(adds[1:], on="PUMA").groupby("TAZ").sample(40, random_state=1)
    data = {
        "households": homes,
        "persons": people,
        "crosswalk": zones,
        "taz": truth.groupby("TAZ")[["HH", "ALONE", "SHARED", "KIDS"]].sum().reset_index(),
        "tract": truth.groupby(truth.TRACTCE.rename("TRACT")).owned.sum().reset_index(),
        "region": truth.groupby("REGION").WORK.sum().reset_index(),
    }
    files = {f"data/{name}.csv": frame.to_csv(index=False) for name, frame in data.items()}
    settings = yaml.safe_dump(yaml.safe_load(SETTINGS) | settings)
    return _written(folder, files | {"configs/controls.csv": controls}, settings)


def write_repopulation(folder, mode):
    controls = CONTROLS.split("#")[0] + "carless,TAZ,households,500,CARLESS,households.VEH == 0\n"
    files = {
        "configs/repop_controls.csv": controls,
        "data/more.csv": "TAZ,HH,CARLESS\n2,9,4\n7,5,0",
    }
    return _written(folder, files, REPOPULATION.replace("MODE", mode))


def run_project(folder, base=None):
    study = read_project(folder, folder.with_name("scratch"), base=base and base.study)
    return synthesize(study, folder.with_name(f"{folder.name} run"), base=base)


def _written(folder, files, settings):
    for name, text in (files | {"configs/settings.yaml": settings}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
