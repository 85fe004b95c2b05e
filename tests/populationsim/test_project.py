import shutil
import zipfile

import pandas as pd
import pytest
import yaml

from popsynth.errors import InputError
from popsynth.pipeline import import_population, synthesize
from popsynth.populationsim.project import read_project
from popsynth.study import Study
from tests.populationsim.projects import (
    CONTROLS,
    SETTINGS,
    run_project,
    write_project,
    write_repopulation,
)


def read(tmp_path, *controls, **settings):
    project = write_project(tmp_path / "town", CONTROLS + "\n".join(controls), **settings)
    return read_project(project, tmp_path / "scratch")


def tables_with(**changes):
    tables = yaml.safe_load(SETTINGS)["input_table_list"]
    return [table | changes.get(table["tablename"], {}) for table in tables]


def warnings_of(study):
    return [note.cause for note in study.project.notes if note.severity == "warning"]


def test_a_project_is_an_ordinary_study(tmp_path):
    study = read(tmp_path, rng_base_seed=5, min_expansion_factor=0.1, absolute_upper_bounds=90)
    assert [(table.name, [cell.label for cell in table.cells]) for table in study.controls] == [
        ("num_hh", ["num_hh"]),
        ("NP by TAZ", ["alone", "shared"]),
        ("children", ["children"]),
        ("owners", ["owners"]),
        ("workers", ["workers"]),
    ]
    total = study.controls[0].cells[0]
    assert (total.expression, total.importance) == (None, 1e9)
    assert "VEH" not in study.sample.attributes
    bounds = study.allocation
    assert (study.seed, bounds.min_factor, bounds.max_factor, bounds.max_copies) == (5, 0.1, 30, 90)
    assert list(pd.read_csv(study.geography.crosswalk).TAZ) == [1, 2, 3, 4, 5, 6]
    assert warnings_of(study) == []
    study.save(tmp_path / "study.toml")
    assert Study.load(tmp_path / "study.toml") == study


def test_settings_that_are_not_honoured_are_named(tmp_path):
    study = read(
        tmp_path,
        gq_options={"a": 1},
        num_processes=4,
        models=[
            "setup_data_structures",
            "sub_balancing.geography=TAZ",
            "expand_households",
            "tidy",
        ],
        input_table_list=tables_with(persons={"recode_columns": {"AGEP": "zero-based"}}),
        output_tables={"action": "include", "tables": [], "h5_store": True},
    )
    assert warnings_of(study) == [
        "gq_options is not honoured.",
        "h5_store (output_tables) is not honoured.",
        "recode_columns (table persons) is not honoured.",
        "The step tidy is not honoured.",
        "No step balances TRACT, and yet popsynth meets its controls.",
        "No step balances REGION, and yet popsynth meets its controls.",
    ]


def test_every_bad_control_is_refused_with_its_row(tmp_path):
    with pytest.raises(InputError) as raised:
        read(
            tmp_path,
            'a,TAZ,households,1,HH,"__import__(""os"")"',
            "b,BLOCK,households,1,HH,households.NP > 1",
            "c,TAZ,households,much,HH,households.NP > 1",
            "d,TAZ,households,1,HH,persons.AGEP > 1",
            "alone,TAZ,households,1,HH,households.NP > 1",
        )
    problems = raised.value.problems
    assert [(p.file, p.place) for p in problems] == [
        ("controls.csv", f"row {n}") for n in range(9, 14)
    ]
    assert '"__import__("os")" is not allowed' in problems[0].cause


@pytest.mark.parametrize(
    ("control", "settings", "message"),
    [
        (
            "x,TAZ,households,1,HH,households.ROOMS > 1",
            {},
            "row 9: households.csv has no column ROOMS",
        ),
        ("x,TAZ,households,1,BIG,households.NP > 3", {}, "row 9: taz.csv has no column BIG"),
        ("x,PUMA,households,1,HH,households.NP > 3", {}, "no table PUMA_control_data"),
        ("", {"input_table_list": tables_with(households={"drop_columns": ["TEN"]})}, "column TEN"),
        ("", {"seed_geography": "COUNTY"}, "COUNTY is not one of the geographies"),
        ("", {"max_expansion_factor": "lots"}, "settings.yaml, max_expansion_factor"),
        ("", {"include_settings": "settings.yaml"}, "includes itself"),
        ("", {"models": ["repop_setup_data_structures"]}, "that run as the base"),
        ("", {"geographies": None, "inherit_settings": True}, "missing.*inherited from"),
        (
            "",
            {"input_table_list": tables_with(persons={"filename": "a.h5", "h5_tablename": "pp"})},
            r"read_hdf\('a.h5', 'pp'\).to_csv\('persons.csv'\)",
        ),
        (
            "",
            {"input_store": "all.h5", "input_table_list": [{"tablename": "households"}]},
            r"read_hdf\('all.h5', 'households'\)",
        ),
    ],
)
def test_faults_are_named(tmp_path, control, settings, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, control, **settings)


@pytest.mark.parametrize(
    "path", ["../secret.csv", "/secret.csv", r"..\secret.csv", r"C:\secret.csv"]
)
def test_no_path_may_leave_the_project(tmp_path, path):
    for settings in (
        {"control_file_name": path},
        {"include_settings": path},
        {"input_table_list": tables_with(persons={"filename": path})},
        {"output_tables": {"prefix": path}},
        {"output_synthetic_population": {"persons": {"filename": path}}},
    ):
        with pytest.raises(InputError, match="outside the project"):
            read(tmp_path, **settings)
    with zipfile.ZipFile(tmp_path / "town.zip", "w") as archive:
        archive.writestr(path, "")
    with pytest.raises(InputError, match="outside the zip"):
        read_project(tmp_path / "town.zip", tmp_path / "scratch")


def test_a_zip_reads_as_its_folder(tmp_path):
    study = read(tmp_path)
    archive = shutil.make_archive(tmp_path / "town", "zip", tmp_path, "town")
    zipped = read_project(archive, tmp_path / "unpacked")
    assert zipped.with_paths(lambda path: path.name) == study.with_paths(lambda path: path.name)
    assert all(file.is_relative_to(tmp_path / "unpacked") for file in zipped.files)


def test_letter_case_does_not_count_in_any_folder(tmp_path):
    tables = tables_with(households={"filename": r".\seed\households.csv"})
    project = write_project(tmp_path / "town", input_table_list=tables)
    (project / "data/seed").mkdir()
    (project / "data/households.csv").rename(project / "data/seed/households.csv")
    with zipfile.ZipFile(tmp_path / "town.zip", "w") as archive:
        for file in project.rglob("*.*"):
            archive.write(file, "\\".join(file.relative_to(tmp_path).parts).upper())
    study = read_project(tmp_path / "town.zip", tmp_path / "scratch")
    assert study.sample.households.parts[-3:] == ("DATA", "SEED", "HOUSEHOLDS.CSV")


def test_another_folder_of_settings_is_named_or_inherits(tmp_path):
    project, scratch = write_project(tmp_path / "town"), tmp_path / "scratch"
    (project / "configs/settings.yaml").rename(project / "configs/base.yaml")
    (project / "configs/settings.yaml").write_text("include_settings: base")
    (project / "configs_2050").mkdir()
    (project / "configs_2050/settings.yaml").write_text("inherit_settings: true\nrng_base_seed: 5")
    (project / "configs_2050/controls.csv").write_text(CONTROLS.split("#")[0])
    usual = read_project(project, scratch)
    assert "The settings in configs_2050 were not read." in str(usual.project.notes)
    later = read_project(project / "configs_2050", scratch)
    assert (usual.seed, later.seed, later.allocation.max_factor) == (0, 5, 30)
    assert (later.name, len(usual.controls), len(later.controls)) == ("town", 5, 1)
    (project / "configs").rename(project / "configs_2020")
    with pytest.raises(InputError, match="several folders of settings"):
        read_project(project, scratch)


def test_untidy_names_and_zones_give_the_same_population(tmp_path):
    clean = run_project(write_project(tmp_path / "clean"))
    tables = tables_with(households={"drop_columns": ["hh_id"]})
    untidy = write_project(tmp_path / "untidy", input_table_list=tables, data_dir="in\\puts")
    shutil.copytree(untidy / "data", untidy / "in/puts")
    homes = pd.read_csv(untidy / "data/households.csv")
    shutil.rmtree(untidy / "data")
    homes = homes.assign(hh_id="stale", REGION=4, PUMA=homes.PUMA.map("00{}".format))
    homes.rename(columns={"NP": "np"}).to_csv(
        untidy / "in/puts/households.csv", sep=";", index=False
    )
    with (untidy / "in/puts/tract.csv").open("a") as file:
        file.write("#40,1\n99,5\n")
    run = run_project(untidy)
    assert "TRACT 99 has no zone in the crosswalk, and is left out." in warnings_of(run.study)
    assert (run.folder / "hh.csv").read_text() == (clean.folder / "hh.csv").read_text()


def test_a_bare_column_is_added_up(tmp_path):
    project = write_project(
        tmp_path / "town", CONTROLS + "cars,TAZ,households,500,HH,households.VEH"
    )
    cars = pd.read_csv(run_project(project).folder / "households.csv").groupby("TAZ").VEH.sum()
    assert list(cars) == [40] * 6


def test_data_comes_from_outside_only_if_the_planner_says_so(tmp_path):
    project, scratch = tmp_path / "town", tmp_path / "scratch"
    write_project(project, data_dir=str(tmp_path / "elsewhere"))
    study = read_project(project, scratch)
    assert study.sample.persons == project / "data/persons.csv"
    assert any("so data/ was used" in note.cause for note in study.project.notes)
    (project / "data").rename(tmp_path / "elsewhere")
    with pytest.raises(InputError, match=r"data/ has no crosswalk.*outside the project"):
        read_project(project, scratch)
    study = read_project(project, scratch, data=tmp_path / "elsewhere")
    assert study.sample.persons == tmp_path / "elsewhere/persons.csv"


def test_settings_in_nested_folders(tmp_path):
    project, scratch = write_project(tmp_path / "town"), tmp_path / "scratch"
    configs = project / "configs"
    (configs / "HH").mkdir()
    (configs / "settings.yaml").rename(configs / "HH/settings.yaml")
    for source in (project, configs, shutil.make_archive(tmp_path / "town", "zip", project)):
        assert read_project(source, scratch).name == "town"
    (configs / "GQ").mkdir()
    (configs / "GQ/settings.yaml").write_text((configs / "HH/settings.yaml").read_text())
    (configs / "GQ/controls.csv").write_text(CONTROLS.split("#")[0])
    with pytest.raises(InputError, match="configs/GQ and configs/HH"):
        read_project(project, scratch)
    assert [own.name for own in read_project(configs / "GQ", scratch).controls] == ["num_hh"]
    assert len(read_project(configs / "HH", scratch).controls) == 5


def test_a_projects_own_output_can_be_imported_and_repopulated(tmp_path):
    columns = {"households": ["SERIALNO", "NP", "VEH", "hh_id"], "persons": ["per_num", "hh_id"]}
    files = {unit: {"filename": f"{unit[0]}.csv", "columns": own} for unit, own in columns.items()}
    project = write_project(
        tmp_path / "town", output_synthetic_population=files | {"household_id": "HHID"}
    )
    made = run_project(project).folder
    base = import_population(households=made / "h.csv", persons=made / "p.csv")
    assert base.pool.attributes == ["NP", "VEH"]
    more = write_repopulation(tmp_path / "more", "replace")
    settings = more / "configs/settings.yaml"
    settings.write_text(settings.read_text().replace("REGION, ", ""))
    (more / "data/more.csv").write_text("TAZ,HH,CARLESS\n2,9,4")
    run = run_project(more, base)
    before, after = base.households, run.households
    assert "per_num" in pd.read_csv(run.folder / "pp.csv")
    assert set(before.household_id[before.TAZ != "2"]) == set(after.household_id[after.TAZ != "2"])
    assert (after.VEH[after.TAZ == "2"] == 0).value_counts().to_dict() == {True: 4, False: 5}


def test_oceanside_adds_to_another_programs_population(shared, tmp_path):
    project = shared / "data/populationsim/oceanside"
    files = {
        unit: project / f"existing_population/{unit}.csv" for unit in ("households", "persons")
    }
    base = import_population(**files)
    run = synthesize(read_project(project, tmp_path, base=base.study), tmp_path / "run", base=base)
    before = pd.read_csv(files["households"], index_col="hh_id")[["MAZ", "persons", "hinc"]]
    after = pd.read_csv(run.folder / "synthetic_households.csv", index_col="household_id")
    assert after.loc[before.index, before.columns].to_dict() == before.to_dict()
    wanted = pd.read_csv(project / "data/repop_control_totals_maz.csv", index_col="MAZ").HHS
    assert after.drop(before.index).groupby("MAZ").size().to_dict() == wanted[wanted > 0].to_dict()
