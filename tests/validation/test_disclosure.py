"""The measures of disclosure, on populations whose answer is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import popsynth
from popsynth.core.pool import Pool
from popsynth.sharing.risk import measure_risk
from popsynth.validation.disclosure import Exposure, Measures, assess
from popsynth.validation.disclosure.nearest import nearest


def people(count, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 90, count)
    return pd.DataFrame(
        {
            "age": age,
            "sex": rng.choice(["female", "male"], count),
            "work": np.where(rng.random(count) < age / 100, "retired", "employed"),
            "income": (rng.lognormal(9, 0.5, count) * np.sqrt(age)).astype(int),
        }
    )


def pool_of(frame):
    return Pool.of_persons(frame.astype(str).astype("category"))


SURVEY = people(1500, 0)
IS_HELD = np.arange(len(SURVEY)) % 5 == 0


def risk_of(made, **options):
    return assess(Measures(Exposure(pool_of(SURVEY), IS_HELD, pool_of(made))), **options)


def by_name(risk):
    return {own.name: own for own in risk.measures}


def test_the_measures_alone_call_resampling_fully_disclosing():
    run = popsynth.synthesize(persons=SURVEY, size=15_000)
    risk = replace(measure_risk(run), copies=False)
    assert risk.finding == "full"
    assert risk.used + risk.held_out == len(SURVEY)
    assert all(own.is_beyond_chance for own in risk.measures if not np.isnan(own.excess))
    assert by_name(risk)["Telling who was in the survey"].used > 99


@pytest.mark.parametrize("seed", range(1, 6))
def test_an_independent_draw_is_harmless(seed):
    risk = risk_of(people(6000, seed))
    assert risk.finding == "none"
    assert risk.points < 10


def test_risk_rises_with_the_share_of_respondents_who_are_copied():
    used = SURVEY[~IS_HELD]
    risks = [risk_of(pd.concat([used.head(n), people(3000, 1)])) for n in (120, 600)]
    assert [own.finding for own in risks] == ["some", "high"]
    assert [by_name(own)["Persons copied exactly"].used for own in risks] == pytest.approx(
        [10, 50], abs=0.1
    )


def test_near_copies_are_found_although_none_is_exact():
    used = SURVEY[~IS_HELD]
    found = by_name(risk_of(used.assign(income=used["income"] + 3)))
    assert found["Persons copied exactly"].used == 0
    assert found["Telling who was in the survey"].excess > 90


def test_inference_is_the_commonest_value_among_those_who_match():
    made = people(3000, 1)
    shares = pd.crosstab([made["age"], made["sex"]], made["work"])
    made = (
        made.set_index(["age", "sex"])
        .drop(shares.index[shares["retired"] == shares["employed"]])
        .reset_index()
    )
    guesses = made.groupby(["age", "sex"])["work"].agg(lambda own: own.mode()[0])
    guessed = guesses.reindex(pd.MultiIndex.from_frame(SURVEY[["age", "sex"]]))
    is_right = guessed.fillna(made["work"].mode()[0]).to_numpy() == SURVEY["work"]
    found = risk_of(made, sensitive="work").measures[-1]
    assert found[1:3] == pytest.approx([100 * is_right[own].mean() for own in (~IS_HELD, IS_HELD)])


def test_a_household_is_a_copy_in_any_order_of_members_but_not_with_others():
    pairs = len(SURVEY) // 2

    def couples(rows):
        count = len(rows) // 2
        own = {
            "sizes": np.full(count, 2),
            "weights": np.ones(count),
            "is_household": np.ones(count, bool),
        }
        return replace(
            pool_of(SURVEY.iloc[rows]), households=pd.DataFrame(index=range(count)), **own
        )

    everyone, held = np.arange(len(SURVEY)), np.arange(pairs) % 5 == 0
    used = everyone[~held.repeat(2)]
    for rows, share in ((used[::-1], 100), (np.roll(used, 1), 0)):
        found = by_name(assess(Measures(Exposure(couples(everyone), held, couples(rows)))))
        assert found["Persons copied exactly"].used == 100
        assert found["Whole households copied exactly"][1:3] == (share, 0)


def test_the_nearest_distance_is_scipys():
    few, many = (np.random.default_rng(n).random((n, 4), np.float32) for n in (20, 300))
    assert nearest(few, many) == pytest.approx(
        cdist(few, many, "cityblock").min(axis=1) / 4, rel=1e-5
    )
