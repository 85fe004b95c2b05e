"""A year is a dimension of its own: it is in no zone's name, and no total adds years together."""

import re

import pandas as pd
import pytest

import popsynth
from popsynth import InputError, Run, inputs
from popsynth.cli.synthesize import print_run
from popsynth.export.formats import export
from popsynth.export.report import write_report
from popsynth.scenarios.apply import apply_scenario
from popsynth.scenarios.result import tables_of
from popsynth.study.scenario import Scenario
from popsynth.tables.marginals import read_marginals

PERSONS = pd.DataFrame({"SEX": ["f", "m"] * 10, "AGE": range(20)})
SEXES = pd.DataFrame(
    [
        (zone, year, sex, count)
        for year, counts in {2030: (1100, 1200, 1300, 1400), 2040: (1500, 1600, 1700, 2211)}.items()
        for (zone, sex), count in zip(("Af", "Am", "Bf", "Bm"), counts, strict=True)
    ],
    columns=["zone", "year", "SEX", "count"],
)
ADDED_UP = re.compile(r"(?<![\w.])12,?011\b")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return popsynth.synthesize(
        persons=PERSONS, controls=[SEXES], out=tmp_path_factory.mktemp("run")
    )


def sizes(run):
    return run.estimate(level="zone").set_index(["zone", "year"]).estimate.to_dict()


def test_the_fit_and_the_people_have_a_column_of_years(run):
    assert (run.schema.levels, run.schema.years) == (("zone",), ("2030", "2040"))
    expected = SEXES.set_index(["zone", "year", "count"]).index
    for fit in (run.fit, pd.read_csv(run.folder / "fit.csv")):
        assert {*fit.set_index(["zone", "year", "achieved"]).index} == {*expected}
    assert run.persons.year.value_counts().to_dict() == {2030: 5000, 2040: 7011}
    assert run.in_year(2030).estimate()[["year", "estimate"]].values.tolist() == [[2030, 5000]]


def test_nothing_adds_the_years_together(run, tmp_path, capsys):
    print_run(run)
    export(run, "excel", tmp_path)
    sheets = pd.read_excel(tmp_path / "summary.xlsx", None)
    report = write_report(run).read_text(encoding="utf-8").partition("<body>")[2]
    same = apply_scenario(run, Scenario(), tmp_path / "scenario")
    texts = [
        capsys.readouterr().out,
        run.summary(),
        "\n".join(sheet.to_csv() for sheet in sheets.values()),
        report,
        "\n".join(table.to_csv() for table in tables_of(same).values()),
        "\n".join(read_marginals(SEXES).summary()),
    ]
    for text in texts:
        assert re.search("7,?011", text)
        assert not ADDED_UP.search(text)
    assert sheets["Attributes"].query("Category == 'f'").Number.tolist() == [2400, 3200]


def test_a_conflict_is_found_in_its_own_year():
    totals = pd.DataFrame({"zone": [*"ABAB"], "year": [2030, 2030, 2040, 2040]})
    totals["count"] = [2300, 2700, 3100, 3000]
    study = popsynth.Study(sample={"persons": PERSONS}, controls=[totals, SEXES])
    (conflict,) = (problem for problem in inputs.check(study) if "disagree" in problem.cause)
    assert (conflict.place, conflict.zones) == ("2040", ("B",))
    assert "3,911 persons here and 3,000 there" in conflict.cause


@pytest.mark.parametrize(
    ("lever", "changed"),
    [
        ({"zones": ["A"], "year": 2040}, {("A", 2040): 3410}),
        ({"zones": ["A"]}, {("A", 2030): 2530, ("A", 2040): 3410}),
        ({"zones": ["2030"]}, {("A", 2030): 2530, ("B", 2030): 2970}),
    ],
)
def test_a_lever_can_name_one_zone_in_one_year(run, lever, changed):
    scenario = Scenario(levers=[{"kind": "grow", "percent": 10, **lever}])
    assert sizes(apply_scenario(run, scenario)) == sizes(run) | changed


def test_a_lever_in_a_year_that_the_run_lacks_is_refused(run):
    with pytest.raises(InputError, match=r"no target year 2035\. Choose among 2030 and 2040"):
        apply_scenario(run, Scenario(levers=[{"kind": "grow", "percent": 10, "year": 2035}]))


def test_a_new_zone_has_every_year(run, tmp_path):
    homes = {"kind": "development", "zones": ["C"], "households": 50, "year": 2040}
    scenario = Scenario(new_zones=[{"name": "C", "like": "A"}], levers=[homes])
    grown = Run.open(apply_scenario(run, scenario, tmp_path).folder)
    assert sizes(grown) == sizes(run) | {("C", 2030): 0, ("C", 2040): 50}
    assert grown.fit.query("zone == 'C'").groupby("year").achieved.sum().to_dict() == {
        2030: 0,
        2040: 50,
    }


def test_one_zone_is_made_again_in_every_year(run):
    doubled = SEXES.assign(count=2 * SEXES["count"])
    changes = {"zones": {"zone": ["A"]}}
    again = popsynth.synthesize(persons=PERSONS, controls=[doubled], base=run, repopulate=changes)
    assert sizes(again) == sizes(run) | {("A", 2030): 4600, ("A", 2040): 6200}


def test_one_year_is_no_base_for_another_run_and_is_judged_by_its_own_table(run):
    for build in (
        lambda base: apply_scenario(base, Scenario()),
        lambda base: popsynth.synthesize(run.study, base=base),
    ):
        with pytest.raises(InputError, match="one year of a run"):
            build(run.in_year(2040))
    table = SEXES.query("year == 2040").drop(columns="year")
    assert run.in_year(2040).validate([table]).grade == "good"
