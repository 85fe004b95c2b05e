"""The library as a notebook uses it: DataFrames in, DataFrames out, and no file before `save`."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import popsynth
from popsynth import InputError, InputWarning, Run, Study, inputs
from popsynth.export.formats import export
from popsynth.scenarios.apply import apply_scenario
from popsynth.study.scenario import Scenario
from popsynth.validation import Validation

CROSSWALK = pd.DataFrame({"zone": ["01", "02", "03"], "district": ["North", "North", "South"]})


def town():
    """A simulated town, a weighted fifth of it, and its true counts."""
    rng = np.random.default_rng(0)
    homes = pd.DataFrame(
        {
            "hh": np.arange(3000),
            "zone": rng.choice(CROSSWALK.zone, 3000),
            "size": rng.integers(1, 4, 3000),
            "rent": np.where(rng.random(3000) < 0.4, np.nan, rng.integers(8, 30, 3000) * 50.5),
        }
    )
    people = homes.loc[homes.index.repeat(homes["size"]), ["hh", "zone"]].reset_index(drop=True)
    people["age"] = rng.integers(0, 95, len(people))
    people["sex"] = rng.choice(["f", "m"], len(people))
    people["job"] = rng.choice(["0010", "0420", None], len(people))
    bands = pd.cut(people.age, [0, 18, 75, 200], right=False, labels=["0-17", "18-74", "75+"])
    age_sex = people.assign(age=bands).value_counts(["zone", "age", "sex"]).reset_index()
    sizes = homes.value_counts(["zone", "size"]).reset_index()
    sampled = homes[homes.hh % 5 == 0].drop(columns="zone").assign(weight=5.0)
    return people[people.hh % 5 == 0].drop(columns="zone"), sampled, age_sex, sizes


PERSONS, HOUSEHOLDS, AGE_SEX, SIZES = town()


def made(**changes):
    tables = {"persons": PERSONS, "households": HOUSEHOLDS, "controls": [AGE_SEX, SIZES]}
    return popsynth.synthesize(**tables | {"crosswalk": CROSSWALK, "seed": 1} | changes)


@pytest.fixture(scope="module")
def run():
    return made()


def test_the_whole_way_needs_neither_torch_nor_sdv(tmp_path):
    SIZES.to_excel(tmp_path / "size.xlsx", index=False)
    code = f"""
import sys
sys.path.insert(0, {sys.path[0]!r})
sys.modules.update(dict.fromkeys(["torch", "sdv", "safetensors"]))
import popsynth
from {__name__} import AGE_SEX, CROSSWALK, HOUSEHOLDS, PERSONS
tables = dict(persons=PERSONS, households=HOUSEHOLDS, controls=[AGE_SEX, "size.xlsx"])
run = popsynth.synthesize(**tables, crosswalk=CROSSWALK, seed=1)
print(run.estimate(where="age >= 75", level="district").estimate.sum(), run.validate().grade)
run.save("run")
print(len(popsynth.Run.open("run").households))
try:
    popsynth.synthesize(**tables, method="autoregressive")
except popsynth.InputError as error:
    print(error)
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    old = AGE_SEX.query("age == '75+'")["count"].sum()
    *lines, refusal = done.stdout.splitlines() or [done.stderr]
    assert lines == [f"{old} good", "3000"], done.stderr
    assert refusal.endswith('pip install ".[neural]"')


def test_nothing_is_written_before_save(tmp_path, monkeypatch):
    written = []

    def note_writing(event, arguments):
        opens = event == "open" and isinstance(arguments[1], str) and {*"wax+"} & {*arguments[1]}
        if watching and (opens or event in ("os.mkdir", "tempfile.mkdtemp")):
            written.append(arguments[0])

    watching = False
    made().validate()  # Compiled code is cached on first use.
    sys.addaudithook(note_writing)
    monkeypatch.chdir(tmp_path)
    try:
        watching = True
        run = made(scenarios=[{"levers": [{"kind": "grow", "percent": 10}]}])
        run.validate()
        assert (len(run.households), written) == (3300, [])
        run.save("run")
    finally:
        watching = False
    assert written
    assert (tmp_path / "run/shifts.csv").is_file()


def test_numbers_are_numbers_and_codes_stay_text(run, tmp_path):
    folder = made().save(tmp_path / "run", output_format="parquet").folder
    stored = (pd.read_parquet(folder / f"{name}.parquet") for name in ("persons", "households"))
    opened = Run.open(folder)
    for persons, households in (
        stored,
        *((each.persons, each.households) for each in (run, opened)),
    ):
        assert (persons.age.dtype, households["size"].dtype) == (np.int64, np.int64)
        assert households.rent.dtype == float
        assert set(persons.zone) == {"01", "02", "03"}
        assert set(persons.job.dropna()) == {"0010", "0420"}
        donors = HOUSEHOLDS.set_index("hh").loc[households.sample_id.astype(int)]
        np.testing.assert_array_equal(households.rent, donors.rent)
        assert persons.job.isna().mean() == pytest.approx(1 / 3, abs=0.05)


def test_dataframes_give_what_their_files_give(run, tmp_path):
    tables = {"persons": PERSONS, "households": HOUSEHOLDS, "ages": AGE_SEX, "sizes": SIZES}
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    persons, households, *controls = (str(tmp_path / f"{name}.csv") for name in tables)
    from_files = made(persons=persons, households=households, controls=controls)
    pd.testing.assert_frame_equal(from_files.persons, run.persons)


@pytest.mark.parametrize(
    "sizes",
    [
        SIZES.set_index(["zone", "size"])["count"],
        SIZES.set_index(["zone", "size"])["count"].rename(None),
        SIZES.pivot(index="zone", columns="size", values="count"),
        {"file": SIZES.astype({"size": "category"}).sample(frac=1), "importance": 1000},
    ],
)
def test_a_table_may_be_as_pandas_left_it(sizes):
    households = made(controls=[sizes], households=HOUSEHOLDS.set_index("hh")).households
    counted = households.astype({"zone": str}).value_counts(["zone", "size"])
    assert counted.to_dict() == SIZES.set_index(["zone", "size"])["count"].to_dict()


def test_an_ordered_categorical_keeps_its_order(tmp_path):
    levels = ["low", "middle", "high"]
    persons = pd.DataFrame({"schooling": pd.Categorical(levels[::-1], levels, ordered=True)})
    run = popsynth.synthesize(persons=persons, size=9).save(tmp_path)
    for each in (run, Run.open(tmp_path)):
        assert (each.persons.schooling > "low").sum() == 6
        assert each.persons.schooling.cat.categories.tolist() == levels


def test_a_saved_run_holds_the_inputs_that_made_it_and_repeats(tmp_path):
    SIZES.to_csv(file := tmp_path / "sizes.csv", index=False)
    persons = PERSONS.copy()
    run = made(persons=persons, controls={"ages": AGE_SEX, "sizes": file})
    persons["age"] = 0
    file.unlink()
    study = Run.open(run.save(tmp_path / "run").folder).study
    assert (study.sample.weight, study.sample.columns["age"].role) == ("weight", "age")
    again = popsynth.synthesize(study)
    pd.testing.assert_frame_equal(again.persons, run.persons)
    assert set(again.fit.table) == {"ages", "sizes"}


def test_an_opened_run_is_saved_elsewhere_whole(run, tmp_path):
    grown = Scenario(levers=[{"kind": "grow", "percent": 10}])
    first = apply_scenario(run, grown, tmp_path / "a")
    Run.open(first.folder).save(tmp_path / "b")
    Run.open(first.folder).save(tmp_path / "a")
    for name in ("persons.csv", "fit.csv", "shifts.csv", "added/households.csv"):
        assert (tmp_path / "b" / name).read_bytes() == (tmp_path / "a" / name).read_bytes()


def test_estimates_are_what_pandas_counts(run):
    people = run.persons.merge(run.households[["household_id", "size", "rent"]])
    alone = people.query("age >= 75 and size == 1").value_counts(["district", "sex"])
    found = run.estimate(where="AGE >= 75 and size == 1", by="sex", level="district")
    assert found.set_index(["district", "sex"]).estimate.to_dict() == alone.to_dict()
    rents = run.estimate(count="households", mean="rent", level="zone").set_index("zone").estimate
    expected = run.households.groupby("zone", observed=True).rent.mean()
    assert rents.to_dict() == pytest.approx(expected.to_dict())
    assert run.estimate().estimate.tolist() == [len(people)]
    assert run.estimate(where="age > 200").estimate.tolist() == [0]
    assert run.estimate(where="age > 200", by="sex").empty


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda run: run.estimate(level="county"), "The levels are zone and district"),
        (lambda run: run.estimate(mean="sex"), "sex is not a number"),
        (lambda run: run.estimate(count="households", by="age"), "describes persons"),
        (lambda run: run.in_year(2030), "no year 2030"),
        (lambda run: run.folder, "Save it first"),
        (lambda run: run.study.save("study.toml"), "holds DataFrames"),
        (lambda run: export(run, "shapefile", "out"), "no format"),
        (lambda _: made(sead=1), "sead: This is not a setting"),
        (lambda _: made(persons=[1, 2]), "sample.persons: Give a file's path or a DataFrame"),
        (lambda _: made(persons=PERSONS[:0]), "persons: "),
        (lambda _: made(controls=[SIZES.assign(count=-1)]), "controls_1, row 1.*negative"),
        (lambda _: popsynth.synthesize(PERSONS), "Give a sample as persons="),
        (lambda _: Study(seed=-1), "seed: "),
    ],
)
def test_bad_input_is_an_input_error(run, ask, words):
    with pytest.raises(InputError, match=words):
        ask(run)


def test_warnings_are_python_warnings_at_the_callers_line():
    with warnings.catch_warnings():
        warnings.simplefilter("error", InputWarning)
        made()
    with pytest.warns(InputWarning, match="It lacks 1 of the zones") as caught:
        made(controls=[AGE_SEX, SIZES.query("zone != '03'")])
    (warning,) = (each for each in caught if "lacks" in str(each.message))
    assert (warning.filename, warning.message.problem.zones) == (__file__, ("03",))


def test_every_problem_has_remedies_and_one_mends_the_study():
    study = Study(sample={"persons": PERSONS.assign(wt_a=1, wt_b=2)}, size=10)
    problems = inputs.check(study)
    assert all(isinstance(problem.remedies, tuple) for problem in problems)
    (question,) = (problem for problem in problems if problem.severity == "error")
    assert popsynth.synthesize(question.remedies[1].applied(study)).schema.weight == "wt_b"


def test_a_reference_may_be_a_dataframe(run):
    swapped = AGE_SEX.assign(count=np.where(AGE_SEX.sex == "f", 3, 1) * AGE_SEX["count"])
    assert run.validate([swapped]).grade == "poor"
    with pytest.warns(InputWarning, match="proves little"):
        assert run.validate([AGE_SEX]).grade == "good"


def test_reprs_are_short(run):
    validation = Validation(run)
    parts = run.record, run.schema, run.schema["age"], run.population, run.pool, run.geography
    for each in (run, *parts, *run.controls, run.validate(), validation, validation.against()):
        assert len(repr(each)) < 160, type(each)
    assert repr(Study(seed=2)) == "Study(seed=2)"
