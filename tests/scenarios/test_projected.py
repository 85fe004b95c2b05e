import numpy as np
import pandas as pd
import pytest

from popsynth import project, synthesize
from popsynth.core.ranges import Range
from popsynth.demo.history import simulated_history
from popsynth.errors import InputError
from popsynth.estimates.questions import people_aged
from popsynth.projection.uncertainty import DEVIATIONS
from popsynth.scenarios.edits import lever_on_projection
from popsynth.scenarios.projection_error import projection_error
from popsynth.study.questions import Question
from tests.faults.village import exit_code
from tests.projection.towns import steady


@pytest.fixture(scope="module")
def projected(tmp_path_factory):
    projection = project(simulated_history(), [2030, 2040])
    projection.save(folder := tmp_path_factory.mktemp("projection"))
    return projection, folder


def test_a_year_has_its_ages_the_households_that_they_head_and_their_error(
    town, projected, what_if, rows
):
    projection, folder = projected
    run = what_if(lever_on_projection(folder, 2040))
    before, after = rows(town, "persons"), rows(run, "persons")
    old = projection.by_zone(2040, Range(65, np.inf))
    found = after.query("AGE == '65+'").groupby("zone").size().reindex(old.index, fill_value=0)
    assert np.abs(found - old["count"]).max() <= 2

    rates = (before["member"] == "1").groupby([before["AGE"], before["SEX"]]).mean()
    then, now = (own.join(rates, ["AGE", "SEX"], rsuffix="s") for own in (before, after))
    growth = now.groupby("zone")["members"].sum() / then.groupby("zone")["members"].sum()
    had, has = (rows(own).groupby("zone").size() for own in (town, run))
    assert np.abs(has - had * growth).max() < 2
    assert any("do not keep their identity" in note.cause for note in run.record.problems)

    assert "controls are a projection" in " ".join(run.validate().not_checked)

    assert projection_error(town) is None
    error, zones = projection_error(run), np.arange(90)
    is_old = (run.pool.persons[["AGE"]] == "65+").to_numpy(float)
    reach = DEVIATIONS * np.sqrt(error.variance(is_old, zones, 90)[:, 0])
    large = (old["count"] > 100).to_numpy()
    assert reach[large] == pytest.approx(old.eval("high - count")[large], rel=0.03)
    # The old as a share of the old is 1, however many they are.
    assert not error.variance(is_old, zones, 90, less=(np.ones((90, 1)), is_old)).any()


def test_districts_a_variant_and_more_heads(town, what_if, rows, tmp_path):
    districts = dict(town.geography.zones.astype(str).to_numpy())
    history = simulated_history().replace({"zone": districts})
    projection = project(history.groupby(["year", "zone", "sex", "age"])["count"].sum(), 2030)
    projection.save(tmp_path / "districts")
    usual, more = (
        what_if(
            lever_on_projection(tmp_path / "districts", zones="West", variant="high", headship=h)
        )
        for h in (0, 5)
    )
    persons = rows(more, "persons")["zone"].map(districts).value_counts()
    assert persons["West"] == pytest.approx(projection.by_zone(2030)["high"]["West"], abs=3)
    assert persons["East"] == (rows(town, "persons")["zone"].map(districts) == "East").sum()
    few, many = ((rows(run)["district"] == "West").sum() for run in (usual, more))
    assert many == pytest.approx(1.05 * few, abs=2)


def test_the_command_on_persons_of_single_ages(tmp_path):
    history = steady().assign(count=lambda rows: (rows["count"] / 50).round())
    projection = project(history, 2033)
    projection.save(tmp_path / "projection")
    sample = pd.DataFrame({"age": np.repeat(np.arange(1, 95), 2), "sex": ["Women", "Men"] * 94})
    zones = pd.DataFrame({"zone": ["Ash", "Elm", "Oak"], "count": 100})
    synthesize(persons=sample, controls=[zones]).save(tmp_path / "base")
    flags = ["--projection", tmp_path / "projection", "--out", tmp_path / "out"]
    assert exit_code("scenario", tmp_path / "base", *flags) == 0
    persons = pd.read_csv(tmp_path / "out/persons.csv")
    wanted = projection.controls().query("zone == 'Elm' and age == '20-24' and sex == 'f'")
    found = persons.query("zone == 'Elm' and 20 <= age <= 24 and sex == 'Women'")
    assert len(found) == pytest.approx(wanted["count"].item(), abs=1)
    assert len(persons) == projection.controls()["count"].sum()


def test_another_year_or_other_zones_are_refused(projected, what_if, tmp_path):
    with pytest.raises(InputError, match="It has the years 2030 and 2040"):
        what_if(lever_on_projection(projected[1], 2035))
    project(steady(), 2030).save(tmp_path / "other")
    with pytest.raises(InputError, match="such as Ash, Elm and Oak, are not the run's"):
        what_if(lever_on_projection(tmp_path / "other"))


def test_the_projections_ages_become_a_question_unless_they_cut_a_band(town):
    assert people_aged(town, Range(65, np.inf)).who == {"AGE": ["65.."]}
    assert people_aged(town, Range(6, 18)).by == ["AGE"]
    assert people_aged(town, Range(0, np.inf)) == Question(level="zone")
