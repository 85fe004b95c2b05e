import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from popsynth import project
from popsynth.core.geography import Geography
from popsynth.core.ranges import Range
from popsynth.demo.history import simulated_history
from popsynth.errors import InputError, InputWarning
from popsynth.projection.districts import districts_of
from popsynth.projection.jumps import find_jumps, is_one_off
from popsynth.projection.projecting import make_projection
from popsynth.projection.result import whole_people
from popsynth.projection.settings import ProjectionSettings
from popsynth.projection.uncertainty import Hindcast, Uncertainty
from tests.projection.towns import BANDS, settled, steady, table, totals


@pytest.mark.parametrize("years", [(2010, 2015, 2020), (2000, 2010, 2020), range(2010, 2021)])
def test_a_town_that_never_changed_stays_as_it_is(years):
    projection = project(steady(years), [2023, 2050])
    for year in (2023, 2050):
        assert projection.people(year)[0] == pytest.approx(settled(1000), rel=0.02)


def test_a_large_cohort_moves_up_the_ages():
    def boom(year):
        people = settled(500)
        people[:, 8 + (year - 2010) // 5] *= 2
        return people

    people = project(steady(Boom=boom), 2030).people(2030)[-1]
    assert (people / settled(500))[0].argmax() == 12
    assert people[0, 12] == pytest.approx(2 * settled(500)[0, 12], rel=0.15)


def test_a_student_quarter_stays_young():
    campus = settled(50)
    campus[:, 4] = 1500
    people = project(steady(Campus=lambda _: campus), 2050).people(2050)[-1]
    assert people[:, 4].sum() / people.sum() > 0.8 * campus[:, 4].sum() / campus.sum()
    assert people[:, 5:].max() < 150


def test_empty_new_tiny_and_booming_zones_stay_within_reason():
    three = np.zeros((2, 18))
    three[0, 6] = three[1, 7] = three[1, 0] = 1
    history = steady(
        Empty=lambda _: settled(0),
        New=lambda year: settled(100 * (year == 2020)),
        Gone=lambda year: settled(100 * (year < 2020)),
        Tiny=lambda year: three * (year != 2015),
        Boom=lambda year: settled(20 * 1.5 ** ((year - 2010) / 5)),
    )
    projection = project(history)
    growth = totals(projection, 2050) / history.query("year == 2020").groupby("zone")["count"].sum()
    assert totals(projection, 2050)[["Empty", "Gone"]].tolist() == [0, 0]
    assert 0.7 < growth["New"] < 1.5
    assert 0.3 < growth["Tiny"] < 3
    assert 1.3 < growth["Boom"] < 3.5  # Its own rate would make it 11.
    cells = projection.table
    assert ((cells.low >= 0) & (cells.low <= cells["count"]) & (cells["count"] <= cells.high)).all()


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 5), st.sampled_from([0.05, 3, 1e5]))
@example(300000, 4, 0.05)  # No zone has a whole person in the backtest.
def test_any_counts_give_finite_cells_that_add_up_to_the_region(seed, zones, size):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(size * rng.gamma(0.3, size=(4, zones, 2, 18)))
    counts[:, 0, 0, 5] += 1
    history = table({2005 + 5 * at: dict(enumerate(own)) for at, own in enumerate(counts)})
    projection = project(history, [2022, 2050])
    assert np.isfinite(projection.table[["count", "low", "high"]]).all(axis=None)
    assert projection.people(2050).sum(axis=0) == pytest.approx(projection.region.people[30])
    assert projection.people(2050).sum() < 3.5 * counts[-1].sum()
    assert np.isfinite(projection.people(2050, "low")).all()


def test_with_one_year_zones_age_at_the_regions_rates_and_it_says_so():
    campus = settled(50)
    campus[:, 4] = 1500
    with pytest.warns(InputWarning, match="leaves out all moves between zones"):
        projection = project(steady([2020], Campus=lambda _: campus), 2030)
    assert projection.people(2030)[-1, 0, 6] == pytest.approx(1500, rel=0.01)
    assert "too short to test" in projection.summary()


def test_the_zones_add_up_to_regional_figures_in_any_form():
    history = steady()
    region = history.query("year == 2020").groupby(["sex", "age"])["count"].sum()
    later = pd.concat({2027: region * 1.1, 2040: region * 1.2}, names=["year"])
    found = project(history, [2027, 2040], regional=later).table
    found = found.astype({"age": str, "sex": str}).groupby(["year", "sex", "age"])["count"].sum()
    assert found.to_numpy() == pytest.approx(later.to_numpy(), abs=0.01)

    only_totals = project(history, 2040, regional=later.groupby("year").sum())
    assert only_totals.series().loc[2040].tolist() == pytest.approx([1.2 * region.sum()] * 3)
    assert only_totals.series(span=Range(0, 5)).eval("high - low")[2040] > 500

    broad = pd.DataFrame({"year": 2030, "age": ["0-19", "20-64", "65+"], "count": [2e4, 3e4, 15e3]})
    assert project(history, 2030, regional=broad).people(2030)[..., :4].sum() == pytest.approx(2e4)


def test_a_wider_areas_projection_is_a_question():
    state = pd.DataFrame({"year": [2020, 2040], "count": [5e6, 6e6]})
    with pytest.raises(InputError, match="Is it of the same area"):
        project(steady(), 2040, regional=state)
    series = project(steady(), 2040, regional=state, regional_as="growth").series()["count"]
    assert series[2040] == pytest.approx(1.2 * series[2020])


def test_planned_homes_fill_an_empty_zone_and_limits_hold():
    plans = pd.DataFrame(
        {"zone": ["Field", "Elm"], "homes": [500, 2000], "year": 2028, "room": [None, 100]}
    )
    history = steady(Field=lambda _: settled(0))
    projection = project(history, [2025, 2030, 2040], capacity=plans, persons_per_home=2)
    assert totals(projection, 2025)["Field"] == 0
    assert totals(projection, 2030)["Field"] == pytest.approx(1000, abs=1)
    assert projection.people(2030)[-1, :, 4:7].sum() > 300  # Movers are young.
    assert totals(projection, 2040)["Field"] < 1400  # One estate is no trend.
    limit = settled(600).sum() + 100
    assert totals(projection, 2030)["Elm"] == pytest.approx(limit, abs=1)
    assert projection.people(2040, "high")[1].sum() <= limit + 0.1
    assert totals(projection, 2030).sum() == pytest.approx(projection.region.people[10].sum())


def test_zones_are_named_by_their_codes_and_ages_by_a_label():
    projection = project(steady(), 2030)
    assert projection.by_zone(2030, "5-19")["count"]["Oak"] == pytest.approx(6 * 400, rel=0.01)
    for span, band in (("6-17", "5-9"), ("90+", r"85\+")):
        with pytest.raises(InputError, match=f"does not divide the ages {band}"):
            projection.by_zone(2030, span)
    assert projection.series(["Elm", "Oak"], "0-4")["count"][2020] == pytest.approx(2000)
    for wrong in ({"zones": ["Fir"]}, {"span": "young"}, {"span": (6, 17)}, {"variant": "hi"}):
        with pytest.raises(InputError):
            projection.series(**wrong)


def test_homes_are_dated_by_any_column_of_years():
    plans = pd.DataFrame({"zone": ["Field"], "homes": [500], "Completion year": [2033]})
    projection = project(steady(Field=lambda _: settled(0)), [2030, 2035], capacity=plans)
    found = [totals(projection, year)["Field"] for year in (2030, 2035)]
    assert found == pytest.approx([0, 500 * 2.3], abs=1)


def test_regional_variants_side_by_side_are_a_question():
    region = pd.DataFrame({"Year": [2030], "Low": [62_000], "Medium": [65_000], "High": [68_000]})
    with pytest.raises(InputError) as raised:
        project(steady(), 2030, regional=region)
    _, medium, _ = raised.value.problems[0].remedies
    settings = medium.applied(ProjectionSettings(history=[steady()], regional=region))
    assert make_projection(settings).people(2030).sum() == pytest.approx(65_000)


def test_limits_that_cannot_hold_the_region_are_refused():
    room = pd.DataFrame({"zone": ["Ash", "Elm", "Oak"], "room": 10})
    region = pd.DataFrame({"year": [2030], "count": [70_000]})
    with pytest.raises(InputError, match=r"can hold .* and the region has"):
        project(steady(), 2030, capacity=room, regional=region)


def test_a_region_on_its_own_trend_stops_when_every_zone_is_full():
    history = steady().assign(count=lambda rows: rows["count"] * 1.02 ** (rows["year"] - 2020))
    room = pd.DataFrame({"zone": ["Ash", "Elm", "Oak"], "room": 4000})
    with pytest.warns(InputWarning, match="full from 2029"):
        projection = project(history, 2050, capacity=room)
    gains = projection.by_zone(2050).eval("count - before")
    assert gains.tolist() == pytest.approx([4000] * 3, abs=2)


def test_a_migration_forecast_replaces_the_trend_in_its_years():
    history = steady(Boom=lambda year: settled(300 * 1.1 ** ((year - 2010) / 5)))
    places = ["Ash", "Elm", "Oak", "Boom"]
    rows = [
        (p, y, 200 * (p == "Oak") - 200 * (p == "Ash")) for p in places for y in range(2021, 2026)
    ]
    forecast = pd.DataFrame(rows, columns=["place", "year", "forecast"])
    before = history.query("year == 2020").groupby("zone")["count"].sum()
    trend, moved = (totals(project(history, 2025, migration=m), 2025) for m in (None, forecast))
    regional = moved.sum() / before.sum()
    assert trend["Boom"] > 1.04 * regional * before["Boom"]
    gains = (moved - regional * before)[places].tolist()
    assert gains == pytest.approx([-1000, 0, 1000, 0], abs=60)


def test_variants_put_each_zone_at_the_ends_of_its_interval():
    projection = project(simulated_history(), 2040)
    zones = projection.by_zone(2040).query("before > 100")
    for side in ("low", "high"):
        found = projection.by_zone(2040, variant=side)["count"][zones.index]
        assert found.to_numpy() == pytest.approx(zones[side].to_numpy(), rel=0.01)


def test_a_backtest_knows_nothing_after_its_launch():
    history = simulated_history()
    region = history.query("year == 2020").groupby(["year", "sex", "age"])["count"].sum()
    then = project(history.query("year <= 2015"), 2020, regional=region).people(2020)
    whole = project(history, 2025)
    error = 100 * np.abs(then - whole.people(2020)).sum() / region.sum()
    assert whole.backtest.scores["popsynth"].iloc[-1] == pytest.approx(error, rel=1e-3)


def test_intervals_of_sums_hold_four_in_five_of_simulated_errors():
    rng, people = np.random.default_rng(0), np.full((2000, 2, len(BANDS)), 200.0)

    def drawn():
        return people + rng.normal(0, 10, (2000, 1, 1)) + rng.normal(0, 10, people.shape)

    fitted = Uncertainty.standard(2, 18, has_trend=True).fitted([Hindcast(5, people, drawn())])
    errors, young = drawn() - people, np.arange(18) < 3
    assert (np.abs(errors) < fitted.of_cells(people, 5)).mean() == pytest.approx(0.8, abs=0.02)
    reach = fitted.of_sums(people, 5, people * young, np.arange(2000), 2000)
    assert (np.abs(errors[..., young].sum(axis=(1, 2))) < reach).mean() == pytest.approx(
        0.8, abs=0.04
    )
    assert fitted.of_sums(people, 5, people, np.zeros(2000, int), 1) == pytest.approx(0, abs=1)


def test_whole_people_keep_the_regions_cells_and_the_zones_totals():
    people = np.random.default_rng(0).random((200, 2, 18)) * (np.arange(200) % 3)[:, None, None]
    whole = whole_people(people)
    assert (whole.sum(axis=0) == people.sum(axis=0).round()).all()
    assert np.abs((whole - people).sum(axis=(1, 2))).max() < 1
    assert not whole[::3].any()


def test_on_colorado_it_beats_hamilton_perry_as_the_scorer_counts_it(shared):
    rows = pd.read_parquet(shared / "data/panels/colorado_counties.parquet")
    scores = project(rows).backtest.scores.set_index(["launch", "year"]).loc[2008, 2018]
    assert scores[["constant_shares", "hamilton_perry"]].round(2).tolist() == [8.10, 8.08]
    assert scores["popsynth"] < 0.8 * scores["hamilton_perry"]


def test_the_sex_ratio_is_as_unsure_as_its_trend_has_been_unless_it_is_given():
    def reach(history, sign=-1, **more):
        """Of women less men, or with a `sign` of 1 of everyone, in the whole region."""
        found = project(history, 2030, **more)
        people = found.people(2030)
        parts, rows = people * np.array([[1], [sign]]), np.zeros(len(people), int)
        return found.uncertainty.of_sums(people, 10, parts, rows, 1)[0] / people.sum()

    calm = steady((2005, 2010, 2015, 2020))
    swing = np.where(calm["sex"] == "f", 1.04, 0.96) ** (calm["year"] == 2015)
    wild = calm.assign(count=calm["count"] * swing)
    assert 0.001 < reach(calm) < 0.01
    assert reach(wild) > 0.04
    assert reach(wild, 1) == pytest.approx(reach(calm, 1), rel=0.05)
    regional = calm.query("year == 2020").groupby(["sex", "age"], as_index=False)["count"].sum()
    assert reach(wild, regional=regional.assign(year=2030)) == pytest.approx(0, abs=1e-4)


def test_districts_add_up_their_zones_and_have_intervals_of_their_own():
    projection = project(steady(Fir=lambda _: settled(200)), 2040)
    crosswalk = {
        "zone": ["ASH", "ELM", "OAK", "Yew"],
        "district": ["North", "North", "South", "South"],
        "name": list("abcd"),
    }
    geography = Geography(pd.DataFrame(crosswalk, dtype="category"), np.ones(4))
    (districts,) = districts_of(projection.history.zones, geography).values()
    table = projection.by_zone(2040, "5-19", districts=districts)
    assert table.index.name == "district"
    assert table["count"].to_dict() == pytest.approx(
        {"North": 6 * 1610, "South (in part)": 6 * 400, "(other zones)": 6 * 200}, rel=0.01
    )
    north = projection.series(["Ash", "Elm"], "5-19").loc[2040]
    assert table.loc["North", north.index].tolist() == pytest.approx(north.tolist())
    apart = projection.by_zone(2040, "5-19").eval("high - count")[["Ash", "Elm"]]
    assert apart.max() < north["high"] - north["count"] < apart.sum()


def moved(years, since, **gains):
    """The steady town, in which some zones have more people, or fewer, from one year on."""
    sizes = {"Ash": 1030, "Elm": 600, "Oak": 400, "Fir": 800, "Yew": 700}
    return table(
        {
            year: {z: settled(n + gains.get(z, 0) * (year >= since)) for z, n in sizes.items()}
            for year in years
        }
    )


@pytest.mark.parametrize(
    ("years", "since", "gains"),
    [
        ((2010, 2015, 2020), 2020, {"Oak": 150, "Elm": -150}),
        ((2000, 2010, 2020), 2010, {"Oak": 150, "Elm": -150}),
        ((2010, 2020), 2020, {"Oak": 150, "Elm": -150}),
        (range(2008, 2021), 2018, {"Oak": 150, "Elm": -150}),
        ((2001, 2011, 2020), 2020, {"Oak": 150, "Elm": -150}),
        ((2010, 2015, 2020), 2020, {"Oak": 150}),  # From outside the region.
    ],
)
def test_a_boundary_that_moved_is_no_trend(years, since, gains):
    history = moved(years, since, **gains)
    with pytest.warns(InputWarning, match="jumps from .* left out of the trend"):
        projection = project(history, 2040, missing_years="interpolate")
    assert projection.by_zone(2040)["growth"].abs().max() < 1


def test_among_many_jumps_a_chance_opposite_is_no_evidence():
    rng = np.random.default_rng(0)
    before = rng.integers(500, 5000, 3000).astype(float)
    growth = rng.normal(0, 0.03, 3000)
    growth[:60] = rng.uniform(0.35, 0.9, 60) * rng.choice([-1, 1], 60)
    people = np.array([before, before * np.exp(growth)])
    jumps = find_jumps(people, [2010, 2020])
    assert np.count_nonzero(jumps) == 60
    assert is_one_off(jumps, people).sum() <= 4


def test_a_jump_that_may_be_growth_is_for_the_planner_to_settle():
    history = moved((2010, 2020), 2020, Oak=200)
    projection = make_projection(asked := ProjectionSettings(history=[history]))
    ((answer,),) = (problem.remedies for problem in projection.problems if "Oak" in problem.cause)
    assert projection.by_zone(2040)["growth"]["Oak"] > 30
    growth = make_projection(answer.applied(asked)).by_zone(2040)["growth"]
    assert growth["Oak"] == pytest.approx(growth["Ash"], abs=1)
    real = project(moved((2010, 2015, 2020), 2020, Oak=150), 2040, jumps="trend")
    assert real.by_zone(2040)["growth"]["Oak"] > 30
